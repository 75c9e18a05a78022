//! Memory: what `maxmemory`, `bf-max-filter-bytes` and the machine's size refuse and never refuse;
//! accounting, freeing and defragmentation.

use redis::Value;

use crate::rig::{Client, Request, Server, Setup, items, show, skip, wait_until};
use crate::support::filters::{add, assert_holds, packed};
use crate::support::kinds::{CUCKOO, GROWING, KINDS, Kind, PLAIN, REDISBLOOM, REDISBLOOM_CUCKOO};
use crate::support::servers::for_each_type_and_format;

const MAXMEMORY: &str = "past what maxmemory leaves for it";
const MAX_FILTER_BYTES: &str = "past bf-max-filter-bytes (1048576)";
const MACHINE: &str = "past the memory of this machine or container";

/// Every kind of filter takes more than a mebibyte at this capacity.
const LARGE: u64 = 3_000_000;

#[track_caller]
fn assert_no_memory(client: &mut Client, request: impl Request, limit: &str) {
    let error = client.error(request);
    let is_clear = error.starts_with("ERR not enough memory") && error.ends_with(limit);
    assert!(is_clear, "{error}");
}

/// Sets `maxmemory` so that `room` bytes are left.
fn leave_room(client: &mut Client, policy: &str, room: u64) {
    let limit = client.info::<u64>("used_memory") + room;
    client.ok(("CONFIG SET maxmemory-policy", policy));
    client.ok(("CONFIG SET maxmemory", limit));
}

/// Runs `test` with each policy and with the module's own limit, each time on a server that has
/// the snapshot's filters and no room for another mebibyte. It gets the end of a refusal's text.
fn under_each_limit(snapshot: &[u8], policies: &[&str], test: impl Fn(&mut Client, &str)) {
    let setup = Setup::ours().file("dump.rdb", snapshot);
    for policy in policies {
        println!("under {policy}");
        let server = setup.start();
        let mut client = server.client();
        leave_room(&mut client, policy, 1 << 20);
        test(&mut client, MAXMEMORY);
        assert_eq!(client.info::<u64>("evicted_keys"), 0);
    }
    let server = setup.args("bf-max-filter-bytes 1mb").start();
    test(&mut server.client(), MAX_FILTER_BYTES);
}

fn snapshot_of(fill: impl FnOnce(&mut Client)) -> Vec<u8> {
    let server = Server::start();
    fill(&mut server.client());
    server.client().ok("SAVE");
    server.read("dump.rdb")
}

/// None of the keys has a TTL, so a volatile policy can make no room.
const ALL_POLICIES: [&str; 3] = ["noeviction", "volatile-lru", "allkeys-lru"];

#[test]
fn creation_past_a_limit_is_refused() {
    let mut headers = Vec::new();
    let snapshot = snapshot_of(|client| {
        for kind in KINDS {
            kind.create(client, 10 * LARGE, 1);
            headers.push(client.query::<(i64, Vec<u8>)>(kind.line("SCANDUMP", "0")));
            client.ok(("DEL", kind.key));
        }
        PLAIN.at("bystander").create(client, 1000, 500);
    });
    under_each_limit(&snapshot, &ALL_POLICIES, |client, limit| {
        let (digest, capacity) = (client.digest(), format!("CAPACITY {}", 10 * LARGE));
        for (kind, header) in KINDS.into_iter().zip(&headers) {
            assert_no_memory(client, kind.reserve(10 * LARGE), limit);
            assert_no_memory(client, kind.insert(&capacity) + " a", limit);
            assert_no_memory(client, (kind.line("LOADCHUNK", ""), header), limit);
            if kind.is_bloom() {
                let rest = format!("{capacity} {} LINES a", kind.options);
                assert_no_memory(client, kind.line("BULKADD", &rest), limit);
            }
        }
        assert_eq!(client.digest(), digest);
        PLAIN.create(client, 1000, 500);
    });
}

