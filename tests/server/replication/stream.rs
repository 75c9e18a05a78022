//! What a write sends to replicas and the AOF: enough for `WAIT`, and nothing that would fail.

use redis::Value;

use crate::rig::{Request, Setup, items};
use crate::support::filters::{assert_holds, packed};
use crate::support::kinds::{
    COUNTING, CUCKOO, GROWING, KINDS, Kind, PLAIN, REDISBLOOM, REDISBLOOM_CUCKOO,
};
use crate::support::replicas::MonitoredPair;
use crate::support::servers::{FORMATS, in_format};

/// Runs a command, and asserts that it changes the filter and breaks a `WATCH` if and only if it
/// `changes`. A write is replicated if it succeeds or offers an item.
#[track_caller]
fn assert_changes(pair: &mut MonitoredPair, kind: Kind, request: impl Request, changes: bool) {
    let mut watcher = pair.primary.client();
    watcher.ok(("WATCH", kind.key));
    let before = pair.client.digest_of(kind.key);
    let cmd = request.into_cmd();
    let packed = cmd.get_packed_command();
    let what = packed[..packed.len().min(99)].escape_ascii().to_string();
    let (reply, sent) = pair.send(cmd);
    let is_read = what.contains("EXISTS") || what.contains("SCANDUMP");
    let is_refused = ["is full", "not enough memory", "expansions"]
        .iter()
        .any(|it| reply.contains(it));
    let succeeds = !reply.starts_with('-') || (is_refused && what.contains(".ADD"));
    assert_eq!(!sent.is_empty(), succeeds && !is_read, "{what}: {reply}");
    watcher.ok("MULTI");
    let effects = [
        pair.client.digest_of(kind.key) != before,
        watcher.call("EXEC") == Value::Nil,
    ];
    assert_eq!(effects, [changes; 2], "changed, watched: {what}");
}

#[test]
fn every_write_is_replicated_and_only_a_change_breaks_watch() {
    let mut pair = MonitoredPair::start(&Setup::ours().args("bf-max-filter-bytes 1mb"));
    for kind in KINDS {
        let mut script = vec![
            (kind.line("INSERT", "NOCREATE ITEMS a"), false),
            (kind.reserve(10_000_000), false),
            (kind.reserve(1000), true),
            (kind.reserve(1000), false),
            (kind.line("INSERT", "BOGUS ITEMS a"), false),
            (kind.line("LOADCHUNK", "9 garbage!garbage!"), false),
            (kind.line("ADD", "a"), true),
            (kind.line("EXISTS", "a"), false),
            (kind.line("SCANDUMP", "0"), false),
            (kind.line("DEL", "absent"), false),
        ];
        let counts = kind == COUNTING || !kind.is_bloom();
        script.push((kind.line("ADD", "a"), counts));
        script.push((kind.line("INSERT", "CAPACITY 9 TTL 9 ITEMS a a"), counts));
        script.push((kind.line("DEL", "a"), counts));
        let own: &[_] = match kind.is_bloom() {
            true => &[
                ("MADD", "a b", true),
                ("BULKADD", "WIDTH 1 ab", counts),
                ("BULKADD", "WIDTH 1 abc", true),
                ("BULKADD", "WIDTH 2 odd", false),
                ("MERGE", kind.key, false),
                ("CLEAR", "", true),
                ("CLEAR", "", false),
            ],
            false => &[
                ("ADDNX", "a", false),
                ("INSERTNX", "ITEMS a a", false),
                ("INSERTNX", "ITEMS a b", true),
                ("COMPACT", "", true),
                ("COMPACT", "", false),
            ],
        };
        let own = own.iter();
        script.extend(own.map(|&(verb, rest, changes)| (kind.line(verb, rest), changes)));
        for (line, changes) in script {
            assert_changes(&mut pair, kind, line, changes);
        }
    }
    pair.assert_replica_matches();
}

