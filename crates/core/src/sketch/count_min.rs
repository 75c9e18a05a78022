//! The count-min sketch (Cormode and Muthukrishnan, 2005).
//!
//! An item has one counter in each row, which it shares with other items. An increment raises them
//! all, so the least of them is never below the item's true count.
//!
//! ```text
//! RDB fields:  U width   U depth   U total   S the counters, row by row, as little-endian u32
//! ```

use super::error::{SketchError, in_range};
use super::grid::Grid;
use crate::base::{Budget, Footprint, Meter, PAGE_BYTES, Relocator, Unlimited, claim, overwrite};
use crate::format::error::{self as stored, require};
use crate::format::fields::{Persistent, Reader, Writer};
use crate::sketch::encoding::{ENCODING, require_encoding};

const COUNTER_BYTES: usize = size_of::<u32>();

/// A merge sums this many counters at a time, which stay in the level 1 cache.
const BLOCK_COUNTERS: usize = PAGE_BYTES / COUNTER_BYTES;

/// Estimates how often each item has come. An estimate is never too low, until it stops at
/// `u32::MAX`.
///
/// ```
/// use stackbloom_core::sketch::CountMin;
///
/// // At most 0.1% of the total too high, for 99% of items.
/// let (width, depth) = CountMin::dimensions_for(0.001, 0.01)?;
/// let mut views = CountMin::new(width, depth)?;
/// views.increment("/home", 3);
/// assert_eq!(views.increment("/home", 2), 5);
/// assert_eq!(views.count("/about"), 0);
/// # Ok::<(), stackbloom_core::sketch::SketchError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CountMin {
    grid: Grid,
    total: i64,
    counters: Box<[u8]>,
}

/// An input of [`CountMin::merge`].
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    /// The sketch that the merge overwrites, as it was before.
    Destination,
    /// Any other sketch.
    Other(&'a CountMin),
}

impl CountMin {
    /// A sketch of `depth` rows, each of `width` four-byte counters.
    pub fn new(width: u64, depth: u64) -> Result<Self, SketchError> {
        Self::new_within(width, depth, &Unlimited)
    }

    /// The same, if `budget` admits its size.
    pub fn new_within(width: u64, depth: u64, budget: &dyn Budget) -> Result<Self, SketchError> {
        let grid = Grid::new(width, depth).ok_or(SketchError::OutOfRange("width or depth"))?;
        let (total, counters) = (0, claim(budget, 0, grid.bytes(COUNTER_BYTES))?);
        Ok(Self {
            grid,
            total,
            counters,
        })
    }

    /// The width and depth at which an estimate is too high by more than `error` times the total
    /// with at most the given `probability`. Both lie strictly between 0 and 1.
    pub fn dimensions_for(error: f64, probability: f64) -> Result<(u64, u64), SketchError> {
        in_range(error > 0.0 && error < 1.0, "error")?;
        in_range(probability > 0.0 && probability < 1.0, "probability")?;
        // RedisBloom rounds each step to 32 bits, which decides the depth near a power of two.
        let log = |x: f64| libm::log10(f64::from(x as f32)) as f32;
        let depth = (log(probability) / log(0.5)).ceil();
        Ok(((2.0 / error).ceil() as u64, depth as u64))
    }

    /// The number of counters in a row.
    pub fn width(&self) -> u64 {
        self.grid.width
    }

    /// The number of rows.
    pub fn depth(&self) -> u64 {
        self.grid.depth
    }

    /// The sum of all increments, which stops at `i64::MAX`.
    pub fn total(&self) -> u64 {
        self.total as u64
    }

    /// The counters as they are stored: row by row, each a little-endian `u32`.
    pub fn as_bytes(&self) -> &[u8] {
        &self.counters
    }

    /// The estimate of how often `item` has come.
    pub fn count(&self, item: impl AsRef<[u8]>) -> u32 {
        let mut answer = 0;
        self.count_each([item.as_ref()], |count| answer = count);
        answer
    }

