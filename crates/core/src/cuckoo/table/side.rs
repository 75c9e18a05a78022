//! A side table: a count for each of some classes, in one flat array.
//!
//! It is a hash table with linear probing. A cell is a class and its count, both little-endian and
//! no wider than they need to be; a class of 0 marks a free cell.
//!
//! ```text
//! | class | count | class | count | ... | 16 bytes of padding |
//! ```
//!
//! Format 2 stores the array as it is, and nothing checks it as it arrives. So no method relies on
//! its contents: every search ends within one round, and the count of records is only a guide.

use crate::base::{Budget, Refusal, Unlimited, claim, fastrange, splitmix64};
use crate::cuckoo::geometry::Class;
use crate::cuckoo::v2::{least_cells, roomy_cells};

/// Lets the last cell be read with whole words.
const PADDING_BYTES: u64 = 16;

/// More than any table has entries, and few enough that no size overflows.
const MAX_CELLS: u64 = 1 << 48;

/// A side table without its contents. An empty one has only zeros here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SideShape {
    pub records: u64,
    pub cells: u64,
    pub count_bytes: u8,
}

impl SideShape {
    pub fn is_valid(&self) -> bool {
        *self == Self::default()
            || (self.cells <= MAX_CELLS
                && (1..self.cells).contains(&self.records)
                && (1..=8).contains(&self.count_bytes))
    }
}

#[derive(Debug)]
pub struct SideTable {
    pub shape: SideShape,
    class_bytes: u8,
    pub array: Box<[u8]>,
}

fn bytes_of_count(count: u64) -> u8 {
    (count | 1).ilog2() as u8 / 8 + 1
}

impl SideTable {
    pub fn empty(class_bytes: u8) -> Self {
        Self {
            shape: SideShape::default(),
            class_bytes,
            array: Box::default(),
        }
    }

    /// The length of the array.
    pub fn byte_len(&self) -> u64 {
        self.byte_len_of(self.shape)
    }

