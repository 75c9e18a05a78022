//! A small filter is a list, and costs what it holds.

use super::*;
use crate::format::codec::Version;
use crate::format::stored::Stored;

#[test]
fn a_list_takes_four_bytes_an_item_and_a_small_value() {
    let mut filter = CuckooFilter::builder(1024).build().unwrap();
    let (empty, table_bytes) = (filter.bytes(), filter.deferred_bytes().unwrap());
    add(&mut filter, &hashes(1, 255));
    assert!(filter.stats().sparse && filter.bytes() == empty + 4 * 255);
    add(&mut filter, &hashes(2, 1));
    assert_eq!(filter.deferred_bytes(), None);
    assert_eq!(tables(&mut filter)[0].slots.array.len() as u64, table_bytes);
    assert!(size_of::<Stored<CuckooFilter>>() <= 80);
}

#[test]
fn a_list_answers_as_its_table_would() {
    for rate in [0.25, 1e-3, 1e-9] {
        let [mut table, mut list] = FORMATS.map(|rules| make(rules, rate, 1000, 4, 2));
        let items = hashes(1, 20_000);
        for filter in [&mut table, &mut list] {
            add(filter, &repeated(&items[..40], 3));
            delete(filter, &items[..20]);
        }
        assert!(list.stats().sparse);
        assert!(
            items
                .iter()
                .all(|&hash| count(&list, hash) == count(&table, hash))
        );
    }
}

#[test]
fn compaction_makes_a_list_again_of_a_filter_that_has_few_items_left() {
    let (mut filter, items) = (make(Rules::V2, 0.01, 1024, 4, 2), hashes(1, 5000));
    add(&mut filter, &repeated(&items, 2));
    delete(&mut filter, &repeated(&items[50..], 2));
    filter.compact();
    assert!(filter.stats().sparse);
    delete(&mut filter, &repeated(&items[..50], 2));
    assert_eq!(filter.layer_stats()[0].bytes, 0);
}

#[test]
fn a_list_that_could_not_have_been_saved_is_refused() {
    let mut filter = make(Rules::V2, 0.01, 1024, 4, 2);
    add(&mut filter, &hashes(1, 1));
    let good = filter.description();
    assert_eq!(good.len(), 60);
    let loads = |more: &[u8]| {
        CuckooFilter::from_description(Version::V2, &[&good, more].concat(), &Unlimited).is_ok()
    };
    let key = &good[56..];
    assert!(loads(&key.repeat(254)));
    for more in [&key.repeat(255), &key[..3], &[0; 4], &[0xff; 4]] {
        assert!(!loads(more), "{more:?}");
    }
}
