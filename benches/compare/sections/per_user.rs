//! Memory and speed with one small filter for each user.

use crate::bench::{Bench, Lane};
use crate::filter::{ERROR_LOOKUPS, Items, Row};
use crate::items::{FIRST_ABSENT, Shape};
use crate::node::Node;
use crate::reply::Expect;
use crate::report::{Space, Unit};
use crate::request::{Call, Request};
use crate::users::{Users, VARIANTS};

pub fn run(bench: &mut Bench) {
    let rows = [
        Row::new("BF.EXISTS", 1, Items::Present),
        Row::new("BF.EXISTS", 1, Items::Absent),
        Row::new("BF.MEXISTS", 20, Items::Absent),
        Row::new("BF.ADD", 1, Items::New),
    ];
    for (variant, reserve) in VARIANTS {
        let name = |row: &Row| format!("{variant}: {}", row.label);
        if !rows.iter().any(|row| bench.wants(&name(row))) {
            continue;
        }
        let mut users = Users::new(bench.scaled(200_000));
        let lookups = bench.scaled(ERROR_LOOKUPS) / 20 * 20;
        let absent = request(bench, &mut users, &rows[2], lookups);
        let [peer, ours] = [&mut bench.peer, &mut bench.ours].map(|node| {
            let bytes = memory(node, &users, reserve);
            Space {
                bytes,
                false_positives: node.client.pipeline(&absent).1.ones,
                lookups,
            }
        });
        bench
            .report
            .space(variant, users.counts.iter().sum(), Some(peer), ours);
        for row in &rows {
            time(bench, &mut users, &name(row), row);
        }
    }
}

fn memory(node: &mut Node, users: &Users, reserve: Option<&str>) -> u64 {
    // The filling client's buffers are not the filters' memory.
    let used = |node: &mut Node| {
        node.reconnect();
        node.info::<u64>("used_memory")
    };
    node.ok("FLUSHALL");
    let before = used(node);
    users.fill(node, reserve);
    used(node) - before
}

fn time(bench: &mut Bench, users: &mut Users, name: &str, row: &Row) {
    let count = bench.scaled(20_000) / 20 * 20;
    let rounds: Vec<Request> = (0..=bench.rounds)
        .map(|_| request(bench, users, row, count))
        .collect();
    let floor = row
        .floor
        .request(Shape::STANDARD, &Vec::from_iter(0..count));
    bench.alternate([(name, Unit::PerItem)], |lane, node, round| {
        let (request, expect) = match lane {
            Lane::Floor => (&floor, Expect::NoError),
            _ => (&rounds[round], row.expect()),
        };
        Some([node.time_items(request, expect, count as usize)])
    });
}

/// Commands for `count` items in all, each to a random user.
fn request(bench: &mut Bench, users: &mut Users, row: &Row, count: u64) -> Request {
    let Call { command, batch, .. } = &row.ours;
    let mut request = Request::default();
    for _ in 0..count as usize / batch {
        let user = bench.random.usize(..users.counts.len());
        let held = &mut users.counts[user];
        let ids = (0..*batch).map(|_| match row.items {
            Items::Present | Items::Old => Users::item(user, bench.random.u64(..*held)),
            Items::Absent => bench.random.u64(FIRST_ABSENT..),
            Items::New => Users::item(user, std::mem::replace(held, *held + 1)),
        });
        let call = Call::new(format!("{command} {}", Users::key(user)), *batch);
        request.push_items(&call, Shape::STANDARD, &ids.collect::<Vec<_>>());
    }
    request
}
