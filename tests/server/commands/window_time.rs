//! No client's timestamp and no reset of the clock erases a window, or stops it forgetting.

use crate::rig::{Client, Server, Setup, items, wait_until};
use crate::support::fake_clock::{DAY_MS, FakeClock, HOUR_MS, MINUTE_MS};
use crate::support::filters::{assert_refused, count_ones};
use crate::support::replicas::ReplicatedPair;
use crate::support::servers::server_ms;

fn has(client: &mut Client, item: &str) -> bool {
    client.ints(("BF.QUERY w", item)) == [1]
}

#[test]
fn a_time_in_the_future_is_refused_and_a_little_skew_counts_as_now() {
    let server = Server::start();
    let (mut client, all) = (server.client(), items("item", 0..10_000));
    client.ok(("BF.INSERT w WINDOW 60000 ITEMS", &all));
    let now = server_ms(&mut client);
    for at in [now + 120_000, now * 1000 / 8] {
        assert_refused(
            &mut client,
            ("BF.INSERT w AT", (at, "ITEMS", "x")),
            "in the future",
        );
        assert_refused(
            &mut client,
            ("BF.BULKADD w AT", (at, "LINES", "x")),
            "in the future",
        );
    }
    assert_eq!(count_ones(&mut client, "BF.QUERY w", &all), all.len());

    client.ok("BF.INSERT short WINDOW 1000 ITEMS earlier");
    let ahead = server_ms(&mut client) + 4000;
    client.ok(("BF.INSERT short AT", (ahead, "ITEMS", "later")));
    assert_eq!(client.ints("BF.QUERY short earlier later"), [1, 1]);
    wait_until("both are forgotten", || client.int("BF.CARD short") == 0);
    assert!(server_ms(&mut client) < ahead + 1000);
}

#[test]
fn a_time_in_seconds_is_refused_by_its_unit() {
    let server = Server::start();
    let mut client = server.client();
    let seconds = server_ms(&mut client) / 1000;
    let insert = ("BF.INSERT w WINDOW 60000 AT", (seconds, "ITEMS", "x"));
    assert_refused(&mut client, insert, "milliseconds");
    assert_refused(
        &mut client,
        "BF.INSERT w WINDOW 60000 SHIFT 5 ITEMS x",
        "only a primary",
    );
}

#[test]
fn a_longer_window_than_the_filter_has_is_refused() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("BF.INSERT w WINDOW 3155760000000 ITEMS a");
    assert_refused(
        &mut client,
        "BF.INSERT w WINDOW 3155760000001 ITEMS b",
        "is shorter than",
    );
    assert_refused(
        &mut client,
        "BF.BULKADD w WINDOW 3155760000001 LINES b",
        "is shorter than",
    );
    assert_eq!(client.ints("BF.INSERT w WINDOW 400 ITEMS b"), [1]);
}

#[test]
fn a_clock_that_is_wrong_for_a_while_neither_erases_nor_holds_items() {
    // The odd amounts move the generations' bounds.
    for error in [
        DAY_MS,
        -DAY_MS,
        DAY_MS + 7 * MINUTE_MS,
        -DAY_MS - 7 * MINUTE_MS,
    ] {
        let clock = FakeClock::new();
        let mut servers = ReplicatedPair::on_clock(&clock);
        let mut client = servers.primary.client();
        client.ok((
            "BF.INSERT w ERROR 1e-9 WINDOW",
            (HOUR_MS, "ITEMS", "before"),
        ));
        clock.reset_by(error);
        assert!(has(&mut client, "before"), "{error}");
        client.ok("BF.ADD w during");
        servers.replica.catch_up_with(&servers.primary);
        assert!(
            has(&mut servers.replica.client(), "before"),
            "{error} on the replica"
        );
        clock.reset_by(-error);
        client.ok("BF.ADD w after");
        clock.pass(59 * MINUTE_MS);
        assert_eq!(
            client.ints("BF.QUERY w before during after"),
            [1; 3],
            "{error}"
        );
        client.ok("BF.ADD w since");
        clock.pass(16 * MINUTE_MS);
        assert_eq!(
            client.ints("BF.QUERY w before during after since"),
            [0, 0, 0, 1],
            "{error}"
        );
        client.ok("BF.ADD w last");
        servers.assert_copies_agree();
    }
}

#[test]
fn an_idle_window_is_moved_when_a_slow_clock_is_put_right() {
    let clock = FakeClock::new();
    let mut server = clock.drive(Setup::ours()).start();
    let mut client = server.client();
    client.ok(("BF.INSERT w WINDOW", (HOUR_MS, "ITEMS", "item")));
    let digest = client.digest();
    clock.reset_by(DAY_MS);
    wait_until("the window has moved", || client.digest() != digest);
    client.ok("SAVE");
    server.restart();
    assert!(has(&mut server.client(), "item"));
}

#[test]
fn a_stored_window_from_the_future_forgets_in_time() {
    let clock = FakeClock::new();
    let mut server = clock.drive(Setup::ours()).start();
    server.client().ok((
        "BF.INSERT w ERROR 1e-9 WINDOW",
        (HOUR_MS, "ITEMS", "stored"),
    ));
    server.client().ok("SAVE");
    server.stop();
    clock.reset_by(-DAY_MS - 7 * MINUTE_MS);
    server.restart();
    let mut client = server.client();
    client.ok("BF.ADD w new");
    clock.pass(59 * MINUTE_MS);
    assert_eq!(client.ints("BF.QUERY w stored new"), [1, 1]);
    clock.pass(17 * MINUTE_MS);
    assert_eq!(client.ints("BF.QUERY w stored new"), [0, 0]);
}

#[test]
fn a_replayed_log_keeps_its_items_while_it_goes_on_and_frees_them_when_it_ends() {
    let clock = FakeClock::new();
    let server = clock.drive(Setup::ours()).start();
    let mut client = server.client();
    client.ok(("BF.RESERVE w 1e-9 10 NORENEW WINDOW", HOUR_MS));
    let empty = client.ints("BF.INFO w SIZE");
    for (minutes, is_new) in [(0, 1), (20, 0), (55, 0), (80, 1)] {
        clock.pass_to(minutes * MINUTE_MS);
        // Once this window has been freed, the other has had its chance.
        client.ok("BF.INSERT witness WINDOW 1 ITEMS x");
        wait_until("a visit", || client.ints("BF.INFO witness SIZE") == empty);
        let at = FakeClock::START_MS - 30 * DAY_MS + minutes * MINUTE_MS;
        assert_eq!(
            client.ints(("BF.INSERT w AT", (at, "ITEMS", "item"))),
            [is_new],
            "{minutes}"
        );
    }
    clock.pass(76 * MINUTE_MS);
    wait_until("the log is freed", || {
        client.ints("BF.INFO w SIZE") == empty
    });
}

#[test]
fn a_log_that_begins_at_the_present_may_pause_for_longer_than_its_window() {
    let clock = FakeClock::new();
    let server = clock.drive(Setup::ours()).start();
    let mut client = server.client();
    client.ok("BF.RESERVE w 1e-9 10 WINDOW 1000");
    let empty = client.ints("BF.INFO w SIZE");
    let add = |at| ("BF.INSERT w AT", (at, "ITEMS", "item"));
    assert_eq!(client.ints(add(FakeClock::START_MS)), [1]);
    client.ok("BF.INSERT witness WINDOW 1000 ITEMS x");
    clock.pass(30_000);
    wait_until("a visit", || client.ints("BF.INFO witness SIZE") == empty);
    assert_eq!(client.ints(add(FakeClock::START_MS + 1)), [0]);
}
