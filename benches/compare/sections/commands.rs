//! The Bloom commands that the standard rows leave out, and creation.

use super::{kinds, standard};
use crate::bench::{Bench, Lane};
use crate::filter::{Items, Row};
use crate::items::Shape;
use crate::node::Node;
use crate::report::Unit;
use crate::request::{Call, Request};

pub fn run(bench: &mut Bench) {
    let query = |batch| Row {
        peer: Some(Call::new("BF.MEXISTS f", batch)),
        ..Row::new("BF.QUERY f", batch, Items::Present)
    };
    let rows = [
        query(1),
        query(100),
        Row::bulk("WIDTH 16", 1000, Items::Present).labelled("WIDTH"),
        Row::bulk("LINES", 1000, Items::Present).labelled("LINES"),
        Row::bulk("PREFIXED", 1000, Items::Present).labelled("PREFIXED"),
        Row::bulk("REPLY BITMAP WIDTH 16", 1000, Items::Present).labelled("BITMAP"),
        Row::bulk("REPLY COUNT WIDTH 16", 1000, Items::Present).labelled("COUNT"),
        Row {
            answers_each: false,
            ..Row::new("BF.MADD f", 100, Items::Present)
        },
        Row::new("BF.INSERT f ITEMS", 1, Items::New),
        Row::new("BF.INSERT f ITEMS", 100, Items::New),
        Row::new("BF.INSERT f CAPACITY 1000 ERROR 0.01 ITEMS", 1, Items::New)
            .labelled("with options"),
        Row::bulk("WIDTH 16", 1000, Items::New).labelled("WIDTH"),
        Row::bulk("LINES", 1000, Items::New).labelled("LINES"),
        Row::bulk("PREFIXED", 1000, Items::New).labelled("PREFIXED"),
    ];
    standard::small(bench).measure(bench, &rows);

    let count = bench.scaled(10_000);
    for command in [
        "BF.INFO f",
        "BF.INFO f ITEMS",
        "BF.CARD f",
        "BF.DEBUG f",
        "BF.STATS f",
        "BF.STATS f LAYERS",
        "BF.ESTIMATE 0.001 1000000",
        "BF.ESTIMATE 0.01 100 ITEMS 5000000",
    ] {
        bench.repeat(command, command, count, |node| add(node, "f", "", 0..3000));
    }
    create(bench, count);

    let (capacity, third) = (bench.scaled(1_000_000), bench.scaled(1_000_000) / 3);
    let reserve = format!("CAPACITY {capacity}");
    bench.repeat(
        &format!("BF.MERGE of two, for {capacity}"),
        "BF.MERGE f{n} a b",
        10,
        |node| {
            add(node, "a", &reserve, 0..third);
            add(node, "b", &reserve, third..2 * third);
        },
    );
    bench.repeat(
        &format!("BF.CLEAR, for {capacity}"),
        "BF.CLEAR f{n}",
        10,
        |node| {
            (0..10).for_each(|n| add(node, &format!("f{n}"), &reserve, 0..capacity / 100));
        },
    );
    copy_and_merge(bench);
    kinds::run(bench);
}

/// A filter of 1 GB that has bits in every page, into a new key.
fn copy_and_merge(bench: &mut Bench) {
    let capacity = bench.scaled(750_000_000);
    for command in ["COPY a f", "BF.MERGE f a"] {
        let request = Request::numbered(command, 1);
        let name = format!("1 GB: {command}");
        bench.alternate([(&name, Unit::Milliseconds)], |lane, node, round| {
            // RedisBloom can't copy its filters either.
            (lane != Lane::Floor && node.knows("BF.MERGE")).then(|| {
                if round == 0 {
                    node.ok("FLUSHALL");
                    add(
                        node,
                        "a",
                        &format!("CAPACITY {capacity}"),
                        0..capacity / 200,
                    );
                }
                let nanoseconds = node.time(&request);
                assert_eq!(node.int("DEL f"), 1);
                [nanoseconds]
            })
        });
    }
    bench.peer.ok("FLUSHALL");
    bench.ours.ok("FLUSHALL");
}

fn create(bench: &mut Bench, count: u64) {
    for (name, command, count) in [
        ("first BF.ADD", "BF.ADD f{n} item", count),
        (
            "first BF.INSERT",
            "BF.INSERT f{n} CAPACITY 1000 ERROR 0.001 ITEMS item",
            count,
        ),
        ("BF.RESERVE for 1000", "BF.RESERVE f{n} 0.001 1000", count),
        (
            "BF.RESERVE, each another size",
            "BF.RESERVE f{n} 0.001 1{n}",
            count.min(1000),
        ),
        (
            "BF.RESERVE for 1000000",
            "BF.RESERVE f{n} 0.001 1000000",
            200,
        ),
    ] {
        bench.repeat(&format!("create: {name}"), command, count, |_| ());
    }
}

fn add(node: &mut Node, key: &str, options: &str, ids: std::ops::Range<u64>) {
    node.feed(
        &Call::new(format!("BF.INSERT {key} {options} ITEMS"), 1000),
        Shape::STANDARD,
        ids,
    );
}
