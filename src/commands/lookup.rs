//! Finding a command's filter, and the lookups that Bloom and cuckoo filters share.

use super::answers::Answers;
use super::effects::key;
use super::error::{NOT_FOUND, Result, UNFINISHED};
use super::family::Family;
use super::items::Items;
use super::options::Verb;
use super::{arguments, stats, warming};
use crate::host::{self, Arg, Call, Keys};
use stackbloom_core::base::{Filter, Mask};
use stackbloom_core::bloom::Bloom;

/// The command's filter, which may be unfinished.
#[inline]
pub fn existing<'a, F: Family>(call: &Call<'_>, keys: &'a Keys) -> Result<&'a F> {
    keys.read(key(call))?.ok_or(NOT_FOUND)
}

/// An unfinished filter would answer 0 for items that it has.
#[inline(always)]
pub fn finished<F: Filter>(filter: &F) -> Result<&F> {
    filter.gaps().map_or(Ok(filter), |_| Err(UNFINISHED))
}

/// Only a primary or an AOF may write to an unfinished filter.
#[inline(always)]
pub fn writable<'a, F: Filter>(call: &Call<'_>, filter: &'a mut F) -> Result<&'a mut F> {
    match filter.gaps().is_none() || call.is_replayed() {
        true => Ok(filter),
        false => Err(UNFINISHED),
    }
}

/// The filter for a lookup that answers 0 where there is none, as RedisBloom's do.
#[inline(always)]
pub fn if_any<'a, F: Family>(call: &Call<'_>, keys: &'a Keys) -> Result<Option<&'a F>> {
    let filter = keys.read::<F>(key(call)).ok().flatten();
    if filter.is_none() {
        stats::MISSING_KEY_LOOKUPS.add(1);
    }
    filter.map(finished).transpose()
}

/// The filter for a lookup that must not take a missing filter for an empty one.
fn required<'a>(call: &Call<'_>, keys: &'a Keys) -> Result<&'a Bloom> {
    finished(existing(call, keys).inspect_err(|_| stats::MISSING_KEY_LOOKUPS.add(1))?)
}

/// The time, for a filter that needs it.
#[inline(always)]
pub fn now_for(filter: &impl Filter) -> u64 {
    if filter.is_timed() { host::now_ms() } else { 0 }
}

/// Gives `answer` each batch's answers and their number.
#[inline(always)]
pub fn find(filter: &impl Filter, items: impl Items, mut answer: impl FnMut(Mask, usize)) {
    let (now_ms, mut count) = (now_for(filter), 0);
    items.for_each_batch(
        filter.hasher(),
        #[inline(always)]
        |batch| {
            answer(filter.find(batch, now_ms), batch.hashes.len());
            count += batch.hashes.len();
            true
        },
    );
    warming::count(filter, count);
}

#[inline(always)]
fn reply_each(call: &Call<'_>, filter: Option<&impl Filter>, items: &[Arg]) {
    match filter {
        Some(filter) => find(filter, items, |ones, len| call.reply_bools(ones, len)),
        None => items.iter().for_each(|_| call.reply_bool(false)),
    }
}

pub fn exists<F: Family>(call: &Call<'_>, keys: &mut Keys) -> Result {
    reply_each(call, if_any::<F>(call, keys)?, &call.args[2..3]);
    Ok(())
}

pub fn mexists<F: Family>(call: &Call<'_>, keys: &mut Keys) -> Result {
    reply_array(call, if_any::<F>(call, keys)?)
}

pub fn query(call: &Call<'_>, keys: &mut Keys) -> Result {
    reply_array(call, Some(required(call, keys)?))
}

fn reply_array(call: &Call<'_>, filter: Option<&impl Filter>) -> Result {
    let items = &call.args[2..];
    call.reply_array(items.len());
    reply_each(call, filter, items);
    Ok(())
}

pub fn bulk_exists(call: &Call<'_>, keys: &mut Keys) -> Result {
    let mut buffer = Vec::new();
    let (options, bulk) = arguments::of_bulk(call, Verb::BulkExists, &mut buffer)?;
    let mut answers = Answers::default();
    find(required(call, keys)?, bulk, |ones, len| {
        answers.push(ones, len)
    });
    answers.reply_packed(call, options.reply);
    Ok(())
}
