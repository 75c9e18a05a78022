//! `BF.EXISTSIN`, which looks items up in many filters at once.

use crate::rig::{Server, Setup, build, items, skip, wait_until};
use crate::support::cluster::node;
use crate::support::filters::{STILL_LOADING, add, assert_refused};
use crate::support::kinds::{COUNTING, PLAIN, REDISBLOOM, WINDOW};
use crate::support::servers::on_each_protocol;

#[test]
fn each_item_gets_the_positions_of_the_filters_that_a_lookup_finds_it_in() {
    let server = Server::start();
    let mut client = server.client();
    let mut keys = vec!["bf:missing", "bf:seeded", "bf:list"];
    client.ok("BF.RESERVE bf:seeded 0.1 100 SEED pepper");
    add(&mut client, "bf:seeded", 50..150);
    add(&mut client, "bf:list", 7..9);
    for (n, kind) in [PLAIN, WINDOW, COUNTING, REDISBLOOM]
        .into_iter()
        .enumerate()
    {
        client.ok(kind.reserve(if kind == COUNTING { 500 } else { 20 }));
        add(&mut client, kind.key, 40 * n..40 * n + 130);
        keys.push(kind.key);
    }
    keys.push(PLAIN.key);
    for count in [1, 64, 65, 1000] {
        let asked = items("item", 0..count);
        let each: Vec<Vec<bool>> = keys
            .iter()
            .map(|key| client.query(("BF.MEXISTS", (key, &asked))))
            .collect();
        let holders = |item: usize| (0..keys.len()).filter(|&key| each[key][item]).collect();
        let expected: Vec<Vec<usize>> = (0..count).map(holders).collect();
        let found: Vec<Vec<usize>> =
            client.query(("BF.EXISTSIN", (keys.len(), &keys, "ITEMS", &asked)));
        assert_eq!(found, expected);
        let any: Vec<bool> =
            client.query(("BF.EXISTSIN", (keys.len(), &keys, "any", "items", &asked)));
        assert!(
            any.into_iter()
                .eq(expected.iter().map(|keys| !keys.is_empty()))
        );
    }
}

#[test]
fn keys_and_items_may_be_named_like_the_options() {
    on_each_protocol(|client, protocol| {
        client.ok("BF.ADD ANY ITEMS");
        client.ok("BF.ADD ITEMS ANY");
        assert_eq!(
            client.show("BF.EXISTSIN 2 ITEMS ANY ITEMS ANY ITEMS x"),
            "[[0], [1], []]"
        );
        let expected = if protocol == 3 {
            "[true, false]"
        } else {
            "[1, 0]"
        };
        assert_eq!(
            client.show("BF.EXISTSIN 1 ANY ANY ITEMS ITEMS ANY"),
            expected
        );
    });
}

#[test]
fn bad_arguments_and_filters_that_cannot_answer_are_errors() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("CF.ADD cuckoo x");
    PLAIN.create(&mut client, 1000, 900);
    let header = client.scan_dump("BF", PLAIN.key).remove(0);
    client.ok(("BF.LOADCHUNK unfinished", header));
    let too_many = format!("4096 {}ITEMS{}", "k ".repeat(4096), " a".repeat(4097));
    for (arguments, words) in [
        (too_many.as_str(), "send fewer items"),
        ("0 ITEMS a b", "numkeys"),
        ("x k ITEMS a", "numkeys"),
        ("-1 k ITEMS a", "numkeys"),
        ("9223372036854775807 k ITEMS a", "give ITEMS"),
        ("2 k ITEMS a", "give ITEMS"),
        ("1 k ANY ITEMS", "give ITEMS"),
        ("1 k ALL ITEMS a", "give ITEMS"),
        ("2 k cuckoo ITEMS a", "WRONGTYPE"),
        ("2 k unfinished ANY ITEMS a", STILL_LOADING),
    ] {
        assert_refused(&mut client, format!("BF.EXISTSIN {arguments}"), words);
    }
}

#[test]
fn the_server_knows_which_arguments_are_keys() {
    let server = node().start();
    let mut client = server.client();
    assert_eq!(
        client.show("COMMAND GETKEYS BF.EXISTSIN 2 a b ANY ITEMS c"),
        "[a, b]"
    );
    client.ok(("CLUSTER ADDSLOTS", Vec::from_iter(0..16384)));
    wait_until("the node is up", || {
        client.text("CLUSTER INFO").contains("cluster_state:ok")
    });
    assert!(
        client
            .error("BF.EXISTSIN 2 {a}1 {b}1 ITEMS x")
            .starts_with("CROSSSLOT")
    );
    assert_eq!(client.show("BF.EXISTSIN 2 {a}1 {a}2 ITEMS {b}1"), "[[]]");

    if !build().since(7, 0) {
        return skip("read permissions on keys need Redis 7; the rest runs");
    }
    let server = Setup::ours()
        .option("user default on nopass %R~mine:* +@all")
        .start();
    let mut client = server.client();
    assert_eq!(
        client.show("BF.EXISTSIN 2 mine:1 mine:2 ITEMS theirs"),
        "[[]]"
    );
    assert!(
        client
            .error("BF.EXISTSIN 2 mine:1 theirs ITEMS x")
            .starts_with("NOPERM")
    );
}
