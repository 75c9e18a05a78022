//! Sliding windows, on the server's clock and on one that is passed in with `AT`.

use crate::rig::{Client, Server, Setup, items, wait_until};
use crate::support::fake_clock::FakeClock;
use crate::support::filters::{absent_items, assert_rate, count_ones, field, stat};
use crate::support::replicas::ReplicatedPair;
use crate::support::servers::server_ms;

const HOUR_MS: u64 = 3_600_000;

/// A long time ago, for tests that replay a log and go by the answers of its adds.
const PAST_MS: u64 = 1_000_000_000_000;

/// The command that adds to `key` at `ms` in the replayed log.
fn add_at(ms: u64) -> String {
    format!("BF.INSERT key AT {} ITEMS", PAST_MS + ms)
}

/// Tests on a fake clock count in ticks, which are longer than their own running time.
const TICK_MS: i64 = 1_000_000;
const THOUSAND_TICKS: &str = "WINDOW 1000000000";

/// Lets time pass up to `tick`, and gives the command that adds to `key` at that time.
fn add_on(clock: &FakeClock, tick: i64) -> String {
    clock.pass_to(tick * TICK_MS);
    format!(
        "BF.INSERT key AT {} ITEMS",
        FakeClock::START_MS + tick * TICK_MS
    )
}

#[test]
fn the_servers_clock_forgets_between_one_window_and_a_quarter_more() {
    const WINDOW_MS: u64 = 200;
    let mut servers = ReplicatedPair::start();
    let mut client = servers.primary.client();
    client.ok(("BF.RESERVE key 1e-9 100 WINDOW", WINDOW_MS));
    let earliest_add = server_ms(&mut client);
    assert_eq!(client.int("BF.ADD key item"), 1);
    let latest_add = server_ms(&mut client);
    wait_until("the item is forgotten", || {
        let before = server_ms(&mut client);
        let found = client.int("BF.EXISTS key item") == 1;
        let after = server_ms(&mut client);
        match found {
            true => assert!(before < latest_add + WINDOW_MS * 5 / 4, "kept too long"),
            false => assert!(after > earliest_add + WINDOW_MS, "forgotten early"),
        }
        !found
    });
    assert_eq!(client.int("BF.CARD key"), 0);
    wait_until("the item is freed", || {
        client.ints("BF.INFO key SIZE") == [32]
    });

    // The replay comes more than a window after the first add, and must not take its own time.
    client.ok(("BF.INSERT kept WINDOW", (WINDOW_MS, "ITEMS", "item")));
    client.ok("BF.MADD kept more items");
    client.ok("BF.BULKADD kept WIDTH 1 abc");
    wait_until("all is forgotten", || {
        client.ints("BF.INFO kept SIZE") == [32]
    });
    servers.assert_copies_agree();
    let mut client = servers.primary.client();
    assert_eq!(client.ints("BF.QUERY kept item more a"), [0, 0, 0]);
    assert_eq!(client.int("BF.ADD key item"), 1);
}

#[test]
fn a_replayed_log_counts_from_its_own_times_and_lookups_change_nothing() {
    let server = Server::start();
    let mut client = server.client();
    let now = server_ms(&mut client);
    client.ok(("BF.RESERVE key 1e-9 100 WINDOW", HOUR_MS));
    for (item, minutes) in [("old", 76), ("recent", 50)] {
        client.ok(("BF.INSERT key AT", (now - 60_000 * minutes, "ITEMS", item)));
    }
    let digest = client.digest();
    assert_eq!(client.ints("BF.MEXISTS key old recent"), [0, 1]);
    assert_eq!(client.ints("BF.QUERY key old recent"), [0, 1]);
    assert_eq!(
        client.text(("BF.BULKEXISTS key LINES", "old\nrecent")),
        "01"
    );
    assert_eq!(client.int("BF.CARD key"), 1);
    assert_eq!(stat::<u64>(&mut client, "key", "layers"), 1);
    assert_eq!(client.digest(), digest);
    assert_eq!(client.ints("BF.MADD key old recent"), [1, 0]);
}

#[test]
fn the_bounds_hold_for_any_length_and_any_moment_of_the_add() {
    let server = Server::start();
    let mut client = server.client();
    for window in [1, 2, 3, 5, 7, 1000, 1001, HOUR_MS] {
        for start in (0..12).map(|step| step * window.div_ceil(11)) {
            for (age, new) in [(window, 0), ((5 * window).div_ceil(4), 1)] {
                client.ok("DEL key");
                client.ok(("BF.RESERVE key 1e-9 10 WINDOW", window));
                assert_eq!(client.ints((add_at(start), "item")), [1]);
                let again = client.ints((add_at(start + age), "item"));
                assert_eq!(again, [new], "{age} ms after {start} in {window}");
            }
        }
    }
}

