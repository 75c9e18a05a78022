//! A window's memory against a plain filter's, and the error rate of the forms that keep it small.

use fastrand::Rng;

use super::drive::*;
use super::window::{Stream, WINDOW_MS, plain_bytes};
use crate::base::{Batch, Budget, Hashed, Limit, Refusal};
use crate::bloom::filter::BloomFilter;
use crate::testing::items::random_hashes;
use crate::testing::measure::Tally;
use crate::testing::sized;
use crate::testing::storage::{assert_same, copy};

const QUARTER_MS: u64 = WINDOW_MS / 4;

/// The numbers from 1 to `last`, each at most a `fineness`th above the one before, and `last`.
fn up_to(last: u64, fineness: u64) -> impl Iterator<Item = u64> {
    let next = move |&n: &u64| (n < last).then(|| last.min(n + 1 + n / fineness));
    std::iter::successors(Some(1), next)
}

fn forecast_times_plain(rate: f64, capacity: u64, items: u64) -> f64 {
    let bytes = |builder| forecast_bytes(builder, items) as f64;
    bytes(window(rate, capacity, WINDOW_MS, true)) / bytes(native(rate, capacity, 2))
}

#[test]
fn every_forecast_is_at_most_twice_a_plain_filter_up_to_the_capacity() {
    let mut beyond = 0f64;
    for rate in [0.25, 0.2, 0.1, 0.05, 0.01, 1e-3, 1e-5, 6e-8, 1e-12, 1e-18] {
        for capacity in up_to(1 << 30, sized(10, 200)) {
            for items in up_to(capacity, 4) {
                let times = forecast_times_plain(rate, capacity, items);
                assert!(times <= 2.0, "{rate}, {items} of {capacity}: {times}");
            }
            let more = (11..40)
                .chain([80, 100, 130, 200, 1000])
                .map(|tenths| capacity * tenths / 10);
            let more = more.map(|items| forecast_times_plain(rate, capacity, items));
            beyond = more.fold(beyond, f64::max);
        }
    }
    println!("at a steady rate beyond the capacity: {beyond:.2} times plain");
    assert!(beyond < 3.0);
}

#[test]
fn a_forecast_past_the_last_layer_is_refused() {
    let builder = window(0.01, 100, WINDOW_MS, true);
    assert_eq!(builder.forecast(1 << 44).unwrap().hashes.len(), 25);
    for items in [1 << 52, u64::MAX] {
        assert_eq!(
            builder.forecast(items).err(),
            Some(Refusal::CannotGrow.into())
        );
    }
}

#[test]
fn a_steady_stream_takes_what_was_forecast() {
    for rate in [0.25, 0.1, 0.01, 1e-4, 1e-18] {
        for capacity in [1, 10, 100, 137, 1000, 2000, 10_000, 100_000] {
            for items in [1, capacity / 3 + 1, capacity, (20 * capacity).min(50_000)] {
                let mut stream = Stream::new(rate, capacity);
                // A stream beyond the capacity begins as a burst.
                stream.run(2 * u64::from(items > capacity), items);
                let bytes = stream.run(4, items);
                let forecast = forecast_bytes(window(rate, capacity, WINDOW_MS, true), items);
                let what = format!("{rate}, {items} of {capacity}: {bytes} against {forecast}");
                assert!((forecast * 97 / 100..=forecast).contains(&bytes), "{what}");
            }
        }
    }
}

/// Items that come at random times overfill a generation now and then.
#[test]
fn a_random_stream_takes_at_most_twice_a_plain_filter_on_average() {
    for rate in [0.1, 0.01, 1e-4] {
        for capacity in [10, 100, 1000, 10_000] {
            let mut filter = make(window(rate, capacity, WINDOW_MS, true));
            let (mut rng, quarters) = (Rng::with_seed(capacity), 400);
            let mut counts = vec![0; quarters];
            (0..capacity * quarters as u64 / 4).for_each(|_| counts[rng.usize(..quarters)] += 1);
            let at_each_end = (0..).zip(counts).map(|(quarter, count)| {
                let now = quarter * QUARTER_MS;
                add(&mut filter, &random_hashes(&mut rng, count), now);
                filter.totals(now).bytes as f64 / plain_bytes(rate, capacity)
            });
            let mean = at_each_end.sum::<f64>() / quarters as f64;
            println!("random arrivals, {rate} for {capacity}: {mean:.2} times plain");
            assert!(mean <= 2.0);
        }
    }
}

