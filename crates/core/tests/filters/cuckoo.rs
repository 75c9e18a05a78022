//! Cuckoo filters, against a multiset, and the native one's rate and size.

use fastrand::Rng;
use stackbloom_core::base::{Batch, Filter, Hasher, Unlimited};
use stackbloom_core::cuckoo::{Body, CuckooFilter};

use crate::drive::*;
use crate::items::{Items, random_hashes};
use crate::measure::Tally;
use crate::sized;
use crate::storage::{assert_same, copy, reload};

/// Lets a filter swell and shrink twice, beside one that takes the same items singly. Returns how
/// many layers deletes and compactions freed.
fn follow(seed: u64, rate: Option<f64>, bucket_size: u8, expansion: u16) -> usize {
    let mut rng = Rng::with_seed(seed);
    let capacity = 2 * u64::from(bucket_size) + rng.u64(..100);
    let mut filter = make_cuckoo(rate, capacity, bucket_size, expansion);
    let mut single = copy(&filter);
    let universe = random_hashes(&mut rng, 1500);
    let (mut model, mut freed) = (Vec::<usize>::new(), 0);
    for step in 0..60 {
        let (most_adds, most_deletes) = if step % 30 < 15 { (64, 15) } else { (10, 70) };
        // The first items repeat often. RedisBloom's format would grow without end for them.
        let skew = if rate.is_some() { 3 } else { 1 };
        let count = rng.usize(1..=most_adds);
        let picks = Vec::from_iter((0..count).map(|_| (rng.f64().powi(skew) * 1500.0) as usize));
        let batch: Vec<_> = picks.iter().map(|&i| universe[i]).collect();
        let only_absent = rng.u8(..4) == 0;
        let added = filter.add(Batch::new(&batch), only_absent, &Unlimited);
        assert_eq!(added.written.stop, None, "seed {seed}");
        let outcomes = answers(added.written.ones, count).zip(answers(added.full, count));
        for (i, (taken, full)) in picks.into_iter().zip(outcomes) {
            let skipped = only_absent && has(&single, universe[i], 0);
            assert_eq!(taken || full, !skipped);
            assert!(!full || expansion == FIXED);
            // The twin never sees what was refused, so a refusal must change nothing.
            if taken {
                add_to_cuckoo(&mut single, &universe[i..=i]);
                model.push(i);
            }
        }
        let layers = filter.layer_count();
        for _ in 0..rng.usize(..=most_deletes).min(model.len()) {
            let hash = universe[model.swap_remove(rng.usize(..model.len()))];
            assert!(filter.delete(hash) && single.delete(hash), "seed {seed}");
        }
        if rng.u8(..6) == 0 {
            assert_eq!(filter.compact(), single.compact());
        }
        freed += layers - filter.layer_count();
        model.sort_unstable();
        for copies in model.chunk_by(|a, b| a == b) {
            let hash = universe[copies[0]];
            assert!(has(&filter, hash, 0), "seed {seed}: lost");
            assert!(filter.count(hash) >= copies.len() as u64, "seed {seed}");
        }
        assert_eq!(filter.items, model.len() as u64);
        assert_same(&filter, &single);
        if rng.u8(..5) == 0 {
            reload(&mut filter, &mut rng);
        }
    }
    assert!(model.into_iter().all(|i| filter.delete(universe[i])));
    assert_eq!(count_found(&filter, &universe, 0), 0, "seed {seed}");
    filter.compact();
    assert_eq!(filter.layer_count(), 1);
    freed
}

#[test]
fn a_native_filter_loses_nothing_through_growth_repeats_deletes_and_compaction() {
    let (mut seeds, mut freed) = (0.., 0);
    for bucket_size in [1, 2, 3, 4, 8, 255] {
        for expansion in [FIXED, 1, 2, 4, 16] {
            // At the highest rate, many items share a fingerprint and buckets.
            for rate in [0.25, 0.25, 0.01, 1e-9].repeat(sized(1, 20)) {
                freed += follow(seeds.next().unwrap(), Some(rate), bucket_size, expansion);
            }
        }
    }
    assert!(freed > 100, "{freed}");
}

#[test]
fn redisblooms_format_loses_nothing() {
    for seed in 0..sized(24, 400) {
        follow(
            seed,
            None,
            [1, 2, 4][seed as usize % 3],
            [0, 1, 2, 4][seed as usize % 4],
        );
    }
}

/// The share of entries for which evictions found no slot.
fn stashed_share(filter: &CuckooFilter) -> f64 {
    let Body::Native(native) = &filter.body else {
        panic!("not a native filter");
    };
    let stashed: usize = native.tables.iter().map(|table| table.stash.len()).sum();
    stashed as f64 / filter.items as f64
}

#[test]
fn it_holds_its_capacity_in_one_layer_at_its_rate() {
    for bucket_size in [1, 2, 3, 4, 8, 32] {
        for capacity in [64, 1000, 30_001, sized(100_000, 3_000_000)] {
            for (rate, expansion) in [(0.25, FIXED), (0.01, FIXED), (0.01, 2)] {
                let items = random_hashes(&mut Rng::with_seed(capacity), capacity);
                let mut filter = make_cuckoo(Some(rate), capacity, bucket_size, expansion);
                add_to_cuckoo(&mut filter, &items);
                let case = (bucket_size, capacity, rate, expansion);
                assert_eq!(filter.layer_count(), 1, "{case:?}");
                assert_has_all(&filter, &items, 0);
                Tally::of(&filter, 0, 300, rate).assert_at_most(rate, &case);
                let stashed = stashed_share(&filter);
                assert!(capacity < 30_000 || stashed < 1e-3, "{case:?}: {stashed}");
            }
        }
    }
}

