//! A call's options and items, read by the rules of whoever sent it.

use super::error::Result;
use super::items::Bulk;
use super::options::{Options, Verb};
use crate::host::{Arg, Call};

/// The options of a `RESERVE`. Ours travel as headers, so one from a primary or an AOF is
/// RedisBloom's.
pub fn of_reserve(call: &Call<'_>, verb: Verb, replayed: bool) -> Result<Options> {
    match replayed {
        true => Options::parse_as_redisbloom(verb, &call.args[1..]),
        false => Options::parse(verb, &call.args[2..]),
    }
    .map(|(options, _)| options)
}

/// The options and items of an `INSERT`. Where we and RedisBloom both take its words, they mean
/// the same.
#[inline]
pub fn of_insert<'a>(call: &Call<'a>, verb: Verb) -> Result<(Options, &'a [Arg])> {
    match Options::parse(verb, &call.args[2..]) {
        Err(_) if call.is_replayed() => Options::parse_as_redisbloom(verb, &call.args[1..]),
        parsed => parsed,
    }
}

/// The options and the data of a bulk command. `buffer` holds data that had to be rewritten.
pub fn of_bulk<'a>(
    call: &Call<'a>,
    verb: Verb,
    buffer: &'a mut Vec<u8>,
) -> Result<(Options, Bulk<'a>)> {
    let (words, data) = call.args[2..].split_at(call.args.len() - 3);
    let (options, _) = Options::parse(verb, words)?;
    let bulk = Bulk::new(options.layout, data[0].as_ref())?;
    Ok((
        options,
        if options.trim {
            bulk.trimmed(buffer)?
        } else {
            bulk
        },
    ))
}