#[test]
fn a_copy_or_a_union_past_a_limit_is_refused() {
    let snapshot = snapshot_of(|client| {
        for kind in KINDS {
            kind.create(client, LARGE, 100);
        }
    });
    under_each_limit(&snapshot, &ALL_POLICIES[..2], |client, limit| {
        client.ok("SET target kept");
        for kind in KINDS {
            // The server words this error.
            let error = client.error(("COPY", (kind.key, "target", "REPLACE")));
            assert!(error.contains("failed to copy"), "{error}");
            // What is past a limit already stays usable.
            add(client, kind.key, 100..200);
            assert_holds(client, kind.key, 0..200);
        }
        for kind in [PLAIN, REDISBLOOM] {
            assert_no_memory(client, ("BF.MERGE union", kind.key), limit);
        }
        assert_eq!(client.text("GET target"), "kept");
        assert_eq!(client.int("EXISTS union"), 0);
        assert_eq!(client.info::<u64>("bf_refusals"), 8);
    });
}

/// Adds items until the filter is refused a layer. Gives how many it took.
#[track_caller]
fn fill_until_refused(client: &mut Client, kind: Kind, limit: &str) -> usize {
    let replies = client.call((kind.insert(""), items("item", 0..2000)));
    let mut replies = replies.into_sequence().unwrap();
    let error = show(&replies.pop().unwrap());
    assert!(error.ends_with(limit), "{kind:?}: {error}");
    assert!(replies.iter().all(|reply| matches!(reply, Value::Int(_))));
    replies.len()
}

#[test]
fn growth_past_a_limit_is_refused_and_the_filter_stays_usable() {
    let snapshot = snapshot_of(|client| {
        for kind in GROWING {
            client.ok(kind.reserve(1000) + " EXPANSION 32768");
        }
    });
    under_each_limit(&snapshot, &ALL_POLICIES, |client, limit| {
        let taken = GROWING.map(|kind| fill_until_refused(client, kind, limit));
        for (kind, taken) in GROWING.into_iter().zip(taken) {
            let digest = client.digest_of(kind.key);
            assert_no_memory(client, kind.line("ADD", &format!("item:{taken}")), limit);
            assert_eq!(client.digest_of(kind.key), digest);
            assert_holds(client, kind.key, 0..taken);
            if kind.is_bloom() {
                assert_eq!(client.int(kind.line("ADD", "item:0")), 0);
            } else {
                assert_eq!(client.int(kind.line("DEL", "item:0")), 1);
                assert_eq!(client.int(kind.line("ADD", "item:0")), 1);
            }
        }
        if limit == MAXMEMORY {
            client.ok("CONFIG SET maxmemory 0");
            for (kind, taken) in GROWING.into_iter().zip(taken) {
                add(client, kind.key, taken..taken + 1);
                assert_eq!(kind.layers(client), 2);
                assert_holds(client, kind.key, 0..taken + 1);
            }
        }
    });
}

/// A small filter starts as a list, and its move into a layer can't be refused.
#[test]
fn bf_max_filter_bytes_applies_to_small_filters_when_they_are_made() {
    let server = Setup::ours().args("bf-max-filter-bytes 10kb").start();
    let mut client = server.client();
    for kind in KINDS {
        assert_no_memory(&mut client, kind.reserve(20_000), "(10240)");
        kind.create(&mut client, 1000, 500);
    }
}

#[test]
fn a_server_that_evicts_makes_room_for_a_filter_that_can_fit() {
    const FILL: &str = "for i = 1, 200 do
        redis.call('SET', 'cached:' .. i, string.rep('x', 100000), 'EX', 100000) end";
    for policy in ["allkeys-lru", "volatile-ttl"] {
        let server = Server::start();
        let mut client = server.client();
        client.ok(("EVAL", (FILL, 0)));
        leave_room(&mut client, policy, 1 << 20);
        client.ok(PLAIN.reserve(LARGE));
        wait_until("keys are evicted", || {
            client.info::<u64>("evicted_keys") > 0
        });
    }
}

