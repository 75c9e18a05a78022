//! Replies that are maps of named figures.

use std::ffi::CStr;

use crate::host::Call;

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
