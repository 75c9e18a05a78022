//! The `CF.*` commands: capacity, growth, repeated items, deletes and compaction.

use crate::rig::{Client, Server, Setup, items};
use crate::support::filters::{
    absent_items, add, assert_holds, assert_rate, assert_refused, count_ones, field, fields, found,
    layer_count,
};
use crate::support::kinds::{CUCKOO, REDISBLOOM_CUCKOO};
use crate::support::replicas::ReplicatedPair;
use crate::support::servers::{for_each_format, on_each_protocol};

#[test]
fn a_default_filter_holds_its_capacity_then_doubles_and_keeps_one_percent() {
    let server = Server::start();
    let mut client = server.client();
    let all = items("item", 0..30_000);
    client.ok(("CF.INSERT key ITEMS", &all[..1024]));
    let info = fields(&mut client, "CF.INFO key");
    let names = ["Number of filters", "Bucket size", "Expansion rate"];
    assert_eq!(names.map(|name| &info[name]), ["1", "4", "2"]);
    let debug = client.text("CF.DEBUG key");
    assert!(debug.ends_with("format:native error_rate:0.01"), "{debug}");

    assert_eq!(
        count_ones(&mut client, "CF.INSERT key ITEMS", &all[1024..]),
        28_976
    );
    assert_eq!(layer_count(&mut client, "CF", "key"), 5);
    assert_eq!(count_ones(&mut client, "CF.MEXISTS key", &all), all.len());
    let hits = count_ones(&mut client, "CF.MEXISTS key", absent_items(50_000));
    assert_rate("grown", hits, 50_000, 0.01);
}

#[test]
fn each_creating_command_takes_an_error_rate_that_holds_at_depth() {
    let server = Server::start();
    let mut client = server.client();
    let (all, absent) = (items("item", 0..6000), absent_items(50_000));
    for (create, rate) in [
        ("CF.RESERVE key 100 ERROR 0.001", 0.001),
        ("CF.RESERVE key 300 EXPANSION 1 ERROR 0.05", 0.05),
        (
            "CF.RESERVE key 50 BUCKETSIZE 2 EXPANSION 4 ERROR 0.002",
            0.002,
        ),
        ("CF.INSERT key CAPACITY 100 ERROR 0.0001 ITEMS a", 0.0001),
        ("CF.INSERTNX key ERROR 1e-9 CAPACITY 100 ITEMS a", 1e-9),
    ] {
        client.ok("DEL key");
        client.ok(create);
        assert_eq!(
            count_ones(&mut client, "CF.INSERT key ITEMS", &all),
            all.len()
        );
        assert!(layer_count(&mut client, "CF", "key") >= 5, "{create}");
        assert_eq!(count_ones(&mut client, "CF.MEXISTS key", &all), all.len());
        let hits = count_ones(&mut client, "CF.MEXISTS key", &absent);
        assert_rate(create, hits, absent.len(), rate);
    }
}

#[test]
fn a_filter_holds_its_stated_capacity_without_growing_or_rounding() {
    let server = Server::start();
    let mut client = server.client();
    for capacity in [16, 17, 100, 1025, 9000] {
        for options in [
            "",
            "BUCKETSIZE 1",
            "BUCKETSIZE 8",
            "MAXITERATIONS 1",
            "EXPANSION 0",
        ] {
            client.ok("DEL key");
            client.ok(format!("CF.RESERVE key {capacity} {options}"));
            let all = items("item", 0..capacity);
            let added = client.ints(("CF.INSERT key ITEMS", &all));
            assert_eq!(added, vec![1; capacity], "{capacity} {options}");
            assert_eq!(
                layer_count(&mut client, "CF", "key"),
                1,
                "{capacity} {options}"
            );
            assert_eq!(count_ones(&mut client, "CF.MEXISTS key", &all), capacity);
        }
    }
    // Rounding up to a power of two would take 4,096.
    let buckets: u64 = field(&mut client, "CF.INFO key", "Number of buckets");
    assert!((2250..2600).contains(&buckets), "{buckets}");
}

