//! Makes filters, and gives them any number of items, as the commands do.

use crate::base::{Format, Hash, Mask, Refusal, Unlimited};
use crate::bloom::builder::BloomBuilder;
use crate::bloom::filter::BloomFilter;
use crate::bloom::settings::{Kind, Window};
use crate::format::codec::Version;
pub use crate::testing::lookups::{assert_has_all, batches, count_found, has};

/// The expansion of a filter that does not grow.
pub const FIXED: u16 = 0;

pub fn native(rate: f64, capacity: u64, expansion: u16) -> BloomBuilder {
    BloomFilter::builder(rate, capacity).expansion(expansion)
}

pub fn redisbloom(rate: f64, capacity: u64, expansion: u16) -> BloomBuilder {
    native(rate, capacity, expansion).format(Format::RedisBloom)
}

/// [`native`] or [`redisbloom`].
pub type Plain = fn(f64, u64, u16) -> BloomBuilder;
pub const FORMATS: [Plain; 2] = [native, redisbloom];

pub fn counting(rate: f64, capacity: u64) -> BloomBuilder {
    native(rate, capacity, FIXED).kind(Kind::Counting)
}

pub fn window(rate: f64, capacity: u64, ms: u64, renew: bool) -> BloomBuilder {
    native(rate, capacity, 2).kind(Kind::Window(Window { ms, renew }))
}

pub fn in_version(mut builder: BloomBuilder, version: Version) -> BloomBuilder {
    builder.settings.version = version;
    builder
}

pub fn with_seed(mut builder: BloomBuilder, seed: u64) -> BloomBuilder {
    builder.settings.seed = seed;
    builder
}

pub fn make(builder: BloomBuilder) -> BloomFilter {
    builder.build().expect("valid options")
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

pub fn filled(builder: BloomBuilder, hashes: &[Hash]) -> BloomFilter {
    let mut filter = make(builder);
    add(&mut filter, hashes, 0);
    filter
}

pub fn bits_per_item(bytes: u64, items: u64) -> f64 {
    8.0 * bytes as f64 / items as f64
}

pub fn forecast_bytes(builder: BloomBuilder, items: u64) -> u64 {
    builder.forecast(items).expect("a forecast").bytes
}
