//! The `CF.*` commands. Their chunk commands are in the storage section.

use crate::bench::Bench;
use crate::filter::{ERROR_LOOKUPS, Filter, Items, Row};
use crate::items::{FIRST_ABSENT, Shape};
use crate::node::Node;
use crate::reply::Expect;
use crate::report::Space;
use crate::request::{Call, Request};
use crate::users::Users;

pub fn filter(name: &str, capacity: u64, items: u64) -> Filter {
    Filter {
        family: "CF",
        ..Filter::bloom(name, &capacity.to_string(), items)
    }
}

/// Against the peer's batches of 100.
fn bulk_lookup(items: Items) -> Row {
    Row {
        peer: Some(Call::new("CF.MEXISTS f", 100)),
        ..Row::new("CF.BULKEXISTS f WIDTH 16", 1000, items)
    }
}

pub fn run(bench: &mut Bench) {
    let rows = [
        Row::new("CF.EXISTS f", 1, Items::Present),
        Row::new("CF.EXISTS f", 1, Items::Absent),
        Row::new("CF.MEXISTS f", 100, Items::Present),
        Row::new("CF.MEXISTS f", 100, Items::Absent),
        bulk_lookup(Items::Present),
        bulk_lookup(Items::Absent),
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
    // RedisBloom's default filter refuses adds long before this. An earlier stackbloom doesn't.
    let grown = Filter {
        reserve: String::new(),
        peer_reserve: bench.peer.knows("BF.BULKADD").then(String::new),
        ..filter("grown", 0, bench.scaled(5_000_000))
    };
    grown.measure(
        bench,
        &[Items::Present, Items::Absent].map(|items| Row::new("CF.MEXISTS f", 100, items)),
    );
    per_user(bench);
    repeated_items(bench);
}

/// The per-user workload, on default filters that their first add makes.
fn per_user(bench: &mut Bench) {
    let users = Users::new(bench.scaled(200_000));
    let (mut fill, mut absent) = (Request::default(), Request::default());
    for (user, &count) in users.counts.iter().enumerate() {
        let key = Users::key(user);
        let items = Vec::from_iter((0..count).map(|index| Users::item(user, index)));
        let insert = Call::new(format!("CF.INSERT {key} ITEMS"), 100);
        fill.push_items(&insert, Shape::STANDARD, &items);
        let strangers = [0, 1, 2, 3, 4].map(|index| FIRST_ABSENT + Users::item(user, index));
        let lookup = Call::new(format!("CF.MEXISTS {key}"), strangers.len());
        absent.push_items(&lookup, Shape::STANDARD, &strangers);
    }
    let (items, lookups) = (users.counts.iter().sum(), 5 * users.counts.len() as u64);
    let fill = |node: &mut Node| _ = node.time(&fill);
    used_memory(bench, "per user", items, fill, (&absent, lookups));
}

/// Each item is added three times in a row.
fn repeated_items(bench: &mut Bench) {
    let (items, lookups) = (bench.scaled(1_000_000), bench.scaled(ERROR_LOOKUPS));
    let thrice = Vec::from_iter((0..3 * items).map(|n| n / 3));
    let adds = Call::new("CF.INSERT f ITEMS", 1000).request(Shape::STANDARD, &thrice);
    let strangers = Vec::from_iter(FIRST_ABSENT..FIRST_ABSENT + lookups);
    let absent = Call::new("CF.MEXISTS f", 1000).request(Shape::STANDARD, &strangers);
    for (reserved, capacity) in [("the adds", 3 * items), ("the items", items)] {
        let fill = |node: &mut Node| {
            node.ok(format!("CF.RESERVE f {capacity}"));
            node.time_items(&adds, Expect::AllOnes, thrice.len());
        };
        let name = format!("each item three times, reserved for {reserved}");
        used_memory(bench, &name, items, fill, (&absent, lookups));
    }
}

/// Reports what `fill` adds to each server's `used_memory`, and the error on `absent` items.
fn used_memory(
    bench: &mut Bench,
    name: &str,
    items: u64,
    fill: impl Fn(&mut Node),
    (absent, lookups): (&Request, u64),
) {
    let name = format!("{name}, by `used_memory`");
    if !bench.wants(&name) {
        return;
    }
    // The filling client's buffers are not the filters' memory.
    let used = |node: &mut Node| {
        node.reconnect();
        node.info::<u64>("used_memory")
    };
    let [peer, ours] = [&mut bench.peer, &mut bench.ours].map(|node| {
        node.ok("FLUSHALL");
        let before = used(node);
        fill(node);
        Space {
            bytes: used(node) - before,
            false_positives: node.client.pipeline(absent).1.ones,
            lookups,
        }
    });
    bench.report.space(&name, items, Some(peer), ours);
}

/// Makes a default filter of several layers.
fn grow(node: &mut Node, key: &str) {
    node.feed(
        &Call::new(format!("CF.INSERT {key} ITEMS"), 100),
        Shape::STANDARD,
        0..4000,
    );
}