#[test]
fn the_rate_holds_at_any_depth() {
    for (capacity, bucket_size, expansion) in
        [(2, 1, 2), (8, 4, 2), (9, 2, 4), (3000, 4, 1), (100, 8, 16)]
    {
        for rate in [0.25, 0.01, 1e-3] {
            let items = random_hashes(&mut Rng::with_seed(capacity), sized(66_000, 530_000));
            let items = &items[..if expansion == 1 { 60_000 } else { items.len() }];
            let mut filter = make_cuckoo(Some(rate), capacity, bucket_size, expansion);
            add_to_cuckoo(&mut filter, items);
            let (case, stashed) = (
                (capacity, bucket_size, expansion, rate),
                stashed_share(&filter),
            );
            Tally::of(&filter, 0, 200, rate).assert_at_most(rate, &case);
            assert!(stashed < 5e-3, "{case:?}: {stashed}");
        }
    }
}

#[test]
fn a_default_filter_takes_5_million_items_at_1_percent() {
    let mut filter = make_cuckoo(Some(0.01), 1024, 4, 2);
    let mut held = 0;
    for count in [30_000, 1_000_000, 5_000_000] {
        let items = Items::Numbers.hashes(filter.hasher(), held..count);
        add_to_cuckoo(&mut filter, &items);
        assert_has_all(&filter, &items[..30_000], 0);
        held = count;
        let tally = Tally::of(&filter, 0, 5000, 0.01);
        let (layers, bits) = (filter.layer_count(), bits_per_item(filter.bytes(), held));
        println!(
            "default cuckoo, {held}: {layers} layers, {bits:.1} bits, {:.5}",
            tally.rate()
        );
        assert!(tally.rate() <= 0.01);
    }
}

#[test]
fn a_full_filter_that_does_not_grow_takes_11_5_bits_at_1_percent_and_15_at_a_tenth() {
    let items = Items::Urls.hashes(Hasher::Xxh3 { seed: 0 }, 0..1_020_000);
    for (rate, most_bits) in [(0.01, 11.5), (1e-3, 15.0)] {
        let mut filter = make_cuckoo(Some(rate), 1_000_000, 4, FIXED);
        add_to_cuckoo(&mut filter, &items[..1_000_000]);
        let mut rest = batches(&items[1_000_000..]);
        assert!(rest.any(|batch| filter.add(batch, false, &Unlimited).full != 0));
        let bits = bits_per_item(filter.bytes(), filter.items);
        let tally = Tally::of(&filter, 0, 2000, rate);
        println!("full cuckoo at {rate}: {bits:.2} bits, {:.5}", tally.rate());
        assert!(bits <= most_bits);
        tally.assert_at_most(rate, &"full");
    }
}

#[test]
fn a_full_filter_stays_its_size_as_its_items_turn_over() {
    let mut rng = Rng::with_seed(14);
    let mut held = random_hashes(&mut rng, 20_000);
    let mut filter = make_cuckoo(Some(0.01), 20_000, 4, 2);
    add_to_cuckoo(&mut filter, &held);
    for _ in 0..sized(20, 300) {
        for part in held.chunks_mut(10) {
            assert!(part.iter().all(|&hash| filter.delete(hash)));
            part.copy_from_slice(&random_hashes(&mut rng, 10));
            add_to_cuckoo(&mut filter, part);
        }
    }
    assert_has_all(&filter, &held, 0);
    assert_eq!(filter.layer_count(), 1);
    assert!(stashed_share(&filter) < 2e-3, "{}", stashed_share(&filter));
    Tally::of(&filter, 0, 500, 0.01).assert_at_most(0.01, &"turned over");
}

#[test]
fn one_item_added_a_thousand_times_is_counted_without_growth() {
    let item = random_hashes(&mut Rng::with_seed(15), 1);
    for (capacity, bucket_size) in [(2, 1), (8, 4), (16_384, 4)] {
        let mut filter = make_cuckoo(Some(0.01), capacity, bucket_size, 2);
        add_to_cuckoo(&mut filter, &item.repeat(1000));
        assert_eq!(filter.layer_count(), 1);
        for left in (1..=1000).rev() {
            assert_eq!(filter.count(item[0]), left);
            assert!(filter.delete(item[0]));
        }
        assert!(!filter.delete(item[0]));
    }
}

#[test]
fn compaction_keeps_a_layer_that_holds_more_than_it_counts() {
    let mut filter = make_cuckoo(Some(1e-6), 100, 4, 1);
    let items = random_hashes(&mut Rng::with_seed(1), 200);
    add_to_cuckoo(&mut filter, &items);
    let Body::Native(native) = &mut filter.body else {
        unreachable!()
    };
    // There seems to be room for the whole of the second table.
    (native.tables[0].entries, native.tables[1].entries) = (99, 1);
    filter.compact();
    assert_has_all(&filter, &items, 0);
}
