//! A command's items, in each form that they come in, hashed a batch at a time.

use super::error::{Error, Result};
use super::options::Layout;
use stackbloom_core::base::{BATCH_ITEMS, Batch, Hash, Hasher, Mask};

const UTF8_BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A source of items, each of which gets an answer.
pub trait Items: Copy {
    /// Gives `each` the items in order, in batches, until it returns false. Only the last batch has
    /// fewer than [`BATCH_ITEMS`] positions.
    fn for_each_batch(self, hasher: Hasher, each: impl FnMut(Batch<'_>) -> bool);
}

/// One item in each argument.
impl<A: AsRef<[u8]>> Items for &[A] {
    #[inline(always)]
    fn for_each_batch(self, hasher: Hasher, mut each: impl FnMut(Batch<'_>) -> bool) {
        match self {
            [item] => drop(each(Batch::new(&[hasher.hash(item.as_ref())]))),
            _ => hash_batchs(self.iter().map(|item| Some(item.as_ref())), hasher, each),
        }
    }
}

fn hash_batchs<'a>(
    mut items: impl Iterator<Item = Option<&'a [u8]>>,
    hasher: Hasher,
    mut each: impl FnMut(Batch<'_>) -> bool,
) {
    let mut buffer = [Hash::default(); BATCH_ITEMS];
    loop {
        let (mut len, mut blanks): (usize, Mask) = (0, 0);
        for (hash, item) in buffer.iter_mut().zip(&mut items) {
            match item {
                Some(item) => *hash = hasher.hash(item),
                None => blanks |= 1 << len,
            }
            len += 1;
        }
        if len == 0 {
            return;
        }
        let batch = Batch::new(&buffer[..len]);
        if !each(batch.only(batch.items & !blanks)) {
            return;
        }
    }
}

/// Many items in one argument.
#[derive(Clone, Copy, Debug)]
pub struct Bulk<'a> {
    pub layout: Layout,
    pub data: &'a [u8],
}

impl<'a> Bulk<'a> {
    pub fn new(layout: Option<Layout>, data: &'a [u8]) -> Result<Self> {
        let layout = layout.ok_or(c"ERR give WIDTH n or LINES before the data")?;
        match (layout, data) {
            (Layout::Width(width), _) if !data.len().is_multiple_of(width) => {
                let len = data.len();
                Err(Error::made(format!("ERR {len} bytes are not a whole number of items of WIDTH {width}")))
            }
            (Layout::Lines, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) => {
                Err(c"ERR the data is UTF-16 or UTF-32 text; convert it to UTF-8".into())
            }
            (Layout::Lines, _) if memchr::memchr(0, data).is_some() => Err(
                c"ERR the data has a NUL byte, so it is UTF-16 text or not text at all; convert it to UTF-8, or use WIDTH".into(),
            ),
            _ => Ok(Self { layout, data }),
        }
    }

    /// The same lines without the ASCII white space at their ends, copied into `buffer`.
    pub fn trimmed(self, buffer: &'a mut Vec<u8>) -> Result<Self> {
        if self.layout != Layout::Lines {
            return Err(c"ERR TRIM needs LINES".into());
        }
        buffer.reserve_exact(self.data.len() + 1);
        for line in self.iter() {
            buffer.extend_from_slice(line.unwrap_or_default().trim_ascii());
            buffer.push(b'\n');
        }
        // A replica may be sent the copy, so it must pass the checks too.
        Self::new(Some(self.layout), buffer)
    }

    /// Each item, or `None` for an empty line.
    pub fn iter(self) -> impl Iterator<Item = Option<&'a [u8]>> {
        let mut rest = self;
        std::iter::from_fn(move || rest.take())
    }

    /// The data of the first `count` items or lines.
    pub fn first(self, count: usize) -> Self {
        let mut rest = self;
        (0..count).for_each(|_| _ = rest.take());
        let data = &self.data[..self.data.len() - rest.data.len()];
        Self { data, ..self }
    }

    #[inline(always)]
    fn take(&mut self) -> Option<Option<&'a [u8]>> {
        match self.layout {
            Layout::Width(width) => self.data.split_off(..width).map(Some),
            Layout::Lines => self.take_line(),
        }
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
        let (line, end) = text.split_at(memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len()));
        self.data = match end {
            [b'\r', b'\n', rest @ ..] | [_, rest @ ..] | rest @ [] => rest,
        };
        Some(Some(line).filter(|line| !line.is_empty()))
    }
}

impl Items for Bulk<'_> {
    fn for_each_batch(self, hasher: Hasher, each: impl FnMut(Batch<'_>) -> bool) {
        match self.layout {
            Layout::Width(width) => {
                hash_batchs(self.data.chunks_exact(width).map(Some), hasher, each)
            }
            Layout::Lines => hash_batchs(self.iter(), hasher, each),
        }
    }
}
