//! The rules of native format 1, which release 0.1.0 wrote. Replicas and AOF replays repeat them
//! and must end with the same bytes, so nothing here may change.

pub mod compaction;
pub mod sizing;