/// When a message passes that comes every 100 ms for 20 windows of a second.
fn passes(options: &str) -> Vec<u64> {
    let server = Server::start();
    let mut client = server.client();
    client.ok(format!("BF.RESERVE key 1e-9 10 WINDOW 1000 {options}"));
    let times = (0..20_000).step_by(100);
    times
        .filter(|&ms| client.ints((add_at(ms), "message")) == [1])
        .collect()
}

#[test]
fn an_add_renews_a_present_item() {
    assert_eq!(passes(""), [0]);
}

#[test]
fn without_renewal_a_repeating_message_passes_about_once_per_window() {
    let times = passes("NORENEW");
    assert!(times.len() >= 15, "{times:?}");
    let in_step = |pair: &[u64]| (1001..=1300).contains(&(pair[1] - pair[0]));
    assert!(times.windows(2).all(in_step), "{times:?}");
}

#[test]
fn a_filters_time_never_runs_backwards() {
    let clock = FakeClock::new();
    let mut servers = ReplicatedPair::on_clock(&clock);
    let mut client = servers.primary.client();
    client.ok(format!("BF.RESERVE key 1e-9 10 {THOUSAND_TICKS}"));
    client.ok((add_on(&clock, 0), "gone"));
    client.ok((add_on(&clock, 5000), "first"));
    assert_eq!(client.ints((add_on(&clock, 0), ("gone", "first"))), [1, 0]);
    client.ok("BF.ADD key by-the-clock");
    client.ok((add_on(&clock, 6000), "tick"));
    assert_eq!(client.ints("BF.QUERY key gone first by-the-clock"), [1; 3]);
    client.ok((add_on(&clock, 6250), "tick"));
    assert_eq!(client.ints("BF.QUERY key gone first by-the-clock"), [0; 3]);
    servers.assert_copies_agree();
}

#[test]
fn a_write_that_only_frees_layers_is_replicated_too() {
    let clock = FakeClock::new();
    let mut servers = ReplicatedPair::on_clock(&clock);
    let mut client = servers.primary.client();
    client.ok(format!("BF.RESERVE key 1e-9 10 {THOUSAND_TICKS} NORENEW"));
    for (ms, item) in [(0, "a"), (300, "b"), (900, "c")] {
        client.ok((add_on(&clock, ms), item));
    }
    assert_eq!(client.ints((add_on(&clock, 1250), "c")), [0]);
    clock.pass_to(1550 * TICK_MS);
    client.ok(("BF.BULKADD key LINES", ""));
    assert_eq!(client.ints("BF.QUERY key a b c"), [0, 0, 1]);
    servers.assert_copies_agree();
}

#[test]
fn a_burst_keeps_the_rate_and_its_memory_goes_with_later_writes() {
    let clock = FakeClock::new();
    let server = clock.drive(Setup::ours()).start();
    let mut client = server.client();
    client.ok(format!("BF.RESERVE key 0.01 1000 {THOUSAND_TICKS}"));
    let steady = |client: &mut Client, tenths: std::ops::Range<usize>| {
        for tenth in tenths {
            let batch = items("steady", 100 * tenth..100 * (tenth + 1));
            client.ok((add_on(&clock, 100 * tenth as i64), batch));
        }
        client.int("MEMORY USAGE key")
    };
    let before = steady(&mut client, 0..30);
    let burst = items("burst", 0..50_000);
    client.ok((add_on(&clock, 3000), &burst));
    assert!(steady(&mut client, 30..41) > 20 * before);
    assert_eq!(count_ones(&mut client, "BF.QUERY key", &burst), burst.len());
    let hits = count_ones(&mut client, "BF.QUERY key", absent_items(50_000));
    assert_rate("in a burst", hits, 50_000, 0.01);

    assert!(steady(&mut client, 41..70) <= before * 11 / 10);
    let hits = count_ones(&mut client, "BF.QUERY key", &burst);
    assert_rate("after a burst", hits, burst.len(), 0.01);
}

#[test]
fn a_steady_window_takes_at_most_twice_a_plain_filter_and_what_was_estimated() {
    for rate in [0.01, 0.0001] {
        let clock = FakeClock::new();
        let server = clock.drive(Setup::ours()).start();
        let mut client = server.client();
        client.ok(format!("BF.RESERVE key {rate} 20000 {THOUSAND_TICKS}"));
        for step in 0..40 {
            let batch = items("item", 1000 * step..1000 * (step + 1));
            client.ok((add_on(&clock, 50 * step as i64), batch));
        }
        let bytes: u64 = stat(&mut client, "key", "bytes");
        let estimate = format!("BF.ESTIMATE {rate} 20000");
        let plain: u64 = field(&mut client, &estimate, "bytes");
        assert!(bytes <= 2 * plain, "{bytes} against {plain}");
        let estimated: u64 = field(&mut client, estimate + " WINDOW 1000", "bytes");
        assert_eq!(bytes, estimated);
    }
}
