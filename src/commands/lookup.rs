//! The lookups, which Bloom and cuckoo filters share.

use stackbloom_core::{BloomFilter, CuckooFilter};

use super::replies::reply_packed;
use super::table::{CONSTANT, Command, NO_FLAGS, PER_ITEM, PER_LAYER, command};
use crate::error::{NOT_FOUND, Result};
use crate::host::{Arg, Call, FAST, Keys};
use crate::syntax::bulk::Bulk;
use crate::syntax::elements::{DATA, ITEM, ITEM_LIST, KEY, LAYOUT, REPLY, TRIM};
use crate::syntax::{self, Element};
use crate::types::{FilterType, FilterValue};
use crate::{huge_pages, metrics};

const BULK_EXISTS: &[Element] = &[KEY, REPLY, TRIM, LAYOUT, DATA];

pub const COMMANDS: &[Command] = &[
    command!(c"bf.exists", 3, Read, FAST => exists::<BloomFilter>;
        c"Tells whether an item may have been added"; PER_LAYER; &[KEY, ITEM]),
    command!(c"cf.exists", 3, Read, FAST => exists::<CuckooFilter>;
        c"Tells whether an item may be present"; PER_LAYER; &[KEY, ITEM]),
    command!(c"bf.mexists", -3, Read, FAST => mexists::<BloomFilter>;
        c"Tells which items may have been added"; PER_ITEM; &[KEY, ITEM_LIST]),
    command!(c"cf.mexists", -3, Read, FAST => mexists::<CuckooFilter>;
        c"Tells which items may be present"; PER_ITEM; &[KEY, ITEM_LIST]),
    command!(c"bf.query", -3, Read, FAST => query::<BloomFilter>;
        c"Tells which items may have been added, and fails if there is no filter"; PER_ITEM;
        &[KEY, ITEM_LIST]),
    command!(c"bf.bulkexists", -4, Read, NO_FLAGS => bulk_exists::<BloomFilter>;
        c"Looks up the many items of one argument"; PER_ITEM; BULK_EXISTS),
    command!(c"cf.query", -3, Read, FAST => query::<CuckooFilter>;
        c"Tells which items may be present, and fails if there is no filter"; PER_ITEM;
        &[KEY, ITEM_LIST]),
    command!(c"cf.bulkexists", -4, Read, NO_FLAGS => bulk_exists::<CuckooFilter>;
        c"Looks up the many items of one argument"; PER_ITEM; BULK_EXISTS),
    command!(c"bf.count", 3, Read, FAST => bloom_count;
        c"Gives how many times an item may be present in a counting filter"; CONSTANT; &[KEY, ITEM]),
    command!(c"cf.count", 3, Read, FAST => cuckoo_count;
        c"Gives how many times an item may be present"; PER_LAYER; &[KEY, ITEM]),
];

/// The command's filter, which may be unfinished.
#[inline]
pub fn existing<'a, F: FilterType>(call: &Call<'_>, keys: &'a Keys) -> Result<&'a FilterValue<F>> {
    keys.read(call.key())?.ok_or(NOT_FOUND)
}

/// The filter for a lookup that must not take a missing filter for an empty one.
#[inline(always)]
fn required<'a, F: FilterType>(call: &Call<'_>, keys: &'a Keys) -> Result<&'a FilterValue<F>> {
    let value = existing(call, keys).inspect_err(|_| metrics::MISSING_KEY_LOOKUPS.add(1))?;
    value.readable().map(|_| value)
}

/// The filter for a lookup that answers 0 where there is none, as RedisBloom's do.
#[inline(always)]
fn if_any<'a, F: FilterType>(
    call: &Call<'_>,
    keys: &'a Keys,
) -> Result<Option<&'a FilterValue<F>>> {
    let value = existing(call, keys).inspect_err(|_| metrics::MISSING_KEY_LOOKUPS.add(1));
    value
        .ok()
        .map(|value| value.readable().map(|_| value))
        .transpose()
}

#[inline(always)]
fn reply_each<F: FilterType>(call: &Call<'_>, value: Option<&FilterValue<F>>, items: &[Arg]) {
    let Some(value) = value else {
        return items.iter().for_each(|_| call.reply_bool(false));
    };
    let reply = |word, len| call.reply_bools(word, len);
    value
        .even_unfinished()
        .stream_answers(items, value.now_ms(), reply);
    huge_pages::count(items.len(), || value.arrays());
}

fn exists<F: FilterType>(call: &Call<'_>, keys: &mut Keys) -> Result {
    reply_each(call, if_any::<F>(call, keys)?, &call.args[2..3]);
    Ok(())
}

fn mexists<F: FilterType>(call: &Call<'_>, keys: &mut Keys) -> Result {
    reply_array(call, if_any::<F>(call, keys)?)
}

fn query<F: FilterType>(call: &Call<'_>, keys: &mut Keys) -> Result {
    reply_array(call, Some(required::<F>(call, keys)?))
}

fn reply_array<F: FilterType>(call: &Call<'_>, value: Option<&FilterValue<F>>) -> Result {
    let items = &call.args[2..];
    call.reply_array(items.len());
    reply_each(call, value, items);
    Ok(())
}

fn bulk_exists<F: FilterType>(call: &Call<'_>, keys: &mut Keys) -> Result {
    let (options, data) = syntax::parse(BULK_EXISTS, &call.args[1..])?;
    let mut buffer = Vec::new();
    let bulk = Bulk::checked(options.layout, options.trim, data[0].as_ref(), &mut buffer)?;
    let value = required::<F>(call, keys)?;
    let answers = value.even_unfinished().find_items(bulk, value.now_ms());
    huge_pages::count(answers.len(), || value.arrays());
    reply_packed(call, &answers, options.reply);
    Ok(())
}

fn bloom_count(call: &Call<'_>, keys: &mut Keys) -> Result {
    let Some(value) = keys.read::<FilterValue<BloomFilter>>(call.key())? else {
        metrics::MISSING_KEY_LOOKUPS.add(1);
        call.reply_count(0);
        return Ok(());
    };
    let count = value.readable()?.count(&call.args[2]);
    call.reply_count(count.ok_or(c"ERR only a COUNTING filter counts an item's adds")?);
    Ok(())
}

fn cuckoo_count(call: &Call<'_>, keys: &mut Keys) -> Result {
    let value = if_any::<CuckooFilter>(call, keys)?;
    call.reply_count(value.map_or(0, |value| value.even_unfinished().count(&call.args[2])));
    Ok(())
}
