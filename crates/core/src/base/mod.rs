//! What Bloom and cuckoo filters have in common.

mod answers;
mod array;
mod batch;
mod filter;
mod gaps;
mod hash;
mod memory;
mod pages;
mod rate;
mod refusal;

pub use answers::{Answers, Outcome};
pub use array::{AlignedArray, Array, LINE_BYTES};
pub use batch::{BATCH_ITEMS, Batch, Change, Mask, Written, ones};
pub(crate) use filter::Hashed;
pub use filter::{Adding, Filter, Format, Item, MaybeItem};
pub use gaps::Gaps;
pub(crate) use hash::murmur2;
pub use hash::{Hash, Hasher, fastrange, mul_fold, seed_from, splitmix64};
pub use memory::{
    Budget, CACHED_BYTES, Footprint, Meter, Relocator, Unlimited, claim, edit, prefetch,
};
pub use pages::{PAGE_BYTES, get_ready, is_zero, overwrite};
pub use rate::{MAX_RATE, layer_share};
pub use refusal::{BuildError, Limit, Refusal};

/// The most items that one layer, and so one reservation, is sized for.
pub const MAX_CAPACITY: u64 = 1 << 40;

/// The largest factor between the capacities of two successive layers.
pub const MAX_EXPANSION: u16 = 1 << 15;
