//! The commands. Each file declares its commands beside their handlers.

mod add;
mod bf;
mod cf;
mod chunks;
mod creation;
mod edit;
mod fields;
mod lookup;
mod replies;
mod resend;
mod sketches;
mod table;

use std::ffi::CStr;

pub use table::Command;

use crate::host::Loader;

/// The commands that release 0.1.0 did not have.
const SINCE_0_2: [&CStr; 9] = [
    c"bf.count",
    c"bf.existsin",
    c"cf.bulkadd",
    c"cf.bulkexists",
    c"cf.clear",
    c"cf.estimate",
    c"cf.mdel",
    c"cf.query",
    c"cf.stats",
];

/// Every Bloom and cuckoo command.
pub fn filter_commands() -> impl Iterator<Item = &'static Command> {
    let tables = [
        lookup::COMMANDS,
        edit::COMMANDS,
        chunks::COMMANDS,
        bf::across::COMMANDS,
        bf::add::COMMANDS,
        bf::inspect::COMMANDS,
        bf::merge::COMMANDS,
        cf::add::COMMANDS,
        cf::inspect::COMMANDS,
    ];
    tables.into_iter().flatten()
}

pub(crate) fn register(loader: &Loader<'_>) -> Result<(), String> {
    for command in filter_commands() {
        let is_bloom = command.name.to_bytes().starts_with(b"bf.");
        let category = if is_bloom { c"bloom" } else { c"cuckoo" };
        let is_later = SINCE_0_2.contains(&command.name);
        loader.add_command(
            category,
            if is_later { c"0.2.0" } else { c"0.1.0" },
            command,
        )?;
    }
    sketches::register(loader)
}
