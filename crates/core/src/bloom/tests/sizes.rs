//! How much memory native filters take, against the textbook and against RedisBloom's format.

use fastrand::Rng;

use super::drive::*;
use crate::bloom::planner;
use crate::format::codec::Version;
use crate::testing::items::random_hashes;
use crate::testing::sized;

/// The native size over the size in RedisBloom's format.
fn share(rate: f64, capacity: u64, expansion: u16, items: u64) -> f64 {
    let [own, peer] =
        FORMATS.map(|format| forecast_bytes(format(rate, capacity, expansion), items));
    own as f64 / peer as f64
}

#[test]
fn a_million_items_take_within_5_percent_of_the_textbook() {
    for (rate, textbook) in [(0.01, 9.585), (1e-3, 14.378), (1e-4, 19.170)] {
        let bits = bits_per_item(
            forecast_bytes(native(rate, 1_000_000, FIXED), 1_000_000),
            1_000_000,
        );
        assert!(
            (textbook..=1.05 * textbook).contains(&bits),
            "{rate}: {bits}"
        );
    }
}

/// Rates from 1% down and capacities from 10,000 up: the edges, and log-uniform ones between.
fn sweep(count: usize) -> impl Iterator<Item = (f64, u64)> {
    let mut rng = Rng::with_seed(3);
    let random = std::iter::repeat_with(move || {
        // Squares favour high rates and small capacities, where the bounds are tightest.
        let rate = 0.01 * 1e-16f64.powf(rng.f64().powi(2));
        (rate, (1e4 * 1e5f64.powf(rng.f64().powi(2))) as u64)
    });
    let edges = (2..=18).map(|digits| (format!("1e-{digits}").parse().unwrap(), 10_000));
    edges.chain(random.take(count))
}

#[test]
fn one_layer_takes_at_most_1_02_of_redisblooms() {
    let shares = sweep(sized(5000, 200_000))
        .map(|(rate, capacity)| (share(rate, capacity, 2, capacity), rate, capacity));
    let worst = shares.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    println!("one layer: worst (share, rate, capacity) {worst:?}");
    assert!(worst.0 <= 1.02);
}

/// Both formats have the same capacities up to 32 layers. Past that only `EXPANSION 1` is in reach.
#[test]
fn any_depth_takes_at_most_1_12_of_redisblooms() {
    for expansion in [1, 2, 3, 4, 10, 100, 32_768] {
        let mut shares = Vec::new();
        for (rate, capacity) in sweep(sized(40, 1000)) {
            let (mut last, mut items) = (capacity, capacity);
            for layers in 2..=sized(40, 70) {
                last *= u64::from(expansion);
                if last > 1 << 40 {
                    break;
                }
                // The first item of a new layer.
                shares.push((
                    share(rate, capacity, expansion, items + 1),
                    rate,
                    capacity,
                    layers,
                ));
                items += last;
            }
        }
        let worst = shares.iter().max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        println!("expansion {expansion}: worst (share, rate, capacity, layers) {worst:?}");
        assert!(worst.0 <= 1.12);
    }
}

#[test]
fn a_default_filter_of_5_million_takes_at_most_0_6_of_redisblooms() {
    let share = share(0.01, 100, 2, 5_000_000);
    // jemalloc has four size classes for each doubling.
    let rounded = |bytes: u64| bytes.next_multiple_of(1 << (bytes.ilog2() - 2));
    let [own, peer] = FORMATS.map(|format| {
        let bytes = |layers: u32| forecast_bytes(format(0.01, 100, 2), 100 * ((1 << layers) - 1));
        let arrays = (2..=16).map(|layers| bytes(layers) - bytes(layers - 1) - 64);
        arrays.map(rounded).sum::<u64>() as f64
    });
    println!(
        "default filter, 5 million items: {share:.3}, rounded {:.3}",
        own / peer
    );
    assert!(share <= 0.6 && own / peer <= 0.6);
}

