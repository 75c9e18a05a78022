//! `RESERVE`, for both families, once its arguments are known to be good.

use super::effects::{self, key};
use super::error::{EXISTS, Result};
use super::family::Family;
use super::options::Options;
use crate::host::{Call, Keys, Slot};

/// Gives a vacant key the filter that `make` makes.
pub fn run<F: Family>(
    call: &Call<'_>,
    keys: &mut Keys,
    options: &Options,
    make: impl FnOnce() -> Result<F>,
) -> Result {
    let Slot::Vacant(vacant) = keys.write::<F>(key(call))? else {
        return Err(EXISTS);
    };
    effects::replicate_header(call, vacant.fill(make()?));
    effects::created::<F>(call, keys, options);
    call.reply_status(c"OK");
    Ok(())
}