#[test]
fn repeats_are_counted_without_growing() {
    on_each_protocol(|client, _| {
        client.ok("CF.RESERVE key 100");
        client.ok(("CF.INSERT key ITEMS", items("other", 0..50)));
        let size: u64 = field(client, "CF.INFO key", "Size");
        assert_eq!(
            count_ones(client, "CF.INSERT key ITEMS", vec!["hot"; 1000]),
            1000
        );
        assert!(!client.query::<bool>("CF.ADDNX key hot"));
        assert_eq!(client.ints("CF.INSERTNX key ITEMS hot new new"), [0, 1, 0]);
        assert_eq!(layer_count(client, "CF", "key"), 1);
        assert!(field::<u64>(client, "CF.INFO key", "Size") < size + 200);
        for left in (1..=1000).rev() {
            assert_eq!(client.int("CF.COUNT key hot"), left);
            assert!(client.query::<bool>("CF.DEL key hot"));
        }
        assert!(!client.query::<bool>("CF.DEL key hot"));
        assert!(!client.query::<bool>("CF.EXISTS key hot"));
        assert_eq!(client.int("CF.COUNT key hot"), 0);
        assert_eq!(
            count_ones(client, "CF.MEXISTS key", items("other", 0..50)),
            50
        );
        let info = fields(client, "CF.INFO key");
        assert_eq!(info["Number of items inserted"], "51");
        assert_eq!(info["Number of items deleted"], "1000");
    });
}

#[test]
fn a_full_filter_refuses_new_items_and_loses_none() {
    on_each_protocol(|client, protocol| {
        client.ok("CF.RESERVE key 8 EXPANSION 0 ERROR 1e-6");
        let all = items("item", 0..8);
        assert_eq!(count_ones(client, "CF.INSERT key ITEMS", &all), 8);
        assert_refused(client, "CF.ADD key more", "Filter is full");
        assert_refused(client, "CF.ADDNX key more", "Filter is full");
        let expected = ["[-1, 1, -1]", "[false, true, false]"][usize::from(protocol == 3)];
        assert_eq!(client.show("CF.INSERT key ITEMS x item:0 y"), expected);
        assert_eq!(client.ints("CF.INSERTNX key ITEMS x item:0"), [-1, 0]);
        assert_eq!(count_ones(client, "CF.MEXISTS key", &all), 8);
        client.ok("CF.DEL key item:7");
        assert!(client.query::<bool>("CF.ADD key more"));
    });
}

#[test]
fn deletes_and_compaction_free_layers_and_lose_no_other_item() {
    let mut servers = ReplicatedPair::start();
    let mut client = servers.primary.client();
    // At this rate many items share a fingerprint.
    client.ok("CF.RESERVE key 100 ERROR 0.2");
    let mut kept = items("item", 0..3000);
    kept.extend(items("item", 0..30).into_iter().cycle().take(300));
    client.ok(("CF.INSERT key ITEMS", &kept));
    let size: u64 = field(&mut client, "CF.INFO key", "Size");
    assert!(layer_count(&mut client, "CF", "key") >= 5);
    fastrand::Rng::with_seed(7).shuffle(&mut kept);
    while kept.len() > 60 {
        let mut deletes = redis::pipe();
        for item in kept.split_off(kept.len() - 270) {
            deletes.cmd("CF.DEL").arg("key").arg(item);
        }
        assert_eq!(deletes.query(&mut *client), Ok(vec![true; 270]));
        assert_eq!(count_ones(&mut client, "CF.MEXISTS key", &kept), kept.len());
        assert_eq!(client.show("CF.COMPACT key"), "OK");
        assert_eq!(count_ones(&mut client, "CF.MEXISTS key", &kept), kept.len());
    }
    assert_eq!(layer_count(&mut client, "CF", "key"), 1);
    assert!(field::<u64>(&mut client, "CF.INFO key", "Size") < size / 4);
    for item in &kept {
        let adds = kept.iter().filter(|other| *other == item).count();
        assert!(client.int(("CF.COUNT key", item)) >= adds as i64);
    }
    servers.assert_copies_agree();
}

