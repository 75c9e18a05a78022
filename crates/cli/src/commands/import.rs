//! `stackbloom import`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use redis::Value;

use crate::filter::file;
use crate::filter::keys::{keys_in_use, keys_of};
use crate::interrupt;
use crate::output::{self, note, size, text};
use crate::server::{Access, ConnectionOptions, Request, Server};
use crate::transfer::staging::Staging;

#[derive(Args)]
#[command(after_help = "Example:\n  stackbloom import -u redis://new-host -k seen -f seen.sbf")]
pub struct Import {
    /// The key to make
    #[arg(short, long)]
    key: OsString,

    /// The file to read
    #[arg(short, long, value_name = "FILTER.sbf")]
    filter: PathBuf,

    /// Overwrite the key if it exists, once the whole file has been loaded
    #[arg(long)]
    replace: bool,
}

impl Import {
    pub fn run(self, connection: &ConnectionOptions) -> Result<()> {
        let (name, path) = (self.key.as_bytes(), &self.filter);
        let mut reader = file::open(path)?;
        let (contents, shown) = (reader.contents(), text(name));
        let mut server = Server::connect(connection.address()?)?;
        let old_keys = keys_in_use(&mut server, name)?;
        let is_free = old_keys.is_empty() || self.replace;
        ensure!(is_free, "{shown} exists. Give --replace to overwrite it");

        interrupt::defer()?;
        let keys = keys_of(name, contents.parts);
        let bar = output::progress(
            path.metadata()
                .ok()
                .map(|file| file.len())
                .filter(|&n| n > 0),
        );
        let mut staging = Staging::new(&mut server, contents.filter_type);
        for key in &keys {
            while let Some(chunk) = reader
                .next_chunk()
                .with_context(|| file::cannot_read(path))?
            {
                let loaded = staging.load(key, chunk.iterator, &chunk.data);
                loaded.with_context(|| format!("{shown} was not loaded"))?;
                bar.inc(chunk.data.len() as u64);
            }
        }
        staging.finish(None, self.replace)?;
        // The old filter may have had another number of parts.
        for key in old_keys.iter().filter(|key| !keys.contains(key)) {
            server.call::<Value>(Access::RepeatableWrite, Request::of("UNLINK", key))?;
        }
        let bytes = size(bar.position());
        drop(bar);
        note(format_args!(
            "Imported {} as {shown}: {bytes}.",
            path.display()
        ));
        Ok(())
    }
}
