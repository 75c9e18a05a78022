//! Whether a stored value loads, and a digest of what it holds.
//!
//! The library's own decoders answer both, so the answers are those that the module would give.

use anyhow::Result;
use stackbloom_core::file::FilterType;
use stackbloom_core::sketch::{CountMin, TDigest, TopK};
use stackbloom_core::store::{
    Budget, HEADER_ITERATOR, Limit, LoadError, Persistent, Stored, Unlimited,
};
use stackbloom_core::{BloomFilter, CuckooFilter, Refusal};
use xxhash_rust::xxh3::Xxh3;

use super::dump;
use super::payload::Fields;
use crate::filter::types::ValueType;
use crate::server::Server;

/// The digest of the value in a `DUMP` payload.
pub fn of_payload(value_type: ValueType, payload: &[u8]) -> Result<u128, LoadError> {
    fn digest<V: Persistent>(payload: &[u8]) -> Result<u128, LoadError> {
        let (mut fields, encoding) = Fields::open(payload)?;
        let (value, mut hasher) = (V::load(&mut fields, encoding, &Unlimited)?, Xxh3::new());
        value.digest(|bytes| hasher.update(bytes));
        fields.finish().map(|()| hasher.digest128())
    }
    match value_type {
        ValueType::Filter(FilterType::Bloom) => digest::<Stored<BloomFilter>>(payload),
        ValueType::Filter(FilterType::Cuckoo) => digest::<Stored<CuckooFilter>>(payload),
        ValueType::CountMin => digest::<CountMin>(payload),
        ValueType::TopK => digest::<TopK>(payload),
        ValueType::TDigest => digest::<TDigest>(payload),
    }
}

/// The digest of a filter's chunks, which are read one at a time.
pub fn of_chunks(server: &mut Server, filter_type: FilterType, key: &[u8]) -> Result<u128> {
    let (mut hasher, mut is_native) = (Xxh3::new(), false);
    dump::for_each_chunk(server, filter_type, key, |iterator, data| {
        // Native chunks have an epoch and a checksum, which differ from one dump to the next.
        let start = match iterator {
            HEADER_ITERATOR => 25,
            _ => 16,
        };
        is_native |= iterator == HEADER_ITERATOR && dump::is_native(data);
        let bare = data.get(start..data.len().saturating_sub(8));
        hasher.update(bare.filter(|_| is_native).unwrap_or(data));
        Ok(())
    })?;
    Ok(hasher.digest128())
}

/// Checks a filter's header as a load would, without allocating the filter.
pub fn check_header(filter_type: FilterType, header: &[u8]) -> Result<(), LoadError> {
    /// A decoder asks for memory only once all its checks have passed.
    struct NoMemory;
    impl Budget for NoMemory {
        fn admit(&self, held: u64, extra: u64) -> Result<(), Refusal> {
            let (bytes, limit) = (held.saturating_add(extra), Limit::Machine);
            Err(Refusal::Memory { bytes, limit })
        }
    }
    let loaded = match filter_type {
        FilterType::Bloom => Stored::<BloomFilter>::from_header(header, &NoMemory).map(drop),
        FilterType::Cuckoo => Stored::<CuckooFilter>::from_header(header, &NoMemory).map(drop),
    };
    match loaded {
        Err(LoadError::Refused(_)) => Ok(()),
        loaded => loaded,
    }
}
