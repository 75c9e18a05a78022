//! One thing varied at a time: the batch, the item, the error rate, the protocol.

use crate::bench::Bench;
use crate::filter::{Filter, Items, Row};
use crate::items::Shape;
use crate::request::Request;

pub fn run(bench: &mut Bench) {
    let items = bench.scaled(100_000);
    let filter =
        |name: &str, rate: &str, items| Filter::bloom(name, &format!("{rate} {items}"), items);
    let batches = |batch| {
        [
            Row::new("BF.MEXISTS f", batch, Items::Present),
            Row::new("BF.MEXISTS f", batch, Items::Absent),
            Row::new("BF.MADD f", batch, Items::New),
        ]
    };

    let mut rows = Vec::new();
    for batch in [1, 10, 100, 1000, 10_000] {
        rows.extend(batches(batch));
        if batch > 1 {
            rows.push(Row::bulk("WIDTH 16", batch, Items::Present));
        }
    }
    filter("batch", "0.01", items).measure(bench, &rows);

    let mut rows = Vec::from(batches(100));
    rows.push(Row::bulk("LINES", 1000, Items::Present).labelled("LINES"));
    for (name, shape, items) in [
        ("8 bytes", Shape::Bytes(8), items),
        ("UUIDs", Shape::Uuid, items),
        ("URLs", Shape::Url, items),
        ("256 bytes", Shape::Bytes(256), items / 2),
        ("1 KB", Shape::Bytes(1024), items / 5),
    ] {
        Filter {
            shape,
            ..filter(name, "0.01", items)
        }
        .measure(bench, &rows);
    }

    for rate in ["1e-2", "1e-3", "1e-4", "1e-6", "1e-9"] {
        filter(&format!("rate {rate}"), rate, items).measure(bench, &batches(100));
    }

    let mixed = || {
        [
            Row::new("BF.EXISTS f", 1, Items::Present),
            Row::new("BF.MEXISTS f", 100, Items::Present),
            Row::new("BF.MADD f", 100, Items::New),
        ]
    };
    for protocol in [3, 2] {
        let hello = Request::numbered(&format!("HELLO {protocol}"), 1);
        bench.peer.time(&hello);
        bench.ours.time(&hello);
        filter(&format!("RESP{protocol}"), "0.01", items).measure(bench, &mixed());
    }
    let scripted = mixed().map(|row| through_lua(bench, row));
    filter("Lua", "0.01", items / 2).measure(bench, &scripted);
}

/// The same row, with each command made by a script.
fn through_lua(bench: &mut Bench, mut row: Row) -> Row {
    for call in [&mut row.ours, &mut row.floor] {
        let (name, key) = call.command.split_once(' ').expect("a name and a key");
        let script = format!("return redis.call('{name}', KEYS[1], unpack(ARGV))");
        bench.peer.ok(("SCRIPT LOAD", &script));
        call.command = format!(
            "EVALSHA {} 1 {key}",
            bench.ours.text(("SCRIPT LOAD", &script))
        );
    }
    row.peer = Some(row.ours.clone());
    row
}
