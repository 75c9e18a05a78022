//! The Bloom filter as a program outside the crate sees it.

use stackbloom_core::store::{Stored, find_in_each};
use stackbloom_core::{BloomFilter, CuckooFilter, Format, Kind, Refusal, Window};

const WINDOW: Kind = Kind::Window(Window {
    ms: 1000,
    renew: true,
});

fn numbers(range: std::ops::Range<u32>) -> Vec<[u8; 4]> {
    range.map(u32::to_le_bytes).collect()
}

#[test]
fn a_filter_is_40_bytes_and_can_cross_threads() {
    fn size_of_shared<T: Send + Sync>() -> usize {
        size_of::<T>()
    }
    assert_eq!(size_of_shared::<BloomFilter>(), 40);
    assert_eq!(size_of_shared::<Stored<BloomFilter, u64>>(), 40);
    size_of_shared::<CuckooFilter>();
}

#[test]
fn single_and_batch_calls_agree_and_a_clone_is_independent() {
    for format in [Format::Native, Format::RedisBloom] {
        let builder = BloomFilter::builder(0.01, 100).format(format);
        let (mut single, mut batched) = (builder.build().unwrap(), builder.build().unwrap());
        let (items, empty) = (numbers(0..5000), single.clone());
        let expected = items.iter().map(|item| single.insert(item).unwrap());
        assert!(batched.insert_all(&items).answers.iter().eq(expected));
        let asked = numbers(0..10_000);
        let found = Vec::from_iter(batched.clone().contains_all(&asked).iter());
        assert!(found[..5000].iter().all(|&yes| yes));
        assert!(asked.iter().map(|item| single.contains(item)).eq(found));
        assert_eq!(empty.contains_all(&items).count_yes(), 0);
        assert!(!single.remove(items[0]) && single.contains(items[0]));
    }
}

#[test]
fn a_window_takes_items_only_with_a_time() {
    let mut filter = BloomFilter::builder(1e-9, 10).kind(WINDOW).build().unwrap();
    assert_eq!(filter.insert("a"), Err(Refusal::NeedsTime));
    assert_eq!(filter.insert_all(["a"]).refusal, Some(Refusal::NeedsTime));
    assert_eq!(filter.insert_at("a", 5000), Ok(true));
    assert_eq!(filter.insert_all_at(["b", "c"], 6000).answers.len(), 2);
    assert!(filter.contains("a"));
    let found = filter.contains_all_at(["a", "b"], 7000);
    assert_eq!(Vec::from_iter(found.iter()), [false, true]);
}

#[test]
fn a_count_is_adds_less_removals_until_counters_stop() {
    let builder = BloomFilter::builder(1e-6, 100);
    assert_eq!(builder.build().unwrap().count("a"), None);
    let mut filter = builder.kind(Kind::Counting).build().unwrap();
    for adds in 0..20 {
        assert_eq!(filter.count("a"), Some(adds.min(15)));
        filter.insert("a").unwrap();
    }
    assert_eq!(filter.insert_all(["b"; 3]).refusal, None);
    assert!(filter.remove("b") && !filter.remove("c"));
    assert_eq!([filter.count("b"), filter.count("c")], [Some(2), Some(0)]);
}

#[test]
fn only_a_filter_that_does_not_grow_is_near_full() {
    for capacity in [10, 1000] {
        let growing = BloomFilter::builder(1e-6, capacity);
        for (builder, is_bounded) in [
            (growing, false),
            (growing.kind(WINDOW), false),
            (growing.format(Format::RedisBloom), false),
            (growing.non_scaling(), true),
            (growing.kind(Kind::Counting), true),
            (growing.non_scaling().format(Format::RedisBloom), true),
        ] {
            let mut filter = builder.build().unwrap();
            for item in 0..capacity {
                filter.insert_at(item.to_le_bytes(), 0).unwrap();
                let is_near = filter.totals(0).items >= capacity * 9 / 10;
                assert_eq!(filter.is_near_full(), is_bounded && is_near, "{builder:?}");
            }
        }
    }
}

#[test]
fn a_search_across_filters_reports_them_in_the_order_given() {
    let plain = BloomFilter::builder(0.1, 20);
    let builders = [
        plain.seed("a"),
        plain,
        plain.format(Format::RedisBloom),
        plain.kind(WINDOW),
        plain.seed("a"),
        plain,
    ];
    let items = numbers(0..200);
    let filters = Vec::from_iter(builders.iter().enumerate().map(|(i, builder)| {
        let mut filter = builder.build().unwrap();
        let outcome = filter.insert_all_at(items.iter().skip(i).step_by(i + 2), 0);
        assert_eq!(outcome.refusal, None);
        filter
    }));
    for now_ms in [0, 2000] {
        let numbered = || (0..6).rev().zip(&filters);
        let (mut found, mut expected) = (Vec::new(), Vec::new());
        for (number, filter) in numbered() {
            let present = (0..200).filter(|&i| filter.contains_at(items[i], now_ms));
            expected.extend(present.map(|position| (number, position)));
        }
        let timed = numbered().map(|(number, filter)| (number, filter, now_ms));
        find_in_each(timed, &items, |number, at| found.push((number, at)));
        assert_eq!(found, expected);
        assert!(found.len() > 250);
    }
}
