//! `BF.MERGE` makes the union of filters, `BF.CLEAR` empties one, and `SEED` changes its hash.

use crate::rig::{Client, Server, items, wait_until};
use crate::support::filters::{
    absent_items, assert_rate, assert_refused, count_ones, fields, stat,
};
use crate::support::replicas::ReplicatedPair;
use crate::support::servers::{FORMATS, on_each_protocol};

/// Makes `key` anew, with these items.
fn fill(client: &mut Client, key: &str, reservation: &str, items: &[String]) {
    client.ok(("DEL", key));
    client.ok(format!("BF.RESERVE {key} {reservation}"));
    client.ok((format!("BF.BULKADD {key} LINES"), items.join("\n")));
}

#[test]
fn a_union_has_every_item_its_rate_and_a_count_within_two_percent() {
    let mut servers = ReplicatedPair::start();
    let mut client = servers.primary.client();
    let all = items("item", 0..20_000);
    let kinds = ["", "NONSCALING", "SEED pepper", "FORMAT redisbloom"];
    for (k, kind) in kinds.into_iter().enumerate() {
        // The sources overlap, and one is still a list.
        let parts = [0..9000, 5000..19_990, 19_980..20_000];
        for (key, part) in ["a", "b", "c"].into_iter().zip(parts) {
            fill(&mut client, key, &format!("0.01 21000 {kind}"), &all[part]);
        }
        let sources = ["a", "b", "c"].map(|key| client.digest_of(key));
        let key = format!("union:{k}");
        assert_eq!(client.show(format!("BF.MERGE {key} c a b")), "OK");
        assert_eq!(["a", "b", "c"].map(|key| client.digest_of(key)), sources);

        let query = format!("BF.QUERY {key}");
        assert_eq!(count_ones(&mut client, &query, &all), all.len(), "{kind}");
        let hits = count_ones(&mut client, &query, absent_items(20_000));
        assert_rate(kind, hits, 20_000, 0.01);
        let count = client.int(("BF.CARD", &key));
        assert!((19_600..=20_400).contains(&count), "{count} with {kind}");
        let [made, first] = [&*key, "c"].map(|key| fields(&mut client, ("BF.STATS", key)));
        for name in ["format", "error_rate", "capacity", "expansion", "seeded"] {
            assert_eq!(made[name], first[name], "{name} with {kind}");
        }

        // Merging the same again, or a filter with itself, adds nothing.
        let digest = client.digest();
        client.ok(format!("BF.MERGE {key} a b {key} c a"));
        client.ok(format!("BF.MERGE {key} {key}"));
        assert_eq!(client.digest(), digest, "{kind}");
    }
    servers.assert_copies_agree();
}

#[test]
fn lists_and_layers_merge_in_any_order_and_go_on_growing() {
    let mut servers = ReplicatedPair::start();
    let mut client = servers.primary.client();
    let later = items("later", 0..3000);
    for own in [0, 3, 100, 400] {
        for other in [0, 3, 100, 400] {
            let key = format!("{own}+{other}");
            let (own, other) = (items("own", 0..own), items("other", 0..other));
            fill(&mut client, &key, "0.001 1000", &own);
            fill(&mut client, "source", "0.001 1000", &other);
            client.ok(("BF.MERGE", (&key, "source")));
            let (count, exact) = (client.int(("BF.CARD", &key)), own.len() + other.len());
            assert!(
                exact.abs_diff(count as usize) <= exact / 20,
                "{key}: {count}"
            );
            client.ok(("BF.MADD", (&key, &later)));
            let found = count_ones(
                &mut client,
                &format!("BF.QUERY {key}"),
                (own, other, &later),
            );
            assert_eq!(found, exact + later.len(), "{key}");
        }
    }
    servers.assert_copies_agree();
}

