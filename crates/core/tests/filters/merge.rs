//! Merges in both formats, against the union of sets.

use fastrand::Rng;
use stackbloom_core::base::{Filter, Hash, Refusal, Unlimited};
use stackbloom_core::bloom::{BloomFilter, Blueprint, Kind, MergeError, Spec};

use crate::drive::*;
use crate::items::random_hashes;
use crate::measure::Tally;
use crate::sized;
use crate::storage::{assert_same, copy, reload};

/// Three filters that overlap, and together hold `items`.
fn overlapping(blueprint: Blueprint, items: &[Hash]) -> [BloomFilter; 3] {
    let fifth = items.len() / 5;
    let parts = [
        &items[..2 * fifth],
        &items[fifth..4 * fifth],
        &items[3 * fifth..],
    ];
    parts.map(|part| filled(blueprint, part))
}

#[test]
fn a_merge_loses_nothing_and_equals_adding_the_union() {
    // Sparse and dense destinations, by sparse and dense sources.
    let mut pairings = [[0; 2]; 2];
    for seed in 0..sized(600, 10_000) {
        let mut rng = Rng::with_seed(seed);
        let format = if seed % 4 == 0 { redisbloom } else { native };
        let (rate, capacity) = (rng.choice([0.01, 1e-4, 1e-9]).unwrap(), rng.u64(20..2000));
        let blueprint = format(rate, capacity, rng.u16(..3));
        let universe = random_hashes(&mut rng, capacity * 3 / 4);
        let mut union = Vec::new();
        let mut filters = Vec::new();
        for _ in 0..rng.u8(2..5) {
            let len = (universe.len() as f64).powf(rng.f64()) as usize - 1;
            let part = &universe[rng.usize(..=universe.len() - len)..][..len];
            union.extend_from_slice(part);
            filters.push(filled(blueprint, part));
        }
        let mut merged = filters.pop().unwrap();
        let is_dense = |filter: &BloomFilter| usize::from(filter.body().is_some());
        pairings[is_dense(&merged)][is_dense(&filters[0])] += 1;
        let (sources, before) = (Vec::from_iter(&filters), copy(&merged));
        let changed = merged.merge(&sources).expect("the union fits");
        if !changed {
            assert_same(&merged, &before);
        }
        reload(&mut merged, &mut rng);
        assert_has_all(&merged, &union, 0);

        let direct = filled(blueprint, &union);
        assert!(
            arrays_or_count(&merged) == arrays_or_count(&direct),
            "seed {seed}"
        );
        let once = copy(&merged);
        assert_eq!(merged.merge(&sources), Ok(false), "seed {seed}");
        assert_same(&merged, &once);
    }
    assert!(pairings.as_flattened().iter().all(|&count| count > 20));
}

/// A list's count is exact, and a layer's is an estimate.
fn arrays_or_count(filter: &BloomFilter) -> Result<Vec<&[u8]>, u64> {
    let arrays = filter.arrays();
    filter.body().map(|_| arrays).ok_or(filter.totals(0).items)
}

#[test]
fn the_count_is_within_2_percent_from_10_000_items() {
    let (mut rng, mut worst) = (Rng::with_seed(11), 0f64);
    for format in FORMATS {
        for rate in [0.1, 0.01, 1e-4, 1e-9] {
            for (capacity, count) in [(10_200, 10_000), (200_000, 10_000), (60_000, 50_000)] {
                for _ in 0..sized(2, 30) {
                    let items = random_hashes(&mut rng, count);
                    let [a, b, c] = overlapping(format(rate, capacity, FIXED), &items);
                    let mut merged = a.empty_like(&Unlimited).unwrap();
                    assert_eq!(merged.merge(&[&a, &b, &c]), Ok(true), "{rate}, {capacity}");
                    let error = merged.totals(0).items as f64 / count as f64 - 1.0;
                    assert!(error.abs() <= 0.02, "{rate}, {capacity}: {error}");
                    worst = worst.max(error.abs());
                }
            }
        }
    }
    println!("the count after a merge: off by at most {worst:.4}");
}

