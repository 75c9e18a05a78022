//! Error replies. Those that RedisBloom also has keep its exact text, because clients match on it.

use std::ffi::{CStr, CString};

use crate::host::{Call, WrongType};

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

    pub fn text(&self) -> String {
        match self {
            Self::Arity => "ERR wrong number of arguments".into(),
            Self::Fixed(text) => text.to_string_lossy().into(),
            Self::Made(text) => text.to_string_lossy().into(),
        }
    }

    pub fn reply(&self, call: &Call<'_>) {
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
