//! Error replies. Those that RedisBloom also has keep its exact text, because clients match on it.

use std::ffi::{CStr, CString};

use super::config;
use crate::host::{Call, WrongType};
use stackbloom_core::base::{Limit, Refusal};

#[derive(Debug)]
pub enum Error {
    Arity,
    Fixed(&'static CStr),
    Made(CString),
}

pub type Result<T = ()> = std::result::Result<T, Error>;

pub const NOT_FOUND: Error = Error::Fixed(c"ERR not found");
pub const EXISTS: Error = Error::Fixed(c"ERR item exists");
pub const UNFINISHED: Error =
    Error::Fixed(c"ERR the filter is still being loaded: some of its chunks have not arrived");

impl Error {
    pub fn made(text: String) -> Self {
        Self::Made(CString::new(text).unwrap_or_default())
    }

    pub fn rate_below(least: f64) -> Self {
        Self::made(format!("ERR error rate must be at least {least:e}"))
    }

    pub fn text(&self) -> String {
        match self {
            Self::Arity => "ERR wrong number of arguments".into(),
            Self::Fixed(text) => text.to_string_lossy().into(),
            Self::Made(text) => text.to_string_lossy().into(),
        }
    }

    pub(super) fn reply(&self, call: &Call<'_>) {
        match self {
            Self::Arity => call.reply_wrong_arity(),
            Self::Fixed(text) => call.reply_error(text),
            Self::Made(text) => call.reply_error(text),
        }
    }
}

impl From<&'static CStr> for Error {
    fn from(text: &'static CStr) -> Self {
        Self::Fixed(text)
    }
}

impl From<WrongType> for Error {
    fn from(_: WrongType) -> Self {
        c"WRONGTYPE Operation against a key holding the wrong kind of value".into()
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let (bytes, limit) = match refusal {
            Refusal::Full => return c"ERR non scaling filter is full".into(),
            Refusal::CannotGrow => return c"ERR problem inserting into filter".into(),
            Refusal::TooManyLayers => return c"Maximum expansions reached".into(),
            Refusal::Memory { bytes, limit } => (bytes, limit),
        };
        let limit = match limit {
            Limit::PerFilter => format!("bf-max-filter-bytes ({})", config::MAX_FILTER_BYTES.get()),
            Limit::Server => "what maxmemory leaves for it".into(),
            Limit::Machine => "the memory of this machine or container".into(),
        };
        Self::made(format!(
            "ERR not enough memory: the filter would take {bytes} bytes, past {limit}"
        ))
    }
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
