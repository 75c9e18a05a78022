//! Making a filter of either type: its format, its errors, and `RESERVE`.

use stackbloom_core::store::Budget;
use stackbloom_core::{BuildError, Format, Refusal};

use crate::budget::{CommandBudget, error_of};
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

/// The reply for an estimate that failed, if that is because the filter can't hold the items.
pub fn growth_error(error: BuildError) -> Option<Error> {
    Some(Error::Fixed(match error {
        BuildError::Refused(Refusal::Full) => {
            c"ERR such a filter does not grow, so ITEMS can't pass its capacity"
        }
        BuildError::Refused(_) => c"ERR such a filter can't grow to that many ITEMS",
        _ => return None,
    }))
}

/// Checks `VALIDATESCALETO`. `forecast` gives the filter's bytes with that many items, or fails if
/// it would pass a limit of its own. Other faults are left for the making of the filter to name.
pub fn check_scale(
    call: &Call<'_>,
    creation: &Creation<'_>,
    forecast: impl FnOnce(u64, &dyn Budget) -> std::result::Result<u64, BuildError>,
) -> Result {
    let Some(items) = creation.scale_to else {
        return Ok(());
    };
    let budget = CommandBudget::of(call);
    let reason = match forecast(items, &budget).and_then(|bytes| Ok(budget.admit(0, bytes)?)) {
        Err(BuildError::Refused(Refusal::Full)) => "it does not grow".into(),
        Err(BuildError::Refused(Refusal::TooManyLayers)) => {
            "it would pass cf-max-expansions".into()
        }
        Err(BuildError::Refused(refusal @ Refusal::Memory { .. })) => error_of(refusal).text(),
        Err(BuildError::Refused(refusal)) => refusal.to_string(),
        _ => return Ok(()),
    };
    let reason = reason.trim_start_matches("ERR ");
    Err(Error::made(format!(
        "ERR the filter can't reach VALIDATESCALETO {items}: {reason}"
    )))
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
