//! `TDIGEST.MERGE`.
//!
//! RedisBloom's drops the destination's time to live, and ours keeps it. Either may be the other's
//! primary or have written its AOF. So a replayed merge means what RedisBloom's does, and our
//! primary follows it with the expiry.

use std::ffi::CStr;

use stackbloom_core::sketch::TDigest;

use super::creation::allocate;
use super::shared::{DESTINATION, SOURCE_COUNT, SOURCES, commit_ok, read};
use super::tdigest::{COMPRESSION, OVERFLOW, WRONG_KEYWORD, is_compression, parse_compression};
use super::value::{DigestCell, SketchValue};
use crate::commands::table::{Command, NO_FLAGS, command};
use crate::error::{Error, Result};
use crate::host::{Arg, Call, Keys, Slot, Word};
use crate::replication::{Replay, Write, check_expiry, commit};
use crate::syntax::Element;
use crate::words::{integer, is};

const OVERRIDE: Element = Element::word(c"override", c"OVERRIDE").optional();

pub const COMMANDS: &[Command] = &[
    command!(c"tdigest.merge", -4, MergeCounted, NO_FLAGS => merge;
        c"Adds the values of sketches to another"; c"O(N*C*log C) for N sketches of compression C";
        &[DESTINATION, SOURCE_COUNT, SOURCES, COMPRESSION, OVERRIDE]),
];

struct Request<'a> {
    sources: &'a [Arg],
    compression: Option<u64>,
    overrides: bool,
}

fn parse<'a>(call: &Call<'a>) -> Result<Request<'a>> {
    let count = integer(call.args[2].as_ref()).ok_or(c"ERR T-Digest: error parsing numkeys")?;
    if count < 1 {
        return Err(c"ERR T-Digest: numkeys needs to be a positive integer".into());
    }
    let (sources, options) = call.args[3..]
        .split_at_checked(count as usize)
        .ok_or(Error::Arity)?;
    let compression = match options.iter().position(is_compression) {
        Some(at) => Some(parse_compression(options.get(at + 1).ok_or(Error::Arity)?)?),
        None => None,
    };
    let overrides = options
        .iter()
        .filter(|word| is(word.as_ref(), "OVERRIDE"))
        .count();
    // RedisBloom ignores other words beside an option, so its replication stream can have them.
    let known = overrides + 2 * usize::from(compression.is_some());
    if known < options.len() && !call.is_replayed() {
        return Err(WRONG_KEYWORD.into());
    }
    Ok(Request {
        sources,
        compression,
        overrides: overrides > 0,
    })
}

fn merge(call: &Call<'_>, keys: &mut Keys) -> Result {
    const NO_MEMORY: &CStr = c"ERR T-Digest: allocation of destination digest failed";
    let key = call.key();
    let existing = keys
        .read::<SketchValue<DigestCell>>(key)?
        .map(|value| &value.0);
    let request = parse(call)?;
    let kept = existing.filter(|_| !request.overrides);
    let sources = request.sources.iter().map(|source| read(keys, source));
    let inputs = kept.map(Ok).into_iter().chain(sources);
    let inputs: Vec<&DigestCell> = inputs.collect::<Result<_>>()?;
    let expires = existing.is_some() && keys.expiry(key).is_some();
    let keeps_expiry = expires && !call.is_replayed();
    if keeps_expiry {
        check_expiry()?;
    }

    let compression_of = |input: &DigestCell| input.0.borrow().compression();
    let greatest = inputs.iter().copied().map(compression_of).fold(0, u64::max);
    let compression = request
        .compression
        .or(kept.map(compression_of))
        .unwrap_or(greatest);
    let mut merged = allocate(call, NO_MEMORY, NO_MEMORY, |budget| {
        TDigest::new_within(compression, budget).map(DigestCell::from)
    })?;
    let SketchValue(DigestCell(digest)) = &mut merged;
    for DigestCell(input) in inputs {
        digest
            .get_mut()
            .merge(&mut input.borrow_mut())
            .or(Err(OVERFLOW))?;
    }
    match keys.write(key)? {
        Slot::Filled(value) => *value = merged,
        Slot::Vacant(vacant) => _ = vacant.fill(merged),
    }

    if !keeps_expiry {
        if expires {
            keys.persist(key);
        }
        return commit_ok(call, keys);
    }
    let replay = Replay::Commands(&|keys| {
        call.replicate(c"TDIGEST.MERGE", &[], call.args[1..].iter().map(Word::Arg));
        let expiry = keys.expiry(key).map(Word::Number);
        call.replicate(c"PEXPIREAT", &[Word::Arg(key)], expiry);
    });
    commit(
        call,
        keys,
        key,
        Write {
            replay,
            changed: true,
            ..Write::default()
        },
    );
    call.reply_status(c"OK");
    Ok(())
}
