//! `TTL seconds` on the commands that make a filter.

use crate::rig::{Server, Setup, encode, items, wait_until};
use crate::support::filters::add;
use crate::support::fixtures::aof_bytes;
use crate::support::kinds::{KINDS, Kind, PLAIN, REDISBLOOM};
use crate::support::replicas::MonitoredPair;
use crate::support::servers::server_ms;

/// Each command that makes this kind of filter with `TTL 1000`.
fn creations(kind: Kind) -> Vec<String> {
    let many = items("item", 0..300).join(" ");
    let mut lines = vec![
        kind.reserve(1000) + " TTL 1000",
        kind.insert("TTL 1000") + " a",
        format!("{} {many}", kind.insert("CAPACITY 1000 TTL 1000")),
    ];
    let bulk = kind.line("BULKADD", &format!("{} TTL 1000 LINES a", kind.options));
    lines.extend(kind.is_bloom().then_some(bulk));
    lines
}

#[test]
fn a_ttl_is_replicated_as_an_absolute_time() {
    let mut pair = MonitoredPair::start(&Setup::ours().option("appendonly yes"));
    let mut expiries = Vec::new();
    for kind in KINDS {
        for line in creations(kind) {
            pair.client.ok(("DEL", kind.key));
            let before = server_ms(&mut pair.client);
            let (_, sent) = pair.send(&line);
            let times = before + 1_000_000..=server_ms(&mut pair.client) + 1_000_000;
            let expiry = sent.last().unwrap().clone();
            let time = expiry.strip_prefix(&format!("PEXPIREAT {} ", kind.key));
            assert!(times.contains(&time.expect(&line).parse().unwrap()));
            // The header makes the filter, so no later command's own TTL applies.
            assert!(sent[0].starts_with(&kind.line("LOADCHUNK", "1 ")), "{line}");
            expiries.push(encode(expiry));
        }
    }
    pair.assert_replica_matches();
    pair.primary.restart();
    let aof = aof_bytes(pair.primary.dir());
    for expiry in expiries {
        assert!(memchr::memmem::find(&aof, &expiry).is_some());
    }
    for server in [&pair.primary, &pair.replica] {
        for kind in KINDS {
            assert!((1..=1000).contains(&server.client().int(("TTL", kind.key))));
        }
    }
}

#[test]
fn a_ttl_applies_only_when_the_filter_is_made() {
    let server = Server::start();
    let mut client = server.client();
    for kind in KINDS {
        for line in creations(kind) {
            client.ok(("DEL", kind.key));
            kind.create(&mut client, 1000, 0);
            client.call(&line);
            assert_eq!(client.int(("TTL", kind.key)), -1, "{line}");
        }
        for bad in ["0", "-1", "1.5", "soon"] {
            let line = kind.at("bad").reserve(100) + " TTL " + bad;
            assert!(client.error(line).starts_with("ERR TTL must be"));
        }
    }
    assert_eq!(client.int("DBSIZE"), 6);
}

#[test]
fn a_ttl_outlasts_growth_merging_and_clearing() {
    let mut pair = MonitoredPair::start(&Setup::ours());
    for kind in [PLAIN, REDISBLOOM] {
        pair.client.ok(kind.reserve(1000) + " TTL 1000");
        kind.at("source").create(&mut pair.client, 1000, 900);
        pair.client.ok(kind.line("MERGE", kind.at("source").key));
        add(&mut pair.client, kind.key, 0..5000);
        pair.client.ok(kind.line("CLEAR", ""));
        pair.assert_replica_matches();
        for server in [&pair.primary, &pair.replica] {
            assert!((1..=1000).contains(&server.client().int(("TTL", kind.key))));
        }
    }
}

/// The adds that follow in the AOF must not make the filter anew, without its TTL.
#[test]
fn a_filter_that_expires_while_the_server_is_down_stays_gone() {
    let mut server = Setup::ours().option("appendonly yes").start();
    let mut client = server.client();
    client.ok("MULTI");
    for kind in KINDS {
        client.ok(kind.reserve(1000) + " TTL 1");
        client.ok(kind.line("ADD", "later"));
    }
    client.ok("EXEC");
    let expiry = server_ms(&mut client) + 1000;
    server.stop();
    let unix_ms = || std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    wait_until("the time has passed", || unix_ms() > expiry);
    server.restart();
    let keys = KINDS.map(|kind| kind.key);
    assert_eq!(server.client().int(("EXISTS", &keys)), 0);
}
