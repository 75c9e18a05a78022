//! Filters of every format against a multiset.

use super::*;

/// Lets a filter swell and shrink twice, beside one that takes the same items singly and is never
/// reloaded. Returns how many layers deletes and compactions freed.
fn follow(seed: u64, builder: impl Fn(u64) -> CuckooBuilder) -> usize {
    let mut rng = Rng::with_seed(seed);
    let mut filter = builder(rng.u64(..100)).build().unwrap();
    let mut single = copy(&filter);
    let universe = random_hashes(&mut rng, 1500);
    let (mut model, mut freed) = (Vec::<usize>::new(), 0);
    for step in 0..60 {
        let (most_adds, most_deletes) = if step % 30 < 15 { (64, 15) } else { (10, 70) };
        // The first items repeat often. RedisBloom's format would grow without end for them.
        let skew = if filter.spec().is_some() { 3 } else { 1 };
        let len = rng.usize(1..=most_adds);
        let picks = Vec::from_iter((0..len).map(|_| (rng.f64().powi(skew) * 1500.0) as usize));
        let batch: Vec<_> = picks.iter().map(|&i| universe[i]).collect();
        let mut adding = adding(&Unlimited);
        adding.only_absent = rng.u8(..4) == 0;
        let written = filter.add_hashed(Batch::new(&batch), adding);
        assert_eq!(written.stop, None, "seed {seed}");
        for (position, i) in picks.into_iter().enumerate() {
            let [taken, full] =
                [written.ones, written.without_room].map(|m| m >> position & 1 == 1);
            let skipped = adding.only_absent && has(&single, universe[i], 0);
            assert_eq!(taken || full, !skipped);
            assert!(!full || filter.settings().expansion == FIXED);
            // The twin never sees what was refused, so a refusal must change nothing.
            if taken {
                add(&mut single, &universe[i..=i]);
                model.push(i);
            }
        }
        let layers = filter.layer_count();
        for _ in 0..rng.usize(..=most_deletes).min(model.len()) {
            let hash = universe[model.swap_remove(rng.usize(..model.len()))];
            delete(&mut filter, &[hash]);
            delete(&mut single, &[hash]);
        }
        match rng.u8(..12) {
            0 => assert_eq!(filter.compact(), single.compact()),
            1 | 2 => {
                let (size, bytes, change) =
                    (filter.bytes(), storage::bytes(&filter), filter.rebuild());
                assert_eq!(change, single.rebuild());
                assert!(filter.bytes() <= size, "seed {seed}: it grew");
                assert!(change != Change::None || storage::bytes(&filter) == bytes);
            }
            _ => {}
        }
        freed += layers - filter.layer_count();
        model.sort_unstable();
        for copies in model.chunk_by(|a, b| a == b) {
            let hash = universe[copies[0]];
            assert!(has(&filter, hash, 0), "seed {seed}: lost");
            assert!(count(&filter, hash) >= copies.len() as u64, "seed {seed}");
        }
        assert_eq!(filter.items(), model.len() as u64);
        assert_same(&filter, &single);
        if rng.u8(..5) == 0 {
            reload(&mut filter, &mut rng);
        }
    }
    delete(
        &mut filter,
        &Vec::from_iter(model.iter().map(|&i| universe[i])),
    );
    assert_eq!(count_found(&filter, &universe, 0), 0, "seed {seed}");
    filter.compact();
    assert_eq!(filter.layer_count(), 1);
    freed
}

#[test]
fn a_native_filter_loses_nothing_through_growth_repeats_deletes_and_compaction() {
    for rules in FORMATS {
        let (mut seeds, mut freed) = (0.., 0);
        for bucket_size in [1, 2, 3, 4, 8, 255] {
            for expansion in [FIXED, 1, 2, 4, 16] {
                // At the highest rate, many items share a fingerprint and buckets.
                for rate in [0.25, 0.25, 0.01, 1e-9].repeat(sized(1, 20)) {
                    freed += follow(seeds.next().unwrap(), |extra| {
                        native(
                            rules,
                            rate,
                            2 * u64::from(bucket_size) + extra,
                            bucket_size,
                            expansion,
                        )
                    });
                }
            }
        }
        assert!(freed > 100, "{freed}");
    }
}

#[test]
fn redisblooms_format_loses_nothing() {
    for seed in 0..sized(24, 400) {
        let (bucket_size, expansion) = ([1, 2, 4][seed % 3], [0, 1, 2, 4][seed % 4]);
        follow(seed as u64, |extra| {
            redisbloom(8 + extra, bucket_size, expansion)
        });
    }
}

#[test]
fn one_item_added_many_times_is_counted_without_growth() {
    let item = hashes(15, 1);
    for rules in FORMATS {
        // The counts pass one byte, and two.
        for (capacity, bucket_size, times) in [(2, 1, 1000), (8, 4, 1000), (16_384, 4, 66_000)] {
            let mut filter = make(rules, 0.01, capacity, bucket_size, 2);
            add(&mut filter, &item.repeat(times));
            assert_eq!(filter.layer_count(), 1);
            for left in (1..=times as u64).rev() {
                assert_eq!(count(&filter, item[0]), left);
                delete(&mut filter, &item);
            }
            assert_eq!(filter.delete_hashed(Batch::new(&item)).ones, 0);
        }
    }
}

#[test]
fn a_cleared_filter_is_as_it_was_made() {
    let natives = FORMATS.map(|rules| [100, 1_000_000].map(|n| native(rules, 0.01, n, 4, 2)));
    for builder in natives.concat().into_iter().chain([redisbloom(100, 2, 1)]) {
        let (mut filter, items) = (builder.build().unwrap(), hashes(1, 500));
        for len in [3, 500] {
            add(&mut filter, &repeated(&items[..len], 3));
            delete(&mut filter, &items[..1]);
            assert_eq!(filter.clear(), Change::Rewritten);
            assert_same(&filter, &builder.build().unwrap());
            assert_eq!(filter.clear(), Change::None);
        }
    }
}

#[test]
fn a_full_filter_ends_a_batch_only_if_asked() {
    let mut filter = make(Rules::V2, 1e-6, 10, 4, FIXED);
    let (items, mut adding) = (hashes(1, 12), adding(&Unlimited));
    let written = copy(&filter).add_hashed(Batch::new(&items), adding);
    assert_eq!((written.without_room, written.stop), (0b11 << 10, None));
    adding.stop_when_full = true;
    let written = filter.add_hashed(Batch::new(&items), adding);
    assert_eq!(
        (written.without_room, written.stop),
        (0, Some((10, Refusal::Full)))
    );
    assert_eq!(filter.insert("more"), Err(Refusal::Full));
}
