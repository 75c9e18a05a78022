//! The cuckoo filter's tests, and what they share.

mod compaction;
mod figures;
mod golden;
mod limits;
mod model;
mod rates;
mod small;

use fastrand::Rng;

use super::filter::Body;
use super::layers::Layers;
use super::plan::Rules;
use super::table::Table;
use super::{CuckooBuilder, CuckooFilter};
use crate::base::{Adding, Batch, Budget, Change, Format, Hash, Hashed, Refusal, Unlimited};
use crate::format::codec::Codec;
use crate::testing::items::random_hashes;
use crate::testing::lookups::{assert_has_all, batches, count_found, has};
use crate::testing::sized;
use crate::testing::storage::{self, assert_same, copy, reload};

/// The expansion of a filter that does not grow.
const FIXED: u16 = 0;

const FORMATS: [Rules; 2] = [Rules::V1, Rules::V2];

fn shaped(capacity: u64, bucket_size: u8, expansion: u16) -> CuckooBuilder {
    let builder = CuckooFilter::builder(capacity).bucket_size(bucket_size);
    builder.expansion(expansion)
}

fn native(
    rules: Rules,
    rate: f64,
    capacity: u64,
    bucket_size: u8,
    expansion: u16,
) -> CuckooBuilder {
    let mut builder = shaped(capacity, bucket_size, expansion).error_rate(rate);
    builder.rules = rules;
    builder
}

fn redisbloom(capacity: u64, bucket_size: u8, expansion: u16) -> CuckooBuilder {
    shaped(capacity, bucket_size, expansion).format(Format::RedisBloom)
}

fn make(rules: Rules, rate: f64, capacity: u64, bucket_size: u8, expansion: u16) -> CuckooFilter {
    let builder = native(rules, rate, capacity, bucket_size, expansion);
    builder.build().expect("valid options")
}

fn hashes(seed: u64, count: u64) -> Vec<Hash> {
    random_hashes(&mut Rng::with_seed(seed), count)
}

/// Each of the items, `times` times in a row.
fn repeated(items: &[Hash], times: usize) -> Vec<Hash> {
    let copies = items.iter().map(|&hash| std::iter::repeat_n(hash, times));
    copies.flatten().collect()
}

fn adding(budget: &dyn Budget) -> Adding<'_> {
    Adding {
        now_ms: 0,
        only_absent: false,
        stop_when_full: false,
        budget,
    }
}

/// Adds items that must all be taken.
#[track_caller]
fn add(filter: &mut CuckooFilter, items: &[Hash]) {
    for batch in batches(items) {
        let written = filter.add_hashed(batch, adding(&Unlimited));
        assert_eq!(written.ones, batch.items, "{:?}", written.stop);
    }
}

/// Deletes items that must all be found.
#[track_caller]
fn delete(filter: &mut CuckooFilter, items: &[Hash]) {
    for batch in batches(items) {
        assert_eq!(filter.delete_hashed(batch).ones, batch.items);
    }
}

fn count(filter: &CuckooFilter, hash: Hash) -> u64 {
    match &filter.body {
        Body::List(list) => list.count(hash),
        Body::Stack(stack) => stack.count(hash),
        Body::RedisBloom(stack) => stack.count(hash),
    }
}

fn tables(filter: &mut CuckooFilter) -> &mut [Table] {
    match &mut filter.body {
        Body::Stack(stack) => &mut stack.tables,
        _ => panic!("not a stack of native tables"),
    }
}
