//! The latest dump that began on each key.
//!
//! An iterator is only an offset, and RedisBloom's chunks have no room for an epoch. Without this
//! record, a dump whose key got another filter would go on with that filter's bytes.

use std::sync::{Mutex, MutexGuard, PoisonError};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::effects::key;
use crate::host::Call;

/// A key takes the place of another with the same hash modulo this. That other's dump is then
/// checked only by its filter's epoch.
const PLACES: usize = 4096;

#[derive(Clone, Copy)]
pub struct Dump {
    /// 0 for a filter that has no arrays.
    pub epoch: u64,
    /// The offset at which it is complete, whatever the filter has gained since.
    pub end: u64,
    /// The highest iterator that it has been given. A higher one is not part of it.
    pub reached: u64,
}

/// Each dump, with its key's hash.
type Places = [Option<(u64, Dump)>; PLACES];

fn places() -> MutexGuard<'static, Places> {
    static LATEST: Mutex<Places> = Mutex::new([None; PLACES]);
    LATEST.lock().unwrap_or_else(PoisonError::into_inner)
}

fn key_hash(call: &Call<'_>) -> u64 {
    xxh3_64_with_seed(key(call).as_ref(), call.database())
}

pub fn record(call: &Call<'_>, dump: Dump) {
    let hash = key_hash(call);
    places()[hash as usize % PLACES] = Some((hash, dump));
}

pub fn latest(call: &Call<'_>) -> Option<Dump> {
    let hash = key_hash(call);
    let (owner, dump) = places()[hash as usize % PLACES]?;
    (owner == hash).then_some(dump)
}
