//! Counting filters, against a multiset.

use fastrand::Rng;

use super::drive::*;
use crate::base::{Hash, Hashed, Refusal};
use crate::bloom::filter::BloomFilter;
use crate::testing::items::random_hashes;
use crate::testing::measure::Tally;
use crate::testing::sized;
use crate::testing::storage::{assert_same, copy, reload};

/// Returns how many tested present.
fn delete(filter: &mut BloomFilter, hashes: &[Hash]) -> usize {
    let present = batches(hashes).map(|batch| filter.delete_hashed(batch).ones.count_ones());
    present.sum::<u32>() as usize
}

#[test]
fn no_item_is_lost_while_each_delete_answers_an_add() {
    for seed in 0..sized(150, 3000) {
        let mut rng = Rng::with_seed(seed);
        let rate = rng.choice([0.25, 0.01, 1e-6]).unwrap();
        let builder = counting(rate, rng.u64(1..500));
        let (mut filter, mut single) = (make(builder), make(builder));
        let distinct = rng.u64(1..600);
        let universe = random_hashes(&mut rng, distinct);
        let mut model = Vec::new();
        for _ in 0..40 {
            // The first items are popular enough to saturate their counters.
            let pick = |_| universe[(rng.f64().powi(4) * distinct as f64) as usize];
            let batch: Vec<_> = (0..1 + seed % 100).map(pick).collect();
            let (answers, refusal) = offer(&mut filter, &batch, 0);
            for (&hash, &answer) in batch.iter().zip(&answers) {
                assert_eq!(answer, !has(&single, hash, 0));
                add(&mut single, &[hash], 0);
                model.push(hash);
            }
            assert!(matches!(refusal, None | Some(Refusal::Full)));
            assert!(model.len() as u64 <= filter.totals(0).capacity);

            rng.shuffle(&mut model);
            let leaving = model.split_off(model.len().saturating_sub(rng.usize(..=batch.len())));
            assert_eq!(delete(&mut filter, &leaving), leaving.len(), "seed {seed}");
            for hash in leaving {
                delete(&mut single, &[hash]);
            }
            assert_has_all(&filter, &model, 0);
            assert_eq!(filter.totals(0).items, model.len() as u64);
            assert_same(&filter, &single);
            if rng.u8(..5) == 0 {
                reload(&mut filter, &mut rng);
            }
        }
        filter.clear();
        assert_same(&filter, &make(builder));
    }
}

#[test]
fn a_full_filter_refuses_even_an_item_that_it_has() {
    let items = random_hashes(&mut Rng::with_seed(8), 101);
    let mut filter = filled(counting(1e-6, 100), &items[..100]);
    let before = copy(&filter);
    for hash in [items[0], items[100]] {
        assert_eq!(
            offer(&mut filter, &[hash], 0),
            (vec![], Some(Refusal::Full))
        );
    }
    assert_eq!(delete(&mut filter, &items[100..]), 0);
    assert_same(&filter, &before);
    delete(&mut filter, &items[..1]);
    assert_eq!(add(&mut filter, &items[100..], 0), [true]);
}

#[test]
fn a_saturated_counter_stays_put() {
    let item = random_hashes(&mut Rng::with_seed(9), 1);
    for (adds, stays) in [(1, false), (14, false), (15, true), (1000, true)] {
        let repeated = item.repeat(adds);
        let mut filter = filled(counting(0.01, 1000), &repeated);
        assert_eq!(delete(&mut filter, &repeated), adds);
        assert_eq!(has(&filter, item[0], 0), stays, "{adds} adds");
    }
}

/// What is added 15 times stays for good, so the filter has to take fewer new items.
#[test]
fn the_rate_holds_as_counters_saturate() {
    for rate in [0.25, 0.01, 1e-3] {
        for stuck in [1000, 5000, 20_000] {
            let mut rng = Rng::with_seed(stuck);
            let mut filter = make(counting(rate, 10_000));
            for hash in random_hashes(&mut rng, stuck) {
                let taken = offer(&mut filter, &[hash; 15], 0).0.len();
                delete(&mut filter, &[hash; 15][..taken]);
            }
            let (_, refusal) = offer(&mut filter, &random_hashes(&mut rng, 10_001), 0);
            assert_eq!(refusal, Some(Refusal::Full));
            Tally::of(&filter, 0, 500, rate).assert_at_most(rate, &(rate, stuck));
        }
    }
}

#[test]
fn a_thousand_turnovers_leave_no_trace() {
    let capacity = sized(1000, 20_000);
    for rate in [0.01, 1e-3] {
        let mut rng = Rng::with_seed(10);
        let mut held = random_hashes(&mut rng, capacity);
        let mut filter = filled(counting(rate, capacity), &held);
        for _ in 0..1000 {
            for part in held.chunks_mut(50) {
                assert_eq!(delete(&mut filter, part), part.len());
                part.copy_from_slice(&random_hashes(&mut rng, 50));
                add(&mut filter, part, 0);
            }
        }
        assert_same(&filter, &filled(counting(rate, capacity), &held));
        let tally = Tally::of(&filter, 0, 200, rate);
        println!("counting at {rate}, turned over: {:.5}", tally.rate());
        tally.assert_at_most(rate, &"turned over");
    }
}

#[test]
fn it_takes_at_most_five_times_a_plain_filters_memory() {
    for rate in [0.25, 0.01, 1e-4, 1e-9] {
        for capacity in [1000, 10_000, 1_000_000, 1 << 40] {
            let [counted, plain] = [counting(rate, capacity), native(rate, capacity, FIXED)]
                .map(|builder| forecast_bytes(builder, capacity));
            assert!(counted <= 5 * plain, "{rate}, {capacity}");
        }
    }
}
