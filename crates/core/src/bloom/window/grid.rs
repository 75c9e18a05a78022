//! The bits of a generation that is too small to round up to cache lines.
//!
//! ```text
//! | row 0: `span` bits | row 1: `span` bits | ... one row for each hash
//! ```
//!
//! An item sets one bit in each row. After `n` items the error rate is exactly
//! `(1 - (1 - 1/span)^n)^hashes`. Like all sizing, the inverse is part of the stored format.

use crate::base::{Hash, Mask, fastrange, ones};
use crate::bloom::lines::{KeyWidth, MAX_MIXES};
use crate::bloom::sizing::offered_per_counted;

/// Layers fit a window's memory well before its generations reach this size.
const MAX_BYTES: usize = 32 << 10;

/// What a generation needs at the highest rate.
const MIN_HASHES: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    pub hashes: u8,
    pub span: u16,
}

impl Grid {
    /// The smallest grid that keeps `rate` at `capacity` counted items, or else the largest within
    /// `most_bytes`. Also gives the capacity that it has.
    pub fn plan(capacity: u64, rate: f64, most_bytes: u64) -> (Self, u64) {
        let hashes = libm::round(-libm::log2(rate));
        let log_unset = libm::log1p(-libm::pow(rate, 1.0 / hashes)) / offered_per_counted(rate);
        let wanted = libm::ceil(-1.0 / libm::expm1(log_unset / capacity as f64));
        let most_bits = 8 * most_bytes.min(MAX_BYTES as u64);
        let grid = Self {
            hashes: hashes as u8,
            span: wanted.min(most_bits as f64 / hashes) as u16,
        };
        let holds = log_unset / libm::log1p(-1.0 / f64::from(grid.span));
        (grid, holds as u64)
    }

    pub fn is_valid(self) -> bool {
        (MIN_HASHES..=MAX_MIXES as u8).contains(&self.hashes)
            && (1..=MAX_BYTES).contains(&self.byte_len())
    }

    #[inline]
    pub fn byte_len(self) -> usize {
        (usize::from(self.hashes) * usize::from(self.span)).div_ceil(8)
    }

    #[inline(always)]
    fn position(self, key: KeyWidth, hash: Hash, row: u8) -> usize {
        let span = u64::from(self.span);
        (u64::from(row) * span + fastrange(key.mix(hash, row.into()), span)) as usize
    }

    /// Sets an item's bits, and tells whether any was new. An item that is present writes nothing.
    pub fn set(self, array: &mut [u8], key: KeyWidth, hash: Hash) -> bool {
        let absent = !self.any_contains(&[array], key, hash);
        if absent {
            for at in (0..self.hashes).map(|row| self.position(key, hash, row)) {
                array[at / 8] |= 1 << (at % 8);
            }
        }
        absent
    }

    /// Whether one of the `arrays` may contain the item.
    #[inline(always)]
    pub fn any_contains(self, arrays: &[&[u8]], key: KeyWidth, hash: Hash) -> bool {
        let position = |row| self.position(key, hash, row);
        // These turn fifteen absent items in sixteen away from a full array, without a branch.
        let leading = [0, 1, 2, MIN_HASHES - 1].map(position);
        let mut passed = 0;
        for (i, array) in arrays.iter().enumerate() {
            passed |= Mask::from(all_set(array, leading)) << i;
        }
        ones(passed).any(|i| all_set(arrays[i], (MIN_HASHES..self.hashes).map(position)))
    }

    /// For each position of a row, which of at most eight `arrays` have it set.
    pub fn row(self, arrays: &[&[u8]], row: u32) -> impl Iterator<Item = u8> {
        let span = usize::from(self.span);
        let having = |at| {
            arrays
                .iter()
                .fold(0, |set, array| set << 1 | bit(array, at))
        };
        (row as usize * span..).take(span).map(having)
    }
}

#[inline(always)]
fn all_set(array: &[u8], positions: impl IntoIterator<Item = usize>) -> bool {
    positions
        .into_iter()
        .fold(1, |all, at| all & bit(array, at))
        == 1
}

#[inline(always)]
fn bit(array: &[u8], at: usize) -> u8 {
    array[at / 8] >> (at % 8) & 1
}
