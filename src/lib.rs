//! Bloom and cuckoo filters as a Redis module.
//!
//! Imports point down this list only:
//!
//! - [`commands`] parses, acts, replies and replicates.
//! - `host` is the safe layer over the server's module API, and makes every call to it.
//! - [`format`] turns filters into RDB fields and chunks, and validates them on the way back.
//! - [`bloom`] and [`cuckoo`] are the data structures. They know no server, clock or global.
//! - [`base`] is what the two have in common, which includes asking the system for huge pages.

pub mod base;
pub mod bloom;
pub mod commands;
pub mod cuckoo;
pub mod format;
mod host;

host::entry_point!(commands::load);
