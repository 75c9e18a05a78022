//! Forecasts and statistics, against real filters.

use super::*;
use crate::BuildError;
use crate::testing::measure::Tally;

#[test]
fn a_native_forecast_is_the_filter_without_its_side_tables() {
    for (capacity, bucket_size, expansion) in
        [(1024, 4, 2), (50, 2, 1), (7, 3, 8), (5000, 4, FIXED)]
    {
        // At this rate, no two items collide.
        let builder = native(Rules::V2, 1e-8, capacity, bucket_size, expansion).max_iterations(500);
        for items in [0, 1, 6, 7, 127, 128, 1024, 1025, 5000] {
            let (mut filter, forecast) =
                (builder.build().unwrap(), builder.forecast(items).unwrap());
            add(&mut filter, &hashes(items, items));
            let (stats, layers) = (filter.stats(), filter.layer_stats());
            let bits = Vec::from_iter(layers.iter().map(|layer| layer.fingerprint_bits));
            assert_eq!(
                (forecast.layers, forecast.fingerprint_bits),
                (stats.layers, bits)
            );
            assert!(
                forecast.bytes == stats.bytes || stats.stashed > 0,
                "{stats:?}"
            );
            assert_eq!(layers.iter().map(|layer| layer.items).sum::<u64>(), items);
            assert_eq!(stats.initial_capacity, capacity);

            let [full, grown] = [0, 1].map(|more| builder.forecast(stats.capacity + more));
            match stats.next_layer_bytes {
                Some(next) => assert_eq!(grown.unwrap().bytes - full.unwrap().bytes, next + 16),
                None => assert_eq!(grown, Err(BuildError::Refused(Refusal::Full))),
            }
        }
    }
}

#[test]
fn a_forecast_past_the_format_is_refused() {
    for builder in [
        shaped(10, 4, 1),
        shaped(10, 4, 2),
        redisbloom(10, 2, 1),
        redisbloom(10, 2, 2),
    ] {
        assert!(matches!(
            builder.forecast(u64::MAX),
            Err(BuildError::Refused(_))
        ));
    }
}

#[test]
fn the_estimated_error_rate_is_the_measured_one() {
    for (builder, items) in [
        (shaped(1024, 4, 2), 200),
        (shaped(1024, 4, 2), 50_000),
        (redisbloom(20_000, 2, 1), 60_000),
    ] {
        let mut filter = builder.build().unwrap();
        add(&mut filter, &hashes(1, items));
        let estimate = filter.stats().estimated_error_rate;
        let tally = Tally::of(&filter, 0, 2000, estimate);
        assert!(
            (tally.rate() - estimate).abs() < 4.0 * tally.standard_error(estimate),
            "{estimate} {}",
            tally.rate()
        );
        let counted: u64 = filter.layer_stats().iter().map(|layer| layer.items).sum();
        assert!(counted.abs_diff(items) <= items / 30, "{counted}");
    }
}

#[test]
fn a_filter_that_does_not_grow_is_near_full_before_it_refuses() {
    let sizes = [1, 2, 4, 8].map(|size| redisbloom(1 << 16, size, FIXED));
    for builder in sizes.into_iter().chain([shaped(10_000, 4, FIXED)]) {
        let (mut filter, mut warned_at) = (builder.build().unwrap(), None);
        for hash in hashes(1, 1 << 17) {
            if filter
                .add_hashed(Batch::new(&[hash]), adding(&Unlimited))
                .ones
                == 0
            {
                break;
            }
            warned_at = warned_at.or(filter.is_near_full().then(|| filter.items()));
        }
        let share = warned_at.expect("a warning") as f64 / filter.items() as f64;
        assert!((0.5..1.0).contains(&share), "{builder:?}: {share}");
    }
    let mut growing = shaped(100, 4, 2).build().unwrap();
    add(&mut growing, &hashes(1, 100));
    assert!(!growing.is_near_full());
}

#[test]
fn a_forecast_in_redisblooms_format_is_within_a_layer() {
    for (capacity, bucket_size, expansion) in [
        (1024, 2, 1),
        (20_000, 2, 1),
        (4096, 4, 1),
        (1000, 2, 2),
        (999, 1, 4),
    ] {
        for items in [100, 10_000, 30_000] {
            let builder = redisbloom(capacity, bucket_size, expansion);
            let (mut filter, forecast) =
                (builder.build().unwrap(), builder.forecast(items).unwrap());
            add(&mut filter, &hashes(items, items));
            let layers = filter.stats().layers;
            assert!(
                forecast.layers.abs_diff(layers) <= 1 + layers / 20,
                "{builder:?} {items}"
            );
            assert_eq!(forecast.layers == layers, forecast.bytes == filter.bytes());
        }
    }
}
