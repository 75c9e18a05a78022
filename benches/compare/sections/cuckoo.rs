//! The `CF.*` commands. Their chunk commands are in the storage section.

use crate::bench::Bench;
use crate::filter::{Filter, Items, Row};
use crate::items::Shape;
use crate::node::Node;
use crate::request::Call;

pub fn filter(name: &str, capacity: u64, items: u64) -> Filter {
    Filter {
        family: "CF",
        ..Filter::bloom(name, &capacity.to_string(), items)
    }
}

pub fn run(bench: &mut Bench) {
    let rows = [
        Row::new("CF.EXISTS f", 1, Items::Present),
        Row::new("CF.EXISTS f", 1, Items::Absent),
        Row::new("CF.MEXISTS f", 100, Items::Present),
        Row::new("CF.MEXISTS f", 100, Items::Absent),
        Row::new("CF.COUNT f", 1, Items::Present),
        Row::new("CF.ADD f", 1, Items::New),
        Row::new("CF.INSERT f ITEMS", 100, Items::New),
        Row::new("CF.DEL f", 1, Items::Old),
        // Last, since they skip false positives, and only what was added may be deleted.
        Row::new("CF.ADDNX f", 1, Items::New),
        Row::new("CF.INSERTNX f ITEMS", 100, Items::New),
    ];
    let items = bench.scaled(100_000);
    filter("small", items, items).measure(bench, &rows);
    let (items, room) = (bench.scaled(50_000_000), bench.scaled(2_500_000));
    Filter {
        room,
        ..filter("large", items + room, items)
    }
    .measure(bench, &rows);

    let count = bench.scaled(10_000);
    bench.repeat(
        "create: CF.RESERVE for 1000",
        "CF.RESERVE f{n} 1000",
        count,
        |_| (),
    );
    bench.repeat("create: first CF.ADD", "CF.ADD f{n} item", count, |_| ());
    bench.repeat("CF.INFO", "CF.INFO f", count, |node| grow(node, "f"));
    bench.repeat("CF.DEBUG", "CF.DEBUG f", count, |node| grow(node, "f"));
    bench.repeat(
        "CF.COMPACT, 4000 items less 300",
        "CF.COMPACT f{n}",
        50,
        |node| {
            for key in (0..50).map(|n| format!("f{n}")) {
                grow(node, &key);
                node.feed(
                    &Call::new(format!("CF.DEL {key}"), 1),
                    Shape::STANDARD,
                    0..300,
                );
            }
        },
    );
}

/// Adds the filters that only the native format has.
pub fn run_native(bench: &mut Bench) {
    run(bench);
    let items = bench.scaled(1_000_000);
    for rate in ["0.01", "0.001"] {
        let full = filter(&format!("non-scaling at {rate}"), items, items);
        full.with_options(&format!("EXPANSION 0 ERROR {rate}"))
            .measure(bench, &[]);
    }
    // RedisBloom's default filter refuses adds long before this.
    let grown = Filter {
        reserve: String::new(),
        peer_reserve: None,
        ..filter("grown", 0, bench.scaled(5_000_000))
    };
    grown.measure(
        bench,
        &[Items::Present, Items::Absent].map(|items| Row::new("CF.MEXISTS f", 100, items)),
    );
}

/// Makes a default filter of several layers.
fn grow(node: &mut Node, key: &str) {
    node.feed(
        &Call::new(format!("CF.INSERT {key} ITEMS"), 100),
        Shape::STANDARD,
        0..4000,
    );
}
