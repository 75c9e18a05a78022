//! The commands that take items out: deleting, clearing and compacting.

use std::ffi::CStr;

use stackbloom_core::store::Change;
use stackbloom_core::{Answers, BloomFilter, CuckooFilter, Format, Kind};

use super::replies::reply_each;
use super::resend;
use super::table::{CONSTANT, Command, NO_FLAGS, PER_BYTE, PER_LAYER, command};
use crate::error::{Error, NOT_FOUND, Result};
use crate::host::{Call, FAST, Keys, Slot, WrongType};
use crate::replication::{Replay, Write, check_replacement, commit};
use crate::syntax::elements::{ITEM, ITEM_LIST, KEY};
use crate::types::{FilterType, FilterValue};

pub const COMMANDS: &[Command] = &[
    command!(c"bf.del", 3, Delete, FAST => bloom_delete::<false>;
        c"Undoes one add of an item in a counting filter"; CONSTANT; &[KEY, ITEM]),
    command!(c"bf.mdel", -3, Delete, FAST => bloom_delete::<true>;
        c"Undoes one add of each item in a counting filter"; c"O(N) for N items"; &[KEY, ITEM_LIST]),
    command!(c"cf.del", 3, Delete, FAST => cuckoo_del;
        c"Undoes one add of an item"; PER_LAYER; &[KEY, ITEM]),
    command!(c"bf.clear", 2, Delete, NO_FLAGS => |call, keys| clear(call, keys, BloomFilter::clear);
        c"Empties a filter, and keeps its parameters and expiry"; PER_BYTE; &[KEY]),
    command!(c"cf.compact", 2, Delete, NO_FLAGS => compact;
        c"Moves entries to earlier layers, and frees the layers that this empties"; PER_BYTE; &[KEY]),
];

/// The command's filter. RedisBloom's cuckoo commands have one error, `missing`, both for a vacant
/// key and for one of another type.
fn filter_to_edit<'a, F: FilterType>(
    call: &Call<'_>,
    keys: &'a mut Keys,
    missing: Option<&'static CStr>,
) -> Result<&'a mut FilterValue<F>> {
    match keys.write::<FilterValue<F>>(call.key()) {
        Ok(Slot::Filled(value)) => value.writable(call),
        Ok(Slot::Vacant(_)) => Err(missing.map_or(NOT_FOUND, Error::from)),
        Err(WrongType) => Err(missing.map_or(WrongType.into(), Error::from)),
    }
}

/// Commits an edit of the key's filter. RedisBloom has no command for some edits, so a filter in
/// its format must then go `as_replacement`.
pub fn commit_edit<F: FilterType>(
    call: &Call<'_>,
    keys: &mut Keys,
    event: Option<&'static CStr>,
    made: Option<&'static CStr>,
    as_replacement: bool,
) {
    let whole = |keys: &Keys| resend::whole_filter::<F>(call, keys);
    let replay = match event {
        None => Replay::Marker(F::MARKER),
        Some(_) if as_replacement => Replay::Replacement(&whole),
        Some(_) => Replay::Verbatim,
    };
    let (changed, events) = (event.is_some(), [event, None, None]);
    commit(
        call,
        keys,
        call.key(),
        Write {
            replay,
            changed,
            made,
            events,
            ..Write::default()
        },
    );
}

fn delete_items<F: FilterType>(call: &Call<'_>, value: &mut FilterValue<F>) -> Answers {
    value.edit(|filter| {
        let outcome = filter.delete_items(&call.args[2..]);
        (outcome.change, outcome.answers)
    })
}

fn finish_delete<F: FilterType>(
    call: &Call<'_>,
    keys: &mut Keys,
    answers: &Answers,
    as_array: bool,
) {
    if as_array {
        call.reply_array(answers.len());
    }
    reply_each(call, answers);
    let event = (answers.count_yes() > 0).then_some(F::EVENTS.delete);
    commit_edit::<F>(call, keys, event, None, false);
}

fn bloom_delete<const AS_ARRAY: bool>(call: &Call<'_>, keys: &mut Keys) -> Result {
    let value = filter_to_edit::<BloomFilter>(call, keys, None)?;
    if value.even_unfinished().kind() != Kind::Counting {
        return Err(
            c"ERR only a COUNTING filter can delete: other filters' items share their bits".into(),
        );
    }
    let answers = delete_items(call, value);
    finish_delete::<BloomFilter>(call, keys, &answers, AS_ARRAY);
    Ok(())
}

fn cuckoo_del(call: &Call<'_>, keys: &mut Keys) -> Result {
    let answers = delete_items(
        call,
        filter_to_edit::<CuckooFilter>(call, keys, Some(c"Not found"))?,
    );
    finish_delete::<CuckooFilter>(call, keys, &answers, false);
    Ok(())
}

/// Lets `change` work on the filter, and gives `event` if it did anything.
fn apply<F: FilterType>(
    value: &mut FilterValue<F>,
    event: &'static CStr,
    change: impl FnOnce(&mut F) -> Change,
) -> Option<&'static CStr> {
    value.edit(|filter| {
        let change = change(filter);
        (change, (change != Change::None).then_some(event))
    })
}

fn clear<F: FilterType>(call: &Call<'_>, keys: &mut Keys, clear: fn(&mut F) -> Change) -> Result {
    let replaceable = check_replacement(keys, call.key());
    let value = filter_to_edit::<F>(call, keys, None)?;
    let is_redisbloom = value.even_unfinished().format() == Format::RedisBloom;
    if is_redisbloom {
        replaceable?;
    }
    let event = apply(value, F::EVENTS.clear, clear);
    commit_edit::<F>(call, keys, event, None, is_redisbloom);
    call.reply_status(c"OK");
    Ok(())
}

fn compact(call: &Call<'_>, keys: &mut Keys) -> Result {
    let value = filter_to_edit(call, keys, Some(c"Cuckoo filter was not found"))?;
    let event = apply(value, c"cuckoo.compact", CuckooFilter::compact);
    commit_edit::<CuckooFilter>(call, keys, event, None, false);
    call.reply_status(c"OK");
    Ok(())
}
