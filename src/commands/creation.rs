//! Making a filter of either type: its format, its errors, and `RESERVE`.

use stackbloom_core::{BuildError, Format};

use crate::budget::CommandBudget;
use crate::default_format;
use crate::error::{EXISTS, Error, Result};
use crate::host::{Call, Keys, Slot};
use crate::replication::{Replay, Write, check_expiry, commit};
use crate::syntax::{Creation, Options};
use crate::types::{FilterType, FilterValue};

/// The format of a filter that a command makes. Our own filters are replicated as headers, so a
/// `replayed` command that makes one is RedisBloom's.
pub fn format_for(creation: &Creation<'_>, needs_native: bool, replayed: bool) -> Format {
    if replayed {
        default_format::inherit(Format::RedisBloom);
        return Format::RedisBloom;
    }
    creation
        .format
        .unwrap_or_else(|| default_format::get(needs_native))
}

/// The reply for a filter that could not be made. `needs_native` words that error.
pub fn build_error(call: &Call<'_>, error: BuildError, needs_native: Error) -> Error {
    match error {
        BuildError::Refused(refusal) => CommandBudget::of(call).refused_new(refusal),
        BuildError::NeedsNativeFormat => needs_native,
        error => Error::made(format!("ERR {error}")),
    }
}

/// Gives a vacant key the filter that `make` makes.
pub fn reserve<F: FilterType>(
    call: &Call<'_>,
    keys: &mut Keys,
    options: &Options<'_>,
    make: impl FnOnce() -> Result<F>,
) -> Result {
    let Slot::Vacant(vacant) = keys.write::<FilterValue<F>>(call.key())? else {
        return Err(EXISTS);
    };
    options.ttl_seconds.map_or(Ok(()), |_| check_expiry())?;
    // With the header, a replica has these very parameters, whatever its own defaults.
    let header = vacant.fill(FilterValue::new(make()?)).header(0);
    let replicate = |_: &Keys| super::resend::header::<F>(call, &header);
    let write = Write {
        replay: Replay::Commands(&replicate),
        changed: true,
        made: Some(F::EVENTS.reserve),
        ttl_seconds: options.ttl_seconds,
        ..Write::default()
    };
    commit(call, keys, call.key(), write);
    call.reply_status(c"OK");
    Ok(())
}
