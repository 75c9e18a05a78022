//! The commands and options that Bloom and cuckoo filters have alike, on every kind and format.

use crate::rig::{Server, Setup, items};
use crate::support::filters::{assert_holds, assert_refused, field, fields, found, packed};
use crate::support::kinds::{
    COUNTING, CUCKOO, GROWING, KINDS, PLAIN, REDISBLOOM, REDISBLOOM_CUCKOO,
};
use crate::support::replicas::MonitoredPair;

fn prefixed(items: &[&[u8]]) -> Vec<u8> {
    let framed = items
        .iter()
        .map(|item| [&(item.len() as u32).to_le_bytes(), *item].concat());
    framed.flatten().collect()
}

#[test]
fn prefixed_data_carries_any_bytes() {
    let mut pair = MonitoredPair::start(&Setup::ours());
    let odd: [&[u8]; 6] = [
        b"",
        b"a\rb",
        b"a\nb\r\n",
        b"\0",
        b"\xff\xfe",
        b"\xef\xbb\xbf x ",
    ];
    for kind in KINDS {
        let client = &mut pair.client;
        kind.create(client, 1000, 0);
        let data = prefixed(&odd);
        for cut in [1, 8, data.len() - 1] {
            assert_refused(
                client,
                (kind.line("BULKADD", "PREFIXED"), &data[..cut]),
                "cut short",
            );
            assert_refused(
                client,
                (kind.line("BULKEXISTS", "PREFIXED"), &data[..cut]),
                "cut short",
            );
        }
        assert_refused(
            client,
            (kind.line("BULKADD", "PREFIXED"), [255u8; 9].as_slice()),
            "cut short",
        );
        assert_refused(
            client,
            (kind.line("BULKADD", "TRIM PREFIXED"), &data),
            "TRIM needs LINES",
        );
        assert_eq!(
            client.text((kind.line("BULKADD", "PREFIXED"), &data)),
            "111111"
        );
        assert_eq!(
            client.ints((kind.line("QUERY", ""), odd.as_slice())),
            [1; 6],
            "{kind:?}"
        );
        let asked = prefixed(&[b"a", b"", b"b"]);
        assert_eq!(
            client.text((kind.line("BULKEXISTS", "PREFIXED"), asked)),
            "010"
        );
    }
    pair.assert_replica_matches();
}

#[test]
fn a_cuckoo_bulk_add_is_the_same_as_single_adds() {
    let mut pair = MonitoredPair::start(&Setup::ours());
    let all = [items("item", 0..700), items("item", 500..900)].concat();
    for kind in [CUCKOO, REDISBLOOM_CUCKOO] {
        for (option, verb) in [("", "INSERT"), ("NX", "INSERTNX")] {
            let (client, [bulk, single]) = (
                &mut pair.client,
                ["bulk", verb].map(|it| kind.at(it).at(option)),
            );
            let made = format!("CAPACITY 200 {}", kind.options);
            let digits = client.text((
                bulk.line("BULKADD", &format!("{made} {option} LINES")),
                all.join("\n"),
            ));
            let answers = client.ints((single.line(verb, &format!("{made} ITEMS")), &all));
            assert!(
                digits
                    .bytes()
                    .map(|digit| i64::from(digit - b'0'))
                    .eq(answers)
            );
            assert_eq!(client.digest_of(bulk.key), client.digest_of(single.key));
        }
    }
    pair.assert_replica_matches();
}

#[test]
fn a_cuckoo_bulk_add_stops_at_the_first_item_without_room() {
    let mut pair = MonitoredPair::start(&Setup::ours());
    for kind in [CUCKOO, REDISBLOOM_CUCKOO] {
        pair.client.ok(kind.reserve(100) + " EXPANSION 0");
        let reply = pair
            .client
            .show((kind.line("BULKADD", "REPLY COUNT WIDTH 4"), packed(1000)));
        let taken: u32 = reply[1..]
            .strip_suffix(", -Filter is full]")
            .unwrap()
            .parse()
            .unwrap();
        assert_eq!(
            field::<u32>(&mut pair.client, kind.line("STATS", ""), "items"),
            taken
        );
        let found = pair.client.int((
            kind.line("BULKEXISTS", "REPLY COUNT WIDTH 4"),
            packed(taken),
        ));
        assert_eq!(found, i64::from(taken));
    }
    pair.assert_replica_matches();
}

