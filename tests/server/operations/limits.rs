//! Each limit that docs/operations.md states: the last value within it, and the first past it.

use crate::rig::{Server, items, sized};
use crate::support::filters::{add, assert_holds};
use crate::support::kinds::{CUCKOO, KINDS, PLAIN, REDISBLOOM, REDISBLOOM_CUCKOO};

#[test]
fn arguments_are_taken_up_to_their_limits() {
    #[rustfmt::skip]
    let limits = [
        ("BF.ESTIMATE 0.01 #", "1099511627776", "1099511627777", "[1, 1099511627776]"),
        ("BF.RESERVE k # 100", "1e-18", "9e-19", "at least 1e-18"),
        ("BF.RESERVE k # 100 FORMAT redisbloom", "1e-300", "0", "range"),
        ("BF.RESERVE k 0.01 100 EXPANSION #", "32768", "32769", "[0, 32768]"),
        ("BF.RESERVE k 0.01 100 WINDOW #", "281474976710656", "281474976710657", "WINDOW"),
        ("BF.RESERVE k 0.01 100 TTL #", "10000000000", "10000000001", "TTL"),
        ("CF.RESERVE k 100 ERROR #", "1e-9", "9e-10", "at least 1e-9"),
        ("CF.RESERVE k 100 EXPANSION #", "32768", "32769", "[0, 32768]"),
        ("CF.RESERVE k 1000 BUCKETSIZE #", "255", "256", "[1, 255]"),
        ("CF.RESERVE k 100 MAXITERATIONS #", "65535", "65536", "[1, 65535]"),
    ];
    let server = Server::start();
    let mut client = server.client();
    for (line, within, past, text) in limits {
        let error = client.error(line.replace('#', past));
        assert!(error.contains(text), "{line}: {error}");
        assert_eq!(client.int("EXISTS k"), 0);
        client.ok(line.replace('#', within));
        if line.contains("RESERVE") {
            assert_eq!(client.int(format!("{}.ADD k a", &line[..2])), 1);
            assert_eq!(client.int(format!("{}.EXISTS k a", &line[..2])), 1);
            client.ok("DEL k");
        }
    }
}

#[test]
fn a_cuckoo_capacity_ends_where_its_format_does() {
    let server = Server::start();
    let mut client = server.client();
    let error = client.error(CUCKOO.reserve((1 << 40) + 1));
    assert!(error.ends_with("1099511627776]"), "{error}");
    assert_eq!(
        client.error(REDISBLOOM_CUCKOO.reserve((1 << 32) + 2)),
        "ERR the filter would be larger than its format allows"
    );
    // With no room for it, 2^32 gets as far as the check on memory.
    client.ok("CONFIG SET maxmemory 100mb");
    let error = client.error(REDISBLOOM_CUCKOO.reserve(1 << 32));
    assert!(error.contains("would take 4294967352 bytes"), "{error}");
}

#[test]
fn every_byte_of_a_huge_item_counts_and_none_is_kept() {
    let server = Server::start();
    let mut client = server.client();
    let mut item = vec![b'x'; sized(2 << 20, 512 << 20)];
    for kind in KINDS {
        kind.create(&mut client, 1000, 0);
        assert_eq!(client.int((kind.line("ADD", ""), &item)), 1);
        assert_eq!(client.int((kind.line("EXISTS", ""), &item)), 1);
        *item.last_mut().unwrap() += 1;
        assert_eq!(client.int((kind.line("EXISTS", ""), &item)), 0);
        assert!(client.int(("MEMORY USAGE", kind.key)) < 10_000);
        assert_eq!(client.int((kind.line("ADD", ""), "")), 1);
    }
}

#[test]
fn a_cuckoo_filter_stops_at_32_layers_and_keeps_its_items() {
    let server = Server::start();
    let mut client = server.client();
    for kind in [CUCKOO, REDISBLOOM_CUCKOO] {
        client.ok(kind.reserve(16) + " EXPANSION 1");
        let mut reply = |n: usize| client.show(kind.line("ADD", &format!("item:{n}")));
        let taken = (0..2000).find(|&n| reply(n) != "1").expect("a refusal");
        assert_eq!(reply(taken), "-Maximum expansions reached");
        assert_eq!(kind.layers(&mut client), 32);
        assert_holds(&mut client, kind.key, 0..taken);
    }
}

#[test]
fn only_the_redisbloom_format_runs_out_of_bloom_layers() {
    let server = Server::start();
    let mut client = server.client();
    client.ok(PLAIN.reserve(1) + " EXPANSION 1");
    add(&mut client, PLAIN.key, 0..20_000);
    assert!(PLAIN.layers(&mut client) < 100);

    client.ok(REDISBLOOM.reserve(1) + " EXPANSION 1");
    let replies = client.show((REDISBLOOM.insert(""), items("item", 0..5000)));
    assert!(replies.contains("-ERR problem inserting into filter"));
    assert_eq!(REDISBLOOM.layers(&mut client), 1067);
    assert_holds(&mut client, REDISBLOOM.key, 0..1067);
}

#[test]
fn an_absurd_capacity_is_an_error_and_leaves_no_key() {
    let server = Server::start();
    let mut client = server.client();
    for kind in KINDS {
        for capacity in [1_000_000_000_000_000_000, i64::MAX as u64, u64::MAX] {
            let insert = kind.insert(&format!("CAPACITY {capacity}")) + " a";
            for line in [kind.reserve(capacity), insert] {
                let error = client.error(&line);
                assert!(error.to_lowercase().contains("capacity"), "{line}: {error}");
            }
        }
    }
    assert_eq!(client.int("DBSIZE"), 0);
}
