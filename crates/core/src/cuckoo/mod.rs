//! Cuckoo filters, which can delete and grow.
//!
//! A cuckoo filter keeps a short **fingerprint** of each item in one of the item's two **buckets**.
//! When both are full, it **evicts** another fingerprint to that one's other bucket (Fan and others,
//! "Cuckoo Filter: Practically Better Than Bloom", 2014). It grows by adding **layers**.
//!
//! | File | Job |
//! |---|---|
//! | `filter`, `builder`, `stats` | The public interface |
//! | `layers` | Batched lookups and adds, for every form of filter |
//! | `redisbloom` | RedisBloom's format |
//! | `list`, `stack` | A native filter while it is small, and afterwards |
//! | `table`, `geometry` | One native layer, and an item's place in it |
//! | `plan` | The size of each native layer |
//! | `compaction` | Frees native layers after deletes |
//! | `v1`, `v2` | The rules of each native format, which never change |

mod builder;
mod compaction;
pub mod filter;
pub mod geometry;
mod layers;
pub mod list;
pub mod plan;
pub mod redisbloom;
pub mod settings;
pub mod stack;
mod stats;
pub mod table;
#[cfg(test)]
mod tests;
pub mod v1;
mod v2;

pub use builder::{CuckooBuilder, CuckooForecast};
pub use filter::CuckooFilter;
pub use settings::CuckooSettings;
pub use stats::{CuckooLayerStats, CuckooStats};
