#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod base;
mod bloom;
mod cuckoo;
mod format;
pub mod sketch;
#[cfg(test)]
mod testing;

pub use base::{
    Answers, BuildError, Format, Item, MAX_CAPACITY, MAX_EXPANSION, MAX_RATE, MaybeItem, Outcome,
    Refusal,
};
pub use bloom::builder::BloomBuilder;
pub use bloom::figures::{Forecast, LayerReport, Parameters, Totals};
pub use bloom::filter::BloomFilter;
pub use bloom::merge::MergeError;
pub use bloom::settings::{Kind, Window};
pub use cuckoo::{
    CuckooBuilder, CuckooFilter, CuckooForecast, CuckooLayerStats, CuckooSettings, CuckooStats,
};
pub use format::file;
pub use format::v1::limits::MAX_WINDOW_MS;

/// For programs that keep filters in a store of their own, as the Redis module does: memory limits,
/// time, snapshots and chunked transfer.
///
/// Generic code can save and load a filter, and add and find its items:
///
/// ```
/// fn has_bob(filter: &impl stackbloom_core::store::Storable) -> bool {
///     filter.find_items(["bob"], 0).count_yes() == 1
/// }
/// ```
///
/// It can't reach the arrays or the hashes, with which it could lose an item:
///
/// ```compile_fail
/// fn erase(filter: &mut impl stackbloom_core::store::Storable) {
///     filter.arrays_mut()[0].fill(0);
/// }
/// ```
///
/// ```compile_fail
/// fn hash(filter: &impl stackbloom_core::store::Filter) {
///     filter.hasher().hash(b"bob");
/// }
/// ```
pub mod store {
    pub use crate::base::{
        Adding, Budget, Change, Filter, Footprint, Limit, Meter, Relocator, Unlimited,
    };
    pub use crate::bloom::deferred::{Lease, Table as DeferredTable};
    pub use crate::bloom::items::find_in_each;
    pub use crate::bloom::kernel::kernel_name;
    pub use crate::bloom::window::timeline::Timeline;
    pub use crate::bloom::window::windowed::Expired;
    pub use crate::format::chunks::{
        Chunk, ChunkError, HEADER_ITERATOR, REDISBLOOM_CUCKOO_HEADER_BYTES,
    };
    pub use crate::format::codec::{NEWEST_FORMAT, Storable};
    pub use crate::format::error::Error as LoadError;
    pub use crate::format::fields::{Persistent, Reader, Writer};
    pub use crate::format::stored::Stored;
}