#[test]
fn a_repeated_merge_or_chunk_changes_nothing() {
    let mut pair = MonitoredPair::start(&Setup::ours());
    for kind in GROWING {
        let copy = kind.at("copy");
        kind.create(&mut pair.client, 256, 1000);
        for (n, chunk) in (pair.client.scan_dump(&kind.data_type(), kind.key).iter()).enumerate() {
            println!("chunk {n}");
            for changes in [true, false] {
                assert_changes(
                    &mut pair,
                    copy,
                    (copy.line("LOADCHUNK", ""), chunk),
                    changes,
                );
            }
        }
    }
    for kind in [PLAIN, REDISBLOOM] {
        let union = kind.at("union");
        for count in [5, 10, 900] {
            let source = kind.at(&count.to_string());
            source.create(&mut pair.client, 1000, count);
            for changes in [true, false] {
                assert_changes(&mut pair, union, union.line("MERGE", source.key), changes);
            }
        }
    }
    pair.assert_replica_matches();
}

/// Offers more items than the filter takes, and asserts that none that it refused was sent.
#[track_caller]
fn overfill(pair: &mut MonitoredPair, kind: Kind) {
    let offered = items("item", 0..1500);
    let (reply, sent) = pair.send((kind.insert(""), &offered));
    let replies: Vec<_> = reply[1..reply.len() - 1].split(", ").collect();
    let is_refused = |&n: &usize| !matches!(replies.get(n), Some(&("0" | "1")));
    let refused: Vec<_> = (0..offered.len()).filter(is_refused).collect();
    let sent = sent.join(" ") + " ";
    assert!(sent.contains(" item:0 ") && !refused.is_empty(), "{kind:?}");
    for n in &refused {
        assert!(!sent.contains(&format!(" item:{n} ")), "{kind:?} sent {n}");
    }
    assert_changes(pair, kind, kind.line("ADD", &offered[refused[0]]), false);
}

/// The replica has no limit, so it would take what the primary refused.
#[test]
fn refused_items_are_not_replicated() {
    let mut pair = MonitoredPair::start(&Setup::ours().args("bf-max-filter-bytes 1mb"));
    for kind in [PLAIN, COUNTING, REDISBLOOM, CUCKOO, REDISBLOOM_CUCKOO] {
        pair.client.ok(kind.reserve(300) + " EXPANSION 0");
        overfill(&mut pair, kind);
    }
    for kind in GROWING.map(|kind| kind.at("limited")) {
        pair.client.ok(kind.reserve(500) + " EXPANSION 32768");
        overfill(&mut pair, kind);
    }
    pair.assert_replica_matches();
}

#[test]
fn a_batch_that_makes_and_overfills_a_filter_leaves_the_replica_identical() {
    let mut pair = MonitoredPair::start(&Setup::ours());
    let offered = items("item", 1000..1500);
    for kind in [PLAIN, COUNTING, REDISBLOOM] {
        // A list that is the whole filter, and one that moves into a layer.
        for capacity in [3, 300] {
            let options = format!("CAPACITY {capacity} NONSCALING {}", kind.options);
            for (verb, layout, data) in [
                ("INSERT", "ITEMS", offered.clone()),
                ("BULKADD", "LINES", vec![offered.join("\n")]),
                ("BULKADD", "WIDTH 9", vec![offered.concat()]),
            ] {
                pair.client.ok(("DEL", kind.key));
                let line = kind.line(verb, &format!("{options} {layout}"));
                let (reply, sent) = pair.send((line, data));
                assert!(reply.ends_with("filter is full]"), "{reply}");
                assert!(!sent.concat().contains("item:1499"), "{sent:?}");
                pair.assert_replica_matches();
            }
        }
    }
}

/// The time adds three arguments, and Redis 6.2 holds its primary to the limit of any client.
#[test]
fn a_long_batch_for_a_window_is_replicated_in_short_commands() {
    let mut pair = MonitoredPair::start(&Setup::ours());
    pair.client.ok("BF.RESERVE key 0.01 100 WINDOW 3600000");
    let (_, sent) = pair.send(("BF.MADD key", items("item", 0..2500)));
    let counts = sent.iter().map(|line| line.matches(" item:").count());
    assert_eq!(counts.collect::<Vec<_>>(), [1024, 1024, 452]);
    pair.assert_replica_matches();
}

