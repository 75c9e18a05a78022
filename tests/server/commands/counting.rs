//! Counting filters, `BF.DEL` and `BF.MDEL`.

use crate::rig::{Server, items};
use crate::support::filters::{absent_items, assert_rate, count_ones, stat};
use crate::support::replicas::ReplicatedPair;
use crate::support::servers::on_each_protocol;

#[test]
fn every_add_counts_and_a_delete_undoes_one() {
    on_each_protocol(|client, protocol| {
        let [no, yes] = [["0", "1"], ["false", "true"]][usize::from(protocol == 3)];
        client.ok("BF.RESERVE key 0.001 100 COUNTING");
        assert_eq!(client.show("BF.ADD key a"), yes);
        assert_eq!(client.show("BF.MADD key a b"), format!("[{no}, {yes}]"));
        assert_eq!(client.text("BF.BULKADD key WIDTH 1 a"), "0");
        assert_eq!(client.int("BF.CARD key"), 4);
        assert_eq!(client.show("BF.DEL key a"), yes);
        assert_eq!(client.show("BF.DEL key never"), no);
        assert_eq!(client.show("BF.EXISTS key a"), yes);
        let deleted = client.show("BF.MDEL key a never a a");
        assert_eq!(deleted, format!("[{yes}, {no}, {yes}, {no}]"));
        assert_eq!(client.show("BF.MEXISTS key a b"), format!("[{no}, {yes}]"));
        assert_eq!(client.int("BF.CARD key"), 1);
    });
}

#[test]
fn a_full_filter_refuses_adds_until_a_delete_makes_room() {
    let mut servers = ReplicatedPair::start();
    let mut client = servers.primary.client();
    let full = "ERR counting filter is full";
    let reply = client.show("BF.INSERT key CAPACITY 3 COUNTING ITEMS a b a c d");
    assert_eq!(reply, format!("[1, 1, 0, -{full}]"));
    assert_eq!(client.error("BF.ADD key c"), full);
    // An add that was not counted must not pass for one, or its delete would take another's count.
    assert_eq!(client.error("BF.ADD key a"), full);
    assert_eq!(stat::<u64>(&mut client, "key", "layers"), 1);
    assert_eq!(client.int("BF.DEL key a"), 1);
    assert_eq!(client.show("BF.MADD key c d"), format!("[1, -{full}]"));
    assert_eq!(client.ints("BF.QUERY key a b c d"), [1, 1, 1, 0]);
    servers.assert_copies_agree();
}

#[test]
fn deleting_items_whose_counters_saturated_loses_no_other() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("BF.RESERVE key 0.05 1000 COUNTING");
    let kept = items("kept", 0..500);
    client.ok(("BF.MADD key", &kept));
    for hot in items("hot", 0..100) {
        let repeats = vec![&hot; 40];
        client.ok(("BF.MADD key", &repeats));
        assert_eq!(count_ones(&mut client, "BF.MDEL key", &repeats), 40);
        assert_eq!(client.int(("BF.EXISTS key", &hot)), 1);
    }
    assert_eq!(count_ones(&mut client, "BF.QUERY key", &kept), kept.len());
    assert_eq!(client.int("BF.CARD key"), 500);
}

#[test]
fn the_rate_holds_after_a_thousand_turnovers() {
    const CAPACITY: usize = 200;
    let server = Server::start();
    let mut client = server.client();
    client.ok(format!("BF.RESERVE key 0.01 {CAPACITY} COUNTING"));
    let half = |n: usize| items("item", n * CAPACITY / 2..(n + 1) * CAPACITY / 2);
    client.ok(("BF.MADD key", (half(0), half(1))));
    let mut turnovers = redis::pipe();
    for n in 0..2000 {
        turnovers.cmd("BF.MDEL").arg("key").arg(half(n));
        turnovers
            .cmd("BF.MADD")
            .arg("key")
            .arg(half(n + 2))
            .ignore();
    }
    let deleted: Vec<Vec<bool>> = turnovers.query(&mut *client).unwrap();
    assert!(deleted.iter().flatten().all(|&present| present));

    // One small filter's rate is a matter of luck, so compare it with one that had no turnover.
    client.ok(format!("BF.RESERVE fresh 0.01 {CAPACITY} COUNTING"));
    client.ok(("BF.MADD fresh", (half(2000), half(2001))));
    assert_eq!(client.digest_of("key"), client.digest_of("fresh"));
}

#[test]
fn a_full_filter_has_its_rate_in_at_most_five_times_the_memory() {
    let server = Server::start();
    let mut client = server.client();
    let all = items("item", 0..20_000);
    for (key, kind) in [("counting", "COUNTING"), ("plain", "NONSCALING")] {
        client.ok((format!("BF.INSERT {key} CAPACITY 20000 {kind} ITEMS"), &all));
    }
    let hits = count_ones(&mut client, "BF.QUERY counting", absent_items(50_000));
    assert_rate("full", hits, 50_000, 0.01);
    assert!(client.int("MEMORY USAGE counting") <= 5 * client.int("MEMORY USAGE plain"));
}
