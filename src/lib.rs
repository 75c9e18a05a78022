//! Bloom and cuckoo filters as a Redis module.

pub mod commands;
mod host;

host::entry_point!(commands::load);
