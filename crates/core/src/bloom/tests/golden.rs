//! Pins the native formats: sizing, growth, the sparse threshold, bytes and false positives.
//!
//! Replicas and AOF replays repeat all of these, so a difference from the golden files is a
//! change of format, and needs a new format version.

use std::fmt::Write;

use xxhash_rust::xxh3::xxh3_64;

use super::drive::*;
use crate::base::{Hash, Hashed};
use crate::bloom::builder::BloomBuilder;
use crate::bloom::filter::View;
use crate::bloom::planner;
use crate::bloom::sparse::Sparse;
use crate::format::codec::Version;
use crate::testing::golden::{assert_golden, numbers, portrait};

const VERSIONS: [Version; 2] = [Version::V1, Version::V2];

const RATES: [f64; 9] = [0.25, 0.1, 0.01, 1e-3, 1e-4, 1e-6, 1e-9, 1e-12, 1e-18];

/// A first layer, and the list that stands for it at first.
fn first_layer(builder: BloomBuilder, version: Version) -> String {
    let settings = in_version(builder, version).settings;
    let Some(list) = Sparse::new(&settings) else {
        return format!("{:?}", planner::first_layer(&settings).shape);
    };
    let longest = (0..)
        .take_while(|&items| list.stays_a_list_at(items))
        .last();
    format!(
        "{:?} after {}",
        list.planned_layer().shape,
        longest.unwrap()
    )
}

/// Both formats size a first layer alike, so that they can be merged.
#[test]
fn sizing_and_the_sparse_threshold() {
    for version in VERSIONS {
        assert_golden("v1/sizing.txt", &sizing(version));
    }
}

fn sizing(version: Version) -> String {
    let mut text = String::new();
    for expansion in [FIXED, 2] {
        for rate in RATES {
            for capacity in [1, 100, 10_000, 1_000_000, 1 << 40] {
                let layer = first_layer(native(rate, capacity, expansion), version);
                writeln!(text, "{rate:e} {capacity} expansion {expansion}: {layer}").unwrap();
            }
        }
    }
    // A change that moves only a few layers in a thousand shows here.
    let mut sweep = String::new();
    let mut capacity = 1;
    for step in 0..10_000 {
        capacity = (capacity + capacity / 7 + step) % (1 << 32) + 1;
        let rate = (1 + step % 25) as f64 / 10u64.pow(2 + step as u32 % 17) as f64;
        let builder = native(rate, capacity >> (step % 23) | 1, step as u16 % 2);
        sweep += &first_layer(builder, version);
    }
    writeln!(text, "10,000 more: {:016x}", xxh3_64(sweep.as_bytes())).unwrap();
    text
}

#[test]
fn small_generations() {
    for version in VERSIONS {
        assert_golden("v1/windows.txt", &small_layouts(version));
    }
}

fn small_layouts(version: Version) -> String {
    let form = |rate, capacity| {
        let filter = filled(
            in_version(window(rate, capacity, 1000, true), version),
            &[Hash::default()],
        );
        let View::Window(windowed) = filter.view() else {
            panic!("not a window");
        };
        let form = windowed.small.as_ref().expect("a first list").layout;
        assert!(form.is_valid(), "{rate:e} {capacity}: {form:?}");
        format!("{rate:e} {capacity}: {form:?}\n").replace("SmallLayout", "Form")
    };
    let (mut text, mut sweep) = (String::new(), String::new());
    for rate in RATES {
        text.extend([1, 100, 1000, 30_000, 1 << 40].map(|capacity| form(rate, capacity)));
        sweep.extend((1..1000).map(|root| form(rate, root * root / 10 + root)));
    }
    writeln!(text, "more: {:016x}", xxh3_64(sweep.as_bytes())).unwrap();
    text
}

#[test]
fn growth() {
    for version in VERSIONS {
        assert_golden(
            &format!("v{}/growth.txt", version.number()),
            &layers(version),
        );
    }
}

fn layers(version: Version) -> String {
    let mut text = String::new();
    for (rate, capacity, expansion, depth) in
        [(0.01, 100, 2, 36), (1e-4, 10, 1, 40), (1e-9, 7, 10, 8)]
    {
        writeln!(text, "{rate:e} {capacity} expansion {expansion}").unwrap();
        let settings = in_version(native(rate, capacity, expansion), version).settings;
        let mut layers = vec![planner::first_layer(&settings)];
        while layers.len() < depth {
            let layer = planner::next_layer(&settings, &layers).unwrap();
            writeln!(
                text,
                "  {} at {:e}: {:?}",
                layer.capacity, layer.rate, layer.shape
            )
            .unwrap();
            layers.push(layer);
        }
    }
    text
}

#[test]
fn bytes_and_false_positives() {
    for version in VERSIONS {
        assert_golden(
            &format!("v{}/bloom.txt", version.number()),
            &portraits(version),
        );
    }
}

fn portraits(version: Version) -> String {
    let make = |builder| make(in_version(builder, version));
    let filled = |builder, items: &[Hash]| filled(in_version(builder, version), items);
    let seeded = with_seed(native(0.01, 1000, 2), 0x0123_4567_89ab_cdef);
    let mut text = String::new();
    for (name, builder, count) in [
        ("list of 4-byte keys", native(0.01, 100, 2), 3),
        ("list of 8-byte keys", native(1e-6, 100, 2), 3),
        ("layer of 4-byte keys", native(0.01, 100, 2), 100),
        ("layer of 8-byte keys", native(1e-4, 10_000, FIXED), 10_000),
        (
            "layer of whole hashes",
            native(1e-3, 600_000, FIXED),
            600_000,
        ),
        ("lowest rate", native(1e-18, 10, 3), 200),
        ("highest rate", native(0.25, 1000, FIXED), 1000),
        ("grown", native(0.01, 100, 2), 50_000),
        ("grown by expansion 1", native(0.01, 10, 1), 5000),
        ("seeded", seeded, 5000),
    ] {
        let filter = filled(builder, &numbers(&make(builder), count));
        text += &portrait(name, &filter, 0);
    }

    let mut filter = make(counting(0.01, 1000));
    let items = numbers(&filter, 5000);
    add(&mut filter, &[&items[..900], &[items[0]; 20]].concat(), 0);
    filter.delete_hashed(batches(&items).next().unwrap());
    text += &portrait("counting, saturated and after deletes", &filter, 0);

    for (name, rate, capacity, renew) in [
        ("window of grids", 0.01, 500, true),
        ("window of grids without renewal", 0.01, 500, false),
        ("window of grids of 8-byte keys", 1e-6, 100, true),
        ("window of layers", 0.01, 5000, true),
        ("window of layers without renewal", 0.01, 5000, false),
        ("window of layers of whole hashes", 0.01, 1_000_000, true),
    ] {
        let mut filter = make(window(rate, capacity, 1000, renew));
        for (step, len) in [100, 100, 2000, 1000, 300, 10, 10].into_iter().enumerate() {
            add(
                &mut filter,
                &items[50 * step..][..len],
                1_000_000 + 230 * step as u64,
            );
        }
        text += &portrait(name, &filter, 1_001_400);
    }

    for (name, count) in [("merged lists", 5), ("merged layers", 600)] {
        let part = |start| filled(native(0.01, 1000, 2), &items[start..][..count]);
        let mut filter = part(0);
        let list = filled(native(0.01, 1000, 2), &items[4000..4003]);
        filter.merge(&[&part(count / 2), &list]).unwrap();
        text += &portrait(name, &filter, 0);
    }
    text
}
