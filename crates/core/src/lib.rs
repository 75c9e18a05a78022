//! Bloom and cuckoo filters whose error rate holds at every size.

pub mod base;
pub mod bloom;
pub mod cuckoo;
pub mod format;
pub mod sketch;