#[test]
fn the_limit_on_layers_stops_a_batch_and_leaves_the_filter_usable() {
    let setup = Setup::ours().args("cf-max-expansions 3");
    let mut servers = ReplicatedPair::of(setup.option("appendonly yes"));
    let mut client = servers.primary.client();
    client.ok("CF.RESERVE key 10 ERROR 1e-6");
    let all = items("item", 0..100);
    let reply = client.show(("CF.INSERT key ITEMS", &all));
    let refused = "Maximum expansions reached";
    assert_eq!(reply, format!("[{}-{refused}]", "1, ".repeat(70)));
    assert_refused(&mut client, "CF.ADD key more", refused);
    assert_eq!(count_ones(&mut client, "CF.MEXISTS key", &all), 70);
    assert_eq!(client.int("CF.DEL key item:3"), 1);
    assert_eq!(client.int("CF.ADD key more"), 1);
    servers.assert_copies_agree();
}

#[test]
fn bad_arguments_say_why_and_change_nothing() {
    on_each_protocol(|client, _| {
        for (options, words) in [
            ("ERROR 0", "error rate must be in the range"),
            ("ERROR 1", "error rate must be in the range"),
            ("ERROR 1%", "bad error rate"),
            ("ERROR 1e-10", "at least 1e-9"),
            ("ERROR 0.01 FORMAT redisbloom", "need FORMAT native"),
        ] {
            assert_refused(client, format!("CF.RESERVE new 100 {options}"), words);
            assert_refused(client, format!("CF.INSERT new {options} ITEMS a"), words);
            assert_refused(client, format!("CF.INSERTNX new {options} ITEMS a"), words);
        }
        for (command, words) in [
            ("CF.RESERVE new 3", "Capacity must be in the range"),
            (
                "CF.RESERVE new 1099511627777",
                "Capacity must be in the range",
            ),
            ("CF.RESERVE new 1000 BUCKETSIZE 256", "BUCKETSIZE"),
            ("CF.RESERVE new 1000 EXPANSION 32769", "EXPANSION"),
            ("CF.RESERVE new 1000 WINDOW 1000", "unknown option 'WINDOW'"),
            ("CF.INSERT new NOCREATE ITEMS a", "not found"),
            ("CF.DEL new a", "Not found"),
            ("CF.COMPACT new", "not found"),
        ] {
            assert_refused(client, command, words);
        }
    });
}

#[test]
fn every_way_to_make_and_fill_a_filter_reaches_replicas_and_the_aof() {
    let mut servers = ReplicatedPair::start();
    let mut client = servers.primary.client();
    for (k, create) in [
        "CF.ADD KEY a",
        "CF.ADDNX KEY a",
        "CF.INSERT KEY CAPACITY 20 ERROR 0.001 TTL 1000 ITEMS a a a a",
        "CF.INSERTNX KEY CAPACITY 20 ERROR 0.2 ITEMS a a b",
        "CF.RESERVE KEY 200 EXPANSION 0 ERROR 0.1",
        "CF.RESERVE KEY 200 BUCKETSIZE 1 MAXITERATIONS 1 EXPANSION 1",
    ]
    .into_iter()
    .enumerate()
    {
        client.ok(create.replace("KEY", &k.to_string()));
        client.ok((format!("CF.INSERT {k} ITEMS"), items("item", 0..1500)));
        client.ok((format!("CF.INSERTNX {k} ITEMS"), items("item", 1000..2000)));
        let insert = format!("CF.INSERT {k} ERROR 0.1 NOCREATE ITEMS");
        client.ok((insert, vec!["item:0"; 20]));
        for item in items("item", 0..100) {
            assert_eq!(client.int(("CF.DEL", (k, item))), 1, "{create}");
        }
        client.ok(("CF.COMPACT", k));
        client.ok((
            format!("CF.INSERTNX {k} ERROR 0.1 ITEMS"),
            items("late", 0..300),
        ));
    }
    servers.assert_copies_agree();
}

#[test]
fn an_overfilled_cuckoo_filter_keeps_its_items() {
    for_each_format(|server, _| {
        let mut client = server.client();
        client.ok("CF.RESERVE cf:k 4 EXPANSION 0");
        let mut taken = Vec::new();
        for n in 0..100 {
            match &*client.show(format!("CF.ADD cf:k item:{n}")) {
                "1" => taken.push(n),
                reply => assert_eq!(reply, "-Filter is full"),
            }
        }
        assert!((2..50).contains(&taken.len()), "{taken:?}");
        let found = found(&mut client, "cf:k", "item", 0..100);
        assert!(taken.iter().all(|n| found.contains(n)));
    });
}

