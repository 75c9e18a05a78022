//! Looks any number of hashed items up.

use crate::base::{BATCH_ITEMS, Batch, Filter, Hash};

pub fn batches(hashes: &[Hash]) -> impl Iterator<Item = Batch<'_>> {
    hashes.chunks(BATCH_ITEMS).map(Batch::new)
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
