//! Replies that are maps of named figures, and the arguments that choose among them.

use std::ffi::CStr;

use crate::error::{Error, Result};
use crate::host::Call;
use crate::syntax::Element;
use crate::syntax::elements::KEY;
use crate::words::{is, quoted};

/// The syntax of both `STATS` commands.
pub const STATS: &[Element] = &[KEY, Element::word(c"layers", c"LAYERS").optional()];

/// The one word that may follow the key.
pub fn optional_word<'a>(call: &Call<'a>) -> Result<Option<&'a [u8]>> {
    match &call.args[2..] {
        [] => Ok(None),
        [word] => Ok(Some(word.as_ref())),
        _ => Err(Error::Arity),
    }
}

pub fn wants_layers(call: &Call<'_>) -> Result<bool> {
    match optional_word(call)? {
        Some(word) if !is(word, "LAYERS") => {
            Err(Error::made(format!("ERR unknown option {}", quoted(word))))
        }
        word => Ok(word.is_some()),
    }
}

#[derive(Clone, Copy)]
pub enum Field<'a> {
    Count(u64),
    Counts(&'a [u32]),
    Real(f64),
    Flag(bool),
    Text(&'a str),
    Absent,
}

impl Field<'_> {
    pub fn count_if_any(count: Option<u64>) -> Self {
        count.map_or(Self::Absent, Self::Count)
    }

    pub fn bits_per_item(bytes: u64, items: u64) -> Self {
        match items {
            0 => Self::Absent,
            _ => Self::Real(8.0 * bytes as f64 / items as f64),
        }
    }

    #[inline]
    pub fn reply(self, call: &Call<'_>) {
        match self {
            Self::Count(count) => call.reply_count(count),
            Self::Counts(counts) => {
                call.reply_array(counts.len());
                counts
                    .iter()
                    .for_each(|&count| call.reply_integer(count.into()));
            }
            Self::Real(number) => call.reply_double(number),
            Self::Flag(flag) => call.reply_bool(flag),
            Self::Text(text) => call.reply_bytes(text.as_bytes()),
            Self::Absent => call.reply_null(),
        }
    }
}

#[inline]
pub fn reply_map(call: &Call<'_>, fields: &[(&CStr, Field<'_>)]) {
    call.reply_map(fields.len());
    for (name, field) in fields {
        call.reply_status(name);
        field.reply(call);
    }
}
