//! The `BF.*` commands that are not shared with cuckoo filters.

pub mod across;
pub mod add;
mod create;
pub mod inspect;
pub mod merge;
