//! `stackbloom export`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use stackbloom_core::file::ChunkWriter;

use crate::filter::file::NewFile;
use crate::filter::keys::Located;
use crate::interrupt;
use crate::output::{self, note, size, text};
use crate::server::{ConnectionOptions, Server};
use crate::transfer::dump;

#[derive(Args)]
#[command(after_help = "Example:\n  stackbloom export -k seen -f seen.sbf")]
pub struct Export {
    /// The filter's key on the server. One in parts is found by this name too
    #[arg(short, long)]
    key: OsString,

    /// The file to write
    #[arg(short, long, value_name = "FILTER.sbf")]
    filter: PathBuf,

    /// Overwrite the file if it exists
    #[arg(long)]
    replace: bool,
}

impl Export {
    pub fn run(self, connection: &ConnectionOptions) -> Result<()> {
        let mut server = Server::connect(connection.address()?)?;
        let Located { contents, keys } = Located::existing(&mut server, self.key.as_bytes())?;
        interrupt::defer()?;
        let bytes = dump::with_retries(|| {
            let bar = output::progress(None);
            NewFile::create(&self.filter, self.replace)?.finish(|out| {
                let mut writer = ChunkWriter::new(bar.wrap_write(out), contents)?;
                for key in &keys {
                    let write = |iterator, data: &[u8]| Ok(writer.write(iterator, data)?);
                    dump::for_each_chunk(&mut server, contents.filter_type, key, write)?;
                    writer.end_part()?;
                }
                Ok(())
            })
        })?;
        let (key, path) = (text(self.key.as_bytes()), self.filter.display());
        note(format_args!("Exported {key} to {path}: {}.", size(bytes)));
        Ok(())
    }
}
