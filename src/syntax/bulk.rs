//! Many items in one argument, which saves the server's cost of an argument for each.

use stackbloom_core::MaybeItem;

use crate::error::{Error, Result};

const UTF8_BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Items of this many bytes, end to end.
    Width(usize),
    /// The lines of a text.
    Lines,
    /// Each item follows its length, as a little-endian `u32`.
    Prefixed,
}

/// Bulk data that has been checked. It iterates over its items.
#[derive(Clone, Debug)]
pub struct Bulk<'a> {
    pub layout: Layout,
    pub data: &'a [u8],
}

impl<'a> Bulk<'a> {
    pub const EMPTY: Self = Self {
        layout: Layout::Lines,
        data: b"",
    };

    /// A command's data. With `trim`, it is copied into `buffer`.
    pub fn checked(
        layout: Option<Layout>,
        trim: bool,
        data: &'a [u8],
        buffer: &'a mut Vec<u8>,
    ) -> Result<Self> {
        let bulk = Self::new(layout, data)?;
        if trim { bulk.trimmed(buffer) } else { Ok(bulk) }
    }

    pub fn new(layout: Option<Layout>, data: &'a [u8]) -> Result<Self> {
        let layout = layout.ok_or(c"ERR give WIDTH n, LINES or PREFIXED before the data")?;
        match (layout, data) {
            (Layout::Width(width), _) if !data.len().is_multiple_of(width) => {
                let len = data.len();
                Err(Error::made(format!("ERR {len} bytes are not a whole number of items of WIDTH {width}")))
            }
            (Layout::Lines, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) => {
                Err(c"ERR the data is UTF-16 or UTF-32 text; convert it to UTF-8".into())
            }
            (Layout::Lines, _) if memchr::memchr(0, data).is_some() => Err(
                c"ERR the data has a NUL byte, so it is UTF-16 text or not text at all; convert it to UTF-8, or use WIDTH or PREFIXED".into(),
            ),
            (Layout::Prefixed, _) => {
                let mut rest = Self { layout, data };
                match (rest.by_ref().count(), rest.data.len()) {
                    (_, 0) => Ok(Self { layout, data }),
                    (whole, _) => Err(Error::made(format!("ERR the PREFIXED data is cut short after {whole} whole items"))),
                }
            }
            _ => Ok(Self { layout, data }),
        }
    }

    /// The same lines without the ASCII white space at their ends, copied into `buffer`.
    pub fn trimmed(self, buffer: &'a mut Vec<u8>) -> Result<Self> {
        if self.layout != Layout::Lines {
            return Err(c"ERR TRIM needs LINES".into());
        }
        buffer.reserve_exact(self.data.len() + 1);
        for line in self.clone() {
            buffer.extend_from_slice(line.0.unwrap_or_default().trim_ascii());
            buffer.push(b'\n');
        }
        // A replica may be sent the copy, so it must pass the checks too.
        Self::new(Some(self.layout), buffer)
    }

    /// The data of the first `count` items or lines.
    pub fn first(self, count: usize) -> Self {
        let mut rest = self.clone();
        rest.by_ref().take(count).for_each(drop);
        let data = &self.data[..self.data.len() - rest.data.len()];
        Self { data, ..self }
    }

    /// An item that is cut short is left in the data.
    #[inline(always)]
    fn take_prefixed(&mut self) -> Option<&'a [u8]> {
        let (len, rest) = self.data.split_first_chunk()?;
        let item;
        (item, self.data) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
        Some(item)
    }

    /// A line ends at LF, CRLF or CR. Files that were joined have a byte-order mark on later lines
    /// too.
    #[inline(always)]
    fn take_line(&mut self) -> Option<Option<&'a [u8]>> {
        let text = self
            .data
            .strip_prefix(UTF8_BYTE_ORDER_MARK)
            .unwrap_or(self.data);
        if text.is_empty() {
            return None;
        }
        let (line, end) = text.split_at(line_length(text));
        self.data = match end {
            [b'\r', b'\n', rest @ ..] | [_, rest @ ..] | rest @ [] => rest,
        };
        Some(Some(line).filter(|line| !line.is_empty()))
    }
}

/// The position of the first LF or CR, or the length of a text that has none.
#[inline(always)]
fn line_length(text: &[u8]) -> usize {
    const EACH_BYTE: u64 = u64::from_le_bytes([1; 8]);
    // On a short line, a call of memchr costs as much as the lookup. So the first few words are
    // searched here, for a byte up to CR. The lowest top bit that the subtraction sets marks it.
    let mut start = 0;
    for word in text.as_chunks().0.iter().take(4) {
        let word = u64::from_le_bytes(*word);
        let low_bytes = word.wrapping_sub(EACH_BYTE * 0x0e) & !word & (EACH_BYTE * 0x80);
        start += low_bytes.trailing_zeros() as usize / 8;
        match low_bytes {
            0 => {}
            _ if matches!(text[start], b'\n' | b'\r') => return start,
            _ => break,
        }
    }
    memchr::memchr2(b'\n', b'\r', &text[start..]).map_or(text.len(), |at| start + at)
}

impl<'a> Iterator for Bulk<'a> {
    /// An empty line is no item.
    type Item = MaybeItem<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<MaybeItem<'a>> {
        let item = match self.layout {
            Layout::Width(width) => self.data.split_off(..width).map(Some),
            Layout::Lines => self.take_line(),
            Layout::Prefixed => self.take_prefixed().map(Some),
        };
        item.map(MaybeItem)
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, Some(self.data.len()))
    }
}