#[test]
fn more_than_the_machine_has_is_refused() {
    let server = Server::start();
    let mut client = server.client();
    if client.info::<u64>("total_system_memory") > 160 << 30 {
        return skip("this machine has room for the layers that should be refused");
    }
    for kind in KINDS.into_iter().filter(|&kind| kind != REDISBLOOM_CUCKOO) {
        assert_no_memory(&mut client, kind.reserve(1 << 40), MACHINE);
    }
    // RedisBloom's header for one item in 1,000 layers of 2^30 buckets of two.
    let header = [1, 1 << 30, 0, 1000].map(u64::to_le_bytes).concat();
    let header = [header, [2, 20, 1].map(u16::to_le_bytes).concat()].concat();
    assert_no_memory(&mut client, ("CF.LOADCHUNK k 1", header), MACHINE);
    assert_eq!(client.int("DBSIZE"), 0);

    // The second layer would take about 180 GB.
    client.ok("BF.RESERVE k 1e-18 500000 EXPANSION 32768");
    let reply = client.show(("BF.BULKADD k REPLY COUNT WIDTH 4", packed(500_001)));
    assert!(reply.starts_with("[500000, -ERR not enough"), "{reply}");
    assert!(reply.contains(MACHINE), "{reply}");
    let found = client.int(("BF.BULKEXISTS k REPLY COUNT WIDTH 4", packed(500_001)));
    assert_eq!(found, 500_000);
}

#[test]
fn nothing_from_a_primary_an_aof_or_a_snapshot_is_refused() {
    let strict = Setup::ours()
        .args("bf-max-filter-bytes 100 cf-max-expansions 1")
        .option("maxmemory 2mb");
    let primary = Server::start();
    let mut replica = (strict.clone().option("appendonly yes")).start_replica_of(&primary);
    replica.client().wait_for_forks();
    let mut client = primary.client();
    for kind in KINDS {
        kind.create(&mut client, LARGE / 10, 100);
        let chunks = client.scan_dump(&kind.data_type(), kind.key);
        client.load_chunks(&kind.data_type(), kind.at("loaded").key, &chunks);
        client.ok(("COPY", (kind.key, kind.at("copied").key)));
    }
    for kind in GROWING.map(|kind| kind.at("grown")) {
        client.ok(kind.reserve(64) + " EXPANSION 16384");
        add(&mut client, kind.key, 0..200);
    }
    for kind in [PLAIN, REDISBLOOM] {
        client.ok(("BF.MERGE", (kind.at("merged").key, kind.key)));
    }
    let digest = client.digest();

    replica.catch_up_with(&primary);
    assert_eq!(replica.client().digest(), digest, "from the stream");
    replica.restart();
    assert_eq!(replica.client().digest(), digest, "from the AOF");
    let synced = strict.start_replica_of(&primary);
    assert_eq!(synced.client().digest(), digest, "from a full sync");
    client.ok("SAVE");
    let loaded = strict.file("dump.rdb", primary.read("dump.rdb")).start();
    assert_eq!(loaded.client().digest(), digest, "from a snapshot");
}

/// Copies the key to `key:1` and on, up to `count`.
fn multiply(client: &mut Client, key: &str, count: u64) {
    const SCRIPT: &str =
        "for i = 1, ARGV[1] do redis.call('COPY', KEYS[1], KEYS[1] .. ':' .. i) end";
    client.ok(("EVAL", (SCRIPT, 1, key, count)));
}

#[test]
fn memory_usage_is_what_the_server_counts() {
    /// What the server leaves out for a key: its place in the table, and a module value's wrapper.
    const KEY_BYTES: u64 = 64;
    /// Clients' buffers come and go.
    const NOISE_BYTES: u64 = 100_000;
    let server = Server::start();
    let mut client = server.client();
    let mut check = |kind: Kind, capacity: u64, added: usize, times: usize| {
        kind.create(&mut client, capacity, 0);
        (0..times).for_each(|_| add(&mut client, kind.key, 0..added));
        multiply(&mut client, kind.key, 1);
        let each: u64 = client.query(("MEMORY USAGE", kind.key));
        let copies = (4_000_000 / each).max(2);
        let before: u64 = client.info("used_memory");
        multiply(&mut client, kind.key, 1 + copies);
        let (used, told) = (client.info::<u64>("used_memory") - before, each * copies);
        // A cuckoo filter's side table is estimated.
        let estimated = if times > 1 { told / 4 } else { 0 };
        assert!(
            used.abs_diff(told) <= KEY_BYTES * copies + NOISE_BYTES + estimated,
            "{kind:?} for {capacity}: {copies} keys of {each} bytes took {used}"
        );
        client.ok("FLUSHALL SYNC");
    };
    for kind in KINDS {
        check(kind, 1000, 50, 1);
        check(kind, LARGE, 30, 1);
    }
    for kind in GROWING {
        check(kind, 100, 1000, 1);
    }
    check(CUCKOO, 2000, 500, 5);
}

