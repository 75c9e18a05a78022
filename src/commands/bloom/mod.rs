//! The `BF.*` commands that are not shared with cuckoo filters.

pub mod add;
pub mod create;
pub mod edit;
pub mod inspect;
mod travel;