/// Five generations that each took all that the first one's grid or layer holds, and the last one
/// `times` that.
fn crowded(rate: f64, capacity: u64, times: u64, rng: &mut Rng) -> BloomFilter {
    let mut filter = make(window(rate, capacity, WINDOW_MS, true));
    add(&mut filter, &random_hashes(rng, capacity.div_ceil(4)), 0);
    let wanted = filter.layers(0)[0].capacity;
    filter.clear();
    for quarter in 0..5 {
        let now = quarter * QUARTER_MS;
        let goal = filter.totals(now).items + wanted * if quarter == 4 { times } else { 1 };
        while let missing @ 1.. = goal - filter.totals(now).items {
            add(&mut filter, &random_hashes(rng, missing), now);
        }
    }
    filter
}

#[test]
fn the_rate_holds_when_every_generation_is_full_and_in_a_burst() {
    for &rate in sized(&[0.25, 0.01, 1e-3][..], &[0.25, 0.1, 0.01, 1e-3, 1e-4]) {
        for capacity in [1, 10, 100, 500, 2000, 20_000] {
            for times in [1, 20] {
                let mut rng = Rng::with_seed(capacity);
                let filters = (100_000 / capacity).min(1000);
                let mut tally = Tally::expecting(sized(500, 3000), rate, filters);
                for _ in 0..filters {
                    let filter = crowded(rate, capacity, times, &mut rng);
                    tally.probe(&mut rng, |batch| filter.find(batch, WINDOW_MS));
                }
                let share = tally.rate() / rate;
                println!("{rate} for {capacity}, {times} times full: {share:.2} of the rate");
                tally.assert_at_most(rate, &(rate, capacity, times));
            }
        }
    }
}

struct AtMost(u64);

impl Budget for AtMost {
    fn admit(&self, held: u64, extra: u64) -> Result<(), Refusal> {
        let (bytes, limit) = (held + extra, Limit::PerFilter);
        (bytes <= self.0)
            .then_some(())
            .ok_or(Refusal::Memory { bytes, limit })
    }
}

#[test]
fn the_usual_items_after_a_burst_need_little_more_memory() {
    let mut rng = Rng::with_seed(24);
    for burst_quarters in 1..4 {
        let mut filter = make(window(0.01, 10_000, WINDOW_MS, true));
        for quarter in 0..burst_quarters {
            add(
                &mut filter,
                &random_hashes(&mut rng, 300_000),
                quarter * QUARTER_MS,
            );
        }
        let (before, now) = (filter.totals(0).bytes, burst_quarters * QUARTER_MS);
        add(&mut filter, &random_hashes(&mut rng, 2500), now);
        assert!(filter.totals(now).bytes < before + 8000);
        let tally = Tally::of(&filter, now, 500, 0.01);
        tally.assert_at_most(0.01, &burst_quarters);
    }
}

#[test]
fn a_budget_bounds_lists_grids_and_layers_together_and_a_refusal_changes_nothing() {
    let mut refusals = 0;
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let mut filter = make(window(0.01, rng.u64(1..4000), WINDOW_MS, rng.bool()));
        let (budget, mut now) = (AtMost(rng.u64(1..4000)), 0);
        for hash in random_hashes(&mut rng, 1500) {
            now += QUARTER_MS * u64::from(rng.u8(..100) == 0);
            filter.expire(now);
            let before = copy(&filter);
            if filter.add(Batch::new(&[hash]), now, &budget).stop.is_some() {
                assert_same(&filter, &before);
                refusals += 1;
            } else {
                assert!(has(&filter, hash, now));
            }
            let bytes: u64 = filter.layers(now).iter().map(|layer| layer.bytes).sum();
            assert!(bytes <= budget.0, "seed {seed}");
        }
    }
    assert!((10_000..200_000).contains(&refusals), "{refusals}");
}