/// A replica may run RedisBloom, which checks a capacity even where it makes no filter.
#[test]
fn a_capacity_that_redisbloom_could_refuse_is_not_replicated() {
    let mut pair = MonitoredPair::start(&Setup::ours());
    for (kind, capacities) in [
        (REDISBLOOM, &[1 << 31][..]),
        (REDISBLOOM_CUCKOO, &[4, 1u64 << 31]),
    ] {
        kind.create(&mut pair.client, 1000, 0);
        for capacity in capacities {
            let rest = format!("CAPACITY {capacity} ITEMS item:{capacity}");
            let (reply, sent) = pair.send(kind.line("INSERT", &rest));
            assert_eq!(reply, "[1]");
            assert!(!sent[0].contains("CAPACITY"), "{sent:?}");
        }
    }
    pair.assert_replica_matches();
}

/// The server holds each argument of what is replicated until the command ends, at many times its size.
#[test]
fn a_bulk_add_in_redisblooms_format_is_replicated_as_the_filter_if_that_is_lighter() {
    let mut pair = MonitoredPair::start(&Setup::ours());
    for (capacity, is_lighter) in [(100_000, true), (10_000_000, false)] {
        pair.client.ok(("DEL", REDISBLOOM.key));
        let options = format!(
            "CAPACITY {capacity} TTL 1000 {} REPLY COUNT WIDTH 4",
            REDISBLOOM.options
        );
        // The first makes the filter, and the second finds it with a TTL.
        for count in [70_000, 140_000] {
            let (_, sent) = pair.send((REDISBLOOM.line("BULKADD", &options), packed(count)));
            let has = |command| sent.iter().any(|line| line.starts_with(command));
            assert_eq!(has("DEL"), is_lighter && count > 70_000);
            assert_eq!(has("BF.MADD"), !is_lighter);
            pair.assert_replica_matches();
            assert!(pair.replica.client().int(("TTL", REDISBLOOM.key)) > 0);
        }
    }
}

#[test]
fn loaded_chunks_reach_the_replica() {
    let mut pair = MonitoredPair::start(&Setup::ours());
    for kind in KINDS {
        kind.create(&mut pair.client, 1000, 900);
        let chunks = pair.client.scan_dump(&kind.data_type(), kind.key);
        let copy = kind.at("copy").key;
        pair.client.load_chunks(&kind.data_type(), copy, &chunks);
        pair.assert_replica_matches();
        assert_holds(&mut pair.replica.client(), copy, 0..900);
    }
}

#[test]
fn an_overfilled_filter_has_an_identical_replica() {
    let mut pair = MonitoredPair::start(&Setup::ours());
    for kind in [PLAIN, REDISBLOOM] {
        pair.client.ok(kind.reserve(300) + " NONSCALING");
        let reply = pair
            .client
            .show((kind.line("MADD", ""), items("item", 0..400)));
        assert!(reply.ends_with("-ERR non scaling filter is full]"));
    }
    pair.assert_replica_matches();
}

#[test]
fn a_batch_that_changes_nothing_is_replicated_as_one_short_command() {
    for format in FORMATS {
        let mut pair = MonitoredPair::start(&in_format(format));
        pair.client
            .ok("BF.INSERT bf CAPACITY 2 ERROR 0.000001 NONSCALING ITEMS a b");
        pair.client.ok("CF.INSERT cf ITEMS a b");
        for (line, marker) in [
            ("BF.ADD bf refused", "BF.CARD bf"),
            ("BF.MADD bf a b refused", "BF.CARD bf"),
            ("BF.BULKADD bf WIDTH 1 abba", "BF.CARD bf"),
            ("CF.INSERTNX cf ITEMS a b", "CF.INFO cf"),
            ("CF.DEL cf absent", "CF.INFO cf"),
        ] {
            assert_eq!(pair.send(line).1, [marker], "{line}");
        }
        pair.assert_replica_matches();
    }
}

#[test]
fn a_window_add_carries_its_time_only_when_it_begins_a_generation() {
    let mut pair = MonitoredPair::start(&Setup::ours());
    pair.client
        .ok("BF.RESERVE key 0.01 100 WINDOW 3155760000000");
    assert!(pair.send("BF.ADD key a").1[0].starts_with("BF.INSERT key AT "));
    assert_eq!(pair.send("BF.ADD key b").1, ["BF.ADD key b"]);
    pair.assert_replica_matches();
}
