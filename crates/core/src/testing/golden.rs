//! Compares what filters store and answer with the files under `tests/golden`.

use std::path::Path;
use std::{env, fs};

use xxhash_rust::xxh3::xxh3_64;

use super::items::{ABSENT, Items};
use super::lookups::has;
use super::storage;
use crate::base::{Filter, Hash};
use crate::format::codec::Storable;

#[track_caller]
pub fn assert_golden(name: &str, text: &str) {
    let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden");
    let golden = golden.join(name);
    if fs::read_to_string(&golden).ok().as_deref() != Some(text) {
        let found = env::temp_dir().join(format!("stackbloom-{}", name.replace('/', "-")));
        fs::write(&found, text).unwrap();
        panic!("the format has changed: diff {golden:?} {found:?}");
    }
}

/// The numbers from 0, in decimal.
pub fn numbers(filter: &impl Filter, count: u64) -> Vec<Hash> {
    Items::Numbers.hashes(filter.hasher(), 0..count)
}

/// A filter's bytes, whole if they are few, and its false positives among the numbers from 2^32.
pub fn portrait(name: &str, filter: &impl Storable, now_ms: u64) -> String {
    let bytes = storage::bytes(filter);
    let shown = match bytes.len() {
        ..=300 => hex::encode(&bytes),
        len => format!("{len}, XXH3 {:016x}", xxh3_64(&bytes)),
    };
    let absent = Items::Numbers.hashes(filter.hasher(), ABSENT..ABSENT + 100_000);
    let found = Vec::from_iter((0..absent.len()).filter(|&i| has(filter, absent[i], now_ms)));
    let (count, first) = (found.len(), &found[..found.len().min(8)]);
    format!("{name}\n  bytes: {shown}\n  {count} false positives, from {first:?}\n")
}
