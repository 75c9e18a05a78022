//! `TOPK.*`: the most frequent items.

use std::ffi::CStr;

use stackbloom_core::sketch::{TopK, TopKShape};

use super::creation::{allocate, is_rewritten, load_rewritten};
use super::shared::{
    INCREMENTS, PER_CELL, Parsed, commit_ok, commit_verbatim, pairs, parse_into, positive, read,
    real, write,
};
use crate::commands::fields::{Field, reply_map};
use crate::commands::table::{CONSTANT, Command, NO_FLAGS, command};
use crate::error::{Error, Result};
use crate::host::{Arg, Call, FAST_ACL, Keys, Slot, Word};
use crate::huge_pages;
use crate::replication::{Replay, Write, commit};
use crate::syntax::Element;
use crate::syntax::elements::{ITEM_LIST, KEY};
use crate::words::{integer, is};

const SHAPE: Element = Element::string(c"width depth decay").optional();
const PER_ADD: &CStr = c"O(N*(D+log K)) for N items and a depth of D";

pub const COMMANDS: &[Command] = &[
    command!(c"topk.reserve", -3, Insert, FAST_ACL => reserve;
        c"Makes a sketch that keeps the k most frequent items"; CONSTANT;
        &[KEY, Element::integer(c"k"), SHAPE]),
    command!(c"topk.add", -3, Insert, NO_FLAGS => add;
        c"Counts items, and gives those that they push out of the top k"; PER_ADD; &[KEY, ITEM_LIST]),
    command!(c"topk.incrby", -4, Insert, NO_FLAGS => increment;
        c"Counts items several times each, and gives those that they push out of the top k";
        PER_ADD; &[KEY, INCREMENTS]),
    command!(c"topk.query", -3, Read, NO_FLAGS => query;
        c"Tests whether items are among the top k"; c"O(N) for N items"; &[KEY, ITEM_LIST]),
    command!(c"topk.count", -3, Read, NO_FLAGS => count;
        c"Estimates the counts of items"; PER_CELL; &[KEY, ITEM_LIST]),
    command!(c"topk.list", -2, Read, NO_FLAGS => list;
        c"Gives the top k items, most frequent first"; c"O(K*log K)";
        &[KEY, Element::word(c"withcount", c"WITHCOUNT").optional()]),
    command!(c"topk.info", 2, Read, FAST_ACL => info;
        c"Gives a sketch's k, width, depth and decay"; CONSTANT; &[KEY]),
];

const MAX_INCREMENT: i64 = 100_000;

/// The run of spaces is RedisBloom's.
const BAD_INCREMENT: &CStr = c"TopK: increment must be an integer greater or equal to 0                            and smaller or equal to 100,000";

fn reserve(call: &Call<'_>, keys: &mut Keys) -> Result {
    const NO_MEMORY: &CStr = c"ERR Insufficient memory to create topk data structure";
    const BAD_DECAY: &CStr = c"TopK: invalid decay value. must be '<= 1' & '> 0'";
    if is_rewritten(call) {
        return load_rewritten::<TopK>(call, keys);
    }
    if !matches!(call.args.len(), 3 | 6) {
        return Err(Error::Arity);
    }
    let Ok(Slot::Vacant(vacant)) = keys.write(call.key()) else {
        return Err(c"TopK: key already exists".into());
    };
    let mut shape = TopKShape::new(positive(&call.args[2], c"TopK: invalid k")?);
    if let [width, depth, decay] = &call.args[3..] {
        shape.width = positive(width, c"TopK: invalid width")?;
        shape.depth = positive(depth, c"TopK: invalid depth")?;
        shape.decay = real(decay)
            .filter(|&decay| decay > 0.0 && decay <= 1.0)
            .ok_or(BAD_DECAY)?;
    }
    vacant.fill(allocate(call, NO_MEMORY, NO_MEMORY, |budget| {
        TopK::new_within(shape, budget)
    })?);
    commit_ok(call, keys)
}

fn count_cells(sketch: &TopK, items: usize) {
    huge_pages::count(items * sketch.shape().depth as usize, || {
        vec![sketch.as_bytes()]
    });
}

