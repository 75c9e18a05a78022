//! How format 1 sizes its tables. Nothing here may change, and nor may `base::layer_share`,
//! which divides the error rate among them.

use std::ops::RangeInclusive;

use crate::cuckoo::settings::CuckooSettings;

/// The error rates that a filter can have. The lowest leaves a deep layer's fingerprints within
/// their widest size.
pub const RATES: RangeInclusive<f64> = 1e-9..=0.25;

/// The most entries that one table is sized for.
pub const MAX_CAPACITY: u64 = 1 << 40;

/// What a record of a side table counts for in the filter's size.
pub const SIDE_RECORD_BYTES: u64 = 40;

/// An item takes up to this many slots of a table, and further adds are counted as repeats.
pub const MAX_COPIES: u64 = 2;

/// The share of its slots that a full table uses, in percent. These are a few points under where
/// two-choice hashing starts to fail (50, 89, 95 and 97), so evictions stay short. A filter that
/// grows fills one table after another, so it stops earlier, where evictions are half as common.
pub fn load_percent(settings: CuckooSettings) -> u64 {
    match (settings.bucket_size, settings.expansion) {
        (1, _) => 40,
        (2, _) => 80,
        (_, 1..) => 84,
        (3, 0) => 87,
        (_, 0) => 90,
    }
}