#[test]
fn cuckoo_filters_delete_in_batches_and_clear() {
    let mut pair = MonitoredPair::start(&Setup::ours());
    for kind in [CUCKOO, REDISBLOOM_CUCKOO] {
        for verb in [
            "QUERY x",
            "MDEL x",
            "CLEAR ",
            "STATS ",
            "BULKEXISTS LINES x",
        ] {
            let (verb, rest) = verb.split_once(' ').unwrap();
            assert_refused(&mut pair.client, kind.line(verb, rest), "ERR not found");
        }
        pair.client.ok(kind.reserve(256) + " TTL 1000");
        let empty = pair.client.digest_of(kind.key);
        crate::support::filters::add(&mut pair.client, kind.key, 0..1000);
        let (reply, sent) = pair.send(kind.line("MDEL", "item:0 never-added item:1"));
        assert_eq!(reply, "[1, 0, 1]");
        // RedisBloom has no CF.MDEL.
        assert_eq!(sent[0].starts_with("CF.DEL"), kind == REDISBLOOM_CUCKOO);
        assert_holds(&mut pair.client, kind.key, 2..1000);
        pair.assert_replica_matches();

        pair.client.ok(kind.line("CLEAR", ""));
        assert_eq!(pair.client.digest_of(kind.key), empty);
        pair.assert_replica_matches();
    }
}

#[test]
fn a_cuckoo_filters_stats_and_estimate_describe_the_real_one() {
    let server = Server::start();
    let mut client = server.client();
    for kind in [CUCKOO, REDISBLOOM_CUCKOO] {
        kind.create(&mut client, 4096, 20_000);
        let stats = fields(&mut client, kind.line("STATS", ""));
        let info = fields(&mut client, kind.line("INFO", ""));
        for (ours, theirs) in [
            ("bytes", "Size"),
            ("layers", "Number of filters"),
            ("bucket_size", "Bucket size"),
        ] {
            assert_eq!(stats[ours], info[theirs]);
        }
        let measured = found(&mut client, kind.key, "absent", 0..200_000).len() as f64 / 2e5;
        let ratio = stats["estimated_error_rate"].parse::<f64>().unwrap() / measured;
        assert!((0.85..1.15).contains(&ratio), "{kind:?}: {ratio}");
        let layers: Vec<redis::Value> = client.query(kind.line("STATS", "LAYERS"));
        assert_eq!(layers.len().to_string(), stats["layers"]);
        let estimate = format!("CF.ESTIMATE 4096 {} ITEMS 20000", kind.options);
        let ratio =
            field::<f64>(&mut client, estimate, "bytes") / stats["bytes"].parse::<f64>().unwrap();
        // How full RedisBloom's layers get is a matter of chance.
        assert!(
            (ratio - 1.0).abs() < if kind == CUCKOO { 0.01 } else { 0.25 },
            "{kind:?}: {ratio}"
        );
    }
    assert_refused(
        &mut client,
        "CF.ESTIMATE 100 EXPANSION 0 ITEMS 500",
        "does not grow",
    );
    assert_refused(&mut client, "CF.ESTIMATE 1", "Capacity must be");
    assert_refused(&mut client, "CF.STATS cf:native WHAT", "unknown option");
}

#[test]
fn a_seed_gives_a_cuckoo_filter_false_positives_of_its_own() {
    let server = Server::start();
    let mut client = server.client();
    let [first, again, other] = ["salt", "salt", "pepper"].map(|seed| {
        client.ok(("DEL", CUCKOO.key));
        client.ok((
            CUCKOO.insert(&format!("CAPACITY 2000 ERROR 0.1 SEED {seed}")),
            items("item", 0..2000),
        ));
        assert_holds(&mut client, CUCKOO.key, 0..2000);
        found(&mut client, CUCKOO.key, "absent", 0..10_000)
    });
    assert!(first == again && first.len() > 50);
    assert!(other.iter().filter(|hit| first.contains(hit)).count() < first.len() / 4);
    assert_refused(
        &mut client,
        REDISBLOOM_CUCKOO.reserve(100) + " SEED s",
        "FORMAT native",
    );
}

