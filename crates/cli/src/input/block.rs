//! A run of whole lines, and the items in it.

use std::borrow::Cow;
use std::ops::{AddAssign, Range};
use std::sync::Arc;

use icu_normalizer::ComposingNormalizerBorrowed;

use super::line_ends::LineEnds;
use super::syntax::{Syntax, trim};

/// Blocks are read in about this size. A block is one round trip to a server.
pub const BLOCK_BYTES: usize = 1 << 20;

/// The longest line or CSV row.
pub const MAX_LINE_BYTES: usize = 1 << 20;

const NFC: ComposingNormalizerBorrowed<'static> = ComposingNormalizerBorrowed::new_nfc();

/// What was done to the input on the way to its items.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub trimmed: u64,
    /// Lines or cells that hold no item.
    pub empty: u64,
    /// Items that look like others, but have letters and accents apart.
    pub decomposed: u64,
    /// CSV rows that were skipped because they come before the header.
    pub title_rows: u64,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.trimmed += other.trimmed;
        self.empty += other.empty;
        self.decomposed += other.decomposed;
        self.title_rows += other.title_rows;
    }
}

/// A range of a block's bytes, in half the room.
#[derive(Clone, Copy)]
pub(super) struct Span(u32, u32);

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Self(range.start as u32, range.end as u32)
    }
}

impl Span {
    #[inline]
    fn of(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.0 as usize..self.1 as usize]
    }

    fn shifted(self, by: usize) -> Self {
        Self(self.0 + by as u32, self.1 + by as u32)
    }
}

/// The header of a CSV file.
#[derive(PartialEq)]
pub struct Header {
    pub row: Vec<u8>,
    /// The name of the items' column.
    pub column: Vec<u8>,
}

/// What a block of CSV has beside its text.
#[derive(Default)]
pub(super) struct Rows {
    pub header: Option<Arc<Header>>,
    /// Each item's row, in the block's text.
    pub spans: Vec<Span>,
    /// The items, without their quoting.
    pub cells: Vec<u8>,
}

#[derive(Default)]
pub struct Block {
    /// The index of its file.
    pub(super) source: usize,
    pub(super) syntax: Syntax,
    /// Whether the text is to be put in Unicode's form NFC.
    pub(super) composes: bool,
    pub(super) text: Vec<u8>,
    /// Lines that begin before this offset are passed over, for `--from-line`.
    pub(super) skip_bytes: usize,
    /// In the text, or for CSV in the cells.
    pub(super) items: Vec<Span>,
    pub(super) rows: Option<Rows>,
    pub(super) lines: u64,
    pub(super) tally: Tally,
    /// What is wrong with the line after the text. No block follows one with a fault.
    pub(super) fault: Option<String>,
}

impl Block {
    pub fn len(&self) -> usize {
        self.items.len()
    }

    #[inline]
    pub fn item(&self, index: usize) -> &[u8] {
        let bytes = self.rows.as_ref().map_or(&self.text, |rows| &rows.cells);
        self.items[index].of(bytes)
    }

