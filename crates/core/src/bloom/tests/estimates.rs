//! The estimated error rate is within 15% of the measured one, from 10,000 items.

use fastrand::Rng;

use super::drive::*;
use super::window::Stream;
use crate::base::Hashed;
use crate::base::Unlimited;
use crate::bloom::body::Body;
use crate::bloom::builder::BloomBuilder;
use crate::bloom::filter::BloomFilter;
use crate::bloom::filter::Planned;
use crate::bloom::redisbloom::{RedisBloomStack, Rules};
use crate::testing::items::random_hashes;
use crate::testing::measure::Tally;
use crate::testing::sized;

/// Enough for a standard error of 3%.
const HITS: u64 = 1100;

#[track_caller]
fn assert_close(estimated: f64, tally: &Tally, what: &str) {
    let ratio = estimated / tally.rate();
    println!("{what}: estimated {estimated:.3e}, {ratio:.3} of measured");
    assert!((0.85..=1.15).contains(&ratio), "{what}: {ratio}");
}

#[track_caller]
fn check(filter: &BloomFilter, now_ms: u64, what: &str) {
    let estimated = filter.error_rate(now_ms);
    assert_close(estimated, &Tally::of(filter, now_ms, HITS, estimated), what);
}

#[track_caller]
fn check_with(builder: BloomBuilder, items: u64) {
    let filter = filled(builder, &random_hashes(&mut Rng::with_seed(items), items));
    check(&filter, 0, &format!("{builder:?} with {items}"));
}

#[test]
fn plain_filters_full_half_full_and_grown() {
    for format in FORMATS {
        for &rate in sized(&[0.25, 0.01, 1e-3][..], &[0.25, 0.01, 1e-3, 1e-4, 1e-5]) {
            check_with(format(rate, 10_000, FIXED), 10_000);
            check_with(format(rate, 100, 2), 20_000);
        }
        check_with(format(0.01, 20_000, FIXED), 10_000);
        check_with(format(0.01, 100, 1), 10_000);
        // Only a sample of these is read.
        check_with(format(0.01, 500_000, FIXED), 500_000);
        check_with(format(0.1, 2_000_000, FIXED), 300_000);
    }
}

#[test]
fn counting_filters() {
    check_with(counting(0.01, 10_000), 10_000);
    check_with(counting(1e-3, 300_000), 300_000);
    let items = random_hashes(&mut Rng::with_seed(16), 20_000);
    let mut filter = filled(counting(0.01, 20_000), &items);
    for batch in batches(&items[..8000]) {
        filter.delete_hashed(batch);
    }
    check(&filter, 0, "counting, after deletes");
}

/// The rates at which a window for 10,000 items has layers, and grids.
const LAYERS_AND_GRIDS: [f64; 2] = [0.01, 0.25];

#[test]
fn windows() {
    for rate in LAYERS_AND_GRIDS {
        let mut stream = Stream::new(rate, 10_000);
        for (windows, items, what) in [(2, 10_000, "steady"), (1, 100_000, "burst")] {
            stream.run(windows, items);
            check(&stream.filter, stream.now, what);
            check(&stream.filter, stream.now + 600, "part expired");
        }
    }
}

/// Generations that hold the same items have the same false positives.
#[test]
fn windows_under_constant_renewal() {
    let items = random_hashes(&mut Rng::with_seed(19), 10_000);
    for (rate, capacity) in [(0.01, 10_000), (0.25, 10_000), (0.25, 40_000)] {
        let mut filter = make(window(rate, capacity, 1000, true));
        for now in (0..=2000).step_by(250) {
            add(&mut filter, &items, now);
        }
        check(&filter, 2000, "renewed");
    }
}

/// Here nearly every false positive shares a 32-bit key with an item.
#[test]
fn a_large_layer_that_began_as_a_list_and_is_nearly_empty() {
    let items = random_hashes(&mut Rng::with_seed(17), 10_000);
    let filter = filled(native(0.01, 300_000, FIXED), &items);
    let same_key = 10_000.0 / 2f64.powi(32);
    let estimated = filter.error_rate(0);
    assert!(
        (same_key..1.1 * same_key).contains(&estimated),
        "{estimated}"
    );
    if sized(false, true) {
        check(&filter, 0, "nearly empty");
    }
}

/// Double hashing's excess falls with a layer's size, so small layers show it in fewer lookups.
/// The long form also has it at 10,000 items.
#[test]
fn double_hashing_in_redisblooms_format() {
    // Old versions of RedisBloom round a layer up to a power of two.
    let rounded = Rules {
        options: 4,
        expansion: 2,
    };
    let short = [(1e-4, 1.0), (1e-7, 1.0), (0.01, 0.35)];
    let long = [
        (1e-3, 0.3),
        (1e-5, 0.6),
        (1e-12, 1.0),
        (0.1, 0.1),
        (0.01, 0.15),
    ];
    for rules in [Rules::new(FIXED, false), rounded] {
        for &(rate, load) in short.iter().chain(sized(&[][..], &long)) {
            let mut rng = Rng::with_seed(18);
            let stack = RedisBloomStack::new(rules, rules.first_layer(130, rate).unwrap());
            let empty = Planned::dense(Body::RedisBloom(stack))
                .allocate(&Unlimited)
                .unwrap();
            let items = (empty.totals(0).capacity as f64 * load) as u64;
            let fill = |_| {
                let mut filter = empty.clone();
                add(&mut filter, &random_hashes(&mut rng, items), 0);
                filter
            };
            let filters: Vec<_> = (0..100).map(fill).collect();
            let estimated = filters.iter().map(|f| f.error_rate(0)).sum::<f64>() / 100.0;
            let mut tally = Tally::expecting(HITS, estimated, 100);
            for filter in &filters {
                tally.probe(&mut rng, |batch| filter.find(batch, 0));
            }
            assert_close(
                estimated,
                &tally,
                &format!("{rules:?} at {rate} with {items}"),
            );
        }
    }
    if sized(false, true) {
        check_with(redisbloom(1e-6, 10_000, FIXED), 10_000);
    }
}
