//! `CMS.*`: the count-min sketch.

use std::ffi::CStr;

use stackbloom_core::sketch::{CountMin, Source};

use super::creation::{allocate, is_rewritten, load_rewritten};
use super::shared::{
    DESTINATION, INCREMENTS, PER_CELL, Parsed, SOURCE_COUNT, SOURCES, commit_ok, commit_verbatim,
    pairs, parse_into, positive, read, real, write,
};
use super::value::{SketchType, SketchValue};
use crate::commands::fields::{Field, reply_map};
use crate::commands::table::{CONSTANT, Command, NO_FLAGS, command};
use crate::error::Result;
use crate::host::{Arg, Call, FAST_ACL, Keys, Slot};
use crate::huge_pages;
use crate::syntax::Element;
use crate::syntax::elements::{ITEM_LIST, KEY};
use crate::words::{integer, is};

const WEIGHTS: Element = Element::integer(c"weight")
    .after(c"WEIGHTS")
    .repeated()
    .optional();

pub const COMMANDS: &[Command] = &[
    command!(c"cms.initbydim", 4, Insert, FAST_ACL => init_by_dimensions;
        c"Makes a count-min sketch of a given width and depth"; CONSTANT;
        &[KEY, Element::integer(c"width"), Element::integer(c"depth")]),
    command!(c"cms.initbyprob", 4, Insert, FAST_ACL => init_by_error;
        c"Makes a count-min sketch for a given error"; CONSTANT;
        &[KEY, Element::double(c"error"), Element::double(c"probability")]),
    command!(c"cms.incrby", -4, Insert, NO_FLAGS => increment;
        c"Raises the counts of items"; PER_CELL; &[KEY, INCREMENTS]),
    command!(c"cms.query", -3, Read, NO_FLAGS => query;
        c"Estimates the counts of items"; PER_CELL; &[KEY, ITEM_LIST]),
    command!(c"cms.merge", -4, MergeCounted, NO_FLAGS => merge;
        c"Overwrites a sketch with the weighted sum of sketches"; c"O(B) for B bytes of sketches";
        &[DESTINATION, SOURCE_COUNT, SOURCES, WEIGHTS]),
    command!(c"cms.info", 2, Read, FAST_ACL => info;
        c"Gives a sketch's width, depth and total count"; CONSTANT; &[KEY]),
];

const BAD_DIMENSIONS: &CStr = c"CMS: invalid init arguments";

fn init_by_dimensions(call: &Call<'_>, keys: &mut Keys) -> Result {
    if is_rewritten(call) {
        return load_rewritten::<CountMin>(call, keys);
    }
    create(call, keys, || {
        let width = positive(&call.args[2], c"CMS: invalid width")?;
        Ok((width, positive(&call.args[3], c"CMS: invalid depth")?))
    })
}

fn init_by_error(call: &Call<'_>, keys: &mut Keys) -> Result {
    let rate = |arg: &Arg| real(arg).filter(|&rate| rate > 0.0 && rate < 1.0);
    create(call, keys, || {
        let error = rate(&call.args[2]).ok_or(c"CMS: invalid overestimation value")?;
        let probability = rate(&call.args[3]).ok_or(c"CMS: invalid prob value")?;
        Ok(CountMin::dimensions_for(error, probability).or(Err(BAD_DIMENSIONS))?)
    })
}

fn create(
    call: &Call<'_>,
    keys: &mut Keys,
    dimensions: impl FnOnce() -> Result<(u64, u64)>,
) -> Result {
    const NO_MEMORY: &CStr = c"CMS: Insufficient memory to create the key";
    let Ok(Slot::Vacant(vacant)) = keys.write(call.key()) else {
        return Err(c"CMS: key already exists".into());
    };
    let (width, depth) = dimensions()?;
    vacant.fill(allocate(call, NO_MEMORY, BAD_DIMENSIONS, |budget| {
        CountMin::new_within(width, depth, budget)
    })?);
    commit_ok(call, keys)
}

