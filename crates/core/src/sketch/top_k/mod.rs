//! The most frequent items of a stream, by HeavyKeeper (Gong and others, 2018).
//!
//! An item has one cell in each row, and a cell counts for one item at a time, which it knows by a
//! fingerprint. Any other item that lands there wears the count down, with a probability that falls
//! as the count grows, and takes the cell at 0. So frequent items keep their cells and rare ones
//! don't. A heap holds the `k` items with the greatest estimates.

mod decay;
mod heap;
mod stored;

use super::error::{SketchError, in_range};
use super::grid::Grid;
use crate::base::{Budget, Unlimited, claim, murmur2};
use decay::Decay;
use heap::Heap;

const CELL_BYTES: usize = 8;

/// The parameters of a [`TopK`]. Each number is at least 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TopKShape {
    /// How many items are kept.
    pub k: u32,
    /// The number of eight-byte cells in a row. Several times `k` gives good answers.
    pub width: u32,
    /// The number of rows.
    pub depth: u32,
    /// An item lowers another's count `c` with probability `decay`^`c`. Above 0, and at most 1.
    pub decay: f64,
}

impl TopKShape {
    /// RedisBloom's defaults: 7 rows of 8 cells, and a decay of 0.9.
    pub fn new(k: u32) -> Self {
        Self {
            k,
            width: 8,
            depth: 7,
            decay: 0.9,
        }
    }

    fn checked_grid(self) -> Result<Grid, SketchError> {
        in_range(self.k > 0, "k")?;
        in_range(self.decay > 0.0 && self.decay <= 1.0, "decay")?;
        let grid = Grid::new(self.width.into(), self.depth.into());
        grid.ok_or(SketchError::OutOfRange("width or depth"))
    }
}

/// Keeps the `k` most frequent items, with an estimate of each one's count.
///
/// Its random choices come from a generator that is part of its state, so the same calls give the
/// same sketch on any machine.
///
/// ```
/// use stackbloom_core::sketch::{TopK, TopKShape};
///
/// let shape = TopKShape { width: 100, ..TopKShape::new(2) };
/// let mut songs = TopK::new(shape)?;
/// songs.add("a", 5);
/// songs.add("b", 1);
/// assert_eq!(songs.add("c", 3), Some(b"b".to_vec()));
/// assert_eq!(songs.list(), [(&b"a"[..], 5), (&b"c"[..], 3)]);
/// # Ok::<(), stackbloom_core::sketch::SketchError>(())
/// ```
#[derive(Clone, Debug)]
pub struct TopK {
    grid: Grid,
    decay: Decay,
    cells: Box<[u8]>,
    heap: Heap,
}

#[derive(Clone, Copy)]
struct Cell {
    fingerprint: u32,
    count: u32,
}

impl Cell {
    #[inline(always)]
    fn from_bytes(bytes: [u8; CELL_BYTES]) -> Self {
        let word = u64::from_le_bytes(bytes);
        let (fingerprint, count) = (word as u32, (word >> 32) as u32);
        Self { fingerprint, count }
    }

    #[inline(always)]
    fn to_bytes(self) -> [u8; CELL_BYTES] {
        (u64::from(self.fingerprint) | u64::from(self.count) << 32).to_le_bytes()
    }

    /// The count, if it is the count of the item with this fingerprint, and otherwise 0.
    #[inline(always)]
    fn count_of(self, fingerprint: u32) -> u32 {
        self.count * u32::from(self.fingerprint == fingerprint)
    }

    /// The cell after an item has landed on it `amount` times.
    #[inline(always)]
    fn after(self, fingerprint: u32, amount: u32, decay: &mut Decay) -> Self {
        if self.count == 0 || self.fingerprint == fingerprint {
            let count = self.count.saturating_add(amount);
            return Self { fingerprint, count };
        }
        match decay.wear_down(self.count, amount) {
            // The unit that took the count to 0 is also the first that the new item counts.
            (0, unused) => Self {
                fingerprint,
                count: unused + 1,
            },
            (count, _) => Self { count, ..self },
        }
    }
}

#[inline(always)]
fn fingerprint(item: &[u8]) -> u32 {
    murmur2(item, 1919)
}

