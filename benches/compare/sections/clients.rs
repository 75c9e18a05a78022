//! Clients without pipelining, where the round trip hides most of a filter's work.

use std::time::Instant;

use super::standard;
use crate::bench::{Bench, Lane};
use crate::client::{Client, converse, nanoseconds_since};
use crate::filter::{Filter, Items, Row};
use crate::reply::Expect;
use crate::report::{Unit, quantile};

pub fn run(bench: &mut Bench) {
    for filter in [standard::small(bench), standard::grown(bench)] {
        let mut rows = vec![
            Row::new("BF.EXISTS f", 1, Items::Present),
            Row::new("BF.MEXISTS f", 100, Items::Present),
        ];
        if filter.room > 0 {
            rows.push(Row::new("BF.ADD f", 1, Items::New));
        }
        let mut held = None;
        for (who, clients) in [("1 client", 1), ("50 clients", 50)] {
            for row in &rows {
                let name = format!("{}, {who}: {}", filter.name, row.label);
                if bench.wants(&name) {
                    let held = held.get_or_insert_with(|| {
                        filter.build(bench);
                        0..filter.items
                    });
                    let count = bench.scaled(3000) * row.ours.batch as u64;
                    let rounds: Vec<_> = (0..=bench.rounds)
                        .map(|_| Filter::draw(bench, row.items, count, held))
                        .collect();
                    time(bench, &filter, &name, row, clients, &rounds);
                }
            }
        }
    }
}

/// Reports the wall time over the number of commands, and the wait that 99% of them stay under.
fn time(
    bench: &mut Bench,
    filter: &Filter,
    name: &str,
    row: &Row,
    clients: usize,
    rounds: &[Vec<u64>],
) {
    let p99 = format!("{name}, p99");
    bench.alternate(
        [(name, Unit::PerCommand), (&p99, Unit::Microseconds)],
        |lane, node, round| {
            let (call, expect) = match lane {
                Lane::Floor => (&row.floor, Expect::NoError),
                _ => (&row.ours, row.expect()),
            };
            let request = call.request(filter.shape, &rounds[round]);
            let mut clients: Vec<Client> = (0..clients)
                .map(|_| Client::connect(node.server.port()))
                .collect();
            let start = Instant::now();
            let (waits, tally) = converse(&mut clients, &request);
            let each = nanoseconds_since(start) / waits.len() as f64;
            tally.check(expect, rounds[round].len());
            Some([each, quantile(&waits, 0.99)?])
        },
    );
}