    #[inline]
    pub fn items(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.item(index))
    }

    /// What to print for an item: itself, or its CSV row.
    #[inline]
    pub fn line(&self, index: usize) -> &[u8] {
        self.line_span(index).of(&self.text)
    }

    pub fn header(&self) -> Option<&Arc<Header>> {
        self.rows.as_ref()?.header.as_ref()
    }

    fn line_span(&self, index: usize) -> Span {
        self.rows.as_ref().map_or(&self.items, |rows| &rows.spans)[index]
    }

    /// How many of the block's lines come before an item's.
    pub(super) fn lines_before(&self, index: usize) -> u64 {
        let start = self.line_span(index).0 as usize;
        self.syntax.count_lines(&self.text[..start])
    }

    /// Ends the block before the line that holds this offset.
    pub(super) fn fail_at(&mut self, offset: usize, fault: String) {
        let ends = self.syntax.line_ends(&self.text[..offset]);
        let start = ends.last().map_or(0, |(_, next)| next);
        self.text.truncate(start);
        self.fault = Some(fault);
    }

    /// A line past the limit would hold one of the halves of that length.
    fn may_have_long_line(&self) -> bool {
        let has_no_end = |half| self.syntax.line_ends(half).next().is_none();
        self.text.chunks_exact(MAX_LINE_BYTES / 2).any(has_no_end)
    }

    /// Ends the block before its first line that is too long or is not text, and composes the rest
    /// if that was asked for.
    pub(super) fn validate(&mut self) {
        if self.may_have_long_line() {
            let (mut start, len) = (0, self.text.len());
            let mut ends = self.syntax.line_ends(&self.text).chain([(len, len)]);
            if let Some((end, _)) =
                ends.find(|&(end, next)| end - std::mem::replace(&mut start, next) > MAX_LINE_BYTES)
            {
                drop(ends);
                self.fail_at(end, "the line is longer than the limit of 1 MiB".into());
            }
        }
        let skipped = self.skip_bytes.min(self.text.len());
        if let Some((at, fault)) = self.syntax.first_fault(&self.text[skipped..]) {
            self.fail_at(skipped + at, fault);
        }
        if self.composes
            && let Some(Ok(text)) = self.text.get(skipped..).map(str::from_utf8)
            && let Cow::Owned(composed) = NFC.normalize(text)
        {
            self.text.truncate(skipped);
            self.text.extend(composed.bytes());
        }
    }

    /// Finds the items of plain lines, and counts the lines. CSV has its items already.
    pub(super) fn parse(&mut self) {
        let find_ends = |block: &Self| LineEnds::find(&block.text, block.syntax.other_end());
        let mut ends = find_ends(self);
        if self.rows.is_some() {
            self.lines = self.syntax.count_lines(&self.text);
        } else {
            if !ends.is_ascii_text || self.may_have_long_line() {
                self.validate();
                ends = find_ends(self);
            }
            self.split_lines(&ends.offsets);
        }
        if self.syntax != Syntax::Exact && !ends.is_ascii_text {
            let is_apart = |item: &&[u8]| {
                !item.is_ascii() && str::from_utf8(item).is_ok_and(|text| !NFC.is_normalized(text))
            };
            self.tally.decomposed = self.items().filter(is_apart).count() as u64;
        }
    }

    fn split_lines(&mut self, ends: &[u32]) {
        self.items.reserve_exact(ends.len());
        let mut start = 0;
        for end in ends.iter().map(|&end| end as usize) {
            let line = std::mem::replace(&mut start, end + 1)..end;
            // The LF of a CRLF ends no line of its own.
            if line.is_empty()
                && self.syntax != Syntax::Exact
                && self.text[..start].ends_with(b"\r\n")
            {
                continue;
            }
            self.lines += 1;
            if line.start < self.skip_bytes {
                continue;
            }
            if self.syntax == Syntax::Exact {
                self.items.push(line.into());
                continue;
            }
            let item = trim(&self.text, line.clone());
            if item.is_empty() {
                self.tally.empty += 1;
                continue;
            }
            // A byte-order mark is part of the encoding, and not worth a word in the summary.
            if item != line && !(item.end == end && self.text[line.start..item.start] == *BOM) {
                self.tally.trimmed += 1;
            }
            self.items.push(item.into());
        }
    }

    pub(super) fn has_room_for(&self, next: &Self) -> bool {
        let follows = self.source == next.source && self.fault.is_none() && next.skip_bytes == 0;
        follows && self.text.len() + next.text.len() <= BLOCK_BYTES
    }

    pub(super) fn append(&mut self, next: Self) {
        if let (Some(rows), Some(more)) = (&mut self.rows, next.rows) {
            let (text, cells) = (self.text.len(), rows.cells.len());
            (self.items).extend(next.items.iter().map(|span| span.shifted(cells)));
            (rows.spans).extend(more.spans.iter().map(|span| span.shifted(text)));
            rows.cells.extend(more.cells);
        }
        self.text.extend(next.text);
        self.tally += next.tally;
        self.fault = next.fault;
    }
}

const BOM: &[u8] = "\u{feff}".as_bytes();
