//! Pins the native formats: sizing, growth, bytes and false positives. Replicas and AOF replays
//! repeat all of these, so a difference from the golden files needs a new format number.

use std::fmt::Write;

use super::*;
use crate::testing::golden::{assert_golden, numbers, portrait};

fn portraits(rules: Rules) -> String {
    let mut text = String::new();
    for (name, rate, capacity, bucket_size, expansion, count) in [
        ("small", 0.01, 20, 4, 2, 20),
        ("full", 0.01, 100_000, 4, FIXED, 100_000),
        ("default, grown", 0.01, 1024, 4, 2, 50_000),
        ("bucket size 1", 0.25, 100, 1, 4, 5000),
        ("bucket size 2", 1e-3, 1000, 2, 1, 10_000),
        ("bucket size 3", 1e-9, 1000, 3, 2, 5000),
        ("bucket size 255", 0.01, 1000, 255, 2, 5000),
    ] {
        let mut filter = make(rules, rate, capacity, bucket_size, expansion);
        let items = numbers(&filter, count);
        add(&mut filter, &items);
        text += &portrait(name, &filter, 0);

        delete(&mut filter, &items[items.len() / 4..]);
        add(&mut filter, &items[..2].repeat(5));
        filter.compact();
        text += &portrait("the same after deletes, repeats and compaction", &filter, 0);
    }
    text
}

#[test]
fn format_1() {
    assert_golden("v1/cuckoo.txt", &portraits(Rules::V1));
}

#[test]
fn format_2() {
    let mut text = portraits(Rules::V2);
    for (name, builder, count, times) in [
        ("list of 4-byte keys", shaped(1024, 4, 2), 3, 2),
        (
            "list of 8-byte keys",
            shaped(1024, 4, 2).error_rate(1e-9),
            3,
            2,
        ),
        ("seeded", shaped(1024, 4, 2).seed("pepper"), 5000, 1),
        ("repeats", shaped(1024, 4, 2), 5000, 3),
        ("two-byte counts", shaped(20, 4, 2), 3, 300),
        (
            "a large stash",
            shaped(1024, 2, 2).max_iterations(1),
            5000,
            1,
        ),
    ] {
        let mut filter = builder.build().unwrap();
        let items = repeated(&numbers(&filter, count), times);
        add(&mut filter, &items);
        text += &portrait(name, &filter, 0);

        delete(&mut filter, &items[..items.len() * 2 / 3]);
        filter.compact();
        text += &portrait("the same without the oldest, and compacted", &filter, 0);
    }
    for (rate, capacity, expansion) in [(0.01, 1024, 2), (0.25, 10, 4), (1e-9, 100_000_000, 1)] {
        let forecast = native(Rules::V2, rate, capacity, 4, expansion).forecast(1 << 32);
        writeln!(
            text,
            "{rate:e} {capacity} expansion {expansion}: {:?}",
            forecast.unwrap().fingerprint_bits
        )
        .unwrap();
    }
    let mut earlier = make(Rules::V1, 0.01, 1024, 4, 2);
    let items = numbers(&earlier, 30_000);
    add(&mut earlier, &items);
    delete(&mut earlier, &items[..16_000]);
    earlier.rebuild();
    text += &portrait("format 1, compacted by format 2's rules", &earlier, 0);
    assert_golden("v2/cuckoo.txt", &text);
}
