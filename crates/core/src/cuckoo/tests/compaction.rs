//! Compaction leaves a filter smaller and no slower.

use super::*;

/// A default filter that has filled its newest layer almost, and lost the items of all others.
fn half_deleted(rules: Rules, times: usize) -> (CuckooFilter, Vec<Hash>) {
    let mut items = hashes(1, sized(250_000, 8_000_000) / times as u64);
    let mut filter = make(rules, 0.01, 1024, 4, 2);
    add(&mut filter, &repeated(&items, times));
    let kept = items.split_off(items.len() * 525 / 1000);
    delete(&mut filter, &repeated(&items, times));
    (filter, kept)
}

#[test]
fn it_ends_at_the_size_of_a_new_filter_with_a_stash_as_small() {
    for rules in FORMATS {
        let (mut filter, kept) = half_deleted(rules, 1);
        let mut new = make(rules, 0.01, 1024, 4, 2);
        add(&mut new, &kept);
        assert!(filter.bytes() > new.bytes() * 3 / 2);
        assert_eq!(filter.rebuild(), Change::Rewritten);
        assert_has_all(&filter, &kept, 0);
        let (stats, new) = (filter.stats(), new.stats());
        assert_eq!(stats.layers, new.layers);
        assert!(stats.bytes <= new.bytes * 105 / 100 && stats.stashed <= new.stashed + 10);
        assert_eq!(filter.rebuild(), Change::None);
    }
}

#[test]
fn it_moves_the_stash_to_slots_that_deletes_have_freed() {
    for rules in FORMATS {
        let builder = native(rules, 0.01, 10_000, 2, FIXED).max_iterations(1);
        let (mut filter, items) = (builder.build().unwrap(), hashes(1, 10_000));
        add(&mut filter, &items);
        delete(&mut filter, &items[..7000]);
        assert!(filter.stats().stashed > 50);
        filter.rebuild();
        assert_has_all(&filter, &items[7000..], 0);
        assert!(filter.stats().stashed < 5);
    }
}

#[test]
fn it_never_grows_a_filter_of_repeated_items() {
    for rules in FORMATS {
        for times in [2, 3, 5] {
            let (mut filter, kept) = half_deleted(rules, times);
            let before = filter.bytes();
            filter.rebuild();
            assert!(filter.bytes() <= before, "{rules:?} {times}");
            assert!(rules == Rules::V1 || filter.bytes() < before, "{times}");
            delete(&mut filter, &repeated(&kept, times));
            assert_eq!(count_found(&filter, &kept, 0), 0);
        }
    }
}

#[test]
fn it_keeps_a_layer_that_holds_more_than_it_counts() {
    for rules in FORMATS {
        for compact in [CuckooFilter::compact, CuckooFilter::rebuild] {
            let (mut filter, items) = (make(rules, 1e-6, 100, 4, 1), hashes(1, 200));
            add(&mut filter, &items);
            // There seems to be room for the whole of the second table.
            tables(&mut filter)[0].entries = 99;
            tables(&mut filter)[1].entries = 1;
            compact(&mut filter);
            assert_has_all(&filter, &items, 0);
        }
    }
}
