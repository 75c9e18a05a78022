//! Adds to a filter of 512 MB while a child process is held, and the catching up afterwards.

use std::fs;
use std::time::{Duration, Instant};

use crate::bench::{Bench, Lane};
use crate::client::nanoseconds_since;
use crate::items::{FIRST_ABSENT, Shape};
use crate::node::Node;
use crate::reply::Expect;
use crate::report::{Unit, quantile};
use crate::request::{Call, Request};

/// Catching up is watched for this long. It takes under half of it.
const WATCHED: Duration = Duration::from_millis(1200);

pub fn run(bench: &mut Bench) {
    // 512 MB in RedisBloom's format, at 15.8 bits for each item.
    let reserve = format!("BF.RESERVE f 0.001 {}", bench.scaled(259_000_000));
    let count = bench.scaled(1_000_000);
    let numbered = |first: u64| Vec::from_iter(first..first + count);
    let adds = Call::new("BF.MADD f", 100).request(Shape::STANDARD, &numbered(count));
    let lookups = Call::new("BF.MEXISTS f", 100).request(Shape::STANDARD, &numbered(FIRST_ABSENT));
    let fill = Call::new("BF.MADD f", 1000);
    // The first items touch every page, so that all of the filter is in memory.
    let prepare = |node: &mut Node| {
        node.restart();
        // The child sleeps after its first key, and so never comes to write the filter.
        node.ok("SET first key");
        node.ok("SELECT 1");
        node.time(&Request::numbered("SELECT 1", 1));
        node.ok(&reserve);
        node.feed(&fill, Shape::STANDARD, 0..count);
        node.ok("CONFIG SET rdb-key-save-delay 600000000");
        node.ok("BGSAVE");
        crate::rig::wait_until("the child is held", || is_asleep(child_of(node)));
    };

    let mut shares = [Vec::new(), Vec::new()];
    let rows = [
        ("a million adds during a fork", Unit::PerItem),
        ("absent lookups after them", Unit::PerItem),
        ("longest wait after the fork", Unit::Milliseconds),
        (
            "longest wait when idle (the machine's noise)",
            Unit::Milliseconds,
        ),
    ];
    bench.alternate(rows, |lane, node, _| {
        (lane != Lane::Floor).then(|| {
            prepare(node);
            let usage = node.int("MEMORY USAGE f");
            let add = node.time_items(&adds, Expect::MostlyOnes, count as usize);
            shares[usize::from(lane == Lane::Ours)].push(memory_share(node));
            let lookup = node.time_items(&lookups, Expect::MostlyZeros, count as usize);
            kill_child(node);
            let wait = longest_wait(node);
            assert_eq!(node.int("MEMORY USAGE f"), usage, "it has not caught up");
            [add, lookup, wait, longest_wait(node)]
        })
    });
    if let [Some(peer), Some(ours)] = shares.map(|shares| quantile(&shares, 0.5)) {
        note_memory(bench, count, [peer, ours]);
    }
    if bench.wants("memory after very many adds") {
        let shares = [Lane::Peer, Lane::Ours].map(|lane| {
            let node = bench.node(lane);
            prepare(node);
            node.feed(&fill, Shape::STANDARD, count..9 * count);
            let share = memory_share(node);
            kill_child(node);
            share
        });
        note_memory(bench, 8 * count, shares);
    }
}

fn note_memory(bench: &mut Bench, adds: u64, [peer, ours]: [f64; 2]) {
    bench.report.note(format!(
        "Memory after {adds} adds during a fork: peer {peer:.3}, stackbloom {ours:.3}."
    ));
}

fn child_of(node: &Node) -> u32 {
    let pid = node.server.pid();
    let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children"));
    children.unwrap().trim().parse().expect("one child")
}

fn is_asleep(pid: u32) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.contains("S (sleeping)")
}

/// Returns once the server has noticed, and has removed the child's file.
fn kill_child(node: &mut Node) {
    let script = format!("kill -USR1 {}", child_of(node));
    let killed = std::process::Command::new("sh")
        .args(["-c", &script])
        .status();
    assert!(killed.unwrap().success());
    while node.info::<u8>("rdb_bgsave_in_progress") == 1 {}
}

/// The proportional set sizes of the server and its child together, over the filter's size.
fn memory_share(node: &mut Node) -> f64 {
    let kibibytes = [node.server.pid(), child_of(node)].map(|pid| {
        let maps = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap();
        let line = maps.lines().find_map(|line| line.strip_prefix("Pss:"));
        line.unwrap()
            .replace("kB", "")
            .trim()
            .parse::<f64>()
            .unwrap()
    });
    1024.0 * (kibibytes[0] + kibibytes[1]) / node.field("BF.INFO f", "Size") as f64
}

fn longest_wait(node: &mut Node) -> f64 {
    let (end, mut longest) = (Instant::now() + WATCHED, 0.0);
    while Instant::now() < end {
        let start = Instant::now();
        node.ok("PING");
        longest = nanoseconds_since(start).max(longest);
    }
    longest
}
