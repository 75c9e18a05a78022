use fastrand::Rng;
use stackbloom_core::sketch::{TopK, TopKShape};

use crate::fields::{Field, Fields, reloaded};
use crate::model::{PlainTopK, murmur2, skewed_item};

/// Positions among the saved fields.
const CELLS: usize = 4;
const SLOTS: usize = 5;
const FIRST_ITEM: usize = 6;

fn shape(k: u32, width: u32, depth: u32, decay: f64) -> TopKShape {
    TopKShape {
        k,
        width,
        depth,
        decay,
    }
}

/// A sketch whose generator starts from `seed`.
fn seeded(shape: TopKShape, seed: u64) -> TopK {
    let mut fields = Fields::of(&TopK::new(shape).unwrap());
    fields.bytes(SLOTS)[8..16].copy_from_slice(&seed.to_le_bytes());
    fields.load().unwrap()
}

#[test]
fn without_chance_it_gives_the_answers_of_a_plain_model() {
    let mut rng = Rng::with_seed(1);
    for round in 0..60 {
        let decay = [1.0, 1e-300][round % 2];
        let shape = shape(rng.u32(1..70), rng.u32(1..300), rng.u32(1..10), decay);
        let (mut sketch, mut model) = (TopK::new(shape).unwrap(), PlainTopK::new(shape, 0));
        for len in 0..80 {
            let items: Vec<_> = (0..len).map(|_| skewed_item(&mut rng, 9999)).collect();
            let batch: Vec<_> = items.iter().map(|i| (&i[..], rng.u32(..4))).collect();
            let mut displaced = Vec::new();
            sketch.add_each(&batch, |item| displaced.push(item.map(<[u8]>::to_vec)));
            assert!(batch.iter().map(|&(i, n)| model.add(i, n)).eq(displaced));
            assert_eq!(sketch.list(), model.list());
            assert!(model.list().iter().all(|(item, _)| sketch.contains(item)));
            for item in &items {
                assert_eq!(sketch.contains(item), model.position(item).is_some());
            }
            if len % 16 == 0 {
                sketch = reloaded(&sketch);
            }
        }
    }
}

#[test]
fn one_draw_for_each_decrement_wears_a_count_down_as_a_draw_for_each_unit_does() {
    const TRIALS: u64 = 4000;
    for (decay, held, amount, calls) in [
        (0.9, 5, 1, 10),
        (0.9, 30, 1, 100),
        (0.9, 30, 100, 1),
        (0.9, 20, 80, 1),
        (0.5, 3, 2, 5),
        (0.999, 300, 350, 1),
    ] {
        let shape = shape(1, 1, 1, decay);
        let mut differences = Vec::new();
        for trial in 0..TRIALS {
            let (mut sketch, mut model) =
                (seeded(shape, trial << 32), PlainTopK::new(shape, trial));
            for (item, amount) in [(b"old", held)]
                .into_iter()
                .chain(vec![(b"new", amount); calls])
            {
                sketch.add(item, amount);
                model.add(item, amount);
            }
            let (fingerprint, count) = sketch.as_bytes().split_at(4);
            let count = f64::from(u32::from_le_bytes(count.try_into().unwrap()));
            let is_taken = fingerprint == murmur2(b"new", 1919).to_le_bytes();
            let balance = if is_taken { count } else { -count };
            differences.push(balance - model.balance(b"new"));
        }
        let mean = differences.iter().sum::<f64>() / TRIALS as f64;
        let squares: f64 = differences.iter().map(|d| (d - mean).powi(2)).sum();
        let standard_error = squares.sqrt() / TRIALS as f64;
        assert!(mean.abs() < 4.0 * standard_error, "{decay} {held} {amount}");
    }
}

#[test]
fn a_large_increment_takes_few_draws() {
    let mut sketch = TopK::new(shape(1, 1, 1, 0.9)).unwrap();
    sketch.add("old", 60);
    sketch.add("new", 100_000);
    assert!(sketch.count("new") > 50_000);
    // The generator's state counts its draws.
    let draws = Fields::of(&sketch).bytes(SLOTS)[8..16].to_vec();
    assert_eq!(draws, 60u64.to_le_bytes());
}

#[test]
fn a_reloaded_sketch_goes_on_making_the_same_random_choices() {
    let mut rng = Rng::with_seed(2);
    let mut original = TopK::new(TopKShape::new(10)).unwrap();
    let (mut follower, mut other) = (original.clone(), seeded(TopKShape::new(10), 1 << 40));
    for _ in 0..2000 {
        let (item, amount) = (skewed_item(&mut rng, 1000), rng.u32(1..3));
        assert_eq!(original.add(&item, amount), follower.add(&item, amount));
        other.add(&item, amount);
        follower = reloaded(&follower);
    }
    assert_eq!(Fields::of(&original), Fields::of(&follower));
    assert_ne!(original.as_bytes(), other.as_bytes());
}

#[test]
fn counts_saturate() {
    let mut sketch = TopK::new(TopKShape::new(2)).unwrap();
    sketch.add("a", u32::MAX - 1);
    sketch.add("a", 100_000);
    assert_eq!(sketch.list(), [(&b"a"[..], u32::MAX)]);
    assert_eq!(sketch.count("a"), u32::MAX);
}

#[test]
fn items_keep_every_byte() {
    let items: [&[u8]; 4] = [b"cut\0off", b"", b"\0", b"end\0"];
    let mut sketch = TopK::new(shape(5, 1000, 3, 0.9)).unwrap();
    for (amount, item) in (1..5).rev().zip(items) {
        sketch.add(item, amount);
    }
    assert!(Fields::of(&sketch).0.contains(&Field::S(vec![0, 0])));
    let loaded = reloaded(&sketch);
    assert!(loaded.list().iter().map(|&(item, _)| item).eq(items));
    assert!(items.iter().all(|item| loaded.contains(item)));
}

#[test]
fn items_that_redisbloom_cut_short_load_as_what_is_left() {
    for (item, saved) in [("cut\0off", "cut"), ("", "")] {
        let mut sketch = TopK::new(shape(1, 10, 3, 0.9)).unwrap();
        sketch.add(item, 3);
        let cut = Fields::of(&sketch).with(FIRST_ITEM, Field::S(format!("{saved}\0").into()));
        let mut loaded: TopK = cut.load().unwrap();
        assert_eq!(loaded.list(), [(saved.as_bytes(), 3)]);
        assert_eq!(loaded.add("next", 9), Some(saved.into()));
    }
}

#[test]
fn an_unused_sketch_saves_as_zeros() {
    let mut fields = Fields::of(&TopK::new(TopKShape::new(2)).unwrap());
    assert_eq!(*fields.bytes(CELLS), [0; 8 * 7 * 8]);
    assert_eq!(*fields.bytes(SLOTS), [0; 48]);
    assert_eq!(*fields.bytes(FIRST_ITEM), [0]);
}
