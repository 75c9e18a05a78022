//! The commands that carry a write to replicas and the AOF when it can't go as it came.

use std::ffi::CStr;

use smallvec::SmallVec;
use stackbloom_core::store::HEADER_ITERATOR;
use stackbloom_core::{Item, Outcome};

use crate::host::{Arg, Call, Keys, Word};
use crate::syntax::bulk::{Bulk, Layout};
use crate::types::{FilterType, FilterValue};

pub fn header<F: FilterType>(call: &Call<'_>, header: &[u8]) {
    call.replicate_chunk(F::LOAD_CHUNK, call.key(), HEADER_ITERATOR, header);
}

/// The key's filter, as its header and chunks.
pub fn whole_filter<F: FilterType>(call: &Call<'_>, keys: &Keys) {
    if let Ok(Some(value)) = keys.read::<FilterValue<F>>(call.key()) {
        let send =
            |iterator, data: &_| call.replicate_chunk(F::LOAD_CHUNK, call.key(), iterator, data);
        value.for_each_chunk(send);
    }
}

/// A command's items, in either form that they come in.
pub trait Items<'a>: IntoIterator<Item: Item> + Clone {
    /// The items as bulk data, if they came so. RedisBloom has no command for that form.
    fn bulk(&self) -> Option<Bulk<'a>>;

    /// Each position's item as an argument.
    fn words(self) -> impl Iterator<Item = Option<Word<'a>>>;
}

impl<'a> Items<'a> for &'a [Arg] {
    #[inline(always)]
    fn bulk(&self) -> Option<Bulk<'a>> {
        None
    }

    fn words(self) -> impl Iterator<Item = Option<Word<'a>>> {
        self.iter().map(|arg| Some(Word::Arg(arg)))
    }
}

impl<'a> Items<'a> for Bulk<'a> {
    fn bulk(&self) -> Option<Self> {
        Some(self.clone())
    }

    fn words(self) -> impl Iterator<Item = Option<Word<'a>>> {
        self.map(|item| item.0.map(Word::Bytes))
    }
}

/// Sends `command key options items`, in commands of at most `batch` items.
pub fn items<'a>(
    call: &Call<'a>,
    (command, batch): (&CStr, usize),
    options: impl Iterator<Item = Word<'a>>,
    items: impl Iterator<Item = Word<'a>>,
) {
    let head: SmallVec<[_; 6]> = [Word::Arg(call.key())].into_iter().chain(options).collect();
    let mut items = items.peekable();
    while items.peek().is_some() {
        call.replicate(command, &head, items.by_ref().take(batch));
    }
}

/// Sends `command key options layout data`, with the part of the data that the filter took.
pub fn bulk<'a>(
    call: &Call<'a>,
    command: &CStr,
    options: impl Iterator<Item = Word<'a>>,
    mut bulk: Bulk<'a>,
    outcome: &Outcome,
) {
    if outcome.refusal.is_some() {
        bulk = bulk.first(outcome.answers.len());
    }
    let layout: &[Word<'_>] = match bulk.layout {
        Layout::Width(width) => &[Word::Bytes(b"WIDTH"), Word::Number(width as u64)],
        Layout::Lines => &[Word::Bytes(b"LINES")],
        Layout::Prefixed => &[Word::Bytes(b"PREFIXED")],
    };
    let words = options
        .chain(layout.iter().copied())
        .chain([Word::Bytes(bulk.data)]);
    call.replicate(command, &[Word::Arg(call.key())], words);
}
