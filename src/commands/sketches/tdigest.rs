//! `TDIGEST.*`, but for its merge: quantiles and ranks of numbers.

use std::cell::RefMut;
use std::ffi::CStr;

use stackbloom_core::sketch::TDigest;

use super::creation::{allocate, is_rewritten, load_rewritten};
use super::shared::{Parsed, commit_ok, parse_into, read, real, write};
use super::value::DigestCell;
use crate::commands::fields::{Field, reply_map};
use crate::commands::table::{CONSTANT, Command, NO_FLAGS, command};
use crate::error::{Error, Result};
use crate::host::{Arg, Call, DONT_CACHE, FAST_ACL, Keys, Slot};
use crate::syntax::Element;
use crate::syntax::elements::KEY;
use crate::words::{integer, is};

pub const COMPRESSION: Element = Element::integer(c"compression")
    .after(c"COMPRESSION")
    .optional();
const VALUES: Element = Element::double(c"value").repeated();
const RANKS: Element = Element::integer(c"rank").repeated();
const PER_ESTIMATE: &CStr = c"O(N*C) for N estimates and a compression of C";

pub const COMMANDS: &[Command] = &[
    command!(c"tdigest.create", -2, Insert, FAST_ACL => create;
        c"Makes a sketch that estimates quantiles"; CONSTANT; &[KEY, COMPRESSION]),
    command!(c"tdigest.reset", 2, Insert, FAST_ACL => reset;
        c"Forgets all of a sketch's values"; CONSTANT; &[KEY]),
    command!(c"tdigest.add", -3, Insert, NO_FLAGS => add;
        c"Adds values"; c"O(N*log C) for N values and a compression of C"; &[KEY, VALUES]),
    command!(c"tdigest.min", 2, Read, FAST_ACL => |call, keys| extreme(call, keys, TDigest::min);
        c"Gives the least value"; CONSTANT; &[KEY]),
    command!(c"tdigest.max", 2, Read, FAST_ACL => |call, keys| extreme(call, keys, TDigest::max);
        c"Gives the greatest value"; CONSTANT; &[KEY]),
    command!(c"tdigest.quantile", -3, Read, FAST_ACL =>
        |call, keys| estimate(call, keys, parse_quantile, TDigest::quantile, reply_real);
        c"Estimates the value below which each given fraction of the values lie"; PER_ESTIMATE;
        &[KEY, Element::double(c"quantile").repeated()]),
    command!(c"tdigest.cdf", -3, Read, FAST_ACL =>
        |call, keys| estimate(call, keys, parse_cdf_value, TDigest::cdf, reply_real);
        c"Estimates the fraction of the values that lie below each given one"; PER_ESTIMATE;
        &[KEY, VALUES]),
    command!(c"tdigest.rank", -3, Read, FAST_ACL =>
        |call, keys| estimate(call, keys, parse_ranked_value, TDigest::rank, reply_rank);
        c"Estimates how many values lie below each given one"; PER_ESTIMATE; &[KEY, VALUES]),
    command!(c"tdigest.revrank", -3, Read, FAST_ACL =>
        |call, keys| estimate(call, keys, parse_ranked_value, TDigest::reverse_rank, reply_rank);
        c"Estimates how many values lie above each given one"; PER_ESTIMATE; &[KEY, VALUES]),
    command!(c"tdigest.byrank", -3, Read, FAST_ACL =>
        |call, keys| estimate(call, keys, parse_rank, TDigest::value_at_rank, reply_real);
        c"Estimates the value at each rank, counted from the least"; PER_ESTIMATE; &[KEY, RANKS]),
    command!(c"tdigest.byrevrank", -3, Read, FAST_ACL =>
        |call, keys| estimate(call, keys, parse_rank, TDigest::value_at_reverse_rank, reply_real);
        c"Estimates the value at each rank, counted from the greatest"; PER_ESTIMATE; &[KEY, RANKS]),
    command!(c"tdigest.trimmed_mean", 4, Read, NO_FLAGS => trimmed_mean;
        c"Estimates the mean of the values between two quantiles"; c"O(C) for a compression of C";
        &[KEY, Element::double(c"low"), Element::double(c"high")]),
    command!(c"tdigest.info", 2, Read, FAST_ACL | DONT_CACHE => info;
        c"Gives a sketch's compression, size and number of values"; CONSTANT; &[KEY]),
];

pub const WRONG_KEYWORD: &CStr = c"ERR T-Digest: wrong keyword";
pub const OVERFLOW: &CStr = c"ERR T-Digest: overflow detected";
const BAD_COMPRESSION: &CStr = c"ERR T-Digest: error parsing compression parameter";

pub fn is_compression(word: &Arg) -> bool {
    is(word.as_ref(), "COMPRESSION")
}

pub fn parse_compression(arg: &Arg) -> Result<u64> {
    match integer(arg.as_ref()).ok_or(BAD_COMPRESSION)? {
        compression @ 1.. => Ok(compression as u64),
        _ => Err(c"ERR T-Digest: compression parameter needs to be a positive integer".into()),
    }
}

#[inline(always)]
fn open<'a>(call: &Call<'_>, keys: &'a Keys) -> Result<RefMut<'a, TDigest>> {
    Ok(read::<DigestCell>(keys, call.key())?.0.borrow_mut())
}

