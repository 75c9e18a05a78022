//! Windows that nobody writes to give their memory back, and invalidate clients' caches.

use crate::rig::{Client, Server, Setup, build, items, skip, wait_until};
use crate::support::fake_clock::{FakeClock, HOUR_MS, MINUTE_MS};
use crate::support::filters::packed;
use crate::support::replicas::ReplicatedPair;

/// `BF.INFO SIZE` of a window without items.
const EMPTY: i64 = 32;

fn fill(client: &mut Client, key: &str) {
    let insert = format!("BF.INSERT {key} CAPACITY 1000 WINDOW {HOUR_MS} ITEMS");
    client.ok((insert, items("item", 0..500)));
}

#[track_caller]
fn wait_until_freed(server: &Server, database: u8, key: &str) {
    let mut client = server.client();
    client.ok(("SELECT", database));
    wait_until(key, || client.ints(("BF.INFO", (key, "SIZE"))) == [EMPTY]);
}

#[test]
fn a_window_is_freed_wherever_it_has_gone_and_however_it_came() {
    let clock = FakeClock::new();
    let mut servers = ReplicatedPair::on_clock(&clock);
    let mut client = servers.primary.client();
    client.ok("SELECT 4");
    fill(&mut client, "swapped");
    client.ok("SWAPDB 4 5");
    client.ok("SELECT 0");
    for key in ["plain", "old name", "moved", "swapped"] {
        fill(&mut client, &key.replace(' ', "-"));
    }
    client.ok("RENAME old-name renamed");
    client.ok("MOVE moved 2");
    client.ok("COPY plain copied DB 3");
    let payload = client.bytes("DUMP plain");
    client.ok(("RESTORE restored 0", payload));
    let chunks = client.scan_dump("BF", "plain");
    client.load_chunks("BF", "chunked", &chunks);

    clock.pass(74 * MINUTE_MS);
    assert_eq!(client.int("BF.EXISTS plain item:0"), 1);
    clock.pass(2 * MINUTE_MS);
    for key in ["plain", "renamed", "restored", "chunked", "swapped"] {
        wait_until_freed(&servers.primary, 0, key);
    }
    for (database, key) in [(2, "moved"), (3, "copied"), (5, "swapped")] {
        wait_until_freed(&servers.primary, database, key);
    }
    servers.assert_copies_agree();
}

#[test]
fn a_window_is_freed_after_a_restart() {
    for storage in ["appendonly no", "appendonly yes"] {
        let clock = FakeClock::new();
        let mut server = clock.drive(Setup::ours()).option(storage).start();
        let mut client = server.client();
        client.ok("SELECT 7");
        fill(&mut client, "w");
        client.ok("SAVE");
        server.restart();
        clock.pass(76 * MINUTE_MS);
        wait_until_freed(&server, 7, "w");
    }
}

#[test]
fn a_replica_frees_nothing_until_it_is_promoted() {
    let clock = FakeClock::new();
    let mut servers = ReplicatedPair::on_clock(&clock);
    fill(&mut servers.primary.client(), "w");
    servers.replica.catch_up_with(&servers.primary);
    servers.primary.stop();
    let mut replica = servers.replica.client();
    let digest = replica.digest();
    assert_invalidated(&servers.replica, || clock.pass(76 * MINUTE_MS));
    assert_eq!(replica.digest(), digest);
    replica.ok("REPLICAOF NO ONE");
    wait_until_freed(&servers.replica, 0, "w");
}

/// Caches a 1 from the window `w`, and waits for its invalidation after `forget`.
fn assert_invalidated(server: &Server, forget: impl FnOnce()) {
    let mut caching = server.raw(3);
    assert_eq!(caching.call("CLIENT TRACKING ON"), b"+OK\r\n");
    let found: [&[u8]; 2] = [b"#t\r\n", b":1\r\n"];
    assert!(found.contains(&&*caching.call("BF.EXISTS w item:0")));
    forget();
    assert_eq!(
        caching.reply(),
        b">2\r\n$10\r\ninvalidate\r\n*1\r\n$1\r\nw\r\n"
    );
    assert!(!found.contains(&&*caching.call("BF.EXISTS w item:0")));
}

#[test]
fn forgetting_invalidates_caches_on_a_primary_and_its_replica() {
    let clock = FakeClock::new();
    let servers = ReplicatedPair::on_clock(&clock);
    fill(&mut servers.primary.client(), "w");
    servers.replica.catch_up_with(&servers.primary);
    let forget = || clock.pass(76 * MINUTE_MS);
    assert_invalidated(&servers.primary, || {
        assert_invalidated(&servers.replica, forget)
    });
}

#[test]
fn windows_that_fill_maxmemory_give_it_back() {
    let clock = FakeClock::new();
    let server = clock.drive(Setup::ours()).option("maxmemory 12mb").start();
    let mut client = server.client();
    let add = |n| format!("BF.BULKADD w{n} CAPACITY 50000 WINDOW {HOUR_MS} REPLY COUNT WIDTH 4");
    let refused = (0..1000).find(|&n| client.show((add(n), packed(500))).starts_with("-OOM"));
    assert!(refused > Some(100));
    clock.pass(76 * MINUTE_MS);
    wait_until("the memory is back", || {
        client.info::<u64>("used_memory") < 4 << 20
    });
    client.ok("SET other value");
}

#[test]
fn large_generations_are_freed_by_a_write_too() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("BF.RESERVE w 0.01 40000000 WINDOW 1000");
    client.ok(("BF.BULKADD w AT 1000 REPLY COUNT WIDTH 4", packed(1000)));
    assert!(client.info::<u64>("bf_bytes") > 10 << 20);
    client.ok("BF.BULKADD w AT 9000 WIDTH 1 x");
    wait_until("it is freed", || client.info::<u64>("bf_bytes") < 10_000);
}

#[test]
fn nothing_is_freed_while_writes_are_paused_for_a_failover() {
    let clock = FakeClock::new();
    let servers = ReplicatedPair::on_clock(&clock);
    let mut client = servers.primary.client();
    fill(&mut client, "w");
    client.ok(("CLIENT PAUSE", (10 * HOUR_MS, "WRITE")));
    let size = client.ints("BF.INFO w SIZE");
    clock.pass(76 * MINUTE_MS);
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert_eq!(client.ints("BF.INFO w SIZE"), size);
    client.ok("CLIENT UNPAUSE");
    wait_until_freed(&servers.primary, 0, "w");
}

#[test]
fn replies_that_change_without_a_write_must_not_be_cached() {
    if !build().since(7, 0) {
        return skip("command tips need Redis 7");
    }
    let server = Server::start();
    for (name, is_tipped) in [
        ("bf.scandump", true),
        ("cf.scandump", true),
        ("bf.stats", true),
        ("bf.exists", false),
    ] {
        let info = server.client().show(("COMMAND INFO", name));
        assert_eq!(info.contains("dont_cache"), is_tipped, "{info}");
    }
}
