//! The commands that take items out: deleting, clearing and compacting.

use std::ffi::CStr;

use stackbloom_core::store::{Change, Filter};
use stackbloom_core::{Answers, BloomFilter, CuckooFilter, Format, Kind};

use super::replies::reply_each;
use super::resend;
use super::table::{CONSTANT, Command, NO_FLAGS, PER_BYTE, PER_ITEM, PER_LAYER, command};
use crate::error::{Error, NOT_FOUND, Result};
use crate::host::{Call, FAST, Keys, Slot, Word, WrongType};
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
    command!(c"cf.mdel", -3, Delete, FAST => cuckoo_mdel;
        c"Undoes one add of each item"; PER_ITEM; &[KEY, ITEM_LIST]),
    command!(c"cf.clear", 2, Delete, NO_FLAGS => |call, keys| clear(call, keys, CuckooFilter::clear);
        c"Empties a filter, and keeps its parameters and expiry"; PER_BYTE; &[KEY]),
    command!(c"cf.compact", -2, Delete, NO_FLAGS => compact;
        c"Moves entries to earlier layers, and frees the layers that this empties"; PER_BYTE; &[KEY]),
];

/// The command's filter. RedisBloom's cuckoo commands have one error, `missing`, both for a vacant
/// key and for one of another type.
#[inline(always)]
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

/// Commits an edit of the key's filter, which has an `event` if it changed anything.
#[inline(always)]
pub fn commit_edit<F: FilterType>(
    call: &Call<'_>,
    keys: &mut Keys,
    event: Option<&'static CStr>,
    made: Option<&'static CStr>,
    replay: Replay<'_>,
) {
    let replay = event.map_or(Replay::Marker(F::MARKER), |_| replay);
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

/// The same for an edit that RedisBloom has no command for. A filter in its format goes whole.
pub fn commit_rewrite<F: FilterType>(
    call: &Call<'_>,
    keys: &mut Keys,
    event: Option<&'static CStr>,
    made: Option<&'static CStr>,
    is_redisbloom: bool,
) {
    let whole = |keys: &Keys| resend::whole_filter::<F>(call, keys);
    let replay = if is_redisbloom {
        Replay::Replacement(&whole)
    } else {
        Replay::Verbatim
    };
    commit_edit::<F>(call, keys, event, made, replay);
}

#[inline(always)]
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
    commit_edit::<F>(call, keys, event, None, Replay::Verbatim);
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

fn cuckoo_mdel(call: &Call<'_>, keys: &mut Keys) -> Result {
    let value = filter_to_edit::<CuckooFilter>(call, keys, None)?;
    let format = value.even_unfinished().format();
    let answers = delete_items(call, value);
    call.reply_array(answers.len());
    reply_each(call, &answers);
    // RedisBloom deletes one item at a time.
    let one_by_one = |_: &Keys| {
        let deleted = call.args[2..]
            .iter()
            .zip(answers.iter())
            .filter(|&(_, is_deleted)| is_deleted);
        resend::items(
            call,
            (c"CF.DEL", 1),
            [].into_iter(),
            deleted.map(|(item, _)| Word::Arg(item)),
        );
    };
    let replay = if format == Format::Native {
        Replay::Verbatim
    } else {
        Replay::Commands(&one_by_one)
    };
    let event = (answers.count_yes() > 0).then_some(CuckooFilter::EVENTS.delete);
    commit_edit::<CuckooFilter>(call, keys, event, None, replay);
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
    commit_rewrite::<F>(call, keys, event, None, is_redisbloom);
    call.reply_status(c"OK");
    Ok(())
}

/// Release 0.1.0 compacted in another way, and its AOFs must replay to the same slots. So a filter
/// of its format is replicated with the word `REBUILD`, and without that is compacted as it was then.
fn compact(call: &Call<'_>, keys: &mut Keys) -> Result {
    let compact = match (call.args.len(), call.is_replayed()) {
        (2, true) => CuckooFilter::compact,
        (2, false) | (3, true) => CuckooFilter::rebuild,
        _ => return Err(Error::Arity),
    };
    let value = filter_to_edit::<CuckooFilter>(call, keys, Some(c"Cuckoo filter was not found"))?;
    let needs_word = value.even_unfinished().rebuild_differs() && !call.is_replayed();
    let event = apply(value, c"cuckoo.compact", compact);
    let words = [Word::Arg(call.key()), Word::Bytes(b"REBUILD")];
    let with_word = |_: &Keys| call.replicate(c"CF.COMPACT", &words, []);
    let replay = if needs_word {
        Replay::Commands(&with_word)
    } else {
        Replay::Verbatim
    };
    commit_edit::<CuckooFilter>(call, keys, event, None, replay);
    call.reply_status(c"OK");
    Ok(())
}