#[test]
fn deletes_from_a_grown_cuckoo_filter_lose_no_other_item() {
    const ITEMS: usize = 1000;
    let server = Server::start();
    let mut client = server.client();
    for (kind, expansion) in [(CUCKOO, 1), (CUCKOO, 2), (REDISBLOOM_CUCKOO, 1)] {
        client.ok(kind.reserve(64) + &format!(" EXPANSION {expansion}"));
        add(&mut client, kind.key, 0..ITEMS);
        assert!(kind.layers(&mut client) >= 4);
        for n in 0..ITEMS {
            assert_eq!(client.int(kind.line("DEL", &format!("item:{n}"))), 1);
            if n % 20 == 0 {
                assert_holds(&mut client, kind.key, n + 1..ITEMS);
            }
        }
        client.ok(("DEL", kind.key));
    }
}

fn size(client: &mut Client, key: &str) -> u64 {
    field(client, ("CF.INFO", key), "Size")
}

#[test]
fn a_small_filter_costs_what_it_holds() {
    let mut servers = ReplicatedPair::start();
    let mut client = servers.primary.client();
    client.ok(("CF.INSERT key ITEMS", items("item", 0..12)));
    assert!(size(&mut client, "key") <= 104 && client.int("MEMORY USAGE key") < 250);
    client.ok(("CF.INSERT key ITEMS", items("item", 12..300)));
    assert!(size(&mut client, "key") > 1700);
    for item in items("item", 12..300) {
        assert_eq!(client.int(("CF.DEL key", item)), 1);
    }
    client.ok("CF.COMPACT key");
    assert!(size(&mut client, "key") <= 104);
    assert_eq!(
        count_ones(&mut client, "CF.MEXISTS key", items("item", 0..12)),
        12
    );
    servers.assert_copies_agree();
}

#[test]
fn repeats_move_in_chunks_and_not_in_the_header() {
    let server = Server::start();
    let mut client = server.client();
    let all = items("item", 0..20_000);
    client.ok("CF.RESERVE key 20000");
    for _ in 0..3 {
        client.ok(("CF.INSERT key ITEMS", &all));
    }
    assert!(size(&mut client, "key") < 13 * 20_000);
    let chunks = client.scan_dump("CF", "key");
    assert!(chunks[0].1.len() < 200);
    client.load_chunks("CF", "copy", &chunks);
    assert_eq!(client.digest_of("copy"), client.digest_of("key"));
    assert_eq!(client.int("CF.COUNT copy item:7"), 3);
}

#[test]
fn repeats_keep_to_the_limit_on_a_filters_size_in_adds_compaction_and_copies() {
    const LIMIT: u64 = 40 << 10;
    let setup = Setup::ours().args(&format!("bf-max-filter-bytes {LIMIT}"));
    let mut servers = ReplicatedPair::of(setup.option("appendonly yes"));
    let mut client = servers.primary.client();
    let (all, mut adds) = (items("item", 0..6000), Vec::new());
    for item in all.iter().flat_map(|item| [item; 2]) {
        match client.show(("CF.ADD key", item)) {
            reply if reply == "1" => adds.push(item),
            reply => assert!(reply.contains("bf-max-filter-bytes"), "{reply}"),
        }
    }
    let full = size(&mut client, "key");
    assert!(
        adds.len() < 12_000 && (LIMIT / 2..=LIMIT).contains(&full),
        "{full}"
    );
    assert_eq!(client.int("COPY key copy"), 1);

    let kept = adds.split_off(adds.len() * 2 / 3);
    for item in adds {
        assert_eq!(client.int(("CF.DEL key", item)), 1);
    }
    let before = size(&mut client, "key");
    client.ok("CF.COMPACT key");
    assert!(size(&mut client, "key") < before);
    assert_eq!(count_ones(&mut client, "CF.MEXISTS key", &kept), kept.len());
    servers.assert_copies_agree();

    // The slots alone would fit under this limit.
    let lower = Setup::ours()
        .args(&format!("bf-max-filter-bytes {}", full - 1))
        .start();
    let (iterator, header) = &servers.primary.client().scan_dump("CF", "copy")[0];
    let load = ("CF.LOADCHUNK copy", (iterator, header));
    assert_refused(&mut lower.client(), load, "bf-max-filter-bytes");
}
