//! `BF.EXISTSIN`, which looks items up in many filters at once.

use stackbloom_core::BloomFilter;
use stackbloom_core::store::find_in_each;

use crate::commands::table::{Command, NO_FLAGS, command};
use crate::error::{Error, Result};
use crate::host::{Arg, Call, Keys};
use crate::syntax::Element;
use crate::syntax::elements::{ITEM_LIST, ITEMS, KEY};
use crate::types::FilterValue;
use crate::words::{integer, is};

const ANY: Element = Element::word(c"any", c"ANY").optional();

/// Keys times items. It bounds the time and the reply, which a short command could make huge.
const MAX_LOOKUPS: usize = 1 << 24;

pub const COMMANDS: &[Command] = &[
    command!(c"bf.existsin", -5, ReadCounted, NO_FLAGS => exists_in;
    c"Tells which of several filters may hold each item"; c"O(N*L) for N items and L layers in all";
    &[Element::integer(c"numkeys"), KEY.repeated(), ANY, ITEMS, ITEM_LIST]),
];

/// The keys, whether `ANY` was given, and the items.
fn arguments<'a>(call: &Call<'a>) -> Result<(&'a [Arg], bool, &'a [Arg])> {
    let count = integer(call.args[1].as_ref()).and_then(|count| usize::try_from(count).ok());
    let count = count
        .filter(|&count| count > 0)
        .ok_or(c"ERR numkeys must be a whole number from 1")?;
    let (names, rest) = call.args[2..].split_at_checked(count).unwrap_or_default();
    let any = rest.first().is_some_and(|word| is(word.as_ref(), "ANY"));
    match &rest[usize::from(any)..] {
        [word, items @ ..] if is(word.as_ref(), "ITEMS") && !items.is_empty() => {
            Ok((names, any, items))
        }
        _ => {
            Err(c"ERR after numkeys keys, and ANY if it is wanted, give ITEMS and the items".into())
        }
    }
}

fn exists_in(call: &Call<'_>, keys: &mut Keys) -> Result {
    let (names, any, items) = arguments(call)?;
    if names.len().saturating_mul(items.len()) > MAX_LOOKUPS {
        return Err(Error::made(format!(
            "ERR keys times items may be {MAX_LOOKUPS} at most; send fewer items in a call"
        )));
    }
    let mut filters = Vec::with_capacity(names.len());
    let values = keys.read_each::<FilterValue<BloomFilter>>(names)?;
    for (position, value) in values.into_iter().enumerate() {
        if let Some(value) = value {
            filters.push((position, value.readable()?, value.now_ms()));
        }
    }
    call.reply_array(items.len());
    if any {
        let mut found = vec![false; items.len()];
        find_in_each(filters, items, |_, item| found[item] = true);
        found
            .into_iter()
            .for_each(|is_found| call.reply_bool(is_found));
    } else {
        let mut holders = vec![Vec::new(); items.len()];
        find_in_each(filters, items, |position, item| {
            holders[item].push(position as u32)
        });
        for positions in holders {
            call.reply_array(positions.len());
            positions
                .into_iter()
                .for_each(|position| call.reply_integer(position.into()));
        }
    }
    Ok(())
}