    /// Gives `answer` each item's estimate in turn. This is faster than a call for each item.
    #[inline]
    pub fn count_each<'a>(
        &self,
        items: impl IntoIterator<Item = &'a [u8], IntoIter: ExactSizeIterator>,
        mut answer: impl FnMut(u32),
    ) {
        let (items, mut counters) = (items.into_iter(), self.counters.as_chunks().0);
        let (len, mut cells) = (items.len(), self.grid.locate(items, COUNTER_BYTES));
        for _ in 0..len {
            let mut least = u32::MAX;
            cells.next(&mut counters, |counters, cell| {
                least = least.min(u32::from_le_bytes(counters[cell]));
            });
            answer(least);
        }
    }

    /// Counts `item` `amount` more times, and returns its estimate.
    pub fn increment(&mut self, item: impl AsRef<[u8]>, amount: u64) -> u32 {
        let mut answer = 0;
        self.increment_each(&[(item.as_ref(), amount)], |count| answer = count);
        answer
    }

    /// Does [`Self::increment`] for each item and amount in turn, and gives `answer` the estimates.
    #[inline]
    pub fn increment_each(&mut self, increments: &[(&[u8], u64)], mut answer: impl FnMut(u32)) {
        let mut counters = self.counters.as_chunks_mut().0;
        let mut cells = self
            .grid
            .locate(increments.iter().map(|&(item, _)| item), COUNTER_BYTES);
        for &(_, amount) in increments {
            let (step, mut least) = (u32::try_from(amount).unwrap_or(u32::MAX), u32::MAX);
            cells.next(&mut counters, |counters, cell| {
                let count = u32::from_le_bytes(counters[cell]).saturating_add(step);
                counters[cell] = count.to_le_bytes();
                least = least.min(count);
            });
            self.total = self.total.saturating_add_unsigned(amount);
            answer(least);
        }
    }

    /// Whether the two have the same width and depth, as a merge needs.
    pub fn has_dimensions_of(&self, other: &Self) -> bool {
        self.grid == other.grid
    }

    /// Overwrites the sketch with the sum of the sources, each multiplied by its weight.
    ///
    /// ```
    /// use stackbloom_core::sketch::{CountMin, Source};
    ///
    /// let mut week = CountMin::new(1000, 5)?;
    /// let mut today = week.clone();
    /// week.increment("/home", 10);
    /// today.increment("/home", 4);
    /// week.merge(&[(Source::Destination, 1), (Source::Other(&today), 2)])?;
    /// assert_eq!(week.count("/home"), 18);
    /// # Ok::<(), stackbloom_core::sketch::SketchError>(())
    /// ```
    pub fn merge(&mut self, sources: &[(Source<'_>, i64)]) -> Result<(), SketchError> {
        let mut total = 0i64;
        for &(source, weight) in sources {
            let source = self.resolve(source);
            if !self.has_dimensions_of(source) {
                return Err(SketchError::DifferentDimensions);
            }
            let sum = (source.total.checked_mul(weight)).and_then(|term| total.checked_add(term));
            total = sum.ok_or(SketchError::Overflow)?;
        }
        // The sums are computed twice, so that a refusal changes nothing and needs no second array.
        let len = self.counters.len();
        let blocks = || (0..len).step_by(PAGE_BYTES);
        let mut sums = [0; BLOCK_COUNTERS];
        if total < 0 || !blocks().all(|start| self.sum_block(sources, start, &mut sums)) {
            return Err(SketchError::Overflow);
        }
        let mut block = [[0; COUNTER_BYTES]; BLOCK_COUNTERS];
        for start in blocks() {
            self.sum_block(sources, start, &mut sums);
            for (counter, &sum) in block.iter_mut().zip(&sums) {
                *counter = (sum as u32).to_le_bytes();
            }
            let block = &block.as_flattened()[..PAGE_BYTES.min(len - start)];
            overwrite(&mut self.counters[start..], block, &Unlimited);
        }
        self.total = total;
        Ok(())
    }

    fn resolve<'a>(&'a self, source: Source<'a>) -> &'a Self {
        match source {
            Source::Destination => self,
            Source::Other(other) => other,
        }
    }

    /// Sums the block that begins at byte `start`, and says whether each sum fits a counter.
    fn sum_block(
        &self,
        sources: &[(Source<'_>, i64)],
        start: usize,
        sums: &mut [i64; BLOCK_COUNTERS],
    ) -> bool {
        sums.fill(0);
        let (mut overflowed, mut total_weight) = (false, 0u64);
        for &(source, weight) in sources {
            let counters = self.resolve(source).counters[start..].as_chunks().0;
            let counters = counters.iter().map(|bytes| u32::from_le_bytes(*bytes));
            total_weight = total_weight.saturating_add(weight.unsigned_abs());
            match u32::try_from(weight) {
                // No sum can overflow yet, and without the checks this becomes vector code.
                Ok(weight) if total_weight < 1 << 31 => {
                    for (sum, counter) in sums.iter_mut().zip(counters) {
                        *sum += (u64::from(counter) * u64::from(weight)) as i64;
                    }
                }
                _ => {
                    for (sum, counter) in sums.iter_mut().zip(counters) {
                        let (term, wide) = i64::from(counter).overflowing_mul(weight);
                        let (next, carried) = sum.overflowing_add(term);
                        *sum = next;
                        overflowed |= wide | carried;
                    }
                }
            }
        }
        !overflowed && sums.iter().fold(0, |bits, sum| bits | sum) >> 32 == 0
    }
}

impl Persistent for CountMin {
    const ENCODING: u32 = ENCODING;

    fn save(&self, out: &mut impl Writer) {
        out.unsigned(self.width());
        out.unsigned(self.depth());
        out.unsigned(self.total());
        out.string(&self.counters);
    }

    fn load(input: &mut impl Reader, encoding: u32, _: &dyn Budget) -> stored::Result<Self> {
        require_encoding(encoding)?;
        let grid = Grid::new(input.unsigned()?, input.unsigned()?);
        let grid = grid.ok_or(stored::Error::Corrupt("an impossible width or depth"))?;
        // RedisBloom's total turns negative where ours stops.
        let total = i64::try_from(input.unsigned()?).unwrap_or(i64::MAX);
        let counters = input.string()?;
        require(
            counters.len() as u64 == grid.bytes(COUNTER_BYTES),
            "counters that do not match its width and depth",
        )?;
        Ok(Self {
            grid,
            total,
            counters,
        })
    }

    fn copy(&self, budget: &dyn Budget) -> stored::Result<Self> {
        let mut counters = claim(budget, 0, self.counters.len() as u64)?;
        overwrite(&mut counters, &self.counters, budget);
        Ok(Self { counters, ..*self })
    }

    fn digest(&self, mut digest: impl FnMut(&[u8])) {
        let fields = [self.width(), self.depth(), self.total()];
        digest(fields.map(u64::to_le_bytes).as_flattened());
        digest(&self.counters);
    }
}

impl Footprint for CountMin {
    fn measure(&self, meter: &mut impl Meter) {
        meter.block(&self.counters);
    }

    fn relocate(&mut self, relocator: &mut impl Relocator) {
        relocator.many(&mut self.counters);
    }
}
