//! Users' words: reading them as the server does, and quoting them safely.

use stackbloom_core::Format;

/// RedisBloom's wording for the range of error rates.
pub const RATE_RANGE: &str = "(0.000000, 1.000000)";

/// Whether `text` is `word`, in any case.
#[inline]
pub fn is(text: &[u8], word: &str) -> bool {
    text.eq_ignore_ascii_case(word.as_bytes())
}

/// A whole number in the one spelling that the server takes.
pub fn integer(text: &[u8]) -> Option<i64> {
    let canonical = matches!(text, [b'0'] | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..]);
    let text = str::from_utf8(text).ok().filter(|_| canonical)?;
    text.parse().ok()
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

/// A user's word, made safe for one line of an error reply or a log.
pub fn quoted(word: &[u8]) -> String {
    const MAX_BYTES: usize = 64;
    let mut text = String::from("'");
    for part in word[..word.len().min(MAX_BYTES)].utf8_chunks() {
        text.extend(part.valid().escape_debug());
        text.extend(part.invalid().escape_ascii().map(char::from));
    }
    text + if word.len() > MAX_BYTES { "...'" } else { "'" }
}
