//! The `CMS.*`, `TOPK.*` and `TDIGEST.*` commands.

use crate::host::Loader;

pub fn register(_loader: &Loader<'_>) -> Result<(), String> {
    Ok(())
}