#[test]
fn large_filters_are_freed_in_the_background() {
    let server = Server::start();
    let mut client = server.client();
    for (freed, kind) in (1..).zip(KINDS) {
        let small = kind.at("small");
        kind.create(&mut client, LARGE, 30);
        small.create(&mut client, 1000, 500);
        client.ok(("UNLINK", (small.key, kind.key)));
        wait_until("the filters are freed", || {
            client.info::<u64>("lazyfree_pending_objects") == 0
                && client.info::<u64>("lazyfreed_objects") >= freed
        });
        assert_eq!(client.info::<u64>("lazyfreed_objects"), freed);
        assert_eq!(client.info::<u64>("bf_filters"), 0);
        assert_eq!(client.info::<u64>("bf_bytes"), 0);
    }
}

#[test]
fn active_defrag_moves_filters_and_keeps_them_whole() {
    const COPIES: u64 = 2500;
    let server = Server::start();
    let mut client = server.client();
    if client.show("CONFIG SET activedefrag yes") != "OK" {
        return skip("this server was built without active defragmentation");
    }
    client.ok("CONFIG SET activedefrag no");
    let mut keys = Vec::new();
    let dense = KINDS.map(|kind| (kind, 900));
    for (kind, added) in dense.into_iter().chain([(PLAIN.at("list"), 100)]) {
        kind.create(&mut client, 1000, added);
        multiply(&mut client, kind.key, COPIES);
        keys.extend(items(kind.key, 1..1 + COPIES as usize));
    }
    fastrand::Rng::with_seed(1).shuffle(&mut keys);
    let (kept, deleted) = keys.split_at(keys.len() / 4);
    client.ok(("DEL", deleted));
    let digest = client.digest();

    // The keys themselves are a twentieth of this, so only moving arrays can win half of it back.
    let mut wasted = || client.info::<u64>("allocator_frag_bytes");
    wait_until("the server sees the holes", || wasted() > 16 << 20);
    for setting in [
        "active-defrag-ignore-bytes 1",
        "active-defrag-threshold-lower 1",
        "active-defrag-cycle-max 75",
        "active-defrag-cycle-min 65",
        "activedefrag yes",
    ] {
        server.client().ok(format!("CONFIG SET {setting}"));
    }
    wait_until("the holes are filled", || wasted() < 8 << 20);
    assert_eq!(client.digest(), digest);
    for key in &kept[..100] {
        add(&mut client, key, 900..920);
        assert_holds(&mut client, key, 0..100);
    }
}

#[test]
fn a_filter_larger_than_maxmemory_is_refused_and_evicts_nothing() {
    for_each_type_and_format(|_, client, data_type, key| {
        client.ok("CONFIG SET maxmemory 50mb");
        client.ok("CONFIG SET maxmemory-policy allkeys-lru");
        client.ok("SET bystander here");
        let rate = if data_type == "BF" { "0.001" } else { "" };
        for line in [
            format!("{data_type}.RESERVE {key} {rate} 1000000000"),
            format!("{data_type}.INSERT {key} CAPACITY 200000000 ITEMS x"),
        ] {
            assert_no_memory(client, line, MAXMEMORY);
        }
        assert_eq!(client.show("KEYS *"), "[bystander]");
        assert_eq!(client.text("GET bystander"), "here");
        assert_eq!(client.info::<u64>("evicted_keys"), 0);
    });
}

#[test]
fn a_stalled_replicas_buffer_does_not_count_against_a_new_filter() {
    let server = Setup::ours()
        .option("maxmemory 30mb")
        .option("repl-diskless-sync no")
        .start();
    let (mut client, mut replica) = (server.client(), server.raw(2));
    replica.send(b"SYNC\r\n");
    crate::rig::wait_until("the replica is attached", || {
        client.info::<u8>("connected_slaves") == 1
    });
    client.wait_for_forks();
    while client.info::<u64>("used_memory") < 29 << 20 {
        client.ok(("SET filler", vec![0u8; 100_000]));
    }
    client.ok("BF.RESERVE key 0.01 2500000");
    assert!(
        client
            .error("BF.RESERVE large 0.01 25000000")
            .contains("maxmemory")
    );
}
