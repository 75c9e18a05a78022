//! The rows of cells that a count-min sketch and a Top-K share, and an item's cell in each row.
//!
//! In row `r`, an item's cell is number `r * width + murmur2(item, seed r) % width`. On a large
//! grid each of those is a cache miss. So [`Locator`] hashes ahead of its reader and prefetches,
//! and the misses of several items overlap.

use super::murmur::murmur2_each;
use crate::base::{CACHED_BYTES, fastrange, prefetch};

/// How many rows are hashed in one pass over an item.
const LANES: usize = 4;

/// How many cells are on their way from memory. A core keeps about two dozen misses in flight.
const AHEAD: usize = 40;

/// The ring has room for one more pass when it holds almost [`AHEAD`] cells.
const RING: usize = (AHEAD + LANES).next_power_of_two();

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

    #[inline(always)]
    pub fn locate<'a, I: Iterator<Item = &'a [u8]>>(self, items: I) -> Locator<'a, I> {
        Locator {
            grid: self,
            items: items.fuse(),
            item: &[],
            row: self.depth,
            ring: [0; RING],
            written: 0,
            read: 0,
        }
    }
}

/// The numbers of the cells of a list of items: item by item, and for each item row by row.
pub(super) struct Locator<'a, I> {
    grid: Grid,
    items: std::iter::Fuse<I>,
    /// The item that is being hashed, and its next row.
    item: &'a [u8],
    row: u64,
    ring: [usize; RING],
    written: usize,
    read: usize,
}

impl<'a, I: Iterator<Item = &'a [u8]>> Locator<'a, I> {
    /// The number of the next cell among `cells`. Call it once for each row of each item.
    #[inline(always)]
    pub fn next<const BYTES: usize>(&mut self, cells: &[[u8; BYTES]]) -> usize {
        if self.written - self.read <= AHEAD - 2 * LANES {
            self.look_ahead::<BYTES>(cells.as_flattened());
        }
        self.read += 1;
        self.ring[(self.read - 1) % RING]
    }

    #[inline(always)]
    fn look_ahead<const BYTES: usize>(&mut self, array: &[u8]) {
        let Grid { width, depth, .. } = self.grid;
        while self.written - self.read < AHEAD {
            if self.row == depth {
                let Some(item) = self.items.next() else {
                    return;
                };
                (self.item, self.row) = (item, 0);
            }
            let seeds: [u32; LANES] = std::array::from_fn(|lane| (self.row + lane as u64) as u32);
            for hash in murmur2_each(self.item, seeds) {
                if self.row == depth {
                    break;
                }
                let cell = (self.row * width + self.grid.column(hash)) as usize;
                if array.len() > CACHED_BYTES {
                    prefetch(array, cell * BYTES);
                }
                self.ring[self.written % RING] = cell;
                self.written += 1;
                self.row += 1;
            }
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