#[test]
fn a_counting_filter_counts_an_items_adds_less_its_deletes() {
    let server = Server::start();
    let mut client = server.client();
    let count = COUNTING.line("COUNT", "x");
    assert_eq!(client.int(&count), 0);
    COUNTING.create(&mut client, 10_000, 10);
    for (verb, times, expected) in [
        ("MADD", 3, 3),
        ("MDEL", 2, 1),
        ("MADD", 20, 15),
        ("MDEL", 5, 15),
    ] {
        client.ok((COUNTING.line(verb, ""), vec!["x"; times]));
        assert_eq!(client.int(&count), expected);
    }
    PLAIN.create(&mut client, 100, 1);
    assert_refused(
        &mut client,
        PLAIN.line("COUNT", "x"),
        "only a COUNTING filter",
    );
}

#[test]
fn an_add_that_takes_no_item_does_not_refresh() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("BF.INSERT full CAPACITY 1 ERROR 1e-9 NONSCALING TTL 100 ITEMS a");
    assert!(
        client
            .show("BF.INSERT full TTL 5000 REFRESH ITEMS b")
            .contains("is full")
    );
    assert!(client.int("TTL full") <= 100);
}

#[test]
fn refresh_starts_the_time_to_live_again_with_every_write() {
    let mut pair = MonitoredPair::start(&Setup::ours());
    for kind in KINDS {
        assert_refused(
            &mut pair.client,
            kind.insert("REFRESH") + " x",
            "REFRESH needs TTL",
        );
        pair.client.ok(kind.insert("TTL 100 REFRESH") + " x");
        let bulk = kind.line("BULKADD", "TTL 3000 REFRESH LINES y");
        for (line, seconds) in [
            (kind.insert("TTL 2000 REFRESH") + " x", 2000),
            (kind.insert("TTL 9000") + " z", 2000),
            (bulk, 3000),
        ] {
            pair.client.ok(&line);
            pair.assert_replica_matches();
            for server in [&pair.primary, &pair.replica] {
                let left = server.client().int(("TTL", kind.key));
                assert!((seconds - 90..=seconds).contains(&left), "{line}: {left}");
            }
        }
    }
}

#[test]
fn validatescaleto_refuses_a_filter_that_could_not_grow_so_far() {
    let server = Setup::ours().args("bf-max-filter-bytes 1mb").start();
    let mut client = server.client();
    for kind in GROWING {
        let too_far = "VALIDATESCALETO 10000000";
        assert_refused(
            &mut client,
            format!("{} {too_far}", kind.reserve(1000)),
            too_far,
        );
        assert_refused(&mut client, kind.insert(too_far) + " x", too_far);
        client.ok(kind.reserve(1000) + " VALIDATESCALETO 10000");
        crate::support::filters::add(&mut client, kind.key, 0..10_000);
    }
    for (line, words) in [
        (
            PLAIN.at("new").reserve(1000) + " VALIDATESCALETO 9000000",
            "bf-max-filter-bytes",
        ),
        (
            COUNTING.reserve(1000) + " VALIDATESCALETO 1001",
            "does not grow",
        ),
        (
            CUCKOO.at("new").reserve(100) + " EXPANSION 1 VALIDATESCALETO 5000",
            "cf-max-expansions",
        ),
        (
            REDISBLOOM.at("new").reserve(10) + " EXPANSION 1 VALIDATESCALETO 20000",
            "format allows",
        ),
        (
            PLAIN.at("new").reserve(10) + " VALIDATESCALETO 0",
            "whole number",
        ),
    ] {
        assert_refused(&mut client, line, words);
    }
}
