//! A quick first test of a batch against the many layers of a filter that has grown.
//!
//! An item's first probe has the same word, and so the same pattern, in every layer that uses the
//! whole hash. Only the line differs. So the pattern is drawn once, as a line with just its bits,
//! and each layer then costs one comparison of two lines. The few items that pass get the full test.

use super::kernel::{self, Line};
use super::key::KeyWidth;
use crate::base::{BATCH_ITEMS, Batch, LINE_BYTES, Mask, fastrange, ones, prefetch};

/// The lines that a layer's first probes fall in.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub lines: &'a [Line],
    /// How many bits a probe has.
    pub bits: u8,
}

/// The first probes of a batch's items, without gaps between them.
#[repr(C, align(64))]
pub struct Screen {
    patterns: [Line; BATCH_ITEMS],
    words: [u64; BATCH_ITEMS],
    /// Each item's position in the batch.
    positions: [u8; BATCH_ITEMS],
    len: usize,
    /// How many bits of each pattern have been drawn.
    bits: u8,
}

impl Screen {
    pub const EMPTY: Self = Self {
        patterns: [[0; LINE_BYTES]; BATCH_ITEMS],
        words: [0; BATCH_ITEMS],
        positions: [0; BATCH_ITEMS],
        len: 0,
        bits: 0,
    };

    #[inline(always)]
    pub fn fill(&mut self, batch: Batch<'_>) {
        for (position, hash) in batch.iter() {
            self.words[self.len] = KeyWidth::Whole.mix(hash, 0);
            self.positions[self.len] = position as u8;
            self.len += 1;
        }
    }

    /// The items whose first probe passes. Layers mostly have as many bits as the one before them
    /// or more, so this is quickest from the oldest layer on.
    ///
    /// Meanwhile it fetches the items' lines of a region that is `ahead`.
    #[inline(always)]
    pub fn pass(&mut self, Region { lines, bits }: Region<'_>, ahead: &[Line]) -> Mask {
        let (words, patterns) = (&self.words[..self.len], &mut self.patterns[..self.len]);
        let row = |word, lines: &[Line]| fastrange(word, lines.len() as u64) as usize;
        if bits < self.bits {
            patterns.fill([0; LINE_BYTES]);
            self.bits = 0;
        }
        for index in std::mem::replace(&mut self.bits, bits)..bits {
            for (&word, pattern) in words.iter().zip(&mut *patterns) {
                kernel::set_one(pattern, word as u32, index);
            }
        }
        let mut passed: Mask = 0;
        for (&word, pattern) in words.iter().zip(&*patterns).rev() {
            prefetch(ahead.as_flattened(), row(word, ahead) * LINE_BYTES);
            passed = 2 * passed + Mask::from(covers(&lines[row(word, lines)], pattern));
        }
        ones(passed).fold(0, |items, i| items | 1 << self.positions[i])
    }
}

/// Whether `line` has all the bits of `pattern`. The compiler makes vector code of it.
#[inline(always)]
fn covers(line: &Line, pattern: &Line) -> bool {
    let [line, pattern]: [[u64; 8]; 2] = bytemuck::cast([*line, *pattern]);
    (0..8).fold(0, |missing, i| missing | (pattern[i] & !line[i])) == 0
}
