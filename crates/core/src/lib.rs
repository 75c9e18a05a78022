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
pub use cuckoo::{CuckooBuilder, CuckooFilter};
pub use format::file;
pub use format::v1::limits::MAX_WINDOW_MS;

/// For programs that keep filters in a store of their own, as the Redis module does: memory limits,
/// time, snapshots and chunked transfer.
pub mod store {
    pub use crate::base::{
        Adding, Budget, Change, Filter, Footprint, Limit, Meter, Relocator, Unlimited,
    };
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
