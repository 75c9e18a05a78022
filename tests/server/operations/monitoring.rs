//! What an operator can watch: the `bf` section of `INFO`, and keyspace events.

use crate::rig::{Client, Raw, Request, Server, Setup, items};
use crate::support::filters::add;
use crate::support::kinds::{
    COUNTING, CUCKOO, GROWING, KINDS, PLAIN, REDISBLOOM, REDISBLOOM_CUCKOO,
};
use crate::support::servers::{FORMATS, in_format};

/// By how much the command raises an `INFO` field.
fn rise(client: &mut Client, field: &str, request: impl Request) -> i64 {
    let before: i64 = client.info(field);
    client.call(request);
    client.info::<i64>(field) - before
}

#[test]
fn info_has_its_section() {
    let server = Server::start();
    let text = server.client().text("INFO bf");
    let kernel = text.lines().find_map(|l| l.strip_prefix("bf_kernel:"));
    let (version, kernel) = (env!("CARGO_PKG_VERSION"), kernel.expect("a kernel"));
    let announced = format!("version {version}, {kernel} kernel");
    assert!(server.log().contains(&announced));
    assert_eq!(
        text.split_whitespace().collect::<Vec<_>>().join(" "),
        format!(
            "# bf bf_version:{version} bf_kernel:{kernel} bf_format:native bf_filters:0 bf_bytes:0 \
             bf_layers_added:0 bf_refusals:0 bf_unreserved_filters:0 bf_missing_key_lookups:0 \
             bf_filters_near_full:0 bf_bloom_total_memory_bytes:0 bf_bloom_num_objects:0 \
             bf_bloom_num_filters_across_objects:0 bf_bloom_num_items_across_objects:0 \
             bf_bloom_capacity_across_objects:0"
        )
    );
}

#[test]
fn info_follows_filters_and_their_bytes() {
    let mut server = Server::start();
    let mut client = server.client();
    let totals = |client: &mut Client| ["bf_filters", "bf_bytes"].map(|f| client.info::<i64>(f));
    let mut usage = 0;
    for kind in KINDS {
        kind.create(&mut client, 100_000, 1000);
        usage += client.int(("MEMORY USAGE", kind.key));
    }
    let [filters, bytes] = totals(&mut client);
    assert_eq!(filters, 6);
    // The allocator rounds up by at most a quarter.
    assert!((usage * 4 / 5..usage).contains(&bytes), "{bytes}, {usage}");
    // The schedule of visits to windows grows in steps of its own.
    let assert_doubled = |client: &mut Client| {
        let [filters, now] = totals(client);
        assert!(
            filters == 12 && now.abs_diff(2 * bytes) < 500,
            "{filters}, {now}"
        );
    };
    for kind in KINDS {
        client.ok(("COPY", (kind.key, kind.at("copy").key)));
    }
    assert_doubled(&mut client);
    client.ok("SAVE");
    server.restart();
    let mut client = server.client();
    assert_doubled(&mut client);
    client.ok("FLUSHALL SYNC");
    assert_eq!(totals(&mut client), [0, 0]);
}

#[test]
fn info_counts_added_layers() {
    let server = Server::start();
    let mut client = server.client();
    for kind in GROWING {
        kind.create(&mut client, 100, 1);
        let fill = (kind.insert(""), items("item", 1..1000));
        let added = rise(&mut client, "bf_layers_added", fill);
        assert!(added > 1);
        assert_eq!(added, kind.layers(&mut client) - 1, "{kind:?}");
    }
}

#[test]
fn info_counts_commands_that_met_a_refusal() {
    let server = Setup::ours().args("bf-max-filter-bytes 1mb").start();
    let mut client = server.client();
    for kind in [PLAIN, COUNTING, REDISBLOOM, CUCKOO, REDISBLOOM_CUCKOO] {
        let mut refusals = |line: String| rise(&mut client, "bf_refusals", line);
        assert_eq!(refusals(kind.reserve(10_000_000)), 1);
        assert_eq!(refusals(kind.reserve(0)), 0);
        assert_eq!(refusals(kind.reserve(16) + " EXPANSION 0"), 0);
        assert_eq!(refusals(kind.line("ADD", "a")), 0);
        let overfill = format!("{} {}", kind.insert(""), items("item", 0..99).join(" "));
        assert_eq!(refusals(overfill), 1, "{kind:?}");
    }
}

