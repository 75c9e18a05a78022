//! `migrate check` and `migrate verify`. Without RedisBloom, our module stands in for it.

use crate::copying::make_sketches;
use crate::exporting::make_filters;
use crate::program::{User, url_of};
use crate::rig::{Server, Setup, build};

fn old_servers() -> impl Iterator<Item = (Setup, bool)> {
    let peer = Setup::peer().map(|peer| (peer, false));
    [(Setup::ours(), true)].into_iter().chain(peer)
}

#[test]
fn check_counts_the_keys_and_prints_a_line_that_carries_the_defaults_over() {
    for (setup, ours) in old_servers() {
        let old = setup
            .clone()
            .args("ERROR_RATE 0.002 INITIAL_SIZE 777")
            .start();
        let replica = setup.start_replica_of(&old);
        let mut client = old.client();
        make_filters(&mut client, ours);
        client.ok("SELECT 4");
        make_sketches(&mut client);
        client.ok("MSET a 1 b 2");
        let report = User::of(&old).ok("migrate check");
        let words = report.split_whitespace().collect::<Vec<_>>().join(" ");
        let expected = [
            format!(
                "database 0 MBbloomCF (cuckoo filter) {}",
                if ours { 5 } else { 3 }
            ),
            "database 4 CMSk-TYPE (count-min sketch) 1".into(),
            "database 4 TopK-TYPE (Top-K) 1".into(),
            "database 4 TDIS-TYPE (t-digest) 1".into(),
            "database 4 string 2".into(),
            format!("127.0.0.1:{} online", replica.port()),
            "Problems: None".into(),
        ];
        for line in expected {
            assert!(words.contains(&line), "no {line:?} in {report}");
        }
        assert!(
            User::of(&replica)
                .run("migrate check")
                .exits(1)
                .out
                .contains("is a replica")
        );
        if !build().since(7, 0) {
            assert!(report.contains("does not tell its defaults"), "{report}");
            continue;
        }
        let line = report
            .lines()
            .find_map(|line| line.split_once("libstackbloom.so "));
        let new = Setup::ours().args(line.unwrap().1).start();
        new.client().ok("BF.ADD made a");
        let info = User::of(&new).info("-k made");
        assert_eq!(
            (&info["format"], &info["capacity"]),
            (&"redisbloom".into(), &777.into())
        );
        assert_eq!(info["error_rate"], 0.002);
    }
    let bare = Setup::bare().start();
    assert!(
        User::of(&bare)
            .run("migrate check")
            .exits(1)
            .out
            .contains("has no RedisBloom")
    );
}

#[test]
fn check_names_a_key_that_would_not_load() {
    let Some(peer) = Setup::peer() else { return };
    let old = peer.start();
    let mut client = old.client();
    client.ok("BF.RESERVE good 0.01 100");
    // RedisBloom takes a header whose one layer claims room for 2^64 items.
    let mut header = client.scan_dump("BF", "good").remove(0);
    header.1[64..72].fill(0xff);
    client.load_chunks("BF", "bad", &[header]);
    let report = User::of(&old).run("migrate check").exits(1).out;
    assert!(
        report.contains("bad would not load") && !report.contains("good would"),
        "{report}"
    );
}

#[test]
fn verify_names_each_key_that_is_missing_or_differs() {
    for (setup, ours) in old_servers() {
        let (old, new) = (
            setup.start(),
            Setup::ours().option("rdbcompression no").start(),
        );
        let (user, to) = (User::of(&old), url_of(&new));
        let mut client = old.client();
        make_filters(&mut client, ours);
        client.ok("SELECT 4");
        make_sketches(&mut client);
        user.ok(&format!("copy --to {to}"));
        // A Top-K that RedisBloom has loaded again holds other memory addresses.
        client.ok("DEBUG RELOAD");
        let verify = format!("migrate verify --to {to}");
        assert_eq!(user.ok(&verify), "");

        let mut client = new.client();
        let mut changes = vec![
            ("BF.ADD rb x", "different: rb"),
            ("BF.ADD rb-large x", "different: rb-large"),
            ("SET cf-rb x", "different: cf-rb"),
            ("DEL cf-rb-large", "missing: cf-rb-large"),
            ("DEL rb-empty", "missing: rb-empty"),
            ("BF.ADD extra x", "only on the target: extra"),
            ("SELECT 4", ""),
            ("CMS.INCRBY cms a 1", "different: cms (database 4)"),
            ("TOPK.INCRBY topk item:1 9", "different: topk (database 4)"),
            ("TDIGEST.ADD digest 5", "different: digest (database 4)"),
        ];
        if ours {
            changes.insert(0, ("BF.ADD large x", "different: large"));
        }
        changes.iter().for_each(|(command, _)| client.ok(*command));
        let mut expected = Vec::from_iter(changes.iter().map(|c| c.1).filter(|l| !l.is_empty()));
        let report = user.run(&verify).exits(1).out;
        let mut lines = Vec::from_iter(report.lines());
        lines.sort();
        expected.sort();
        assert_eq!(lines, expected);
    }
}

#[test]
fn verify_tells_filters_apart_whose_counts_agree() {
    let (old, new) = (Server::start(), Server::start());
    for (server, item) in [(&old, "a"), (&new, "b")] {
        server
            .client()
            .ok(("BF.INSERT small CAPACITY 10 ITEMS", item));
        server
            .client()
            .ok(("BF.INSERT large CAPACITY 2000000 ITEMS", item));
    }
    let verify = User::of(&old).run(&format!("migrate verify --to {}", url_of(&new)));
    assert_eq!(verify.exits(1).out.matches("different").count(), 2);
}
