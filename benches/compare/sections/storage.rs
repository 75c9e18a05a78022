//! Saving, loading and moving filters.

use std::time::{Duration, Instant};

use super::{cuckoo, standard};
use crate::bench::{Bench, Lane};
use crate::client::nanoseconds_since;
use crate::node::Node;
use crate::report::Unit;
use crate::request::Request;
use crate::users::{Users, VARIANTS};

const ROWS: [&str; 7] = [
    "SAVE",
    "RDB load",
    "AOF rewrite",
    "DUMP",
    "RESTORE",
    "SCANDUMP",
    "LOADCHUNK",
];

pub fn run(bench: &mut Bench) {
    let wanted = |bench: &Bench, name: &str| {
        ROWS.iter()
            .any(|row| bench.wants(&format!("{name}: {row}")))
    };
    let large = standard::large(bench);
    let items = bench.scaled(10_000_000);
    for filter in [large, cuckoo::filter("cuckoo", items, items)] {
        if wanted(bench, &filter.name) {
            // A process that has freed memory before would hide the peak.
            let idle = [&mut bench.peer, &mut bench.ours].map(|node| {
                node.ok("FLUSHALL");
                node.ok("SAVE");
                node.restart();
                node.peak_resident_bytes()
            });
            filter.build(bench);
            let sizes = [&mut bench.peer, &mut bench.ours].map(|node| filter.size(node));
            note_peaks(bench, &filter.name, idle, sizes);
            time(bench, &filter.name, filter.family, &["f".to_owned()]);
        }
    }

    let users = Users::new(bench.scaled(20_000));
    let keys: Vec<String> = (0..users.counts.len()).map(Users::key).collect();
    for (variant, reserve) in VARIANTS {
        let name = format!("{} users, {variant}", keys.len());
        if wanted(bench, &name) {
            for node in [&mut bench.peer, &mut bench.ours] {
                node.ok("FLUSHALL");
                users.fill(node, reserve);
            }
            time(bench, &name, "BF", &keys);
        }
    }
}

/// Notes the peak resident memory of a save and of a load, above an idle server's.
fn note_peaks(bench: &mut Bench, name: &str, idle: [Option<u64>; 2], sizes: [u64; 2]) {
    let [peer, ours] = [(&mut bench.peer, 0), (&mut bench.ours, 1)].map(|(node, side)| {
        let multiple = |node: &Node| {
            Some(
                node.peak_resident_bytes()?.saturating_sub(idle[side]?) as f64 / sizes[side] as f64,
            )
        };
        node.reconnect();
        node.reset_peak()?;
        node.ok("SAVE");
        let save = multiple(node)?;
        node.restart();
        Some((save, multiple(node)?))
    });
    bench.report.note(match peer.zip(ours) {
        Some((peer, ours)) => format!(
            "{name}: peak RSS above an idle server's, over the filter's size. \
             Save: peer {:.2}, stackbloom {:.2}. Load: peer {:.2}, stackbloom {:.2}.",
            peer.0, ours.0, peer.1, ours.1
        ),
        None => format!("{name}: peak RSS was not measured, as that needs Linux's /proc."),
    });
}

fn time(bench: &mut Bench, name: &str, family: &str, keys: &[String]) {
    let [save, load, rewrite, dump, restore, scan, load_chunks] =
        ROWS.map(|row| format!("{name}: {row}"));
    for node in [&mut bench.peer, &mut bench.ours] {
        // A background job's end is seen at the server's next tick.
        node.ok("CONFIG SET hz 500");
        node.ok("CONFIG SET aof-use-rdb-preamble no");
        node.ok("SAVE");
    }
    for (name, command) in [(save, "SAVE"), (load, "DEBUG RELOAD NOSAVE")] {
        let request = Request::numbered(command, 1);
        bench.compare(&name, Unit::Milliseconds, |_, node| node.time(&request));
    }
    bench.compare(&rewrite, Unit::Milliseconds, |_, node| rewrite_aof(node));
    transfer(bench, [&dump, &restore], keys.len(), |node| {
        by_dump(node, keys)
    });
    transfer(bench, [&scan, &load_chunks], keys.len(), |node| {
        by_chunks(node, family, keys)
    });
}

/// Polls at a fixed interval, where the rig's own wait would back off.
fn rewrite_aof(node: &mut Node) -> f64 {
    let start = Instant::now();
    node.ok("BGREWRITEAOF");
    while node
        .text("INFO persistence")
        .contains("aof_rewrite_in_progress:1")
    {
        std::thread::sleep(Duration::from_millis(1));
    }
    assert_eq!(node.info::<String>("aof_last_bgrewrite_status"), "ok");
    nanoseconds_since(start)
}

/// The commands that read every key, and those that write them back.
#[derive(Default)]
struct Transfer {
    read: Request,
    write: Request,
}

fn transfer(
    bench: &mut Bench,
    names: [&str; 2],
    keys: usize,
    record: impl Fn(&mut Node) -> Transfer,
) {
    let (mut peer, mut ours) = (None, None);
    bench.alternate(
        names.map(|name| (name, Unit::Milliseconds)),
        |lane, node, _| {
            let recorded = match lane {
                Lane::Peer => &mut peer,
                Lane::Ours => &mut ours,
                Lane::Floor => return None,
            };
            // Each round's payloads are the first round's, which the server holds again by then.
            let transfer = recorded.get_or_insert_with(|| record(node));
            // One filter's chunks can't be pipelined: each reply holds the next iterator.
            let read = match keys {
                1 => node.time_in_turn(&transfer.read),
                _ => node.time(&transfer.read),
            };
            node.ok("FLUSHALL");
            let write = node.time(&transfer.write);
            assert_eq!(node.query::<usize>("DBSIZE"), keys);
            Some([read, write])
        },
    );
}

fn by_dump(node: &mut Node, keys: &[String]) -> Transfer {
    let mut transfer = Transfer::default();
    for key in keys {
        let payload: Vec<u8> = node.query(("DUMP", key));
        transfer.read.push(&[b"DUMP", key.as_bytes()]);
        transfer
            .write
            .push(&[b"RESTORE", key.as_bytes(), b"0", &payload]);
    }
    transfer
}

fn by_chunks(node: &mut Node, family: &str, keys: &[String]) -> Transfer {
    let (scan, load) = (format!("{family}.SCANDUMP"), format!("{family}.LOADCHUNK"));
    let mut transfer = Transfer::default();
    for key in keys {
        transfer.read.push(&[&scan, key, "0"].map(str::as_bytes));
        for (iterator, chunk) in node.scan_dump(family, key) {
            let iterator = iterator.to_string();
            transfer
                .read
                .push(&[&scan, key, &iterator].map(String::as_bytes));
            transfer
                .write
                .push(&[load.as_bytes(), key.as_bytes(), iterator.as_bytes(), &chunk]);
        }
    }
    transfer
}
