//! A native filter keeps the rate that was asked for, at every capacity, rate and depth.

use std::fmt::Write;

use fastrand::Rng;

use super::drive::*;
use crate::base::{Hash, Hashed, Hasher, Refusal};
use crate::bloom::builder::BloomBuilder;
use crate::bloom::filter::BloomFilter;
use crate::format::codec::Codec;
use crate::testing::items::{ABSENT, Items, random_hashes};
use crate::testing::measure::Tally;
use crate::testing::{sized, storage};

const HASHER: Hasher = Hasher::Xxh3 { seed: 0 };

/// Absent items are hashed this many at a time, and each cell shares them out among its filters.
const ROUND: u64 = 1 << 16;

/// A power of two, like every cell's number of filters, so that a round divides evenly.
const MOST_FILTERS: u64 = 1024;

/// The filters of one capacity and rate.
struct Cell {
    capacity: u64,
    /// How many items each filter has counted.
    items: u64,
    filters: Vec<BloomFilter>,
    tally: Tally,
}

impl Cell {
    /// Fills each filter with its own part of `members`: with `items` of them, or until it refuses.
    fn new(rate: f64, capacity: u64, items: Option<u64>, members: &[Hash]) -> Self {
        // False positives are not counted, so a filter takes more items than its capacity.
        let offered = items.unwrap_or(capacity + capacity / 4 + 20);
        let count = (sized(1 << 18, 1 << 22) / offered).clamp(1, MOST_FILTERS);
        let fill = |part: &[Hash]| {
            let mut filter = make(native(rate, capacity, items.map_or(FIXED, |_| 2)));
            let (answers, refusal) = offer(&mut filter, part, 0);
            assert_eq!(refusal, items.is_none().then_some(Refusal::Full));
            assert_has_all(&filter, &part[..answers.len().min(10_000)], 0);
            filter
        };
        let parts = members.chunks_exact(offered as usize);
        let filters: Vec<_> = parts.take(1 << count.ilog2()).map(fill).collect();
        Self {
            capacity,
            items: items.unwrap_or(capacity),
            tally: Tally {
                lookups_each: 0,
                hits: vec![0; filters.len()],
            },
            filters,
        }
    }

    fn look_up(&mut self, absent: &[Hash]) {
        let each = absent.len() / self.filters.len();
        for (i, part) in absent.chunks(each).enumerate() {
            self.tally.hits[i] += count_found(&self.filters[i], part, 0);
        }
        self.tally.lookups_each += each as u64;
    }
}

/// Each capacity is filled until it refuses, and grown a thousandfold or as far as the run allows.
fn grid(items: Items, rates: &[f64]) {
    let capacities = (0..=sized(5, 6)).map(|digits| 10u64.pow(digits));
    let most_items: u64 = sized(200_000, 10_000_000);
    let members = items.hashes(HASHER, 0..most_items.max(1 << 18));
    let mut table = String::new();
    let mut results = Vec::new();
    for &rate in rates {
        let mut cells = Vec::new();
        for capacity in capacities.clone() {
            cells.push(Cell::new(rate, capacity, None, &members));
            let grown = most_items.min(1000 * capacity);
            cells.push(Cell::new(rate, capacity, Some(grown), &members));
        }
        let lookups = (sized(1e3, 4e4) / rate).min(sized(2e6, 1e7));
        let lookups = lookups.max(sized(20.0, 100.0) / rate) as u64;
        for start in (ABSENT..ABSENT + lookups).step_by(ROUND as usize) {
            let absent = items.hashes(HASHER, start..start + ROUND);
            cells.iter_mut().for_each(|cell| cell.look_up(&absent));
        }
        for cell in cells {
            let (capacity, held, tally) = (cell.capacity, cell.items, cell.tally);
            let (measured, limit) = (tally.rate() / rate, tally.limit(rate) / rate);
            let (filters, lookups) = (cell.filters.len(), tally.lookups());
            let row = format!("{items:?} | {rate} | {capacity} | {held} | {filters} | {lookups}");
            writeln!(table, "| {row} | {measured:.3} | {limit:.3} |").unwrap();
            results.push((row, rate, tally));
        }
    }
    println!(
        "\n| Items | Rate | Capacity | Held | Filters | Lookups | Measured / rate | Limit |\n{table}"
    );
    for (row, rate, tally) in results {
        tally.assert_at_most(rate, &row);
    }
}

/// Two tests for each family of items, which take about as long as each other in the long form.
/// The short form takes the given rates.
macro_rules! grids {
    ($($name:ident: $items:expr, $high:expr, $low:expr;)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn at_high_rates() {
                grid($items, sized(&[$high], &[0.25, 0.1, 0.01, 1e-3, 1e-4]));
            }

            #[test]
            fn at_a_low_rate() {
                grid($items, &[sized($low, 1e-6)]);
            }
        }
    )*};
}

grids! {
    grid_of_numbers: Items::Numbers, 0.25, 1e-5;
    grid_of_uuids: Items::Uuids, 0.1, 1e-4;
    grid_of_urls: Items::Urls, 0.01, 1e-4;
    grid_of_long_items: Items::Long, 0.01, 1e-3;
}