#[test]
fn a_union_past_the_capacity_is_refused_with_a_capacity_that_holds_it() {
    let server = Server::start();
    let mut client = server.client();
    for kind in ["", "NONSCALING", "FORMAT redisbloom"] {
        for (capacity, each, count) in [(10, 6, 2), (10_000, 5500, 2), (1000, 900, 30)] {
            let keys = items("source", 0..count);
            let build = |client: &mut Client, capacity: usize| {
                client.ok("FLUSHALL");
                for key in &keys {
                    let reservation = format!("0.01 {capacity} {kind}");
                    fill(client, key, &reservation, &items(key, 0..each));
                }
            };
            build(&mut client, capacity);
            let merge = ("BF.MERGE new", &keys);
            let (case, union) = (format!("{count} of {each} {kind}"), each * count);
            if capacity == 10 && kind.starts_with("FORMAT") {
                // Only a list counts exactly. Bits can't always tell 12 items from 10.
                continue;
            }
            assert_refused(&mut client, merge, "every source need a capacity of");
            assert_refused(
                &mut client,
                ("BF.MERGE", &keys),
                "every source need a capacity of",
            );
            let error = client.error(merge);
            let needed: usize = error.rsplit(' ').next().unwrap().parse().unwrap();
            assert!(needed <= union * 11 / 10, "{case}: {needed}");
            build(&mut client, needed);
            assert_eq!(client.show(merge), "OK", "{case}: {needed}");
        }
    }
}

/// The hashes of this list, once for each time that it is named, would take 200 MB.
#[test]
fn a_source_that_is_named_many_times_is_read_once() {
    let server = Server::start();
    let (mut client, all) = (server.client(), items("item", 0..250));
    fill(&mut client, "list", "0.01 10000", &all);
    assert_eq!(stat::<u8>(&mut client, "list", "sparse"), 1);
    let before = server.peak_resident_bytes();
    client.ok(("BF.MERGE union", vec!["list"; 50_000]));
    let taken = server.peak_resident_bytes() - before;
    assert!(taken < 50 << 20, "{taken} bytes");
    assert_eq!(count_ones(&mut client, "BF.QUERY union", &all), all.len());
}

#[test]
fn filters_that_cant_be_merged_say_why() {
    on_each_protocol(|client, _| {
        let few = items("item", 0..5);
        fill(client, "plain", "0.01 1000", &few);
        for (reservation, count, words) in [
            ("0.01 1000", 2000, "has grown"),
            ("0.01 1000 COUNTING", 5, "only plain filters"),
            ("0.01 1000 WINDOW 60000", 5, "only plain filters"),
            ("0.01 1000 FORMAT redisbloom", 5, "differ in format"),
            ("0.01 1000 SEED pepper", 5, "differ in seed"),
            ("0.01 2000", 5, "differ in geometry"),
            ("0.01 2000", 500, "differ in geometry"),
            ("0.001 1000", 5, "differ in geometry"),
            ("0.01 1000 NONSCALING", 5, "differ in geometry"),
        ] {
            fill(client, "odd", reservation, &items("odd", 0..count));
            for keys in ["plain odd", "odd plain", "new plain odd", "new odd plain"] {
                assert_refused(client, format!("BF.MERGE {keys}"), words);
            }
        }
        client.ok("SET string value");
        client.ok("CF.ADD cuckoo item");
        for (keys, words) in [
            ("plain", "wrong number of arguments"),
            ("plain missing", "not found"),
            ("new plain missing", "not found"),
            ("new new", "not found"),
            ("new plain new", "not found"),
            ("plain string", "WRONGTYPE"),
            ("string plain", "WRONGTYPE"),
            ("new plain cuckoo", "WRONGTYPE"),
        ] {
            assert_refused(client, format!("BF.MERGE {keys}"), words);
        }
    });
}

#[test]
fn a_destination_keeps_its_ttl_and_takes_none_from_a_source() {
    let mut servers = ReplicatedPair::start();
    let mut client = servers.primary.client();
    for format in FORMATS {
        client.ok("FLUSHALL");
        client.ok(format!("BF.INSERT a FORMAT {format} TTL 1000 ITEMS x"));
        client.ok(format!("BF.INSERT b FORMAT {format} TTL 5000 ITEMS y"));
        client.ok("BF.MERGE a b");
        client.ok("BF.MERGE new a b");
        servers.replica.catch_up_with(&servers.primary);
        for mut client in [servers.primary.client(), servers.replica.client()] {
            assert!((800..=1001).contains(&client.int("TTL a")));
            assert_eq!(client.int("TTL new"), -1);
        }
    }
    servers.assert_copies_agree();
}

