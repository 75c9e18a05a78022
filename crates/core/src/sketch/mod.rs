//! Summaries of a stream that take a fixed amount of memory.
//!
//! | Type | Answers |
//! |---|---|
//! | [`CountMin`] | How often has this item come? |
//! | [`TopK`] | Which items come most often? |
//! | [`TDigest`] | What is the median, or the 99th percentile, of these numbers? |
//!
//! Each has RedisBloom's hashing, arithmetic and stored fields, so a sketch can move between the
//! two and goes on giving the same answers.

mod count_min;
mod encoding;
mod error;
mod grid;
mod murmur;
mod t_digest;
mod top_k;

pub use count_min::{CountMin, Source};
pub use error::SketchError;
pub use t_digest::{TDigest, TDigestInfo};
pub use top_k::{TopK, TopKShape};