impl TopK {
    /// An empty sketch.
    pub fn new(shape: TopKShape) -> Result<Self, SketchError> {
        Self::new_within(shape, &Unlimited)
    }

    /// The same, if `budget` admits its size.
    pub fn new_within(shape: TopKShape, budget: &dyn Budget) -> Result<Self, SketchError> {
        let grid = shape.checked_grid()?;
        let cell_bytes = grid.bytes(CELL_BYTES);
        budget.admit(0, cell_bytes.saturating_add(Heap::empty_bytes(shape.k)))?;
        Ok(Self {
            grid,
            decay: Decay::new(shape.decay, 0),
            cells: claim(&Unlimited, 0, cell_bytes)?,
            heap: Heap::new(shape.k)?,
        })
    }

    /// The parameters that it was made with.
    pub fn shape(&self) -> TopKShape {
        TopKShape {
            k: self.heap.slots().len() as u32,
            width: self.grid.width as u32,
            depth: self.grid.depth as u32,
            decay: self.decay.base,
        }
    }

    /// The cells as they are stored: row by row, each a fingerprint and a count, as little-endian
    /// `u32`.
    pub fn as_bytes(&self) -> &[u8] {
        &self.cells
    }

    /// Counts `item` `amount` more times, and returns the item that it pushed out of the top `k`.
    pub fn add(&mut self, item: impl AsRef<[u8]>, amount: u32) -> Option<Vec<u8>> {
        let mut answer = None;
        self.add_each(&[(item.as_ref(), amount)], |displaced| {
            answer = displaced.map(<[u8]>::to_vec);
        });
        answer
    }

    /// Does [`Self::add`] for each item and amount in turn, and gives `answer` the results. This is
    /// faster than a call for each item.
    #[inline]
    pub fn add_each(&mut self, items: &[(&[u8], u32)], mut answer: impl FnMut(Option<&[u8]>)) {
        let mut cells = self.cells.as_chunks_mut().0;
        let mut places = self
            .grid
            .locate(items.iter().map(|&(item, _)| item), CELL_BYTES);
        for &(item, amount) in items {
            let (fingerprint, mut estimate) = (fingerprint(item), 0);
            places.next(&mut cells, |cells, place| {
                let cell = Cell::from_bytes(cells[place]);
                let cell = cell.after(fingerprint, amount, &mut self.decay);
                cells[place] = cell.to_bytes();
                estimate = estimate.max(cell.count_of(fingerprint));
            });
            self.heap.offer(item, fingerprint, estimate, &mut answer);
        }
    }

    /// Whether `item` is among the top `k`.
    #[inline]
    pub fn contains(&self, item: impl AsRef<[u8]>) -> bool {
        let item = item.as_ref();
        self.heap.find(item, fingerprint(item)).is_some()
    }

    /// The estimate of how often `item` has come. It can be too low, and is 0 for most rare items.
    pub fn count(&self, item: impl AsRef<[u8]>) -> u32 {
        let mut answer = 0;
        self.count_each(&[item.as_ref()], |count| answer = count);
        answer
    }

    /// Gives `answer` each item's estimate in turn.
    #[inline]
    pub fn count_each(&self, items: &[&[u8]], mut answer: impl FnMut(u32)) {
        let mut cells = self.cells.as_chunks().0;
        let mut places = self.grid.locate(items.iter().copied(), CELL_BYTES);
        for item in items {
            let (fingerprint, mut estimate) = (fingerprint(item), 0);
            places.next(&mut cells, |cells, place| {
                let cell = Cell::from_bytes(cells[place]);
                estimate = estimate.max(cell.count_of(fingerprint));
            });
            // RedisBloom disbelieves a count that is too low for an item of the heap.
            let too_low =
                estimate < self.heap.threshold() && self.heap.find(item, fingerprint).is_some();
            answer(if too_low { 0 } else { estimate });
        }
    }

    /// The top items and their counts, most frequent first.
    pub fn list(&self) -> Vec<(&[u8], u32)> {
        let counted = self.heap.slots().iter().filter(|slot| slot.count > 0);
        let mut list: Vec<_> = counted.map(|slot| (slot.bytes(), slot.count)).collect();
        list.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        list
    }
}
