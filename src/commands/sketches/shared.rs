//! What the commands of all three sketches do alike.

use std::ffi::CStr;

use smallvec::SmallVec;

use super::value::{SketchType, SketchValue};
use crate::error::{Error, Result};
use crate::host::{Arg, Call, Keys, Slot, parse_double_in_range};
use crate::replication::{Write, commit};
use crate::syntax::Element;
use crate::words::integer;

pub const INCREMENTS: Element = Element::string(c"item increment").repeated();
pub const DESTINATION: Element = Element::key(c"destination");
pub const SOURCE_COUNT: Element = Element::integer(c"numkeys");
pub const SOURCES: Element = Element::key(c"source").repeated();

pub const PER_CELL: &CStr = c"O(N*D) for N items and a depth of D";

/// A command's parsed arguments. Those of a usual batch need no allocation.
pub type Parsed<T> = SmallVec<[T; 128]>;

/// Pushes each result, up to the first error. The list is large, so it is filled in place.
#[inline(always)]
pub fn parse_into<T>(
    list: &mut Parsed<T>,
    results: impl ExactSizeIterator<Item = Result<T>>,
) -> Result {
    list.reserve(results.len());
    for result in results {
        list.push(result?);
    }
    Ok(())
}

#[inline(always)]
pub fn read<'a, S: SketchType>(keys: &'a Keys, key: &Arg) -> Result<&'a S> {
    Ok(&keys.read::<SketchValue<S>>(key)?.ok_or(S::MISSING)?.0)
}

#[inline(always)]
pub fn write<'a, S: SketchType>(keys: &'a mut Keys, key: &Arg) -> Result<&'a mut S> {
    match keys.write::<SketchValue<S>>(key)? {
        Slot::Filled(value) => Ok(&mut value.0),
        Slot::Vacant(_) => Err(S::MISSING.into()),
    }
}

/// The `item increment` pairs after the key.
pub fn pairs<'a>(call: &Call<'a>) -> Result<&'a [[Arg; 2]]> {
    match call.args[2..].as_chunks() {
        (pairs, []) => Ok(pairs),
        _ => Err(Error::Arity),
    }
}

/// A whole number from 1 up to the most that `T` holds.
pub fn positive<T: TryFrom<i64>>(arg: &Arg, fault: &'static CStr) -> Result<T> {
    let number = integer(arg.as_ref()).filter(|&number| number > 0);
    Ok(number
        .and_then(|number| T::try_from(number).ok())
        .ok_or(fault)?)
}

#[inline]
pub fn real(arg: &Arg) -> Option<f64> {
    parse_double_in_range(arg.as_ref())
}

/// Commits a write that is replicated as it came. RedisBloom's sketches send no keyspace events.
#[inline(always)]
pub fn commit_verbatim(call: &Call<'_>, keys: &mut Keys) {
    commit(
        call,
        keys,
        call.key(),
        Write {
            changed: true,
            ..Write::default()
        },
    );
}

#[inline]
pub fn commit_ok(call: &Call<'_>, keys: &mut Keys) -> Result {
    commit_verbatim(call, keys);
    call.reply_status(c"OK");
    Ok(())
}
