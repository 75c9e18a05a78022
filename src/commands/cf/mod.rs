//! The `CF.*` commands that are not shared with Bloom filters.

pub mod add;
mod create;
pub mod inspect;
