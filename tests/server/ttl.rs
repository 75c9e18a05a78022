//! `TTL seconds` on the commands that make a filter.

use std::fs;
use std::path::Path;

use crate::kinds::{CLASSIC, KINDS, Kind, PLAIN};
use crate::link::Link;
use crate::rig::{Client, Server, Setup, encode, items, wait_until};
use crate::samples::add;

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

fn now_ms(client: &mut Client) -> i64 {
    let (seconds, micros): (i64, i64) = client.query("TIME");
    1000 * seconds + micros / 1000
}

/// All `.aof` files under `dir`, end to end.
fn aof_bytes(dir: &Path) -> Vec<u8> {
    let paths = fs::read_dir(dir).unwrap().map(|e| e.unwrap().path());
    let read = |path: std::path::PathBuf| match path.extension() {
        _ if path.is_dir() => aof_bytes(&path),
        Some(extension) if extension == "aof" => fs::read(path).unwrap(),
        _ => Vec::new(),
    };
    paths.flat_map(read).collect()
}

#[test]
fn a_ttl_travels_as_an_absolute_time() {
    let mut link = Link::start(&Setup::ours().option("appendonly yes"));
    let mut expiries = Vec::new();
    for kind in KINDS {
        for line in creations(kind) {
            link.client.ok(("DEL", kind.key));
            let before = now_ms(&mut link.client);
            let (_, sent) = link.send(&line);
            let times = before + 1_000_000..=now_ms(&mut link.client) + 1_000_000;
            let expiry = sent.last().unwrap().clone();
            let time = expiry.strip_prefix(&format!("PEXPIREAT {} ", kind.key));
            assert!(times.contains(&time.expect(&line).parse().unwrap()));
            // The header makes the filter, so no later command's own TTL applies.
            assert!(sent[0].starts_with(&kind.line("LOADCHUNK", "1 ")), "{line}");
            expiries.push(encode(expiry));
        }
    }
    link.assert_in_step();
    link.primary.restart();
    let aof = aof_bytes(link.primary.dir());
    for expiry in expiries {
        assert!(memchr::memmem::find(&aof, &expiry).is_some());
    }
    for server in [&link.primary, &link.replica] {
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
    let mut link = Link::start(&Setup::ours());
    for kind in [PLAIN, CLASSIC] {
        link.client.ok(kind.reserve(1000) + " TTL 1000");
        kind.at("source").create(&mut link.client, 1000, 900);
        link.client.ok(kind.line("MERGE", kind.at("source").key));
        add(&mut link.client, kind.key, 0..5000);
        link.client.ok(kind.line("CLEAR", ""));
        link.assert_in_step();
        for server in [&link.primary, &link.replica] {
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
    let expiry = now_ms(&mut client) + 1000;
    server.stop();
    let unix_ms = || std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    wait_until("the time has passed", || unix_ms() > expiry);
    server.restart();
    let keys = KINDS.map(|kind| kind.key);
    assert_eq!(server.client().int(("EXISTS", &keys)), 0);
}
