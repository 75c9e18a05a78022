use std::collections::HashMap;

use fastrand::Rng;
use stackbloom_core::sketch::Source::{Destination, Other};
use stackbloom_core::sketch::{CountMin, SketchError};

use crate::fields::{Field, Fields};
use crate::model::{cells, skewed_item};

#[test]
fn batches_give_the_answers_and_counters_of_a_plain_model() {
    let mut rng = Rng::with_seed(1);
    for (width, depth) in [(1, 1), (13, 3), (64, 4), (50, 9), (7, 133), (100_003, 5)] {
        let mut sketch = CountMin::new(width.into(), depth.into()).unwrap();
        let mut model = vec![0u32; (width * depth) as usize];
        for len in 0..100 {
            let items: Vec<_> = (0..len).map(|_| skewed_item(&mut rng, 1000)).collect();
            let batch: Vec<_> = items.iter().map(|i| (&i[..], rng.u64(..9))).collect();
            let least = |model: &[u32], item| cells(item, width, depth).map(|i| model[i]).min();
            let mut expected = batch.iter().map(|&(item, amount)| {
                cells(item, width, depth).for_each(|i| model[i] += amount as u32);
                least(&model, item)
            });
            sketch.increment_each(&batch, |count| {
                assert_eq!(expected.next(), Some(Some(count)))
            });
            assert_eq!(expected.next(), None);
            let mut counts = Vec::new();
            sketch.count_each(items.iter().map(|i| &i[..]), |count| {
                counts.push(Some(count))
            });
            assert!(items.iter().map(|item| least(&model, item)).eq(counts));
        }
        let model: Vec<_> = model.into_iter().flat_map(u32::to_le_bytes).collect();
        assert_eq!(sketch.as_bytes(), model);
    }
}

#[test]
fn estimates_are_never_low_and_keep_their_error_bound() {
    let (width, depth) = CountMin::dimensions_for(0.001, 0.01).unwrap();
    let (mut sketch, mut exact) = (CountMin::new(width, depth).unwrap(), HashMap::new());
    let mut rng = Rng::with_seed(2);
    for _ in 0..200_000 {
        let item = skewed_item(&mut rng, 100_000);
        sketch.increment(&item, 1);
        *exact.entry(item).or_insert(0) += 1;
    }
    let excess = |(item, count): (&Vec<u8>, &u32)| sketch.count(item).checked_sub(*count).unwrap();
    let too_high = exact.iter().map(excess).filter(|&excess| excess > 200);
    assert!(too_high.count() < exact.len() / 100);
}

#[test]
fn dimensions_are_rounded_as_in_redisbloom() {
    for (error, probability, dimensions) in [
        (0.001, 0.01, (2000, 7)),
        (0.003, 0.5, (667, 1)),
        (0.1, 0.125, (20, 3)),
        (0.1, 0.1249999999, (20, 3)),
        (0.5, 1e-40, (4, 133)),
    ] {
        assert_eq!(CountMin::dimensions_for(error, probability), Ok(dimensions));
    }
    for bad in [0.0, 1.0, -0.5, f64::NAN] {
        assert!(CountMin::dimensions_for(bad, 0.5).is_err());
        assert!(CountMin::dimensions_for(0.5, bad).is_err());
    }
}

#[test]
fn counters_and_the_total_saturate() {
    let mut sketch = CountMin::new(10, 2).unwrap();
    assert_eq!(sketch.increment("a", (1 << 32) - 2), u32::MAX - 1);
    for _ in 0..3 {
        assert_eq!(sketch.increment("a", i64::MAX as u64), u32::MAX);
        assert_eq!(sketch.total(), i64::MAX as u64);
    }
    let negative = Fields::of(&sketch).with(2, Field::U(-5i64 as u64));
    assert_eq!(negative.load(), Ok(sketch));
}

#[test]
fn a_merge_equals_the_weighted_stream_across_blocks() {
    let mut rng = Rng::with_seed(3);
    let [mut first, mut second, mut both] = [(); 3].map(|()| CountMin::new(777, 3).unwrap());
    for _ in 0..5000 {
        let item = skewed_item(&mut rng, 100_000);
        let (sketch, weight) = match rng.bool() {
            true => (&mut first, 2),
            false => (&mut second, 3),
        };
        sketch.increment(&item, 1);
        both.increment(&item, weight);
    }
    let sources = [(Destination, -1), (Other(&second), 3), (Destination, 3)];
    first.merge(&sources).unwrap();
    assert_eq!(first, both);
}

#[test]
fn a_refused_merge_changes_nothing() {
    let [mut target, mut other] = [(); 2].map(|()| CountMin::new(3000, 2).unwrap());
    target.increment("a", 10);
    other.increment("b", 1);
    let (before, narrow) = (target.clone(), CountMin::new(2000, 3).unwrap());
    for sources in [
        &[(Destination, 1), (Other(&other), -1)][..],
        &[(Destination, -1)],
        &[(Other(&other), 1 << 32)],
        &[(Destination, i64::MAX), (Destination, -i64::MAX)],
    ] {
        assert_eq!(target.merge(sources), Err(SketchError::Overflow));
        assert_eq!(target, before);
    }
    let refusal = target.merge(&[(Other(&narrow), 1)]);
    assert_eq!(refusal, Err(SketchError::DifferentDimensions));
    assert_eq!(target, before);
}
