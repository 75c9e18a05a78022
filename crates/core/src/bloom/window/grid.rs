//! The bits of a generation that is too small to round up to cache lines.
//!
//! ```text
//! | row 0: `span` bits | row 1: `span` bits | ... one row for each hash
//! ```
//!
//! An item sets one bit in each row. After `n` items the error rate is exactly
//! `(1 - (1 - 1/span)^n)^hashes`.

use crate::base::{Hash, Mask, fastrange, ones};
use crate::bloom::key::{KeyWidth, MAX_MIXES};
use crate::format::v1::limits::{MAX_GRID_BYTES, MIN_GRID_HASHES};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    pub hashes: u8,
    pub span: u16,
}

impl Grid {
    pub fn is_valid(self) -> bool {
        (MIN_GRID_HASHES..=MAX_MIXES as u8).contains(&self.hashes)
            && (1..=MAX_GRID_BYTES).contains(&self.byte_len())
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
        let leading = [0, 1, 2, MIN_GRID_HASHES - 1].map(position);
        let mut passed = 0;
        for (i, array) in arrays.iter().enumerate() {
            passed |= Mask::from(all_set(array, leading)) << i;
        }
        ones(passed).any(|i| all_set(arrays[i], (MIN_GRID_HASHES..self.hashes).map(position)))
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
