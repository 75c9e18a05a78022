//! What Bloom and cuckoo filters have in common.

mod batch;
mod hash;
mod memory;
mod pages;
mod rate;
mod transfer;

pub use batch::{BATCH_ITEMS, Batch, Mask, Written, ones};
pub(crate) use hash::murmur2;
pub use hash::{Hash, Hasher, fastrange, mul_fold, splitmix64};
pub use memory::{
    AllocationVisitor, Budget, CACHED_BYTES, Unlimited, claim, claim_all, edit, prefetch,
};
pub use pages::{PAGE_BYTES, collapse, huge_pages, is_in_use, is_zero, overwrite};
pub use rate::{MAX_RATE, layer_share};
pub use transfer::{Gaps, Transfer};

/// The most items that one layer, and so one reservation, is sized for.
pub const MAX_CAPACITY: u64 = 1 << 40;

/// The largest factor between the capacities of two successive layers.
pub const MAX_EXPANSION: u16 = 1 << 15;

/// How a filter hashes and is stored. A filter keeps its format for life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Native,
    /// RedisBloom's hashing, sizing and bytes.
    RedisBloom,
}

/// Why an item, or a new filter, was turned down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The filter holds its capacity and does not grow.
    Full,
    /// The next layer's size or rate is past what the format can express.
    CannotGrow,
    /// The filter has as many layers as it may.
    TooManyLayers,
    /// The filter would take `bytes`, which is past `limit`.
    Memory { bytes: u64, limit: Limit },
}

/// A bound on a filter's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    PerFilter,
    Server,
    Machine,
}

/// What lookups, storage and chunked transfer need of any filter.
pub trait Filter: Send + Sized + 'static {
    fn format(&self) -> Format;

    /// The hash function that every [`Batch`] given to this filter must come from.
    fn hasher(&self) -> Hasher;

    /// Whether answers depend on the time. Other filters ignore every `now_ms`.
    fn is_timed(&self) -> bool;

    /// Those of the batch's items that may have been added.
    fn find(&self, batch: Batch<'_>, now_ms: u64) -> Mask;

    /// The layers' arrays, oldest first.
    fn arrays(&self) -> Vec<&[u8]>;

    fn arrays_mut(&mut self) -> Vec<&mut [u8]>;

    /// The state of chunked transfers, for a filter that has arrays to transfer.
    fn transfer(&self) -> Option<&Transfer>;

    fn transfer_mut(&mut self) -> Option<&mut Transfer>;

    /// Shows `heap` each allocation that the filter owns.
    fn visit(&mut self, heap: &mut impl AllocationVisitor);

    /// What the filter will come to take at its capacity, if that has not been allocated yet.
    fn deferred_bytes(&self) -> Option<u64> {
        None
    }

    /// The byte ranges that an unfinished chunked load still lacks.
    #[inline]
    fn gaps(&self) -> Option<&Gaps> {
        self.transfer()?.gaps()
    }

    /// Stops waiting for the chunks of layers that have been dropped. A primary's commands can drop
    /// them from an unfinished filter.
    #[inline]
    fn trim_gaps(&mut self) {
        let end = self.gaps().map(|_| self.array_bytes());
        if let (Some(end), Some(transfer)) = (end, self.transfer_mut()) {
            transfer.receive(end..u64::MAX);
        }
    }

    /// The total length of [`Self::arrays`].
    fn array_bytes(&self) -> u64 {
        self.arrays().iter().map(|array| array.len() as u64).sum()
    }
}
