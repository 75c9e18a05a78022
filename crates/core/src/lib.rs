//! Bloom and cuckoo filters whose error rate holds at every size.

pub mod base;
pub mod bloom;
pub mod cuckoo;
pub mod format;
pub mod sketch;

pub use base::{
    Answers, BuildError, Format, Item, MAX_CAPACITY, MAX_EXPANSION, MAX_RATE, MaybeItem, Outcome,
    Refusal,
};
pub use bloom::{
    BloomBuilder, BloomFilter, Forecast, Kind, LayerReport, MAX_WINDOW_MS, MergeError, Parameters,
    Totals, Window,
};
pub use cuckoo::{CuckooBuilder, CuckooFilter};

/// For programs that keep filters in a store of their own, as the Redis module does: memory limits,
/// time, snapshots and chunked transfer.
pub mod store {
    pub use crate::base::{
        Adding, Budget, Change, Filter, Footprint, Limit, Meter, Relocator, Unlimited,
    };
    pub use crate::bloom::window::Timeline;
    pub use crate::bloom::{Expired, kernel_name};
    pub use crate::format::chunks::{
        Chunk, ChunkError, HEADER_ITERATOR, REDISBLOOM_CUCKOO_HEADER_BYTES,
    };
    pub use crate::format::codec::{NEWEST_FORMAT, Storable};
    pub use crate::format::error::Error as LoadError;
    pub use crate::format::fields::{Persistent, Reader, Writer};
    pub use crate::format::stored::Stored;
}