#[test]
fn the_count_of_many_lists_is_within_2_percent_at_a_high_rate() {
    let (blueprint, mut rng) = (native(0.25, 10_200, FIXED), Rng::with_seed(21));
    let items = random_hashes(&mut rng, 10_000);
    let lists = Vec::from_iter(items.chunks(10).map(|items| filled(blueprint, items)));
    let (mut at_once, mut in_turn) = (make(blueprint), make(blueprint));
    assert_eq!(at_once.merge(&Vec::from_iter(&lists)), Ok(true));
    assert!(lists.iter().all(|list| in_turn.merge(&[list]).is_ok()));
    for merged in [at_once, in_turn] {
        assert_has_all(&merged, &items, 0);
        let count = merged.totals(0).items;
        assert!((9800..=10_200).contains(&count), "{count}");
    }
}

/// The allowance is three standard deviations of the estimate, which one union in 700 passes.
#[test]
fn a_union_of_exactly_the_capacity_is_seldom_refused() {
    const TRIALS: usize = 1000;
    let mut rng = Rng::with_seed(20);
    for format in FORMATS {
        let is_refused = |_: &usize| {
            let items = random_hashes(&mut rng, 500);
            let [mut a, b, c] = overlapping(format(1e-3, 500, FIXED), &items);
            a.merge(&[&b, &c]).is_err()
        };
        let refused = (0..TRIALS).filter(is_refused).count();
        println!("unions of exactly the capacity: {refused} of {TRIALS} refused");
        assert!(refused <= 6);
    }
}

#[test]
fn a_union_past_the_capacity_is_refused_with_a_capacity_that_takes_it() {
    let mut rng = Rng::with_seed(12);
    for format in FORMATS {
        for (capacity, count) in [(10, 15), (1000, 1200), (20_000, 21_000), (20_000, 30_000)] {
            for expansion in [FIXED, 2] {
                let items = random_hashes(&mut rng, count);
                let [mut a, b, c] = overlapping(format(1e-3, capacity, expansion), &items);
                let before = copy(&a);
                let Err(MergeError::TooFull(needed)) = a.merge(&[&b, &c]) else {
                    panic!("{count} items merged into a capacity of {capacity}");
                };
                assert_same(&a, &before);
                let close = count - count / 100 - 1..=count + count / 20 + 6;
                assert!(close.contains(&needed), "{needed} for {count}");
                let [mut a, b, c] = overlapping(format(1e-3, needed, expansion), &items);
                assert_eq!(a.merge(&[&b, &c]), Ok(true));
            }
        }
    }
}

/// The counts of full layers lack their false positives, of which a larger layer has fewer.
#[test]
fn the_capacity_that_a_refusal_names_takes_the_union_also_at_high_rates() {
    let mut rng = Rng::with_seed(22);
    for rate in [0.25, 0.1, 0.01, 1e-4] {
        // A source that is a list, and one that is a layer.
        for count in [1200, 1600].repeat(50) {
            let items = random_hashes(&mut rng, count);
            let merge = |capacity| {
                let blueprint = native(rate, capacity, FIXED);
                filled(blueprint, &items[..1000]).merge(&[&filled(blueprint, &items[1000..])])
            };
            let Err(MergeError::TooFull(needed)) = merge(1000) else {
                panic!("{count} items merged at {rate}");
            };
            assert_eq!(merge(needed), Ok(true), "{count} into {needed} at {rate}");
            assert!(needed < count * 3 / 2, "{needed} for {count} at {rate}");
        }
    }
}

#[test]
fn a_union_past_the_capacity_is_refused_though_adds_would_count_fewer() {
    let items = random_hashes(&mut Rng::with_seed(23), 10_100);
    for (rate, capacity) in [(0.25, 9000), (0.1, 9800)] {
        let [mut a, b, c] = overlapping(native(rate, capacity, FIXED), &items);
        assert!(matches!(
            a.merge(&[&b, &c]),
            Err(MergeError::TooFull(10_000..10_400))
        ));
    }
}

#[test]
fn the_rate_holds_when_adds_fill_a_merged_filter() {
    for (rate, capacity) in [(0.25, 1000), (0.01, 100), (0.01, 10_000), (1e-3, 10_000)] {
        let merge = |rng: &mut Rng| {
            let items = random_hashes(rng, capacity * 3 / 4);
            let [mut a, b, c] = overlapping(native(rate, capacity, FIXED), &items);
            a.merge(&[&b, &c]).expect("the union fits");
            a
        };
        tally_when_full(rate, capacity, merge).assert_at_most(rate, &(rate, capacity));
    }
}

