//! Bloom filters, cuckoo filters and sketches as a Redis module.
//!
//! The structures themselves are in `stackbloom-core`. This crate is all that knows of a server;
//! docs/architecture.md has its map.

mod budget;
pub mod commands;
mod default_format;
pub mod error;
mod forks;
mod host;
mod huge_pages;
mod idle_windows;
mod info;
mod metrics;
mod renamed_keys;
mod replication;
mod settings;
pub mod syntax;
mod totals;
mod types;
mod window_writes;
mod windows;
pub mod words;

use stackbloom_core::{BloomFilter, CuckooFilter};

use host::Loader;
use types::FilterValue;

host::entry_point!(load);

fn load(loader: &Loader<'_>) -> Result<(), String> {
    settings::load(loader)?;
    commands::register(loader)?;
    loader.add_data_type::<FilterValue<BloomFilter>>()?;
    loader.add_data_type::<FilterValue<CuckooFilter>>()?;
    loader.watch_imports();
    loader.on_new_dataset(default_format::forget_inherited);
    loader.on_tick(|call| {
        default_format::announce();
        types::dumps::forget_abandoned();
        idle_windows::tick(call);
        forks::tick(call);
    });
    loader.on_fork(forks::look_again);
    info::register(loader);
    Ok(())
}
