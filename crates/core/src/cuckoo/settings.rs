//! What cuckoo filters of every format have in common: their settings, and how size is counted.

/// RedisBloom counts layers in 16 bits.
pub const MAX_LAYERS: usize = u16::MAX as usize;

/// What a filter's size counts beside its arrays, once and for each layer. These are RedisBloom's
/// figures, so that sizes compare across formats and don't depend on the platform.
pub const FILTER_BYTES: u64 = 40;
pub const LAYER_BYTES: u64 = 16;

/// The size of a filter whose layers have these sizes.
pub fn filter_bytes(layers: impl IntoIterator<Item = u64>) -> u64 {
    let layers = layers.into_iter().map(|bytes| bytes + LAYER_BYTES);
    layers.fold(FILTER_BYTES, u64::saturating_add)
}

/// The settings that a cuckoo filter has in every format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CuckooSettings {
    /// The slots in a bucket.
    pub bucket_size: u8,
    /// The most evictions for one add.
    pub max_iterations: u16,
    /// How many times larger each layer is than the last: a power of two, or 0 for a filter that
    /// does not grow.
    pub expansion: u16,
}

impl CuckooSettings {
    pub(crate) fn is_valid(&self) -> bool {
        self.bucket_size > 0 && self.max_iterations > 0 && self.expansion.count_ones() <= 1
    }
}
