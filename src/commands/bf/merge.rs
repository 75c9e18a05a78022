//! `BF.MERGE`.

use stackbloom_core::store::{Change, Filter};
use stackbloom_core::{BloomFilter, Format, MergeError};

use crate::budget::CommandBudget;
use crate::commands::edit::commit_rewrite;
use crate::commands::table::{Command, NO_FLAGS, PER_BYTE, command};
use crate::error::{Error, NOT_FOUND, Result};
use crate::host::{Call, Keys, Slot};
use crate::replication::check_replacement;
use crate::syntax::Element;
use crate::types::{FilterType, FilterValue};

pub const COMMANDS: &[Command] = &[command!(c"bf.merge", -3, Merge, NO_FLAGS => merge;
    c"Adds the items of other filters to a filter"; PER_BYTE;
    &[Element::key(c"destination"), Element::key(c"source").repeated()])];

fn merge_error(error: MergeError) -> Error {
    Error::Fixed(match error {
        MergeError::NotPlain => {
            c"ERR only plain filters can be merged, not WINDOW or COUNTING ones"
        }
        MergeError::Grown => {
            c"ERR a filter that has grown can't be merged; reserve each for the whole union"
        }
        MergeError::Format => c"ERR the filters differ in format",
        MergeError::Hashing => c"ERR the filters differ in seed or hash function",
        MergeError::Geometry => {
            c"ERR the filters differ in geometry; reserve them with the same arguments"
        }
        MergeError::TooFull(needed) => {
            return Error::made(format!(
                "ERR the union would pass the capacity: the destination and every source need a capacity of {needed}"
            ));
        }
    })
}

fn merge(call: &Call<'_>, keys: &mut Keys) -> Result {
    let replaceable = check_replacement(keys, call.key());
    let (target, others) =
        keys.write_and_read::<FilterValue<BloomFilter>>(call.key(), &call.args[2..])?;
    let is_own_source = others.len() < call.args.len() - 2;
    let sources = others
        .into_iter()
        .map(|source| source.ok_or(NOT_FOUND)?.readable());
    let sources = sources.collect::<Result<Vec<_>>>()?;
    let is_redisbloom = sources
        .iter()
        .any(|source| source.format() == Format::RedisBloom);
    if is_redisbloom {
        replaceable?;
    }
    // What a primary has merged is never refused for its error rate.
    let merge = if call.is_replayed() {
        BloomFilter::merge_replayed
    } else {
        BloomFilter::merge_within
    };
    let budget = CommandBudget::of(call);
    let merge_into =
        |filter: &mut BloomFilter| merge(filter, &sources, &budget).map_err(merge_error);
    let (is_new, changed) = match target {
        Slot::Filled(value) => {
            let merged = value.writable(call)?.edit(|filter| {
                let merged = merge_into(filter);
                (Change::BitsSet.when(matches!(merged, Ok(true))), merged)
            });
            (false, merged?)
        }
        Slot::Vacant(_) if is_own_source => return Err(NOT_FOUND),
        Slot::Vacant(vacant) => {
            let filter = sources[0].empty_like(&budget);
            let mut filter = filter.map_err(|refusal| budget.refused_new(refusal))?;
            budget.admit_deferred(filter.is_timed(), || filter.deferred_bytes())?;
            merge_into(&mut filter)?;
            vacant.fill(FilterValue::new(filter));
            (true, true)
        }
    };
    let made = is_new.then_some(BloomFilter::EVENTS.reserve);
    commit_rewrite::<BloomFilter>(
        call,
        keys,
        changed.then_some(c"bloom.merge"),
        made,
        is_redisbloom,
    );
    call.reply_status(c"OK");
    Ok(())
}