/// Expects `hits` at `rate` from `filters` filters, each with `items` of its own.
fn tally_many(builder: BloomBuilder, items: u64, filters: u64, hits: u64, rate: f64) -> Tally {
    let mut rng = Rng::with_seed(items);
    let mut tally = Tally::expecting(hits, rate, filters);
    for _ in 0..filters {
        let filter = filled(builder, &random_hashes(&mut rng, items));
        tally.probe(&mut rng, |batch| filter.find(batch, 0));
    }
    tally
}

#[test]
fn small_filters_keep_one_in_a_million() {
    for (builder, items) in [(native(1e-6, 100, FIXED), 100), (native(1e-6, 10, 2), 70)] {
        tally_many(builder, items, 100, 25, 1e-6).assert_at_most(1e-6, &builder);
    }
}

/// The check can fail: RedisBloom's double hashing misses the rate in a small filter.
#[test]
#[should_panic(expected = "is over")]
fn double_hashing_fails_the_same_check() {
    let builder = redisbloom(1e-5, 100, FIXED);
    tally_many(builder, 100, 100, 25, 1e-5).assert_at_most(1e-5, &builder);
}

#[test]
fn expansions_keep_the_rate() {
    for (expansion, capacity, items) in [(1, 1, 5000), (1, 100, 50_000), (10, 10, 11_110)] {
        let builder = native(0.01, capacity, expansion);
        tally_many(builder, items, 8, 2000, 0.01).assert_at_most(0.01, &builder);
    }
}

/// Counting enough hits at this rate would take hours. So this sets every bit in half of a layer's
/// regions, measures the other half, and multiplies the two. The long form also looks for a gross
/// excess directly.
#[test]
fn one_in_a_billion() {
    const RATE: f64 = 1e-9;
    for capacity in sized(&[100_000][..], &[100_000, 1_000_000]) {
        let members = Items::Numbers.hashes(HASHER, 0..*capacity);
        let filter = filled(native(RATE, *capacity, FIXED), &members);
        let regions = filter.layers(0)[0].probes as usize;
        let hits = sized(200, 2000);
        let halves = [0, 1].map(|half| {
            let mut copy = storage::copy(&filter);
            let array = copy.arrays_mut().remove(0);
            let others = array.chunks_mut(array.len() / regions).skip(half);
            others.step_by(2).for_each(|region| region.fill(0xff));
            let tally = Tally::of(&copy, 0, hits, copy.layer_error_rates(0)[0]);
            let error = tally.standard_error(tally.rate()) / tally.rate();
            (tally.rate(), error)
        });
        let [(first, first_error), (second, second_error)] = halves;
        let (ratio, error) = (first * second / RATE, first_error.hypot(second_error));
        println!("1e-9, capacity {capacity}: {ratio:.3} of the rate, standard error {error:.3}");
        assert!(ratio <= 1.0 + 4.0 * error && error < 0.12);
        if sized(false, *capacity == 100_000) {
            let direct = Tally::of(&filter, 0, 2, RATE);
            println!("{} hits in {} lookups", direct.hits[0], direct.lookups());
            assert!(direct.rate() <= direct.limit(RATE));
        }
    }
}

/// One filter, grown a thousandfold. Its items are too many to keep, so they are made in steps.
fn grown_a_thousandfold(items: Items, rate: f64, capacity: u64) {
    const STEP: u64 = 100_000;
    let steps = |from: u64, count: u64| {
        let starts = (from..from + count).step_by(STEP as usize);
        starts.map(move |start| items.hashes(HASHER, start..start + STEP))
    };
    let mut filter = make(native(rate, capacity, 2));
    steps(0, 1000 * capacity).for_each(|members| drop(add(&mut filter, &members, 0)));
    assert_has_all(&filter, &items.hashes(HASHER, 0..STEP), 0);
    let lookups_each = ((100.0 / rate) as u64)
        .max(4_000_000)
        .next_multiple_of(STEP);
    let hits = steps(ABSENT, lookups_each).map(|absent| count_found(&filter, &absent, 0));
    let tally = Tally {
        lookups_each,
        hits: vec![hits.sum()],
    };
    let cell = format!("{items:?} | {rate} | {capacity}");
    println!(
        "| {cell} | {:.3} | {:.3} |",
        tally.rate() / rate,
        tally.limit(rate) / rate
    );
    tally.assert_at_most(rate, &cell);
}

#[test]
#[ignore = "takes minutes"]
fn a_hundred_thousand_grown_a_thousandfold() {
    for items in [Items::Numbers, Items::Uuids, Items::Urls, Items::Long] {
        for rate in [0.25, 0.1, 0.01, 1e-3, 1e-4, 1e-6] {
            grown_a_thousandfold(items, rate, 100_000);
        }
    }
}

/// Each family of items takes one rate.
#[test]
#[ignore = "takes minutes and 6 GB"]
fn a_million_grown_a_thousandfold() {
    let cells = [
        (Items::Numbers, 0.25),
        (Items::Uuids, 0.01),
        (Items::Long, 1e-4),
        (Items::Urls, 1e-6),
    ];
    for (items, rate) in cells {
        grown_a_thousandfold(items, rate, 1_000_000);
    }
}
