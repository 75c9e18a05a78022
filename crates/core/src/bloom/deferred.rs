//! A layer's array, and the bits that wait beside it while its pages are shared with a fork.
//!
//! The system copies each page that is written while a child process shares it, and adds land on
//! random pages. But adds only set bits, so they can wait in a table with a slot for each page:
//!
//! ```text
//! array   | page 0: 4,096 bytes | page 1 | ...
//! table   | slot 0: 256 bytes   | slot 1 | ...
//! slot    | words used | entry | entry | ...        in words of 16 bits
//! entry   | offset of the line in its page | pattern, low half | high half |     native
//!         | position of the bit in its page |                                    RedisBloom
//! ```
//!
//! An entry is a probe and not an item, so every answer is the one that the array would give. The
//! table never grows: a full slot is written to its page, which costs that one page's copy.
//!
//! A [`LayerArray`] is no slice, so that nobody can read it without the waiting bits by mistake.

use std::borrow::Cow;
use std::fmt::Debug;
use std::ops::Range;

use replace_with::replace_with_or_abort_and_return;

use super::kernel::{self, Kernel, Line, Portable};
use crate::base::{
    Array, Budget, Footprint, LINE_BYTES, Meter, PAGE_BYTES, Relocator, overwrite, prefetch,
};

/// A smaller array is cheap to copy, and is written at once.
const MIN_ARRAY_BYTES: usize = 1 << 20;

/// A sixteenth of a page. If a second fork shares the table and then everything is copied, the two
/// processes hold 2.125 times the array.
type Slot = [u16; 128];

/// Whatever a store wants to be dropped with a table, such as its count of the tables' memory.
pub type Lease = Box<dyn Debug + Send + Sync>;

/// What a probe's pattern stands for.
#[derive(Clone, Copy, Debug)]
pub enum Pattern {
    /// One bit of a byte.
    Bit,
    /// This many bits of a cache line.
    Line(u8),
}

/// The bits that wait beside a layer's array.
#[derive(Debug)]
pub struct Table {
    _lease: Lease,
    slots: Box<[Slot]>,
    pattern: Pattern,
    /// The slots before this one are empty, and their pages are written at once.
    settled: usize,
}

impl Table {
    /// The memory that dropping this gives back.
    pub fn bytes(&self) -> u64 {
        size_of_val(&*self.slots) as u64
    }

    #[inline]
    fn words(&self, page: usize) -> &[u16] {
        let [used, words @ ..] = &self.slots[page];
        &words[..usize::from(*used)]
    }

    /// The offset in its page and the pattern of each native entry.
    #[inline]
    fn lines(&self, page: usize) -> impl Iterator<Item = (usize, u32)> {
        let entries = self.words(page).as_chunks().0.iter();
        entries.map(|&[at, low, high]| (at.into(), u32::from(low) | u32::from(high) << 16))
    }

    /// Sets the waiting bits in `bytes`, which stand for the array from byte `start` on.
    fn apply(&self, bytes: &mut [u8], start: usize) {
        for page in start / PAGE_BYTES..(start + bytes.len()).div_ceil(PAGE_BYTES) {
            let mut set = |bit: usize| {
                let at = (page * PAGE_BYTES + bit / 8).wrapping_sub(start);
                if let Some(byte) = bytes.get_mut(at) {
                    *byte |= 1 << (bit % 8);
                }
            };
            match self.pattern {
                Pattern::Bit => self.words(page).iter().for_each(|&bit| set(bit.into())),
                Pattern::Line(bits) => self.lines(page).for_each(|(at, pattern)| {
                    kernel::positions(pattern, bits).for_each(|bit| set(8 * at + bit));
                }),
            }
        }
    }
}

/// An array that has a table.
#[derive(Debug)]
pub struct Deferring<A> {
    array: A,
    table: Table,
}

impl<A: Array> Deferring<A> {
    #[inline]
    pub fn prefetch(&self, offset: usize) {
        let slots = bytemuck::cast_slice(self.table.slots.as_flattened());
        let slot = offset / PAGE_BYTES * size_of::<Slot>();
        prefetch(&self.array, offset);
        prefetch(slots, slot);
        prefetch(slots, slot + LINE_BYTES);
    }

    /// Whether the array and the table together have all the bits of a probe.
    #[inline]
    pub fn test(&self, offset: usize, pattern: u32) -> bool {
        let (page, within) = (offset / PAGE_BYTES, offset % PAGE_BYTES);
        match self.table.pattern {
            Pattern::Bit => {
                let bit = 8 * within as u16 + pattern as u16;
                self.array[offset] >> pattern & 1 == 1 || self.table.words(page).contains(&bit)
            }
            Pattern::Line(bits) => {
                let mut line: Line = self.array.as_chunks().0[offset / LINE_BYTES];
                for (_, waiting) in self.table.lines(page).filter(|&(at, _)| at == within) {
                    kernel::set(&mut line, waiting, bits);
                }
                Portable.test(&line, pattern, bits)
            }
        }
    }

    #[inline]
    pub fn set(&mut self, offset: usize, pattern: u32) {
        let (page, within) = (offset / PAGE_BYTES, (offset % PAGE_BYTES) as u16);
        match self.table.pattern {
            Pattern::Bit if self.array[offset] >> pattern & 1 == 1 => {}
            Pattern::Bit => self.push(page, [8 * within + pattern as u16]),
            Pattern::Line(_) => self.push(page, [within, pattern as u16, (pattern >> 16) as u16]),
        }
    }