#[test]
fn the_layers_rates_stay_under_the_filters_at_any_depth() {
    for (rate, capacity) in [(0.25, 1), (0.01, 100), (1e-4, 10_000), (1e-18, 7)] {
        for expansion in [1, 2, 10] {
            let settings = native(rate, capacity, expansion).settings;
            let mut layers = vec![planner::first_layer(&settings)];
            while layers.len() < 300 {
                layers.push(planner::next_layer(&settings, &layers).unwrap());
            }
            let share = layers.iter().map(|layer| layer.rate).sum::<f64>() / rate;
            assert!((0.9..1.0).contains(&share), "{settings:?}: {share}");
        }
    }
}

#[test]
fn format_2_is_never_over_2_percent_larger_than_format_1() {
    let mut worst = 0f64;
    for (rate, capacity) in sweep(sized(200, 5000)) {
        for (expansion, times) in [(1, 2), (1, 5), (1, 50), (2, 2), (2, 5), (2, 999), (4, 9)] {
            let [old, new] = [Version::V1, Version::V2].map(|version| {
                let builder = in_version(native(rate, capacity, expansion), version);
                forecast_bytes(builder, times * capacity) as f64
            });
            worst = worst.max(new / old);
        }
    }
    println!("format 2 over format 1, at worst: {worst:.4}");
    assert!(worst <= 1.02);
}

#[test]
fn expansion_1_holds_a_million_items_in_100_layers_and_40_bits_each() {
    let forecast = native(0.01, 100, 1).forecast(1_000_000).unwrap();
    let (layers, bits) = (
        forecast.hashes.len(),
        bits_per_item(forecast.bytes, 1_000_000),
    );
    println!("expansion 1, a million items: {layers} layers, {bits:.1} bits per item");
    assert!(layers <= 100 && bits <= 40.0);
}

#[test]
fn forecasts_equal_real_filters() {
    let mut rng = Rng::with_seed(4);
    for _ in 0..sized(150, 2000) {
        let rate = 0.25 * 1e-12f64.powf(rng.f64().powi(2));
        let capacity = 2000f64.powf(rng.f64()) as u64;
        let builder = match rng.u8(..5) {
            0 => counting(rate, capacity),
            1 => redisbloom(rate, capacity, rng.u16(..4)),
            _ => native(rate, capacity, rng.u16(..4)),
        };
        let mut filter = make(builder);
        // Single steps cross the end of the list and of the first layers.
        for step in (0..340).map(|i| if i < 300 { 1 } else { capacity }) {
            let (totals, layers) = (filter.totals(0), filter.layers(0));
            let forecast = builder.forecast(totals.items).unwrap();
            let hashes: Vec<_> = layers.iter().map(|layer| layer.hashes).collect();
            let real = (totals.bytes, hashes);
            assert_eq!((forecast.bytes, forecast.hashes), real, "{builder:?}");
            if let (_, Some(refusal)) = offer(&mut filter, &random_hashes(&mut rng, step), 0) {
                assert_eq!(builder.forecast(capacity + 1).err(), Some(refusal.into()));
                break;
            }
        }
    }
}

#[test]
fn next_layer_bytes_is_what_growth_then_takes() {
    let mut rng = Rng::with_seed(5);
    for format in FORMATS {
        let mut filter = make(format(0.01, 100, 2));
        while filter.totals(0).layers < 6 {
            let (before, announced) = (filter.totals(0), filter.next_layer_bytes(0));
            add(&mut filter, &random_hashes(&mut rng, 1), 0);
            if filter.totals(0).layers > before.layers {
                assert_eq!(filter.layers(0).last().map(|layer| layer.bytes), announced);
            }
        }
    }
}

#[test]
fn a_filter_that_fills_as_a_list_never_takes_more_than_its_layer_would() {
    for rate in [0.25, 0.01, 1e-3, 1e-6, 1e-9] {
        for capacity in [100, 1000, 10_000, 100_000] {
            let builder = native(rate, capacity, 2);
            let full = forecast_bytes(builder, capacity);
            // A stack's bookkeeping is larger than the reported size counts.
            let most = (0..=capacity.min(300))
                .map(|items| forecast_bytes(builder, items))
                .max();
            assert!(most.unwrap() <= full + 80, "{builder:?}");
            assert!(forecast_bytes(builder, 10) <= 32 + 10 * 8, "{builder:?}");
        }
    }
}
