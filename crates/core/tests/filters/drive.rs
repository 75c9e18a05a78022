//! Makes filters, and gives them any number of items, as the commands do.

use stackbloom_core::base::{BATCH_ITEMS, Batch, Filter, Hash, Mask, Refusal, Unlimited};
use stackbloom_core::bloom::redisbloom::Rules;
use stackbloom_core::bloom::{BloomFilter, Blueprint, Kind, Spec, Window};
use stackbloom_core::cuckoo::{self, CuckooFilter, Settings};

/// The expansion of a filter that does not grow.
pub const FIXED: u16 = 0;

pub fn spec(rate: f64, capacity: u64, expansion: u16, kind: Kind) -> Spec {
    let spec = Spec {
        rate,
        capacity,
        expansion,
        seed: 0,
        kind,
    };
    assert!(spec.is_valid(), "{spec:?}");
    spec
}

pub fn native(rate: f64, capacity: u64, expansion: u16) -> Blueprint {
    Blueprint::Native(spec(rate, capacity, expansion, Kind::Plain))
}

pub fn redisbloom(rate: f64, capacity: u64, expansion: u16) -> Blueprint {
    Blueprint::RedisBloom {
        rules: Rules::new(expansion, expansion != FIXED),
        capacity,
        rate,
    }
}

/// [`native`] or [`redisbloom`].
pub type Plain = fn(f64, u64, u16) -> Blueprint;
pub const FORMATS: [Plain; 2] = [native, redisbloom];

pub fn counting(rate: f64, capacity: u64) -> Blueprint {
    Blueprint::Native(spec(rate, capacity, FIXED, Kind::Counting))
}

pub fn window(rate: f64, capacity: u64, ms: u64, renew: bool) -> Blueprint {
    Blueprint::Native(spec(rate, capacity, 2, Kind::Window(Window { ms, renew })))
}

pub fn make(blueprint: Blueprint) -> BloomFilter {
    BloomFilter::new(blueprint, &Unlimited).expect("a valid blueprint")
}

/// A cuckoo filter with the default number of iterations. It is native if it has a rate.
pub fn make_cuckoo(
    rate: Option<f64>,
    capacity: u64,
    bucket_size: u8,
    expansion: u16,
) -> CuckooFilter {
    let settings = Settings {
        bucket_size,
        max_iterations: 20,
        expansion,
    };
    let blueprint = cuckoo::Blueprint {
        settings,
        capacity,
        rate,
    };
    CuckooFilter::new(blueprint, &Unlimited).expect("a valid blueprint")
}

pub fn batches(hashes: &[Hash]) -> impl Iterator<Item = Batch<'_>> {
    hashes.chunks(BATCH_ITEMS).map(Batch::new)
}

/// The first `count` answers in `mask`.
pub fn answers(mask: Mask, count: usize) -> impl Iterator<Item = bool> {
    (0..count).map(move |i| mask >> i & 1 == 1)
}

/// Adds until an item is refused. Returns the answers before that, and the refusal.
pub fn offer(
    filter: &mut BloomFilter,
    hashes: &[Hash],
    now_ms: u64,
) -> (Vec<bool>, Option<Refusal>) {
    filter.expire(now_ms);
    let mut all = Vec::with_capacity(hashes.len());
    for batch in batches(hashes) {
        let written = filter.add(batch, now_ms, &Unlimited);
        let answered = written.stop.map_or(batch.hashes.len(), |(at, _)| at);
        all.extend(answers(written.ones, answered));
        if let Some((_, refusal)) = written.stop {
            return (all, Some(refusal));
        }
    }
    (all, None)
}

/// Adds items that must all be taken.
pub fn add(filter: &mut BloomFilter, hashes: &[Hash], now_ms: u64) -> Vec<bool> {
    let (answers, refusal) = offer(filter, hashes, now_ms);
    assert_eq!(refusal, None);
    answers
}

pub fn filled(blueprint: Blueprint, hashes: &[Hash]) -> BloomFilter {
    let mut filter = make(blueprint);
    add(&mut filter, hashes, 0);
    filter
}

/// Adds items that must all be taken.
pub fn add_to_cuckoo(filter: &mut CuckooFilter, hashes: &[Hash]) {
    for batch in batches(hashes) {
        let added = filter.add(batch, false, &Unlimited);
        assert_eq!(added.written.ones, batch.items, "{:?}", added.written.stop);
    }
}

pub fn count_found(filter: &impl Filter, hashes: &[Hash], now_ms: u64) -> u64 {
    let found = batches(hashes).map(|batch| filter.find(batch, now_ms).count_ones());
    found.map(u64::from).sum()
}

pub fn has(filter: &impl Filter, hash: Hash, now_ms: u64) -> bool {
    count_found(filter, &[hash], now_ms) == 1
}

#[track_caller]
pub fn assert_has_all(filter: &impl Filter, hashes: &[Hash], now_ms: u64) {
    let found = count_found(filter, hashes, now_ms);
    assert_eq!(found, hashes.len() as u64, "items were lost");
}

pub fn bits_per_item(bytes: u64, items: u64) -> f64 {
    8.0 * bytes as f64 / items as f64
}

pub fn forecast_bytes(blueprint: Blueprint, items: u64) -> u64 {
    blueprint.forecast(items).expect("a forecast").bytes
}
