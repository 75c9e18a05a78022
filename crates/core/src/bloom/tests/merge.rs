//! Merges in both formats, against the union of sets.

use fastrand::Rng;

use super::drive::*;
use crate::base::{Hash, Hashed, Refusal, Unlimited};
use crate::bloom::builder::BloomBuilder;
use crate::bloom::filter::BloomFilter;
use crate::bloom::merge::MergeError;
use crate::format::codec::{Codec, Version};
use crate::testing::items::random_hashes;
use crate::testing::measure::Tally;
use crate::testing::sized;
use crate::testing::storage::{assert_same, copy, reload};

/// Three filters that overlap, and together hold `items`.
fn overlapping(builder: BloomBuilder, items: &[Hash]) -> [BloomFilter; 3] {
    let fifth = items.len() / 5;
    let parts = [
        &items[..2 * fifth],
        &items[fifth..4 * fifth],
        &items[3 * fifth..],
    ];
    parts.map(|part| filled(builder, part))
}

#[test]
fn a_merge_loses_nothing_and_equals_adding_the_union() {
    // Sparse and dense destinations, by sparse and dense sources.
    let mut pairings = [[0; 2]; 2];
    for seed in 0..sized(600, 10_000) {
        let mut rng = Rng::with_seed(seed);
        let format = if seed % 4 == 0 { redisbloom } else { native };
        let (rate, capacity) = (rng.choice([0.01, 1e-4, 1e-9]).unwrap(), rng.u64(20..2000));
        let builder = format(rate, capacity, rng.u16(..3));
        let universe = random_hashes(&mut rng, capacity * 3 / 4);
        let mut union = Vec::new();
        let mut filters = Vec::new();
        for _ in 0..rng.u8(2..5) {
            let len = (universe.len() as f64).powf(rng.f64()) as usize - 1;
            let part = &universe[rng.usize(..=universe.len() - len)..][..len];
            union.extend_from_slice(part);
            filters.push(filled(builder, part));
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

        let direct = filled(builder, &union);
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
    let (builder, mut rng) = (native(0.25, 10_200, FIXED), Rng::with_seed(21));
    let items = random_hashes(&mut rng, 10_000);
    let lists = Vec::from_iter(items.chunks(10).map(|items| filled(builder, items)));
    let (mut at_once, mut in_turn) = (make(builder), make(builder));
    assert_eq!(at_once.merge(&Vec::from_iter(&lists)), Ok(true));
    assert!(lists.iter().all(|list| in_turn.merge(&[list]).is_ok()));
    for merged in [at_once, in_turn] {
        assert_has_all(&merged, &items, 0);
        let count = merged.totals(0).items;
        assert!((9800..=10_200).contains(&count), "{count}");
    }
}

/// How many of a thousand unions of `count` items are refused.
fn refusals(builder: BloomBuilder, count: u64, merge: Merge) -> usize {
    let mut rng = Rng::with_seed(20);
    let is_refused = |_: &usize| {
        let [mut a, b, c] = overlapping(builder, &random_hashes(&mut rng, count));
        merge(&mut a, &[&b, &c]).is_err()
    };
    let refused = (0..1000).filter(is_refused).count();
    println!("{builder:?}: {refused} of 1,000 unions of {count} refused");
    refused
}

type Merge = fn(&mut BloomFilter, &[&BloomFilter]) -> Result<bool, MergeError>;

/// The estimate may be three standard deviations over the capacity, which one union in 700 passes.
/// A filter that does not grow has no rate to spare for that.
#[test]
fn a_union_that_fits_is_seldom_refused() {
    for format in FORMATS {
        assert!(refusals(format(1e-3, 500, 2), 500, BloomFilter::merge) <= 6);
        assert!(refusals(format(1e-3, 567, FIXED), 500, BloomFilter::merge) <= 6);
        assert!(refusals(format(0.01, 1100, FIXED), 1000, BloomFilter::merge) <= 6);
        assert!(
            refusals(format(1e-3, 500, FIXED), 500, |it, all| it
                .merge_replayed(all, &Unlimited))
                <= 6
        );
    }
}

#[test]
fn a_replay_gives_the_same_bytes_and_takes_what_release_0_1_0_took() {
    let (mut rng, mut only_replayed) = (Rng::with_seed(25), 0);
    for version in [Version::V1, Version::V2] {
        for expansion in [FIXED, 2].repeat(200) {
            let builder = in_version(native(0.01, 1000, expansion), version);
            let [mut merged, b, c] = overlapping(builder, &random_hashes(&mut rng, 1010));
            let mut replayed = merged.clone();
            match (
                merged.merge(&[&b, &c]),
                replayed.merge_replayed(&[&b, &c], &Unlimited),
            ) {
                (Ok(_), _) => assert_same(&merged, &replayed),
                (Err(_), replay) => only_replayed += u32::from(replay.is_ok()),
            }
        }
    }
    assert!(only_replayed > 50, "{only_replayed}");
}

/// What a merge puts into the first layer, the later layers do without.
#[test]
fn a_merged_filter_keeps_its_rate_as_it_grows() {
    let (builder, mut rng) = (native(0.01, 2000, 2), Rng::with_seed(26));
    let (mut tally, mut raised) = (Tally::expecting(20_000, 0.01, 16), 0);
    for _ in 0..16 {
        let mut fullest = merged_until_refused(builder, 2000, 500, &mut rng);
        let mut filter = make(builder);
        assert_eq!(filter.merge(&[&fullest]), Ok(true));
        assert!(filter.layers(0)[0].rate >= filter.error_rate(0) * 0.999);
        raised += u32::from(filter.layers(0)[0].rate > 0.0059);
        add(&mut filter, &random_hashes(&mut rng, 124_000), 0);
        assert!(filter.layers(0).iter().map(|it| it.rate).sum::<f64>() < 0.01);
        tally.probe(&mut rng, |batch| filter.find(batch, 0));
        fullest.clear();
        assert_same(&fullest, &make(builder));
    }
    assert!(raised > 4, "{raised}");
    tally.assert_at_most(0.01, &builder);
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
                let close = count - count / 100 - 1..=count + count / 20 + 6 + 3 * count.isqrt();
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
                let builder = native(rate, capacity, FIXED);
                filled(builder, &items[..1000]).merge(&[&filled(builder, &items[1000..])])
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
            Err(MergeError::TooFull(10_000..10_700))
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

/// Merges ever more sources, which have `shared_items` of the filter's own, until one is refused.
fn merged_until_refused(
    builder: BloomBuilder,
    capacity: u64,
    shared_items: u64,
    rng: &mut Rng,
) -> BloomFilter {
    let first = random_hashes(rng, capacity * 9 / 10);
    let mut merged = filled(builder, &first);
    let shared = &first[..shared_items as usize];
    let mut source = || {
        let own = random_hashes(rng, 1 + capacity / 500);
        filled(builder, &[shared, &own].concat())
    };
    while let Ok(changed) = merged.merge(&[&source()]) {
        let is_judged = changed && shared_items > 0;
        assert!(!is_judged || merged.error_rate(0) <= builder.settings.rate);
    }
    merged
}

/// Merges until a source is refused, and then adds until an item is.
fn fullest_merge(rate: f64, capacity: u64, shared_items: u64) -> Tally {
    let builder = native(rate, capacity, FIXED);
    let tally = tally_when_full(rate, capacity, |rng| {
        merged_until_refused(builder, capacity, shared_items, rng)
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

#[test]
fn merging_layers_until_refused_keeps_the_rate() {
    for (rate, capacity) in [
        (0.25, 1000),
        (0.01, 100),
        (0.01, 1000),
        (0.01, 10_000),
        (1e-3, 10_000),
    ] {
        let tally = fullest_merge(rate, capacity, (capacity * 9 / 10).min(capacity / 10 + 300));
        tally.assert_at_most(rate, &(rate, capacity));
    }
}

#[test]
fn unlike_filters_are_refused_and_nothing_changes() {
    let items = random_hashes(&mut Rng::with_seed(13), 1500);
    let plain = native(0.01, 1000, 2);
    let cases = [
        (counting(0.01, 1000), 10, MergeError::NotPlain),
        (window(0.01, 1000, 1000, true), 10, MergeError::NotPlain),
        (native(0.01, 1000, 2), 1500, MergeError::Grown),
        (redisbloom(0.01, 1000, 2), 10, MergeError::Format),
        (with_seed(plain, 1), 10, MergeError::Hashing),
        (native(0.01, 2000, 2), 10, MergeError::Geometry),
        (native(1e-3, 1000, 2), 500, MergeError::Geometry),
    ];
    for (builder, count, error) in cases {
        let mut filter = filled(plain, &items[..5]);
        let (before, like) = (copy(&filter), filled(plain, &items[5..9]));
        let mut unlike = filled(builder, &items[..count]);
        assert_eq!(filter.merge(&[&like, &unlike]), Err(error));
        assert_same(&filter, &before);
        assert_eq!(unlike.merge(&[&like]), Err(error));
        assert_same(&unlike, &filled(builder, &items[..count]));
    }
}
