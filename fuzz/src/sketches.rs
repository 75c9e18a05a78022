//! Any bytes, as the RDB fields of a sketch, are refused or give a sketch that works and loads again.
//!
//! The first byte picks the type, and the next eight are a number to add to it.

#[allow(clippy::duplicate_mod)]
#[path = "decoders/tape.rs"]
mod tape;

use stackbloom_core::sketch::{CountMin, Source, TDigest, TopK, TopKShape};
use stackbloom_core::store::{Persistent, Unlimited};
use tape::{Recording, Tape};

fn saved(sketch: &impl Persistent) -> Vec<u8> {
    let mut recording = Recording::default();
    sketch.save(&mut recording);
    recording.0
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mut counts = CountMin::new(5, 2).unwrap();
    let (width, depth) = (3, 2);
    let mut top = TopK::new(TopKShape {
        width,
        depth,
        ..TopKShape::new(3)
    })
    .unwrap();
    let mut values = TDigest::new(2).unwrap();
    let mut seeds = Vec::new();
    for size in [0, 1, 40] {
        for n in 0..size {
            counts.increment([n % 7], 3);
            top.add([n % 7], 3);
            values.add(&[n.into()]).unwrap();
        }
        for (kind, fields) in (0..).zip([saved(&counts), saved(&top), saved(&values)]) {
            seeds.push([&[kind][..], &2.5f64.to_le_bytes(), &fields].concat());
        }
    }
    seeds
}

/// Says whether the input loaded.
pub fn check(input: &[u8]) -> bool {
    let Some((&[kind, number @ ..], fields)) = input.split_first_chunk::<9>() else {
        return false;
    };
    let number = u64::from_le_bytes(number);
    match kind % 3 {
        0 => load_and_use(fields, |counts| use_count_min(counts, number)),
        1 => load_and_use(fields, |top| use_top_k(top, number)),
        _ => load_and_use(fields, |values| {
            use_t_digest(values, f64::from_bits(number))
        }),
    }
}

fn load_and_use<T: Persistent>(fields: &[u8], work: impl FnOnce(&mut T)) -> bool {
    let load = |fields: &[u8]| T::load(&mut Tape(fields), T::ENCODING, &Unlimited);
    let Ok(mut sketch) = load(fields) else {
        return false;
    };
    work(&mut sketch);
    let fields = saved(&sketch);
    assert_eq!(saved(&sketch.copy(&Unlimited).unwrap()), fields);
    assert_eq!(saved(&load(&fields).unwrap()).len(), fields.len());
    true
}

fn use_count_min(counts: &mut CountMin, number: u64) {
    let before = counts.count("item");
    let expected = u64::from(before)
        .saturating_add(number)
        .min(u32::MAX.into());
    assert_eq!(u64::from(counts.increment("item", number)), expected);
    let original = counts.clone();
    if counts
        .merge(&[
            (Source::Destination, number as i64),
            (Source::Other(&original), 1),
        ])
        .is_err()
    {
        assert_eq!(*counts, original);
    }
}

fn use_top_k(top: &mut TopK, number: u64) {
    for byte in number.to_le_bytes() {
        top.add([byte % 16], byte.into());
        top.count([byte % 16]);
    }
    top.add("new", 1000);
    assert!(top.contains("new") || top.count("new") < top.list()[0].1);
    assert!(top.list().is_sorted_by(|a, b| a.1 >= b.1));
}

fn use_t_digest(values: &mut TDigest, number: f64) {
    _ = values.add(&[number; 30]);
    _ = values.merge(&mut values.clone());
    for fraction in [0.0, 1e-9, 0.3, 0.5, 1.0] {
        let Some(value) = values.quantile(fraction) else {
            return assert_eq!(values.count(), 0);
        };
        assert!(value.is_finite());
        assert!((0.0..1.001).contains(&values.cdf(value / 2.0).unwrap()));
        assert!(values.rank(value) >= Some(-1) && values.reverse_rank(value).is_some());
        assert!(
            values
                .trimmed_mean(0.0, fraction)
                .is_none_or(f64::is_finite)
        );
    }
}