/// Adds to each filter that `merge` makes until it refuses.
fn tally_when_full(rate: f64, capacity: u64, merge: impl Fn(&mut Rng) -> BloomFilter) -> Tally {
    let (mut rng, filters) = (
        Rng::with_seed(capacity),
        sized(100_000, 1_000_000) / capacity,
    );
    let mut tally = Tally::expecting(sized(3000, 50_000), rate, filters);
    for _ in 0..filters {
        let mut merged = merge(&mut rng);
        let (_, refusal) = offer(&mut merged, &random_hashes(&mut rng, capacity), 0);
        assert_eq!(refusal, Some(Refusal::Full));
        tally.probe(&mut rng, |batch| merged.find(batch, 0));
    }
    tally
}

/// Merges ever larger sources until one is refused, and then adds until an item is.
fn fullest_merge(rate: f64, capacity: u64, shared_items: u64) -> Tally {
    let blueprint = native(rate, capacity, FIXED);
    let tally = tally_when_full(rate, capacity, |rng| {
        let first = random_hashes(rng, capacity * 9 / 10);
        let mut merged = filled(blueprint, &first);
        let shared = &first[..shared_items as usize];
        let mut source = || {
            let own = random_hashes(rng, 1 + capacity / 500);
            filled(blueprint, &[shared, &own].concat())
        };
        while merged.merge(&[&source()]).is_ok() {}
        merged
    });
    let share = tally.rate() / rate;
    println!("fullest merge, {rate} for {capacity}, {shared_items} shared: {share:.3} of the rate");
    tally
}

#[test]
fn merging_lists_until_refused_keeps_the_rate() {
    for (rate, capacity) in [(0.25, 1000), (0.01, 100), (0.01, 1000), (1e-3, 5000)] {
        fullest_merge(rate, capacity, 0).assert_at_most(rate, &(rate, capacity));
    }
}

/// The size of a union of layers is known only from its bits, so a merge admits as many as an
/// unlucky filter has at its capacity: `2 sqrt(capacity / hashes)` items' worth more than the mean.
#[test]
fn merging_layers_until_refused_passes_the_rate_only_by_the_counts_uncertainty() {
    for (rate, capacity) in [
        (0.25, 1000),
        (0.01, 100),
        (0.01, 1000),
        (0.01, 10_000),
        (1e-3, 10_000),
    ] {
        let tally = fullest_merge(rate, capacity, (capacity * 9 / 10).min(300));
        let excess = 1.5 * (-rate.log2() / capacity as f64).sqrt();
        tally.assert_at_most(rate * (1.0 + excess), &(rate, capacity));
    }
}

#[test]
fn unlike_filters_are_refused_and_nothing_changes() {
    let items = random_hashes(&mut Rng::with_seed(13), 1500);
    let plain = spec(0.01, 1000, 2, Kind::Plain);
    let cases = [
        (counting(0.01, 1000), 10, MergeError::NotPlain),
        (window(0.01, 1000, 1000, true), 10, MergeError::NotPlain),
        (native(0.01, 1000, 2), 1500, MergeError::Grown),
        (redisbloom(0.01, 1000, 2), 10, MergeError::Format),
        (
            Blueprint::Native(Spec { seed: 1, ..plain }),
            10,
            MergeError::Hashing,
        ),
        (native(0.01, 2000, 2), 10, MergeError::Geometry),
        (native(1e-3, 1000, 2), 500, MergeError::Geometry),
    ];
    for (blueprint, count, error) in cases {
        let mut filter = filled(Blueprint::Native(plain), &items[..5]);
        let (before, like) = (
            copy(&filter),
            filled(Blueprint::Native(plain), &items[5..9]),
        );
        let mut unlike = filled(blueprint, &items[..count]);
        assert_eq!(filter.merge(&[&like, &unlike]), Err(error));
        assert_same(&filter, &before);
        assert_eq!(unlike.merge(&[&like]), Err(error));
        assert_same(&unlike, &filled(blueprint, &items[..count]));
    }
}
