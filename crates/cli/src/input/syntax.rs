//! What counts as a line, as text, and as white space.

use std::ops::Range;

use encoding_rs::Encoding;
use memchr::{memchr, memchr_iter, memchr2_iter, memmem};

/// How a source's bytes are read.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Syntax {
    /// Text that should be UTF-8, and has not been checked.
    #[default]
    Utf8,
    /// Text that was converted from this encoding, with U+FFFD for what could not be.
    Decoded(&'static Encoding),
    /// Any bytes between line feeds.
    Exact,
}

impl Syntax {
    /// The byte that ends a line as a line feed does.
    pub fn other_end(self) -> u8 {
        if self == Self::Exact { b'\n' } else { b'\r' }
    }

    /// Where each line ends, and where the next begins. Text lines end with LF, CRLF or CR.
    #[inline]
    pub fn line_ends(self, bytes: &[u8]) -> impl Iterator<Item = (usize, usize)> {
        let mut ends = memchr2_iter(b'\n', self.other_end(), bytes);
        std::iter::from_fn(move || {
            let end = ends.next()?;
            match bytes[end..].starts_with(b"\r\n") {
                true => Some((end, ends.next()? + 1)),
                false => Some((end, end + 1)),
            }
        })
    }

    pub fn count_lines(self, bytes: &[u8]) -> u64 {
        match memchr(b'\r', bytes) {
            None => memchr_iter(b'\n', bytes).count() as u64,
            Some(_) => self.line_ends(bytes).count() as u64,
        }
    }

    /// The offset of the first byte that is not text, and what to tell the user about it.
    pub fn first_fault(self, bytes: &[u8]) -> Option<(usize, String)> {
        let undecodable = match self {
            Self::Exact => return None,
            Self::Utf8 => str::from_utf8(bytes).err().map(|error| {
                let advice = "the text is not UTF-8. Name its encoding, as in \
                    --encoding windows-1252, or take its bytes as they are with --exact";
                (error.valid_up_to(), advice.into())
            }),
            Self::Decoded(encoding) => memmem::find(bytes, "\u{fffd}".as_bytes()).map(|at| {
                let name = encoding.name();
                let advice = "Name its encoding with --encoding, or use --exact";
                (at, format!("the text is not {name}. {advice}"))
            }),
        };
        let nul = memchr(0, bytes).map(|at| {
            let advice = "it has a NUL byte, so it is not UTF-8 text. If it is UTF-16, give \
                --encoding utf-16le or utf-16be; if UTF-32, convert it with iconv. \
                --exact takes bytes as they are";
            (at, advice.into())
        });
        undecodable.into_iter().chain(nul).min()
    }
}

/// The part of `range` without the white space and invisible marks at its ends. The bytes are UTF-8.
#[inline(always)]
pub fn trim(bytes: &[u8], range: Range<usize>) -> Range<usize> {
    if let [first, .., last] = bytes[range.clone()]
        && first.is_ascii_graphic()
        && last.is_ascii_graphic()
    {
        return range;
    }
    trim_characters(bytes, range)
}

fn trim_characters(bytes: &[u8], range: Range<usize>) -> Range<usize> {
    // A byte-order mark, a zero-width space, a word joiner, and the end-of-file mark of DOS.
    let is_blank =
        |c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{2060}' | '\x1a');
    let text = str::from_utf8(&bytes[range.clone()]).unwrap_or_default();
    let rest = text.trim_start_matches(is_blank);
    let start = range.end - rest.len();
    start..start + rest.trim_end_matches(is_blank).len()
}