fn add_and_reply(call: &Call<'_>, sketch: &mut TopK, items: &[(&[u8], u32)]) {
    sketch.add_each(items, |displaced| match displaced {
        Some(item) => call.reply_bytes(item),
        None => call.reply_null(),
    });
    count_cells(sketch, items.len());
}

fn add(call: &Call<'_>, keys: &mut Keys) -> Result {
    let (sketch, mut items) = (write(keys, call.key())?, Parsed::new());
    items.extend(call.args[2..].iter().map(|item| (item.as_ref(), 1)));
    call.reply_array(items.len());
    add_and_reply(call, sketch, &items);
    commit_verbatim(call, keys);
    Ok(())
}

/// A bad increment ends the batch, with an error as the last element. The items before it count.
fn increment(call: &Call<'_>, keys: &mut Keys) -> Result {
    let pairs = pairs(call)?;
    let (sketch, mut items) = (write(keys, call.key())?, Parsed::new());
    let parsed = parse_into(
        &mut items,
        pairs.iter().map(|[item, amount]| {
            let amount =
                integer(amount.as_ref()).filter(|amount| (0..=MAX_INCREMENT).contains(amount));
            Ok((item.as_ref(), amount.ok_or(BAD_INCREMENT)? as u32))
        }),
    );
    call.reply_array(items.len() + usize::from(parsed.is_err()));
    add_and_reply(call, sketch, &items);
    let Err(error) = parsed else {
        commit_verbatim(call, keys);
        return Ok(());
    };
    // A replica would take the error for a write that it had missed, so it gets the good part.
    let good_part = call.args[1..2 + 2 * items.len()].iter().map(Word::Arg);
    let replicate = |_: &Keys| call.replicate(c"TOPK.INCRBY", &[], good_part.clone());
    if !items.is_empty() {
        let replay = Replay::Commands(&replicate);
        commit(
            call,
            keys,
            call.key(),
            Write {
                replay,
                changed: true,
                ..Write::default()
            },
        );
    }
    error.reply(call);
    Ok(())
}

fn query(call: &Call<'_>, keys: &mut Keys) -> Result {
    let (sketch, items): (&TopK, _) = (read(keys, call.key())?, &call.args[2..]);
    call.reply_array(items.len());
    items
        .iter()
        .for_each(|item| call.reply_bool(sketch.contains(item)));
    Ok(())
}

fn count(call: &Call<'_>, keys: &mut Keys) -> Result {
    let (sketch, mut items): (&TopK, _) = (read(keys, call.key())?, Parsed::new());
    items.extend(call.args[2..].iter().map(Arg::as_ref));
    call.reply_array(items.len());
    sketch.count_each(&items, |count| call.reply_integer(count.into()));
    count_cells(sketch, items.len());
    Ok(())
}

fn list(call: &Call<'_>, keys: &mut Keys) -> Result {
    // RedisBloom takes any start of the word for it.
    let is_option = |word: &[u8]| {
        "WITHCOUNT"
            .get(..word.len())
            .is_some_and(|start| is(word, start))
    };
    let with_counts = match &call.args[2..] {
        [] => false,
        [word] if is_option(word.as_ref()) => true,
        [_] => return Err(c"WITHCOUNT keyword expected".into()),
        _ => return Err(Error::Arity),
    };
    let list = read::<TopK>(keys, call.key())?.list();
    call.reply_array(list.len() * if with_counts { 2 } else { 1 });
    for (item, count) in list {
        call.reply_bytes(item);
        if with_counts {
            call.reply_integer(count.into());
        }
    }
    Ok(())
}

fn info(call: &Call<'_>, keys: &mut Keys) -> Result {
    let shape = read::<TopK>(keys, call.key())?.shape();
    reply_map(
        call,
        &[
            (c"k", Field::Count(shape.k.into())),
            (c"width", Field::Count(shape.width.into())),
            (c"depth", Field::Count(shape.depth.into())),
            (c"decay", Field::Real(shape.decay)),
        ],
    );
    Ok(())
}
