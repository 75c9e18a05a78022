//! From options and defaults to a new Bloom filter.

use crate::commands::error::{Error, Result};
use crate::commands::options::{Options, Verb};
use crate::commands::policy::CommandBudget;
use crate::commands::{arguments, config, reserve};
use crate::host::{Call, Keys};
use stackbloom_core::base::Format;
use stackbloom_core::bloom::redisbloom::Rules;
use stackbloom_core::bloom::{Bloom, Blueprint, Kind, MIN_RATE, Spec, Window};

/// What a window grows by where the default is not to grow.
const WINDOW_EXPANSION: u16 = 2;

/// The kind that the options ask for.
pub fn kind(options: &Options) -> Result<Kind> {
    let fixed = options.non_scaling || options.expansion == Some(0);
    let conflict = match (options.window_ms, options.counting) {
        (Some(_), true) => c"ERR WINDOW and COUNTING can't go together: a delete could not tell which generation has an item",
        (Some(_), _) if fixed => c"ERR a WINDOW filter can't be non-scaling: it grows to keep its error rate through bursts",
        (Some(ms), _) => return Ok(Kind::Window(Window { ms, renew: !options.no_renew })),
        (None, _) if options.no_renew => c"ERR NORENEW needs WINDOW",
        (None, true) if options.expansion > Some(0) => {
            c"ERR a COUNTING filter can't expand: a delete could not tell which layer has an item; a cuckoo filter can"
        }
        (None, true) => return Ok(Kind::Counting),
        (None, false) => return Ok(Kind::Plain),
    };
    Err(conflict.into())
}

pub fn blueprint(options: &Options, format: Format) -> Result<Blueprint> {
    let rate = options.rate.unwrap_or_else(config::error_rate);
    let capacity = options
        .capacity
        .unwrap_or_else(|| config::INITIAL_SIZE.get());
    let expansion = options
        .expansion
        .unwrap_or_else(|| config::EXPANSION.get() as u16);
    let (kind, grows) = (kind(options)?, expansion > 0 && !options.non_scaling);
    if format == Format::RedisBloom {
        if kind != Kind::Plain || options.seed.is_some() {
            return Err(c"ERR WINDOW, COUNTING and SEED need FORMAT native: RedisBloom's format can't hold them".into());
        }
        let rules = Rules::new(expansion, grows && !fixed_by_default(format));
        return Ok(Blueprint::RedisBloom {
            rules,
            capacity,
            rate,
        });
    }
    if rate < MIN_RATE {
        return Err(Error::rate_below(MIN_RATE));
    }
    let expansion = match kind {
        Kind::Window(_) if !grows => WINDOW_EXPANSION,
        Kind::Plain | Kind::Window(_) if grows => expansion,
        _ => 0,
    };
    let seed = options.seed.unwrap_or(0);
    Ok(Blueprint::Native(Spec {
        rate,
        capacity,
        expansion,
        seed,
        kind,
    }))
}

/// To RedisBloom, a default expansion of 0 is `NONSCALING` on every command.
fn fixed_by_default(format: Format) -> bool {
    format == Format::RedisBloom && config::EXPANSION.get() == 0
}

/// `BF.INSERT` takes these two together, as RedisBloom's does.
pub fn check_scaling(options: &Options, format: Format) -> Result {
    match (options.non_scaling || fixed_by_default(format)) && options.expansion > Some(0) {
        true => Err(c"Nonscaling filters cannot expand".into()),
        false => Ok(()),
    }
}

pub fn make(call: &Call<'_>, blueprint: Blueprint) -> Result<Bloom> {
    let policy = CommandBudget::of(call);
    let filter = Bloom::new(blueprint, &policy).map_err(|refusal| policy.refused_new(refusal))?;
    policy.admit_deferred(filter)
}

pub fn reserve(call: &Call<'_>, keys: &mut Keys) -> Result {
    let replayed = call.is_replayed();
    let options = arguments::of_reserve(call, Verb::Reserve, replayed)?;
    let format = config::format_for(&options, replayed);
    // The primary checked this against its own default.
    if !replayed {
        check_scaling(&options, format)?;
    }
    let blueprint = blueprint(&options, format)?;
    reserve::run(call, keys, &options, || make(call, blueprint))
}
