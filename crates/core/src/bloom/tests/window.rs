//! Sliding windows, against a record of when each item was added.

use fastrand::Rng;

use super::drive::*;
use crate::bloom::filter::BloomFilter;
use crate::testing::items::random_hashes;
use crate::testing::measure::Tally;
use crate::testing::sized;
use crate::testing::storage::{assert_same, reload};

/// A time in 2023.
const START_MS: u64 = 1_700_000_000_123;

/// Low enough that a run meets no false positive, so the model is exact both ways.
const EXACT_RATE: f64 = 1e-12;

/// Follows one filter through bursts and pauses, beside one that takes the same items singly.
fn follow(seed: u64, rate: f64, backwards: bool) {
    let mut rng = Rng::with_seed(seed);
    let ms = rng
        .choice([1, 2, 3, 7, 10, 1001, 60_000, 86_400_000])
        .unwrap();
    let (renew, exact) = (rng.bool(), rate == EXACT_RATE);
    // The smaller windows' lists move into grids, and the larger ones' into layers.
    let builder = window(rate, 1e5f64.powf(rng.f64()) as u64, ms, renew);
    let (mut filter, mut single) = (make(builder), make(builder));
    let universe = random_hashes(&mut rng, 300);
    // For each item: the clock at its last effective add, and the latest clock of any write by then.
    let mut added: Vec<Option<(u64, u64)>> = vec![None; universe.len()];
    let (mut now, mut latest) = (START_MS, 0);
    for _ in 0..60 {
        now = match rng.u8(..12) {
            0 => now + rng.u64(..=2 * ms),
            1 | 2 if backwards => now - rng.u64(..=ms),
            _ => now + rng.u64(..=ms / 4 + 1),
        };
        for (&hash, times) in universe.iter().zip(&added) {
            let found = has(&filter, hash, now);
            let (at, at_most) = times.unwrap_or_default();
            assert!(found || now.max(latest) > at + ms, "seed {seed}: lost");
            let is_gone = 4 * now >= 4 * at_most + 5 * ms;
            assert!(!(found && exact && is_gone), "seed {seed}: kept");
        }
        latest = latest.max(now);
        let len = 200f64.powf(rng.f64().powi(2)) as usize;
        let picks: Vec<_> = (0..len).map(|_| rng.usize(..universe.len())).collect();
        let batch: Vec<_> = picks.iter().map(|&i| universe[i]).collect();
        for (i, answer) in picks.into_iter().zip(add(&mut filter, &batch, now)) {
            assert_eq!(answer, !has(&single, universe[i], now), "seed {seed}");
            assert_eq!(add(&mut single, &universe[i..=i], now), [answer]);
            if answer || renew {
                added[i] = Some((now, latest));
            }
        }
        assert_same(&filter, &single);
        if rng.u8(..5) == 0 {
            reload(&mut filter, &mut rng);
        }
    }
    filter.clear();
    assert_same(&filter, &make(builder));
}

#[test]
fn an_item_lasts_a_window_and_is_gone_by_a_quarter_more() {
    (0..sized(100, 2000)).for_each(|seed| follow(seed, EXACT_RATE, false));
}

#[test]
fn false_positives_do_not_shorten_an_items_window() {
    (0..sized(60, 1000)).for_each(|seed| follow(seed, 0.25, false));
}

#[test]
fn a_clock_that_runs_backwards_loses_nothing() {
    (0..sized(60, 1000)).for_each(|seed| follow(seed, EXACT_RATE, true));
}

#[test]
fn a_repeating_item_passes_once_if_renewed_and_else_about_once_a_window() {
    let item = random_hashes(&mut Rng::with_seed(7), 1);
    for (renew, expected) in [(true, 1..=1), (false, 80..=100)] {
        let mut filter = make(window(0.01, 100, 1000, renew));
        let times = (START_MS..START_MS + 100_000).step_by(10);
        let passes = times.filter(|&now| add(&mut filter, &item, now)[0]).count();
        assert!(expected.contains(&passes), "{passes}");
    }
}

pub const WINDOW_MS: u64 = 1000;
const TICK_MS: u64 = 50;
const TICKS: u64 = WINDOW_MS / TICK_MS;

/// A filter that takes new items twenty times a window.
pub struct Stream {
    pub filter: BloomFilter,
    pub now: u64,
    pub rng: Rng,
}

impl Stream {
    pub fn new(rate: f64, capacity: u64) -> Self {
        Self {
            filter: make(window(rate, capacity, WINDOW_MS, true)),
            // Each window ends on the last tick of a generation, when the filter holds the most.
            now: 10 * WINDOW_MS - TICK_MS,
            rng: Rng::with_seed(capacity),
        }
    }

    /// Returns the most bytes that the filter took.
    pub fn run(&mut self, windows: u64, items_per_window: u64) -> u64 {
        let tick = |_| {
            self.now += TICK_MS;
            let by = |ms: u64| ms / TICK_MS * items_per_window / TICKS;
            let items = random_hashes(&mut self.rng, by(self.now + TICK_MS) - by(self.now));
            add(&mut self.filter, &items, self.now);
            self.filter.totals(self.now).bytes
        };
        (0..windows * TICKS).map(tick).max().unwrap_or(0)
    }

    pub fn assert_rate(&self, rate: f64, when: &str) -> f64 {
        let tally = Tally::of(&self.filter, self.now, 500, rate);
        tally.assert_at_most(rate, &when);
        tally.rate()
    }
}

pub fn plain_bytes(rate: f64, capacity: u64) -> f64 {
    forecast_bytes(native(rate, capacity, 2), capacity) as f64
}

#[test]
fn the_rate_holds_in_a_burst_and_memory_falls_after_it() {
    let mut stream = Stream::new(0.01, 10_000);
    let steady = stream.run(2, 10_000);
    let burst = stream.run(1, 500_000);
    let rate = stream.assert_rate(0.01, "in the burst");
    stream.run(2, 10_000);
    let after = stream.run(1, 10_000);
    stream.assert_rate(0.01, "after the burst");
    println!("bytes: steady {steady}, in a 50-fold burst {burst} at rate {rate:.5}, after {after}");
    assert!(burst > 20 * steady && after <= steady + steady / 50);

    stream.filter.expire(stream.now + WINDOW_MS * 5 / 4);
    assert_same(&stream.filter, &Stream::new(0.01, 10_000).filter);
}

#[test]
fn constant_renewal_takes_about_six_times_a_plain_filters_memory() {
    const CAPACITY: u64 = 100_000;
    for rate in [0.01, 1e-3] {
        let mut stream = Stream::new(rate, CAPACITY);
        let items = random_hashes(&mut stream.rng, CAPACITY);
        for _ in 0..8 {
            stream.now += WINDOW_MS / 4;
            add(&mut stream.filter, &items, stream.now);
        }
        let times = stream.filter.totals(stream.now).bytes as f64 / plain_bytes(rate, CAPACITY);
        let measured = stream.assert_rate(rate, "renewed");
        println!("renewed, {rate}: {times:.2} times plain, rate {measured:.5}");
        assert!(times < 7.0);
    }
}
