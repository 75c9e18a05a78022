//! Filter files on disk. One is written under another name and renamed, so none is seen half done.

use std::fs::{self, File, Permissions};
use std::io::{BufReader, BufWriter};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use stackbloom_core::file::ChunkReader;
use tempfile::NamedTempFile;

use crate::interrupt;

pub type Reader = ChunkReader<BufReader<File>>;

pub fn cannot_read(path: &Path) -> String {
    format!("can't read {}", path.display())
}

pub fn open(path: &Path) -> Result<Reader> {
    let open = || anyhow::Ok(ChunkReader::new(BufReader::new(File::open(path)?))?);
    open().with_context(|| cannot_read(path))
}

/// Keeps other runs from adding to the file while the result lives. Of two that overlap, the later
/// rename would drop the other's items.
pub fn lock(path: &Path) -> Result<File> {
    let file = File::open(path).with_context(|| cannot_read(path))?;
    let is_ours = file.try_lock().is_ok() && file.metadata()?.ino() == fs::metadata(path)?.ino();
    ensure!(
        is_ours,
        "another run is adding to {path:?}. Wait for it to end"
    );
    Ok(file)
}

/// A file that is yet to get its name. Dropping it removes it.
pub struct NewFile {
    temporary: NamedTempFile,
    path: PathBuf,
    replace: bool,
}

impl NewFile {
    pub fn create(path: &Path, replace: bool) -> Result<Self> {
        let old = fs::metadata(path).ok();
        let shown = path.display();
        ensure!(
            old.is_none() || replace,
            "{shown} exists. Give --replace to overwrite it"
        );
        ensure!(
            old.as_ref().is_none_or(|old| old.is_file()),
            "{shown} is not a regular file"
        );
        let create = || {
            // A symbolic link stays one, and its target gets the new contents.
            let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
            let temporary = tempfile::Builder::new()
                .prefix(".stackbloom-")
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(path.parent().unwrap_or(&path))?;
            if let Some(old) = old {
                temporary.as_file().set_permissions(old.permissions())?;
            }
            anyhow::Ok(Self {
                temporary,
                path,
                replace,
            })
        };
        create().with_context(|| format!("can't write {shown}"))
    }

    /// Has `write` fill the file, and then gives it its name. Returns its size.
    pub fn finish(self, write: impl FnOnce(BufWriter<&File>) -> Result<()>) -> Result<u64> {
        let failure = format!("{} was not written", self.path.display());
        let finish = || {
            write(BufWriter::new(self.temporary.as_file()))?;
            self.temporary.as_file().sync_all()?;
            interrupt::check()?;
            let named = match self.replace {
                true => self.temporary.persist(&self.path),
                false => self.temporary.persist_noclobber(&self.path),
            };
            anyhow::Ok(named.map_err(|failed| failed.error)?.metadata()?.len())
        };
        finish().context(failure)
    }
}
