//! The tables of sizes in docs/sizing.md are what the code gives.

use super::drive::*;
use crate::bloom::builder::BloomBuilder;
use crate::cuckoo::CuckooFilter;

const GUIDE: &str = include_str!("../../../../../docs/sizing.md");

#[track_caller]
fn assert_in_guide(rows: impl IntoIterator<Item = Vec<String>>) {
    let lines = rows
        .into_iter()
        .map(|row| format!("| {} |\n", row.join(" | ")));
    let table: String = lines.collect();
    assert!(
        GUIDE.contains(&table),
        "docs/sizing.md should have:\n{table}"
    );
}

fn bits(builder: BloomBuilder, items: u64) -> String {
    format!(
        "{:.1}",
        bits_per_item(forecast_bytes(builder, items), items)
    )
}

#[test]
fn bits_per_item_by_rate() {
    const ITEMS: u64 = 1_000_000;
    assert_in_guide([0.1, 0.01, 1e-3, 1e-4, 1e-6, 1e-9].map(|rate: f64| {
        let textbook = format!("{:.1}", -rate.ln() / 2f64.ln().powi(2));
        let blooms = [
            native(rate, ITEMS, FIXED),
            native(rate, ITEMS, 2),
            redisbloom(rate, ITEMS, 2),
            window(rate, ITEMS, 1000, true),
            counting(rate, ITEMS),
        ];
        let mut row = vec![format!("{rate:e}"), textbook];
        row.extend(blooms.map(|builder| bits(builder, ITEMS)));
        let cuckoo = CuckooFilter::builder(ITEMS).error_rate(rate).bucket_size(4);
        let cuckoo = cuckoo.expansion(FIXED).build().unwrap();
        row.push(format!("{:.1}", bits_per_item(cuckoo.bytes(), ITEMS)));
        row
    }));
}

#[test]
fn growth_to_five_million_items() {
    const ITEMS: u64 = 5_000_000;
    let reservations = [
        (ITEMS, 2),
        (1_000_000, 1),
        (1_000_000, 2),
        (10_000, 1),
        (10_000, 2),
        (100, 1),
        (100, 2),
        (100, 4),
    ];
    assert_in_guide(reservations.map(|(capacity, expansion)| {
        let mut row = vec![capacity.to_string(), expansion.to_string()];
        for format in FORMATS {
            let builder = format(0.01, capacity, expansion);
            row.extend(match builder.forecast(ITEMS) {
                Ok(forecast) => [forecast.hashes.len().to_string(), bits(builder, ITEMS)],
                Err(_) => ["refuses".into(), "-".into()],
            });
        }
        row
    }));
}

#[test]
fn bytes_of_small_filters() {
    let reservations = [(0.01, 100), (1e-3, 1000), (1e-6, 1000), (0.01, 100_000)];
    assert_in_guide(reservations.map(|(rate, capacity)| {
        let mut row = vec![format!("{rate:e}"), capacity.to_string()];
        let counts = [1, 10, 50, capacity];
        row.extend(
            counts.map(|items| forecast_bytes(native(rate, capacity, 2), items).to_string()),
        );
        row.push(forecast_bytes(redisbloom(rate, capacity, 2), 1).to_string());
        row
    }));
}

#[test]
fn windows_against_plain_filters() {
    assert_in_guide([0.25, 0.1, 0.01, 1e-4].map(|rate| {
        let times = [10, 100, 1000, 10_000, 1_000_000].map(|items| {
            let (timed, plain) = (window(rate, items, 1000, true), native(rate, items, 2));
            format!(
                "{:.2}",
                forecast_bytes(timed, items) as f64 / forecast_bytes(plain, items) as f64
            )
        });
        [&[format!("{rate:e}")], &times[..]].concat()
    }));
}
