//! Native format 1 of the Bloom filter. **Nothing here may change what it computes.**
//!
//! Stored filters are checked against these limits, and replicas and AOF replays repeat this sizing
//! and growth to get the primary's bytes. So every constant that they read is here, apart from the
//! places of an item's bits (`bloom/key.rs`, `bloom/kernel.rs`) and the layers' shares of the rate
//! (`base/rate.rs`), which cuckoo filters have too. The golden files pin all of them. To tune
//! something, give a later format a rule of its own, as `format/v2.rs` does.

pub mod description;
pub mod growth;
pub mod limits;
pub mod sizing;
pub mod window;
