//! A filter whose writes are deferred, beside one whose writes are not.

use std::sync::Arc;

use fastrand::Rng;

use super::drive::{FIXED, FORMATS, add, batches, counting, filled, make, native, window};
use crate::base::{Hashed, PAGE_BYTES, Unlimited};
use crate::bloom::filter::BloomFilter;
use crate::format::codec::Codec;
use crate::format::fields::Persistent;
use crate::format::stored::Stored;
use crate::testing::items::random_hashes;
use crate::testing::storage::{assert_same, fields};

/// Items for a layer of a little over a mebibyte at a rate of a millionth.
const CAPACITY: u64 = 300_000;
const RATE: f64 = 1e-6;

fn defer(filter: &mut BloomFilter) {
    filter.defer_writes(|_| Some(Box::new(())));
    assert!(filter.is_deferring());
}

fn settle(filter: &mut BloomFilter) {
    while filter.is_deferring() {
        filter.settle(7);
    }
}

fn pages(filter: &BloomFilter) -> Vec<Vec<u8>> {
    let arrays = filter.views().into_iter().map(|view| view.memory());
    let pages = arrays.flat_map(|array| array.chunks(PAGE_BYTES));
    pages.map(<[u8]>::to_vec).collect()
}

/// Everything that reads whole arrays.
fn readings(stored: &Stored<BloomFilter>, now_ms: u64) -> impl PartialEq {
    let (mut chunks, mut digest) = (Vec::new(), Vec::new());
    stored.for_each_chunk(|iterator, data| chunks.push((iterator, data.to_vec())));
    stored.digest(|bytes| digest.push(bytes.to_vec()));
    let unaligned = stored.chunk(1, 4099..9001, false).unwrap().data.to_vec();
    let copy = fields(&stored.copy(&Unlimited).unwrap());
    let filter = stored.even_unfinished();
    let rates = (filter.error_rate(now_ms), filter.layer_error_rates(now_ms));
    (chunks, digest, unaligned, fields(stored), copy, rates)
}

#[test]
fn deferred_adds_write_no_page_until_they_are_settled() {
    let mut rng = Rng::with_seed(1);
    for format in FORMATS {
        let builder = format(RATE, CAPACITY, 2);
        let hashes = random_hashes(&mut rng, 1500);
        let mut filter = filled(builder, &hashes[..1000]);
        let (before, lease) = (pages(&filter), Arc::new(()));
        filter.defer_writes(|bytes| {
            assert_eq!(bytes, 256 * before.len() as u64);
            Some(Box::new(lease.clone()))
        });
        add(&mut filter, &hashes[1000..], 0);
        assert_eq!(
            filter.merge(&[&filled(builder, &hashes[900..1100])]),
            Ok(false)
        );
        assert!(pages(&filter) == before);
        settle(&mut filter);
        assert_same(&filter, &filled(builder, &hashes));
        assert_eq!(Arc::strong_count(&lease), 1);
    }
}

#[test]
fn small_and_counting_filters_and_those_without_a_lease_take_no_table() {
    let hashes = random_hashes(&mut Rng::with_seed(2), 10_000);
    for builder in [native(0.01, 10_000, 2), counting(RATE, CAPACITY)] {
        let mut filter = filled(builder, &hashes);
        filter.defer_writes(|_| panic!("asked for a table"));
        assert!(!filter.is_deferring());
    }
    let mut filter = filled(native(RATE, CAPACITY, 2), &hashes);
    filter.defer_writes(|_| None);
    assert!(!filter.is_deferring());
}

#[test]
fn answers_and_readings_are_those_of_a_filter_that_writes_at_once() {
    let mut rng = Rng::with_seed(3);
    // At a high rate many answers are false positives, some of them by bits that wait.
    let plain = FORMATS.map(|it| [it(RATE, CAPACITY, 2), it(0.1, 2_000_000, FIXED)]);
    let windows = [false, true].map(|renew| window(RATE, 4 * CAPACITY, 4000, renew));
    for builder in plain.into_iter().flatten().chain(windows) {
        let first = random_hashes(&mut rng, builder.settings.capacity.min(1_500_000) / 5 * 4);
        let mut pair = [filled(builder, &first), filled(builder, &first)];
        let mut now_ms = 0;
        for round in 0..12 {
            let count = [1, 300, 40_000][round % 3];
            let hashes = random_hashes(&mut rng, count);
            let hashes = [&hashes[..], &hashes[..count as usize / 2]].concat();
            now_ms += 600;
            if round % 5 == 4 {
                pair[0].settle(rng.usize(..200));
            } else {
                pair[0].defer_writes(|_| Some(Box::new(())));
            }
            assert!(round > 0 || pair[0].is_deferring());
            let [ours, theirs] = pair.each_mut().map(|it| add(it, &hashes, now_ms));
            assert!(ours == theirs);
            for batch in batches(&[hashes, random_hashes(&mut rng, 5000)].concat()) {
                assert_eq!(pair[0].find(batch, now_ms), pair[1].find(batch, now_ms));
            }
            let stored = pair.map(Stored::<_>::from);
            assert!(readings(&stored[0], now_ms) == readings(&stored[1], now_ms));
            pair = stored.map(|it| it.into_finished().unwrap());
        }
        settle(&mut pair[0]);
        assert_same(&pair[0], &pair[1]);
    }
}

#[test]
fn merges_and_clears_see_the_bits_that_wait() {
    let mut rng = Rng::with_seed(4);
    for format in FORMATS {
        let builder = format(RATE, CAPACITY, FIXED);
        // The counts pass the capacity, so that the union is judged by its bits.
        let shared = random_hashes(&mut rng, CAPACITY / 3 * 2);
        let own = [(); 2].map(|()| random_hashes(&mut rng, 500));
        let [mut ours, theirs] = [true, false].map(|defers| {
            let [mut target, source] = own.each_ref().map(|own| {
                let mut filter = filled(builder, &shared);
                if defers {
                    defer(&mut filter);
                }
                add(&mut filter, own, 0);
                filter
            });
            assert_eq!(target.merge(&[&source]), Ok(true));
            target
        });
        assert_same(&ours, &theirs);
        defer(&mut ours);
        add(&mut ours, &random_hashes(&mut rng, 500), 0);
        ours.clear();
        assert_same(&ours, &make(builder));
    }
}