    #[inline]
    fn push<const N: usize>(&mut self, page: usize, entry: [u16; N]) {
        let [used, words @ ..] = &mut self.table.slots[page];
        words[usize::from(*used)..][..N].copy_from_slice(&entry);
        *used += N as u16;
        if usize::from(*used) + N > words.len() || page < self.table.settled {
            self.write_page(page);
        }
    }

    /// Moves a slot's bits to its page. An empty slot writes to neither.
    fn write_page(&mut self, page: usize) {
        if !self.table.words(page).is_empty() {
            let start = page * PAGE_BYTES;
            let end = self.array.len().min(start + PAGE_BYTES);
            self.table.apply(&mut self.array[start..end], start);
            self.table.slots[page][0] = 0;
        }
    }
}

/// A layer's bits. It is no larger than the array alone.
#[derive(Debug)]
pub enum LayerArray<A> {
    Direct(A),
    Deferring(Box<Deferring<A>>),
}

impl<A> From<A> for LayerArray<A> {
    fn from(array: A) -> Self {
        Self::Direct(array)
    }
}

impl<A: Array> LayerArray<A> {
    #[inline]
    pub fn view(&self) -> ArrayView<'_> {
        match self {
            Self::Direct(array) => ArrayView::from(&**array),
            Self::Deferring(deferring) => ArrayView {
                pages: &deferring.array,
                table: Some(&deferring.table),
            },
        }
    }

    /// The bytes, to write to. Any bits that wait are written first.
    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        if self.is_deferring() {
            self.settle(usize::MAX);
        }
        match self {
            Self::Direct(array) => array,
            Self::Deferring(_) => unreachable!("the array was just settled"),
        }
    }

    #[inline]
    pub fn is_deferring(&self) -> bool {
        matches!(self, Self::Deferring(_))
    }

    /// Has later bits wait, if the array is large and `lease` grants a table of so many bytes.
    pub fn defer(&mut self, pattern: Pattern, lease: impl FnOnce(u64) -> Option<Lease>) {
        match self {
            Self::Deferring(deferring) => deferring.table.settled = 0,
            Self::Direct(array) if array.len() >= MIN_ARRAY_BYTES => {
                let pages = array.len().div_ceil(PAGE_BYTES);
                if let Some(_lease) = lease((pages * size_of::<Slot>()) as u64)
                    && let Ok(slots) = bytemuck::try_zeroed_slice_box(pages)
                {
                    let table = Table {
                        slots,
                        pattern,
                        settled: 0,
                        _lease,
                    };
                    let array = std::mem::take(array);
                    *self = Self::Deferring(Box::new(Deferring { array, table }));
                }
            }
            Self::Direct(_) => {}
        }
    }

    /// Writes the waiting bits of the next `pages`. After the last page, gives up the table.
    #[cold]
    pub fn settle(&mut self, pages: usize) -> Option<Table> {
        let Self::Deferring(deferring) = self else {
            return None;
        };
        let (start, all) = (deferring.table.settled, deferring.table.slots.len());
        let end = start.saturating_add(pages).min(all);
        (start..end).for_each(|page| deferring.write_page(page));
        deferring.table.settled = end;
        if end == all { self.take_table() } else { None }
    }

    /// Takes away the table, with any bits that are still in it.
    pub fn take_table(&mut self) -> Option<Table> {
        replace_with_or_abort_and_return(self, |this| match this {
            Self::Deferring(deferring) => (Some(deferring.table), Self::Direct(deferring.array)),
            direct => (None, direct),
        })
    }
}

impl<A: Array> Footprint for LayerArray<A> {
    fn measure(&self, meter: &mut impl Meter) {
        match self {
            Self::Direct(array) => array.measure(meter),
            Self::Deferring(deferring) => {
                meter.block(deferring);
                meter.block(&deferring.table.slots);
                deferring.array.measure(meter);
            }
        }
    }

    /// A table is about to go, and is left where it is.
    fn relocate(&mut self, relocator: &mut impl Relocator) {
        match self {
            Self::Direct(array) => array.relocate(relocator),
            Self::Deferring(deferring) => deferring.array.relocate(relocator),
        }
    }
}

/// An array as it will be once no bits wait. Reading it writes to neither the array nor the table.
#[derive(Clone, Copy)]
pub struct ArrayView<'a> {
    pages: &'a [u8],
    table: Option<&'a Table>,
}

impl<'a> From<&'a [u8]> for ArrayView<'a> {
    #[inline]
    fn from(pages: &'a [u8]) -> Self {
        Self { pages, table: None }
    }
}

impl<'a> ArrayView<'a> {
    #[inline]
    pub fn len(self) -> usize {
        self.pages.len()
    }

    /// The array's own memory, which lacks the bits that wait.
    pub fn memory(self) -> &'a [u8] {
        self.pages
    }

    /// These bytes of the array. While bits wait, they are a copy.
    #[inline]
    pub fn read(self, range: Range<usize>) -> Cow<'a, [u8]> {
        let mut bytes = Cow::Borrowed(&self.pages[range.clone()]);
        if let Some(table) = self.table {
            table.apply(bytes.to_mut(), range.start);
        }
        bytes
    }

    /// All the bytes at once, for those who can't take [`Self::pieces`].
    #[inline]
    pub fn whole(self) -> Cow<'a, [u8]> {
        self.read(0..self.len())
    }

    /// All the bytes, at most `most` at a time.
    pub fn pieces(self, most: usize) -> impl Iterator<Item = Cow<'a, [u8]>> {
        let starts = (0..self.len()).step_by(most);
        starts.map(move |start| self.read(start..self.len().min(start + most)))
    }

    pub fn copy_to(self, target: &mut [u8], budget: &dyn Budget) {
        overwrite(target, self.pages, budget);
        self.table.inspect(|table| table.apply(target, 0));
    }
}