fn count_cells(sketch: &CountMin, items: usize) {
    huge_pages::count(items * sketch.depth() as usize, || vec![sketch.as_bytes()]);
}

fn increment(call: &Call<'_>, keys: &mut Keys) -> Result {
    let pairs = pairs(call)?;
    let sketch: &mut CountMin = write(keys, call.key())?;
    let mut increments = Parsed::new();
    parse_into(
        &mut increments,
        pairs.iter().map(|[item, amount]| {
            let amount = integer(amount.as_ref()).ok_or(c"CMS: Cannot parse number")?;
            let amount = u64::try_from(amount).or(Err(c"CMS: Number cannot be negative"))?;
            Ok((item.as_ref(), amount))
        }),
    )?;
    call.reply_array(increments.len());
    sketch.increment_each(&increments, |count| match count {
        // The change stands, and a replica would take an error for a write that it had missed.
        u32::MAX if !call.is_replayed() => call.reply_error(c"CMS: INCRBY overflow"),
        _ => call.reply_integer(count.into()),
    });
    count_cells(sketch, pairs.len());
    commit_verbatim(call, keys);
    Ok(())
}

fn query(call: &Call<'_>, keys: &mut Keys) -> Result {
    let (sketch, items): (&CountMin, _) = (read(keys, call.key())?, &call.args[2..]);
    call.reply_array(items.len());
    sketch.count_each(items.iter().map(Arg::as_ref), |count| {
        call.reply_integer(count.into())
    });
    count_cells(sketch, items.len());
    Ok(())
}

/// The sources of a merge, and their weights if it has any.
fn sources_and_weights<'a>(call: &Call<'a>) -> Result<(&'a [Arg], &'a [Arg])> {
    let count = integer(call.args[2].as_ref()).ok_or(c"CMS: invalid numkeys")?;
    if count < 1 {
        return Err(c"CMS: Number of keys must be positive".into());
    }
    let (rest, is_option) = (&call.args[3..], |arg: &Arg| is(arg.as_ref(), "WEIGHTS"));
    match rest.split_at_checked(count as usize) {
        Some((sources, [])) => Ok((sources, &[])),
        Some((sources, [word, weights @ ..]))
            if is_option(word) && weights.len() == sources.len() =>
        {
            Ok((sources, weights))
        }
        _ if rest.iter().any(is_option) => Err(c"CMS: wrong number of keys/weights".into()),
        _ => Err(c"CMS: wrong number of keys".into()),
    }
}

fn merge(call: &Call<'_>, keys: &mut Keys) -> Result {
    let destination: &CountMin = read(keys, call.key())?;
    let (names, weights) = sources_and_weights(call)?;
    let mut terms = Vec::with_capacity(names.len());
    for (position, name) in names.iter().enumerate() {
        let weight = weights
            .get(position)
            .map_or(Some(1), |weight| integer(weight.as_ref()));
        terms.push((
            Source::Destination,
            weight.ok_or(c"CMS: invalid weight value")?,
        ));
        if !destination.has_dimensions_of(read(keys, name)?) {
            return Err(c"CMS: width/depth is not equal".into());
        }
    }
    let (Slot::Filled(SketchValue(destination)), others) =
        keys.write_and_read(call.key(), names)?
    else {
        return Err(CountMin::MISSING.into());
    };
    let is_other = |(name, _): &(&Arg, _)| name.as_ref() != call.key().as_ref();
    for ((_, term), other) in names.iter().zip(&mut terms).filter(is_other).zip(others) {
        term.0 = Source::Other(&other.ok_or(CountMin::MISSING)?.0);
    }
    CountMin::merge(destination, &terms).or(Err(c"CMS: MERGE overflow"))?;
    commit_ok(call, keys)
}

fn info(call: &Call<'_>, keys: &mut Keys) -> Result {
    let sketch: &CountMin = read(keys, call.key())?;
    reply_map(
        call,
        &[
            (c"width", Field::Count(sketch.width())),
            (c"depth", Field::Count(sketch.depth())),
            (c"count", Field::Count(sketch.total())),
        ],
    );
    Ok(())
}
