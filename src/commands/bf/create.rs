//! From options and defaults to a new Bloom filter.

use stackbloom_core::store::Filter;
use stackbloom_core::{BloomBuilder, BloomFilter, BuildError, Format, Kind, Window};

use crate::budget::CommandBudget;
use crate::commands::creation;
use crate::default_format;
use crate::error::{Error, Result};
use crate::host::Call;
use crate::settings;
use crate::syntax::Creation;

/// What a window grows by where the default is not to grow.
const WINDOW_EXPANSION: u16 = 2;

/// The kind that the options ask for.
#[inline(always)]
pub fn kind(asked: &Creation<'_>) -> Result<Kind> {
    let fixed = asked.non_scaling || asked.expansion == Some(0);
    let conflict = match (asked.window_ms, asked.counting) {
        (Some(_), true) => c"ERR WINDOW and COUNTING can't go together: a delete could not tell which generation has an item",
        (Some(_), _) if fixed => c"ERR a WINDOW filter can't be non-scaling: it grows to keep its error rate through bursts",
        (Some(ms), _) => return Ok(Kind::Window(Window { ms, renew: !asked.no_renew })),
        (None, _) if asked.no_renew => c"ERR NORENEW needs WINDOW",
        (None, true) if asked.expansion > Some(0) => {
            c"ERR a COUNTING filter can't expand: a delete could not tell which layer has an item; a cuckoo filter can"
        }
        (None, true) => return Ok(Kind::Counting),
        (None, false) => return Ok(Kind::Plain),
    };
    Err(conflict.into())
}

pub fn format(asked: &Creation<'_>, replayed: bool) -> Format {
    let needs_native = asked.window_ms.is_some() || asked.counting || asked.seed.is_some();
    creation::format_for(asked, needs_native, replayed)
}

/// To RedisBloom, a default expansion of 0 is `NONSCALING` on every command.
fn is_non_scaling(asked: &Creation<'_>, format: Format) -> bool {
    asked.non_scaling || (format == Format::RedisBloom && settings::EXPANSION.get() == 0)
}

/// `BF.INSERT` takes these two together, as RedisBloom's does.
pub fn check_scaling(asked: &Creation<'_>, format: Format) -> Result {
    match is_non_scaling(asked, format) && asked.expansion > Some(0) {
        true => Err(c"Nonscaling filters cannot expand".into()),
        false => Ok(()),
    }
}

pub fn builder(asked: &Creation<'_>, format: Format) -> Result<BloomBuilder> {
    let rate = asked.rate.unwrap_or_else(settings::error_rate);
    let capacity = asked
        .capacity
        .unwrap_or_else(|| settings::INITIAL_SIZE.get());
    let expansion = match asked
        .expansion
        .unwrap_or_else(|| settings::EXPANSION.get() as u16)
    {
        0 if asked.window_ms.is_some() => WINDOW_EXPANSION,
        expansion => expansion,
    };
    let mut builder = BloomFilter::builder(rate, capacity).expansion(expansion);
    if is_non_scaling(asked, format) {
        builder = builder.non_scaling();
    }
    if let Some(seed) = asked.seed {
        builder = builder.seed(seed);
    }
    Ok(builder.kind(kind(asked)?).format(format))
}

pub fn build_error(call: &Call<'_>, error: BuildError) -> Error {
    let needs_native =
        c"ERR WINDOW, COUNTING and SEED need FORMAT native: RedisBloom's format can't hold them";
    creation::build_error(call, error, needs_native.into())
}

pub fn make(call: &Call<'_>, asked: &Creation<'_>, builder: BloomBuilder) -> Result<BloomFilter> {
    creation::check_scale(call, asked, |items, _| Ok(builder.forecast(items)?.bytes))?;
    let budget = CommandBudget::of(call);
    let filter = builder
        .build_within(&budget)
        .map_err(|error| build_error(call, error))?;
    budget.admit_deferred(filter.is_timed(), || filter.deferred_bytes())?;
    default_format::made(filter.format());
    Ok(filter)
}
