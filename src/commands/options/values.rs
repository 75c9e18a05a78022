//! The values of options, with each command's own error texts.

use std::ffi::CStr;

use super::Verb;
use crate::commands::error::{Error, Result};
use crate::host::parse_double;
use stackbloom_core::base::{Format, MAX_CAPACITY, MAX_EXPANSION, MAX_RATE};

pub const RATE_RANGE: &str = "(0.000000, 1.000000)";

/// A whole number in the one spelling that the server takes.
pub fn integer(text: &[u8]) -> Option<i64> {
    let canonical = matches!(text, [b'0'] | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..]);
    str::from_utf8(text)
        .ok()
        .filter(|_| canonical)?
        .parse()
        .ok()
}

pub fn format_name(format: Format) -> &'static str {
    match format {
        Format::Native => "native",
        Format::RedisBloom => "redisbloom",
    }
}

pub fn format_named(text: &[u8]) -> Option<Format> {
    let named = |&format: &Format| is(text, format_name(format));
    [Format::Native, Format::RedisBloom].into_iter().find(named)
}

pub fn is(text: &[u8], word: &str) -> bool {
    text.eq_ignore_ascii_case(word.as_bytes())
}

/// A whole number from `least` to `most`.
fn ranged<N: TryFrom<u64>>(
    text: &[u8],
    (least, most): (u64, u64),
    not_a_number: Option<&'static CStr>,
    out_of_range: impl FnOnce(String) -> String,
) -> Result<N> {
    let number = integer(text);
    if let (None, Some(error)) = (number, not_a_number) {
        return Err(error.into());
    }
    let number = number.and_then(|number| u64::try_from(number).ok());
    let number = number.filter(|number| (least..=most).contains(number));
    let number = number.and_then(|number| N::try_from(number).ok());
    number.ok_or_else(|| Error::made(out_of_range(format!("[{least}, {most}]"))))
}

/// The value of an option that RedisBloom does not have.
pub fn own_number<N: TryFrom<u64>>(name: &str, text: &[u8], range: (u64, u64)) -> Result<N> {
    ranged(text, range, None, |range| {
        format!("ERR {name} must be a whole number in the range {range}")
    })
}

/// The value of an option of `CF.RESERVE`.
pub fn cuckoo_number<N: TryFrom<u64>>(name: &str, text: &[u8], range: (u64, u64)) -> Result<N> {
    integer(text).ok_or_else(|| Error::made(format!("Couldn't parse {name}")))?;
    ranged(text, range, None, |range| {
        format!("{name}: value must be in the range {range}")
    })
}

pub fn rate(verb: Verb, text: &[u8]) -> Result<f64> {
    match (parse_double(text), verb) {
        (Some(rate), _) if rate > 0.0 && rate < 1.0 => Ok(rate.min(MAX_RATE)),
        (_, Verb::Insert | Verb::BulkAdd) => Err(c"Bad error rate".into()),
        (None, _) => Err(c"ERR bad error rate".into()),
        _ => Err(Error::made(format!(
            "ERR error rate must be in the range {RATE_RANGE}"
        ))),
    }
}

pub fn capacity(verb: Verb, text: &[u8]) -> Result<u64> {
    let range = (1, MAX_CAPACITY);
    match verb {
        // The range depends on the bucket size, so it is checked later.
        Verb::CuckooReserve | Verb::CuckooInsert => Ok(integer(text)
            .ok_or(c"Bad capacity")?
            .try_into()
            .unwrap_or(0)),
        Verb::Insert | Verb::BulkAdd => ranged(text, range, None, |_| "Bad capacity".into()),
        _ => ranged(text, range, Some(c"ERR bad capacity"), |range| {
            format!("ERR capacity must be in the range {range}")
        }),
    }
}

pub fn expansion(verb: Verb, text: &[u8]) -> Result<u16> {
    let range = (0, MAX_EXPANSION.into());
    match verb {
        Verb::CuckooReserve => cuckoo_number("EXPANSION", text, range),
        Verb::Insert | Verb::BulkAdd => ranged(text, range, None, |_| "Bad expansion".into()),
        _ => ranged(text, range, Some(c"ERR bad expansion"), |range| {
            format!("ERR expansion must be in the range {range}")
        }),
    }
}
