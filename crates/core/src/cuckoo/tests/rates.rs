//! The native filter's error rate and size.

use super::*;
use crate::base::Hasher;
use crate::testing::items::Items;
use crate::testing::measure::Tally;

fn bits_per_item(bytes: u64, items: u64) -> f64 {
    8.0 * bytes as f64 / items as f64
}

/// The share of entries for which evictions found no slot.
fn stashed_share(filter: &CuckooFilter) -> f64 {
    filter.stats().stashed as f64 / filter.items() as f64
}

#[test]
fn it_holds_its_capacity_in_one_layer_at_its_rate() {
    for bucket_size in [1, 2, 3, 4, 8, 32] {
        for capacity in [64, 1000, 30_001, sized(100_000, 3_000_000)] {
            for (rate, expansion) in [(0.25, FIXED), (0.01, FIXED), (0.01, 2)] {
                let items = random_hashes(&mut Rng::with_seed(capacity), capacity);
                let mut filter = make(Rules::V2, rate, capacity, bucket_size, expansion);
                add(&mut filter, &items);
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
            let mut filter = make(Rules::V2, rate, capacity, bucket_size, expansion);
            add(&mut filter, items);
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
    let mut filter = make(Rules::V2, 0.01, 1024, 4, 2);
    let mut held = 0;
    for count in [30_000, 1_000_000, 5_000_000] {
        let items = Items::Numbers.hashes(filter.hasher(), held..count);
        add(&mut filter, &items);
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
        let mut filter = make(Rules::V2, rate, 1_000_000, 4, FIXED);
        add(&mut filter, &items[..1_000_000]);
        let mut rest = batches(&items[1_000_000..]);
        assert!(rest.any(|batch| filter.add_hashed(batch, adding(&Unlimited)).without_room != 0));
        let bits = bits_per_item(filter.bytes(), filter.items());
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
    let mut filter = make(Rules::V2, 0.01, 20_000, 4, 2);
    add(&mut filter, &held);
    for _ in 0..sized(20, 300) {
        for part in held.chunks_mut(10) {
            delete(&mut filter, part);
            part.copy_from_slice(&random_hashes(&mut rng, 10));
            add(&mut filter, part);
        }
    }
    assert_has_all(&filter, &held, 0);
    assert_eq!(filter.layer_count(), 1);
    assert!(stashed_share(&filter) < 2e-3, "{}", stashed_share(&filter));
    Tally::of(&filter, 0, 500, 0.01).assert_at_most(0.01, &"turned over");
}

#[test]
fn format_2_spends_the_rate_that_earlier_layers_leave() {
    let [first, second] =
        FORMATS.map(|rules| native(rules, 0.01, 1024, 4, 2).forecast(5_000_000).unwrap());
    assert_eq!(first.layers, second.layers);
    assert!(
        second.bytes * 100 < first.bytes * 96,
        "{first:?} {second:?}"
    );
}

#[test]
fn filters_with_different_seeds_have_different_false_positives() {
    let false_positives = |seed: &str| {
        let mut filter = CuckooFilter::builder(1000).seed(seed).build().unwrap();
        filter.insert_all((0..3000).map(|n| n.to_string()));
        reload(&mut filter, &mut Rng::with_seed(1));
        assert!(filter.stats().seeded && (0..3000).all(|n| filter.contains(n.to_string())));
        Vec::from_iter((3000..30_000).filter(|n| filter.contains(n.to_string())))
    };
    let (salt, pepper) = (false_positives("salt"), false_positives("pepper"));
    let shared = salt.iter().filter(|n| pepper.contains(n)).count();
    assert!(salt.len() > 50 && shared < 8, "{} {shared}", salt.len());
    let refused = redisbloom(1000, 2, 1).seed("salt").build().err();
    assert_eq!(refused, Some(crate::BuildError::NeedsNativeFormat));
}
