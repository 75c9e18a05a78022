//! `BF.DEL`, `BF.MDEL`, `BF.CLEAR` and `BF.MERGE`.

use std::ffi::CStr;

use crate::commands::answers::Answers;
use crate::commands::effects::{self, key};
use crate::commands::error::{Error, NOT_FOUND, Result};
use crate::commands::family::Family;
use crate::commands::items::Items;
use crate::commands::lookup::{finished, writable};
use crate::commands::policy::CommandBudget;
use crate::host::{Call, Keys, Slot};
use stackbloom_core::base::{Filter, Format};
use stackbloom_core::bloom::{Bloom, Kind, MergeError};

fn filter_to_edit<'a>(call: &Call<'_>, keys: &'a mut Keys) -> Result<&'a mut Bloom> {
    match keys.write(key(call))? {
        Slot::Filled(filter) => writable(call, filter),
        Slot::Vacant(_) => Err(NOT_FOUND),
    }
}

fn delete_items(call: &Call<'_>, keys: &mut Keys) -> Result<Answers> {
    let filter = filter_to_edit(call, keys)?;
    if filter.kind() != Kind::Counting {
        return Err(
            c"ERR only a COUNTING filter can delete: other filters' items share their bits".into(),
        );
    }
    let mut answers = Answers::default();
    call.args[2..].for_each_batch(filter.hasher(), |batch| {
        answers.record(batch, filter.delete(batch))
    });
    if answers.changed {
        call.replicate_verbatim();
        effects::changed(call, keys, Bloom::EVENTS.delete);
    }
    Ok(answers)
}

pub fn del(call: &Call<'_>, keys: &mut Keys) -> Result {
    delete_items(call, keys).map(|answers| answers.reply_each(call))
}

pub fn mdel(call: &Call<'_>, keys: &mut Keys) -> Result {
    let answers = delete_items(call, keys)?;
    call.reply_array(answers.len);
    answers.reply_each(call);
    Ok(())
}

/// Follows a change that RedisBloom has no command for, and that a filter in its format must
/// therefore send whole.
fn rewritten(call: &Call<'_>, keys: &mut Keys, format: Format, event: &CStr) {
    match format {
        Format::Native => call.replicate_verbatim(),
        Format::RedisBloom => effects::replicate_replacement::<Bloom>(call, keys),
    }
    effects::changed(call, keys, event);
}

pub fn clear(call: &Call<'_>, keys: &mut Keys) -> Result {
    let filter = filter_to_edit(call, keys)?;
    let format = filter.format();
    if filter.clear() {
        rewritten(call, keys, format, c"bloom.clear");
    }
    call.reply_status(c"OK");
    Ok(())
}

impl From<MergeError> for Error {
    fn from(error: MergeError) -> Self {
        Self::Fixed(match error {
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
                return Self::made(format!(
                    "ERR the union would pass the capacity: it needs a capacity of {needed}"
                ));
            }
        })
    }
}

pub fn merge(call: &Call<'_>, keys: &mut Keys) -> Result {
    let (target, others) = keys.write_and_read::<Bloom>(key(call), &call.args[2..])?;
    let is_own_source = others.len() < call.args.len() - 2;
    let sources = others
        .into_iter()
        .map(|source| finished(source.ok_or(NOT_FOUND)?));
    let sources = sources.collect::<Result<Vec<_>>>()?;
    let (format, created, changed) = match target {
        Slot::Filled(filter) => (
            filter.format(),
            false,
            writable(call, filter)?.merge(&sources)?,
        ),
        Slot::Vacant(_) if is_own_source => return Err(NOT_FOUND),
        Slot::Vacant(vacant) => {
            let policy = CommandBudget::of(call);
            let filter = sources[0]
                .empty_like(&policy)
                .map_err(|refusal| policy.refused_new(refusal))?;
            let mut filter = policy.admit_deferred(filter)?;
            filter.merge(&sources)?;
            (vacant.fill(filter).format(), true, true)
        }
    };
    if created {
        keys.notify(Bloom::EVENTS.reserve, key(call));
    }
    if changed {
        rewritten(call, keys, format, c"bloom.merge");
    }
    call.reply_status(c"OK");
    Ok(())
}
