//! Pins the native format: sizing, growth, the sparse threshold, bytes and false positives.
//!
//! Replicas and AOF replays repeat all of these, so a difference from the files in `golden/` is a
//! change of format, and needs a new format version.

use std::fmt::Write;
use std::path::Path;

use stackbloom_core::base::{Filter, Hash};
use stackbloom_core::bloom::lines::KeyWidth;
use stackbloom_core::bloom::sparse::Sparse;
use stackbloom_core::bloom::{Blueprint, Body, Kind, Spec};
use stackbloom_core::format::Stored;
use xxhash_rust::xxh3::xxh3_64;

use crate::drive::*;
use crate::items::{ABSENT, Items};
use crate::storage;

#[track_caller]
fn assert_golden(name: &str, text: &str) {
    let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/filters/golden");
    let (golden, found) = (
        golden.join(name),
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(name),
    );
    if std::fs::read_to_string(&golden).ok().as_deref() != Some(text) {
        std::fs::write(&found, text).unwrap();
        panic!("the format has changed: diff {golden:?} {found:?}");
    }
}

const RATES: [f64; 9] = [0.25, 0.1, 0.01, 1e-3, 1e-4, 1e-6, 1e-9, 1e-12, 1e-18];

/// A first layer, and the list that stands for it at first.
fn first_layer(spec: Spec) -> String {
    let Some(list) = Sparse::new(&spec) else {
        return format!("{:?}", spec.first_layer(KeyWidth::Whole).shape);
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

#[test]
fn sizing_and_the_sparse_threshold() {
    let mut text = String::new();
    for expansion in [FIXED, 2] {
        for rate in RATES {
            for capacity in [1, 100, 10_000, 1_000_000, 1 << 40] {
                let layer = first_layer(spec(rate, capacity, expansion, Kind::Plain));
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
        sweep += &first_layer(spec(
            rate,
            capacity >> (step % 23) | 1,
            step as u16 % 2,
            Kind::Plain,
        ));
    }
    writeln!(text, "10,000 more: {:016x}", xxh3_64(sweep.as_bytes())).unwrap();
    assert_golden("sizing.txt", &text);
}

#[test]
fn small_generations() {
    let form = |rate, capacity| {
        let filter = filled(window(rate, capacity, 1000, true), &[Hash::default()]);
        let Some(Body::Window(windowed)) = filter.body() else {
            panic!("not a window");
        };
        let form = windowed.small.as_ref().expect("a first list").form;
        assert!(form.is_valid(), "{rate:e} {capacity}: {form:?}");
        format!("{rate:e} {capacity}: {form:?}\n")
    };
    let (mut text, mut sweep) = (String::new(), String::new());
    for rate in RATES {
        text.extend([1, 100, 1000, 30_000, 1 << 40].map(|capacity| form(rate, capacity)));
        sweep.extend((1..1000).map(|root| form(rate, root * root / 10 + root)));
    }
    writeln!(text, "more: {:016x}", xxh3_64(sweep.as_bytes())).unwrap();
    assert_golden("windows.txt", &text);
}

#[test]
fn growth() {
    let mut text = String::new();
    for (rate, capacity, expansion, depth) in
        [(0.01, 100, 2, 36), (1e-4, 10, 1, 40), (1e-9, 7, 10, 8)]
    {
        writeln!(text, "{rate:e} {capacity} expansion {expansion}").unwrap();
        let spec = spec(rate, capacity, expansion, Kind::Plain);
        let mut layers = vec![Sparse::new(&spec).unwrap().planned_layer()];
        while layers.len() < depth {
            let layer = spec.next_layer(&layers).unwrap();
            writeln!(
                text,
                "  {} at {:e}: {:?}",
                layer.capacity, layer.rate, layer.shape
            )
            .unwrap();
            layers.push(layer);
        }
    }
    assert_golden("growth.txt", &text);
}

/// The numbers from 0, in decimal.
fn numbers(filter: &impl Filter, count: u64) -> Vec<Hash> {
    Items::Numbers.hashes(filter.hasher(), 0..count)
}

/// A filter's bytes, whole if they are few, and its false positives among the numbers from 2^32.
fn portrait(name: &str, filter: &impl Stored, now_ms: u64) -> String {
    let bytes = storage::bytes(filter);
    let shown = match bytes.len() {
        ..=300 => hex::encode(&bytes),
        len => format!("{len}, XXH3 {:016x}", xxh3_64(&bytes)),
    };
    let absent = Items::Numbers.hashes(filter.hasher(), ABSENT..ABSENT + 100_000);
    let found = Vec::from_iter((0..absent.len()).filter(|&i| has(filter, absent[i], now_ms)));
    let (count, first) = (found.len(), &found[..found.len().min(8)]);
    format!("{name}\n  bytes: {shown}\n  {count} false positives, from {first:?}\n")
}

#[test]
fn bloom_bytes_and_false_positives() {
    let seeded = Spec {
        seed: 0x0123_4567_89ab_cdef,
        ..spec(0.01, 1000, 2, Kind::Plain)
    };
    let mut text = String::new();
    for (name, blueprint, count) in [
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
        ("seeded", Blueprint::Native(seeded), 5000),
    ] {
        let filter = filled(blueprint, &numbers(&make(blueprint), count));
        text += &portrait(name, &filter, 0);
    }

    let mut filter = make(counting(0.01, 1000));
    let items = numbers(&filter, 5000);
    add(&mut filter, &[&items[..900], &[items[0]; 20]].concat(), 0);
    filter.delete(batches(&items).next().unwrap());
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
    assert_golden("bloom.txt", &text);
}

#[test]
fn cuckoo_bytes_and_false_positives() {
    let mut text = String::new();
    for (name, rate, capacity, bucket_size, expansion, count) in [
        ("small", 0.01, 20, 4, 2, 20),
        ("full", 0.01, 100_000, 4, FIXED, 100_000),
        ("default, grown", 0.01, 1024, 4, 2, 50_000),
        ("bucket size 1", 0.25, 100, 1, 4, 5000),
        ("bucket size 2", 1e-3, 1000, 2, 1, 10_000),
        ("bucket size 3", 1e-9, 1000, 3, 2, 5000),
        ("bucket size 255", 0.01, 1000, 255, 2, 5000),
    ] {
        let mut filter = make_cuckoo(Some(rate), capacity, bucket_size, expansion);
        let items = numbers(&filter, count);
        add_to_cuckoo(&mut filter, &items);
        text += &portrait(name, &filter, 0);

        assert!(
            items[items.len() / 4..]
                .iter()
                .all(|&hash| filter.delete(hash))
        );
        add_to_cuckoo(&mut filter, &items[..2].repeat(5));
        filter.compact();
        text += &portrait("the same after deletes, repeats and compaction", &filter, 0);
    }
    assert_golden("cuckoo.txt", &text);
}
