//! The commands: each parses, acts, replies and replicates.

mod answers;
mod arguments;
mod bloom;
mod config;
mod cuckoo;
mod dumps;
mod effects;
mod error;
mod family;
mod fields;
pub mod items;
mod lookup;
pub mod options;
mod policy;
mod reserve;
mod stats;
mod table;
mod transfer;
mod warming;

pub use error::Error;

use crate::host::Loader;
use stackbloom_core::bloom::{Bloom, kernel_name};
use stackbloom_core::cuckoo::Cuckoo;
use stackbloom_core::format::rdb::ENCODING;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(crate) fn load(loader: &Loader<'_>) -> Result<(), String> {
    config::load(loader)?;
    loader.add_commands(c"bloom", table::BLOOM)?;
    loader.add_commands(c"cuckoo", table::CUCKOO)?;
    loader.add_data_type::<Bloom>(ENCODING)?;
    loader.add_data_type::<Cuckoo>(ENCODING)?;
    loader.add_info(stats::info);
    loader.notice(&format!("version {VERSION}, {} kernel", kernel_name()));
    stats::mark_loaded();
    Ok(())
}
