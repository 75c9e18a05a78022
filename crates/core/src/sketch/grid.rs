//! The rows of cells that a count-min sketch and a Top-K share, and an item's cell in each row.
//!
//! In row `r`, an item's cell is number `r * width + murmur2(item, seed r) % width`. On a large
//! grid each of those is a cache miss. So [`Locator`] hashes ahead of its reader and prefetches,
//! and the misses of several items overlap.

use std::ops::Deref;

use super::murmur::murmur2_each;
use crate::base::{CACHED_BYTES, fastrange, prefetch};

/// How many rows are hashed in one pass over an item.
const LANES: usize = 8;

/// How many cells are on their way from memory. A core keeps about two dozen misses in flight.
const AHEAD: usize = 32;

/// The ring has room for one more item when it holds almost [`AHEAD`] cells.
const RING: usize = 2 * AHEAD;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Grid {
    pub width: u64,
    pub depth: u64,
    /// 2^64 over [`Self::divisor`], rounded up.
    reciprocal: u64,
}

impl Grid {
    /// Gives `None` unless there are from 1 to 2^63 - 1 cells.
    pub fn new(width: u64, depth: u64) -> Option<Self> {
        let cells = i64::try_from(width.checked_mul(depth)?).ok()?;
        (cells > 0).then(|| Self {
            width,
            depth,
            reciprocal: (u64::MAX / Self::divisor(width)).wrapping_add(1),
        })
    }

    /// A hash has 32 bits, so any greater width leaves the same remainder.
    fn divisor(width: u64) -> u64 {
        width.min(1 << 32)
    }

    /// The size of all cells, or `u64::MAX` if it is more than that.
    pub fn bytes(self, cell_bytes: usize) -> u64 {
        (self.width * self.depth).saturating_mul(cell_bytes as u64)
    }

    /// `hash % width` without a division (Lemire, Kaser and Kurz, "Faster Remainder by Direct
    /// Computation", 2019).
    #[inline(always)]
    fn column(self, hash: u32) -> u64 {
        let fraction = self.reciprocal.wrapping_mul(hash.into());
        fastrange(fraction, Self::divisor(self.width))
    }

    /// Shows `visit` the number of the item's cell in each row.
    #[inline(always)]
    fn each_cell(self, item: &[u8], mut visit: impl FnMut(usize)) {
        let (mut row, mut start) = (0, 0);
        loop {
            let seeds: [u32; LANES] = std::array::from_fn(|lane| (row + lane as u64) as u32);
            for hash in murmur2_each(item, seeds) {
                visit((start + self.column(hash)) as usize);
                (row, start) = (row + 1, start + self.width);
                if row == self.depth {
                    return;
                }
            }
        }
    }

    /// Prepares to find the cells of `items`, which have `cell_bytes` each.
    #[inline(always)]
    pub fn locate<'a, I: Iterator<Item = &'a [u8]>>(
        self,
        items: I,
        cell_bytes: usize,
    ) -> Locator<I> {
        let is_worth_it =
            self.bytes(cell_bytes) > CACHED_BYTES as u64 && self.depth <= AHEAD as u64;
        Locator {
            grid: self,
            items,
            ring: if is_worth_it { Some([0; RING]) } else { None },
            written: 0,
            read: 0,
        }
    }
}

/// Finds the cells of a list of items, one item after the other.
pub(super) struct Locator<I> {
    grid: Grid,
    items: I,
    /// The cells that have been prefetched and not yet visited, if the grid is one to prefetch in.
    ring: Option<[usize; RING]>,
    written: usize,
    read: usize,
}

impl<'a, I: Iterator<Item = &'a [u8]>> Locator<I> {
    /// Shows `visit` all `cells`, and the number of one of them, for each row of the next item.
    #[inline(always)]
    pub fn next<const BYTES: usize, A: Deref<Target = [[u8; BYTES]]>>(
        &mut self,
        cells: &mut A,
        mut visit: impl FnMut(&mut A, usize),
    ) {
        let Some(ring) = &mut self.ring else {
            if let Some(item) = self.items.next() {
                self.grid.each_cell(item, |cell| visit(cells, cell));
            }
            return;
        };
        while self.written - self.read < AHEAD
            && let Some(item) = self.items.next()
        {
            self.grid.each_cell(item, |cell| {
                prefetch(cells.as_flattened(), cell * BYTES);
                ring[self.written % RING] = cell;
                self.written += 1;
            });
        }
        for _ in 0..self.grid.depth {
            visit(cells, ring[self.read % RING]);
            self.read += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Grid;

    #[test]
    fn the_column_is_the_remainder_at_every_width() {
        let mut rng = fastrand::Rng::with_seed(1);
        let edges = (0..40).flat_map(|bits| [(1 << bits), (1 << bits) + 1, (2 << bits) - 1]);
        for width in edges.chain(1..2000) {
            let grid = Grid::new(width, 1).unwrap();
            let near = [0, u32::MAX, width as u32, (width - 1) as u32];
            for hash in near.into_iter().chain((0..100).map(|_| rng.u32(..))) {
                assert_eq!(grid.column(hash), u64::from(hash) % width);
            }
        }
    }
}
