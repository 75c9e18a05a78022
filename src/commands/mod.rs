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

pub use table::Command;

use crate::host::Loader;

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
        loader.add_command(if is_bloom { c"bloom" } else { c"cuckoo" }, command)?;
    }
    sketches::register(loader)
}