#[test]
fn a_replay_merges_a_source_that_has_expired_since() {
    let mut servers = ReplicatedPair::start();
    let mut client = servers.primary.client();
    let all = items("item", 0..90);
    client.ok(("BF.MADD source", &all));
    let mut together = redis::pipe();
    together.atomic().pexpire("source", 500);
    together.cmd("BF.MERGE").arg("union").arg("source");
    together.exec(&mut *client).unwrap();
    wait_until("the source expires", || client.int("EXISTS source") == 0);
    servers.assert_copies_agree();
    let mut client = servers.primary.client();
    assert_eq!(count_ones(&mut client, "BF.QUERY union", &all), all.len());
}

#[test]
fn a_cleared_filter_is_a_new_one_with_its_parameters_and_ttl() {
    let mut servers = ReplicatedPair::start();
    let mut client = servers.primary.client();
    let kinds = [
        "0.01 100",
        "0.01 100 EXPANSION 4 SEED pepper",
        "0.001 2000 NONSCALING",
        "0.01 2000000",
        "1e-15 100",
        "0.01 100 FORMAT redisbloom",
        "0.01 2000 COUNTING",
        "0.01 100 WINDOW 60000 NORENEW",
    ];
    for (k, kind) in kinds.into_iter().enumerate() {
        for count in [0, 5, 1500] {
            let (key, all) = (format!("{k}:{count}"), items("item", 0..count));
            let kind = format!("{kind} TTL 1000");
            fill(&mut client, &key, &kind, &all);
            fill(&mut client, "new", &kind, &[]);
            assert_eq!(client.show(("BF.CLEAR", &key)), "OK");
            assert_eq!(client.digest_of(&key), client.digest_of("new"), "{kind}");
            assert!((800..=1000).contains(&client.int(("TTL", &key))), "{kind}");
            assert_eq!(client.int(("BF.CARD", &key)), 0, "{kind}");
            let new = client.ints(("BF.MADD", (&key, "item:0", "item:0")));
            assert_eq!(new, [1, 0], "{kind}");
        }
    }
    client.ok("SET string value");
    assert_refused(&mut client, "BF.CLEAR missing", "not found");
    assert_refused(&mut client, "BF.CLEAR string", "WRONGTYPE");
    servers.assert_copies_agree();
}

#[test]
fn filters_share_false_positives_only_if_they_share_a_seed() {
    let server = Server::start();
    let mut client = server.client();
    let (all, absent) = (items("item", 0..2000), absent_items(5000));
    for kind in ["", "COUNTING", "WINDOW 3155760000000"] {
        let mut false_positives = |seed: &[&str]| -> Vec<bool> {
            client.ok("DEL key");
            let insert = format!("BF.INSERT key ERROR 0.1 CAPACITY 2000 {kind}");
            client.ok((insert, (seed, "ITEMS", &all)));
            assert_eq!(count_ones(&mut client, "BF.QUERY key", &all), all.len());
            assert_eq!(
                stat::<u8>(&mut client, "key", "seeded"),
                !seed.is_empty() as u8
            );
            client.query(("BF.QUERY key", &absent))
        };
        let salt = false_positives(&["SEED", "salt"]);
        assert_eq!(false_positives(&["SEED", "salt"]), salt);
        let own = salt.iter().filter(|&&hit| hit).count();
        assert!(own > 50, "{own} with {kind}");
        for other in [&[][..], &["SEED", "Salt"], &["SEED", ""]] {
            let other = false_positives(other);
            let shared = salt.iter().zip(other).filter(|&(&a, b)| a && b).count();
            assert_rate(kind, shared, own, 0.1);
        }
    }
}