#[test]
fn info_counts_filters_that_were_given_no_capacity_and_lookups_without_a_filter() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("SET text value");
    for (line, unreserved, missing) in [
        ("BF.RESERVE a 0.01 100", 0, 0),
        ("BF.ADD a item", 0, 0),
        ("BF.INSERT b CAPACITY 10 ITEMS item", 0, 0),
        ("BF.ADD c item", 1, 0),
        ("BF.MADD d item other", 1, 0),
        ("BF.INSERT e ERROR 0.1 ITEMS item", 1, 0),
        ("BF.BULKADD f LINES item", 1, 0),
        ("BF.INSERT none NOCREATE ITEMS item", 0, 0),
        ("CF.ADD g item", 1, 0),
        ("CF.INSERT h CAPACITY 10 ITEMS item", 0, 0),
        ("BF.MEXISTS a item other", 0, 0),
        ("BF.EXISTS none item", 0, 1),
        ("BF.MEXISTS none item other", 0, 1),
        ("BF.EXISTS text item", 0, 1),
        ("BF.QUERY none item", 0, 1),
        ("BF.BULKEXISTS none LINES item", 0, 1),
        ("CF.EXISTS none item", 0, 1),
        ("CF.MEXISTS a item", 0, 1),
        ("CF.COUNT none item", 0, 1),
    ] {
        let before: i64 = client.info("bf_missing_key_lookups");
        let made = rise(&mut client, "bf_unreserved_filters", line);
        let missed = client.info::<i64>("bf_missing_key_lookups") - before;
        assert_eq!((made, missed), (unreserved, missing), "{line}");
    }
}

struct Listener {
    client: Client,
    subscriber: Raw,
}

impl Listener {
    fn new(server: &Server) -> Self {
        let (mut client, mut subscriber) = (server.client(), server.raw(2));
        client.ok("CONFIG SET notify-keyspace-events Kg");
        subscriber.call("SUBSCRIBE __keyspace@0__:k");
        Self { client, subscriber }
    }

    /// Asserts which events each command sends for the key `k`.
    #[track_caller]
    fn expect(&mut self, script: &[(&str, &str)]) {
        for (line, expected) in script {
            self.client.call(*line);
            assert_eq!(self.events(), *expected, "{line}");
        }
    }

    fn events(&mut self) -> String {
        self.client.ok("PUBLISH __keyspace@0__:k end");
        let next = || {
            let message = String::from_utf8(self.subscriber.reply()).unwrap();
            Some(message.lines().last()?.to_owned()).filter(|event| event != "end")
        };
        std::iter::from_fn(next).collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn each_change_sends_its_events() {
    for format in FORMATS {
        let server = in_format(format).start();
        let mut listener = Listener::new(&server);
        let many = items("item", 0..100).join(" ");
        listener.expect(&[
            ("BF.RESERVE k 0.0001 2", "bloom.reserve"),
            ("BF.RESERVE k 0.0001 2", ""),
            ("BF.MADD k a b", "bloom.add"),
            ("BF.ADD k a", ""),
            ("BF.EXISTS k a", ""),
            ("BF.BULKADD k WIDTH 1 cdefghij", "bloom.add bloom.grow"),
            ("BF.CLEAR k", "bloom.clear"),
            ("BF.CLEAR k", ""),
            ("DEL k", "del"),
            (
                "BF.INSERT k CAPACITY 2 NONSCALING ITEMS a b c",
                "bloom.reserve bloom.add bloom.full",
            ),
            ("BF.ADD k c", "bloom.full"),
            ("DEL k", "del"),
            ("BF.ADD source a", ""),
            ("BF.MERGE k source", "bloom.reserve bloom.merge"),
            ("BF.MERGE k source", ""),
            ("DEL k", "del"),
            (
                "BF.INSERT k FORMAT native COUNTING TTL 1000 ITEMS a",
                "bloom.reserve expire bloom.add",
            ),
            ("BF.DEL k a", "bloom.del"),
            ("BF.DEL k a", ""),
            ("DEL k", "del"),
            ("CF.RESERVE k 16", "cuckoo.reserve"),
            ("CF.ADD k a", "cuckoo.add"),
            ("CF.ADDNX k a", ""),
            ("CF.DEL k a", "cuckoo.del"),
            ("CF.DEL k a", ""),
            ("CF.COMPACT k", "cuckoo.compact"),
            ("CF.COMPACT k", ""),
            (
                &format!("CF.INSERT k ITEMS {many}"),
                "cuckoo.add cuckoo.grow",
            ),
            ("DEL k", "del"),
            ("CF.RESERVE k 16 EXPANSION 0", "cuckoo.reserve"),
            (
                &format!("CF.INSERT k ITEMS {many}"),
                "cuckoo.add cuckoo.full",
            ),
            ("DEL k", "del"),
        ]);
        add(&mut listener.client, "bf:grown", 0..500);
        let chunks = listener.client.scan_dump("BF", "bf:grown");
        listener.client.load_chunks("BF", "k", &chunks);
        assert_eq!(listener.events(), "bloom.reserve");
    }
}