    fn byte_len_of(&self, shape: SideShape) -> u64 {
        match shape.cells {
            0 => 0,
            cells => cells * u64::from(self.class_bytes + shape.count_bytes) + PADDING_BYTES,
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.shape.records == 0
    }

    #[inline]
    fn offset(&self, cell: u64) -> usize {
        cell as usize * usize::from(self.class_bytes + self.shape.count_bytes)
    }

    /// The number in `len` bytes from `offset`.
    #[inline]
    fn number(&self, offset: usize, len: u8) -> u128 {
        let word = u128::from_le_bytes(bytemuck::pod_read_unaligned(&self.array[offset..][..16]));
        word & ((1 << (8 * len)) - 1)
    }

    #[inline]
    fn class_in(&self, cell: u64) -> Class {
        self.number(self.offset(cell), self.class_bytes)
    }

    fn count_in(&self, cell: u64) -> u64 {
        let offset = self.offset(cell) + usize::from(self.class_bytes);
        self.number(offset, self.shape.count_bytes) as u64
    }

    fn write(&mut self, cell: u64, class: Class, count: u64) {
        let (start, end) = (self.offset(cell), self.offset(cell + 1));
        let (first, second) = self.array[start..end].split_at_mut(self.class_bytes.into());
        first.copy_from_slice(&class.to_le_bytes()[..first.len()]);
        second.copy_from_slice(&count.to_le_bytes()[..second.len()]);
    }

    /// The cell where the search for `class` begins.
    #[inline]
    fn home(&self, class: Class) -> u64 {
        let folded = class as u64 ^ splitmix64((class >> 64) as u64);
        fastrange(splitmix64(folded), self.shape.cells)
    }

    /// The cell that holds `class`, or else the free one where it belongs.
    #[inline]
    fn search(&self, class: Class) -> Option<u64> {
        let home = self.home(class);
        let mut round = (home..self.shape.cells).chain(0..home);
        round.find(|&cell| [class, 0].contains(&self.class_in(cell)))
    }

    fn cell_of(&self, class: Class) -> Option<u64> {
        self.search(class).filter(|&cell| self.class_in(cell) != 0)
    }

    /// The count of `class`, which is 0 if it has no record.
    #[inline(always)]
    pub fn get(&self, class: Class) -> u64 {
        match self.is_empty() {
            true => 0,
            false => self.cell_of(class).map_or(0, |cell| self.count_in(cell)),
        }
    }

    fn records(&self) -> impl Iterator<Item = (Class, u64)> {
        let cells = (0..self.shape.cells).map(|cell| (self.class_in(cell), self.count_in(cell)));
        cells.filter(|&(class, count)| class != 0 && count != 0)
    }

    /// Each class and its count, in an order that does not depend on the table's history.
    pub fn sorted(&self) -> Vec<(Class, u64)> {
        let mut records: Vec<_> = self.records().collect();
        records.sort_unstable();
        records
    }

    /// Stores a count that fits, if there is a cell for it and the table stays sparse enough.
    fn try_set(&mut self, class: Class, count: u64) -> bool {
        let Some(cell) = self.search(class) else {
            return false;
        };
        let records = self.shape.records + u64::from(self.class_in(cell) == 0);
        let fits = least_cells(records) <= self.shape.cells
            && bytes_of_count(count) <= self.shape.count_bytes;
        if fits {
            self.write(cell, class, count);
            self.shape.records = records;
        }
        fits
    }

    /// Adds to the count of `class`, in a filter of `held` bytes. A refusal changes nothing.
    pub fn raise(
        &mut self,
        class: Class,
        by: u64,
        held: u64,
        budget: &dyn Budget,
    ) -> Result<(), Refusal> {
        let count = self.get(class).saturating_add(by);
        if !self.try_set(class, count) {
            // Finding the exact shape reads every cell, so a refusal must come before that.
            let others = held.saturating_sub(self.byte_len());
            let expected = SideShape {
                cells: roomy_cells(self.shape.records + 1),
                count_bytes: bytes_of_count(count).max(self.shape.count_bytes),
                ..self.shape
            };
            budget.admit(others, self.byte_len_of(expected))?;
            self.rehash(self.needed_shape(Some(count), roomy_cells), others, budget)?;
            self.try_set(class, count);
        }
        Ok(())
    }

    /// Takes up to `by` from the count of `class`, and tells how much that was.
    #[inline]
    pub fn lower(&mut self, class: Class, by: u64) -> u64 {
        let Some(cell) = self.cell_of(class) else {
            return 0;
        };
        let count = self.count_in(cell);
        match count.saturating_sub(by) {
            0 => self.free(cell),
            left => self.write(cell, class, left),
        }
        count.min(by)
    }

    /// Frees a cell, and moves back the records whose search would otherwise stop at it.
    fn free(&mut self, mut hole: u64) {
        self.shape.records -= 1;
        if self.is_empty() {
            return *self = Self::empty(self.class_bytes);
        }
        let cells = self.shape.cells;
        let distance = |from, to| if to >= from { to } else { to + cells } - from;
        for cell in (hole + 1..cells).chain(0..hole) {
            let class = self.class_in(cell);
            if class == 0 {
                break;
            }
            if distance(self.home(class), cell) >= distance(hole, cell) {
                self.write(hole, class, self.count_in(cell));
                hole = cell;
            }
        }
        self.write(hole, 0, 0);
    }

    /// Gives back the memory that the records don't need.
    pub fn shrink(&mut self) {
        let shape = self.needed_shape(None, least_cells);
        if self.byte_len_of(shape) < self.byte_len() {
            // If the allocator refuses, the table stays as it is.
            let _ = self.rehash(shape, 0, &Unlimited);
        }
    }

    /// An empty shape with room for the records, and perhaps one more with the count `extra`.
    fn needed_shape(&self, extra: Option<u64>, cells: fn(u64) -> u64) -> SideShape {
        let counts = self.records().map(|(_, count)| count).chain(extra);
        let (records, count_bytes) = counts.fold((0, 0), |(records, widest), count| {
            (records + 1, bytes_of_count(count).max(widest))
        });
        SideShape {
            records: 0,
            cells: cells(records),
            count_bytes,
        }
    }

    /// Moves the records to a new array, in a filter that has `others` bytes elsewhere.
    fn rehash(
        &mut self,
        shape: SideShape,
        others: u64,
        budget: &dyn Budget,
    ) -> Result<(), Refusal> {
        let mut new = Self {
            array: claim(budget, others, self.byte_len_of(shape))?,
            shape,
            ..*self
        };
        for (class, count) in self.records() {
            new.try_set(class, count);
        }
        *self = new;
        Ok(())
    }
}