fn create(call: &Call<'_>, keys: &mut Keys) -> Result {
    const NO_MEMORY: &CStr = c"ERR T-Digest: allocation failed";
    if is_rewritten(call) {
        return load_rewritten::<DigestCell>(call, keys);
    }
    if !matches!(call.args.len(), 2 | 4) {
        return Err(Error::Arity);
    }
    let Slot::Vacant(vacant) = keys.write(call.key())? else {
        return Err(c"ERR T-Digest: key already exists".into());
    };
    let compression = match &call.args[2..] {
        [] => 100,
        [word, value] if is_compression(word) => parse_compression(value)?,
        [_, word] if is_compression(word) => return Err(BAD_COMPRESSION.into()),
        _ => return Err(WRONG_KEYWORD.into()),
    };
    vacant.fill(allocate(call, NO_MEMORY, NO_MEMORY, |budget| {
        TDigest::new_within(compression, budget).map(DigestCell::from)
    })?);
    commit_ok(call, keys)
}

fn reset(call: &Call<'_>, keys: &mut Keys) -> Result {
    write::<DigestCell>(keys, call.key())?.0.get_mut().reset();
    commit_ok(call, keys)
}

fn add(call: &Call<'_>, keys: &mut Keys) -> Result {
    let (digest, mut values): (&mut DigestCell, _) = (write(keys, call.key())?, Parsed::new());
    parse_into(
        &mut values,
        call.args[2..].iter().map(|arg| {
            match real(arg).ok_or(c"ERR T-Digest: error parsing val parameter")? {
                value if value.is_finite() => Ok(value),
                _ => Err(c"ERR T-Digest: val parameter needs to be a finite number".into()),
            }
        }),
    )?;
    digest.0.get_mut().add(&values).or(Err(OVERFLOW))?;
    commit_ok(call, keys)
}

fn reply_real(call: &Call<'_>, estimate: Option<f64>) {
    call.reply_double(estimate.unwrap_or(f64::NAN));
}

fn reply_rank(call: &Call<'_>, rank: Option<i64>) {
    call.reply_integer(rank.unwrap_or(-2));
}

fn extreme(call: &Call<'_>, keys: &mut Keys, which: fn(&TDigest) -> Option<f64>) -> Result {
    reply_real(call, which(&*open(call, keys)?));
    Ok(())
}

/// Parses all arguments after the key, and then answers each.
fn estimate<Question: Copy, Answer>(
    call: &Call<'_>,
    keys: &mut Keys,
    parse: impl Fn(&Arg) -> Result<Question>,
    answer: impl Fn(&mut TDigest, Question) -> Answer,
    reply: impl Fn(&Call<'_>, Answer),
) -> Result {
    let (mut digest, mut questions) = (open(call, keys)?, Parsed::new());
    parse_into(&mut questions, call.args[2..].iter().map(parse))?;
    call.reply_array(questions.len());
    questions
        .iter()
        .for_each(|&question| reply(call, answer(&mut digest, question)));
    Ok(())
}

fn is_fraction(number: f64) -> bool {
    (0.0..=1.0).contains(&number)
}

fn parse_quantile(arg: &Arg) -> Result<f64> {
    match real(arg).ok_or(c"ERR T-Digest: error parsing quantile")? {
        quantile if is_fraction(quantile) => Ok(quantile),
        _ => Err(c"ERR T-Digest: quantile should be in [0,1]".into()),
    }
}

fn parse_cdf_value(arg: &Arg) -> Result<f64> {
    Ok(real(arg).ok_or(c"ERR T-Digest: error parsing cdf")?)
}

fn parse_ranked_value(arg: &Arg) -> Result<f64> {
    Ok(real(arg).ok_or(c"ERR T-Digest: error parsing value")?)
}

fn parse_rank(arg: &Arg) -> Result<u64> {
    let rank = integer(arg.as_ref()).ok_or(c"ERR T-Digest: error parsing rank")?;
    Ok(u64::try_from(rank).or(Err(c"ERR T-Digest: rank needs to be non negative"))?)
}

fn trimmed_mean(call: &Call<'_>, keys: &mut Keys) -> Result {
    let mut digest = open(call, keys)?;
    let low = real(&call.args[2]).ok_or(c"ERR T-Digest: error parsing low_cut_percentile")?;
    let high = real(&call.args[3]).ok_or(c"ERR T-Digest: error parsing high_cut_percentile")?;
    if !(is_fraction(low) && is_fraction(high)) {
        return Err(
            c"ERR T-Digest: low_cut_percentile and high_cut_percentile should be in [0,1]".into(),
        );
    }
    if low >= high {
        return Err(
            c"ERR T-Digest: low_cut_percentile should be lower than high_cut_percentile".into(),
        );
    }
    reply_real(call, digest.trimmed_mean(low, high));
    Ok(())
}

fn info(call: &Call<'_>, keys: &mut Keys) -> Result {
    let digest = open(call, keys)?;
    let info = digest.info();
    reply_map(
        call,
        &[
            (c"Compression", Field::Count(digest.compression())),
            (c"Capacity", Field::Count(info.capacity)),
            (c"Merged nodes", Field::Count(info.merged_centroids)),
            (c"Unmerged nodes", Field::Count(info.unmerged_centroids)),
            (c"Merged weight", Field::Count(info.merged_weight)),
            (c"Unmerged weight", Field::Count(info.unmerged_weight)),
            (c"Observations", Field::Count(digest.count())),
            (c"Total compressions", Field::Count(info.compressions)),
            // RedisBloom's figure, which is what a full digest takes.
            (c"Memory usage", Field::Count(80 + 16 * info.capacity)),
        ],
    );
    Ok(())
}
