//! Non-scaling, seeded, counting and window filters, against the peer's plain one.

use std::ops::Range;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::bench::Bench;
use crate::filter::{Filter, Items, Row};
use crate::node::Node;
use crate::request::Call;

const WINDOW_MS: u64 = 3_600_000;
/// A history lasts at least this many windows, and writes this many times in each.
const WINDOWS: u64 = 3;
const STEPS: u64 = 40;

pub fn run(bench: &mut Bench) {
    let items = bench.scaled(1_000_000);
    for rate in ["0.01", "0.001", "0.0001"] {
        let reserve = format!("{rate} {items} NONSCALING");
        Filter::bloom(&format!("NONSCALING at {rate}"), &reserve, items).measure(bench, &[]);
    }

    let items = bench.scaled(100_000);
    let plain = |name| Filter::bloom(name, &format!("0.01 {items}"), items);
    let lookups = || {
        vec![
            Row::new("BF.EXISTS f", 1, Items::Present),
            Row::new("BF.MEXISTS f", 100, Items::Present),
            Row::new("BF.MEXISTS f", 100, Items::Absent),
        ]
    };
    let mut rows = lookups();
    rows.extend([
        Row::new("BF.ADD f", 1, Items::New),
        Row::new("BF.MADD f", 100, Items::New),
    ]);
    plain("plain").measure(bench, &rows);
    plain("SEED")
        .with_options("SEED benchmark")
        .measure(bench, &rows);

    let window = |name, history| Filter {
        history,
        ..plain(name).with_options(&format!("WINDOW {WINDOW_MS}"))
    };
    window("WINDOW, one burst", None).measure(bench, &rows);
    window("WINDOW, steady rate", Some(steady_rate)).measure(bench, &lookups());
    window("WINDOW, constant renewal", Some(constant_renewal)).measure(bench, &lookups());

    // Their generations are lists, and grids.
    for few in [40, 600] {
        let small = Filter::bloom(
            &format!("WINDOW for {few}, steady rate"),
            &format!("0.01 {few}"),
            few,
        );
        let small = Filter {
            history: Some(steady_rate),
            ..small.with_options(&format!("WINDOW {WINDOW_MS}"))
        };
        small.measure(bench, &lookups());
    }

    rows.push(Row::new("BF.DEL f", 1, Items::Old).ours_only());
    rows.push(Row::new("BF.MDEL f", 100, Items::Old).ours_only());
    plain("COUNTING")
        .with_options("COUNTING")
        .measure(bench, &rows);
}

/// A capacity of new items in each window. The last window's are the ones that rows look up.
fn steady_rate(filter: &Filter, node: &mut Node) -> u64 {
    let share = |steps| filter.items * steps / STEPS;
    replay(filter, node, |steps_left| {
        share(steps_left)..share(steps_left + 1)
    })
}

/// The same capacity of items, added again eight times in each window.
fn constant_renewal(filter: &Filter, node: &mut Node) -> u64 {
    let turn = STEPS / 8;
    let share = |steps| filter.items * steps / turn;
    replay(filter, node, |steps_left| {
        share(steps_left % turn)..share(steps_left % turn + 1)
    })
}

/// Writes at even steps of time up to the present, and gives the filter's peak size.
fn replay(filter: &Filter, node: &mut Node, ids: impl Fn(u64) -> Range<u64>) -> u64 {
    let now = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_millis() as u64;
    // The peak depends on where in a generation the writes begin, so they begin with a window.
    let start = (now / WINDOW_MS - WINDOWS) * WINDOW_MS;
    let times = Vec::from_iter((start..=now).step_by((WINDOW_MS / STEPS) as usize));
    let steps_left = (0..times.len() as u64).rev();
    let sizes = times.iter().zip(steps_left).map(|(time, steps_left)| {
        let insert = Call::new(format!("BF.INSERT f AT {time} ITEMS"), 1000);
        node.feed(&insert, filter.shape, ids(steps_left));
        filter.size(node)
    });
    sizes.max().unwrap_or_default()
}
