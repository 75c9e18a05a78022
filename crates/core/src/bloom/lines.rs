//! The native layer: where an item's bits lie in an array of cache lines.
//!
//! ```text
//! | region 0: `rows` lines | region 1: `rows` lines | ... one region for each probe
//! ```
//!
//! Probe `t` mixes the hash into one word. The word's high bits pick a line in region `t`, and its
//! low 32 bits are the pattern of bits within that line. Separate regions make the probes
//! independent, so the layer's error rate has an exact formula even when it is a few lines long.

use super::deferred::{ArrayView, Pattern};
use super::kernel::{self, Kernel, LINE_BITS, Line, MAX_PATTERN_BITS};
use super::key::KeyWidth;
use super::layer::count_ones;
use super::screen::Region;
use super::shape::{Probe, Settable, Shape};
use crate::base::{AlignedArray, Hash, LINE_BYTES, fastrange};
use crate::format::v1::limits::{MAX_PROBES, MAX_ROWS};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lines {
    /// Lines in each region.
    pub rows: u64,
    /// Lines that an item touches.
    pub probes: u8,
    /// Bits that it sets in each of them.
    pub bits: u8,
    pub key: KeyWidth,
}

impl Lines {
    pub fn is_valid(&self) -> bool {
        (1..=MAX_ROWS).contains(&self.rows)
            && (1..=MAX_PROBES).contains(&self.probes)
            && (1..=MAX_PATTERN_BITS).contains(&self.bits)
    }

    #[inline(always)]
    pub fn count(&self) -> u64 {
        self.rows * u64::from(self.probes)
    }

    /// The chance that an absent item passes every probe. `filled` tells how many positions are
    /// occupied in `lines` lines of the first region, then in as many of the next, and so on.
    pub fn rate_of(&self, mut filled: impl Iterator<Item = u32>, lines: usize) -> f64 {
        let patterns = |positions: u32| u128::from(positions).pow(self.bits.into());
        let pass_rates = (0..self.probes).map(|_| {
            let passing: u128 = filled.by_ref().take(lines).map(patterns).sum();
            passing as f64 / patterns(LINE_BITS as u32) as f64 / lines as f64
        });
        pass_rates.product()
    }

    /// [`Self::rate_of`] a bounded sample of `array`, whose lines take `N` bytes each.
    pub fn sampled_rate<const N: usize>(
        &self,
        array: ArrayView<'_>,
        filled: fn(&[u8; N]) -> u32,
    ) -> f64 {
        // The pass rates of a full layer's lines vary by about their mean, so this is within 3%.
        const LINES_PER_REGION: u64 = 2048;
        let lines = self.rows.min(LINES_PER_REGION) as usize;
        let starts = (0..array.len()).step_by(self.rows as usize * N);
        let regions = Vec::from_iter(starts.map(|start| array.read(start..start + lines * N)));
        let sample = regions.iter().flat_map(|region| region.as_chunks().0);
        self.rate_of(sample.map(filled), lines)
    }
}

impl Shape for Lines {
    type Array = AlignedArray;

    #[inline(always)]
    fn byte_len(&self) -> u64 {
        self.count() * LINE_BYTES as u64
    }

    fn hashes(&self) -> u32 {
        u32::from(self.probes) * u32::from(self.bits)
    }

    #[inline(always)]
    fn probes(&self) -> u32 {
        self.probes.into()
    }

    fn key(&self) -> Option<KeyWidth> {
        Some(self.key)
    }

    #[inline(always)]
    fn locate(&self, hash: Hash, index: u32) -> Probe {
        let word = self.key.mix(hash, index);
        let line = u64::from(index) * self.rows + fastrange(word, self.rows);
        Probe {
            offset: line as usize * LINE_BYTES,
            pattern: word as u32,
        }
    }

    #[inline(always)]
    fn test(&self, kernel: impl Kernel, array: &[u8], probe: Probe) -> bool {
        let line = &array.as_chunks().0[probe.offset / LINE_BYTES];
        kernel.test(line, probe.pattern, self.bits)
    }

    #[inline(always)]
    fn first_region<'a>(&self, array: &'a [u8]) -> Option<Region<'a>> {
        let (lines, bits) = (&array.as_chunks().0[..self.rows as usize], self.bits);
        (self.key == KeyWidth::Whole).then_some(Region { lines, bits })
    }

    fn error_rate(&self, array: ArrayView<'_>, items: u64) -> f64 {
        let filled = |line: &Line| count_ones(line) as u32;
        // While a layer is nearly empty, most of its false positives share an item's short key.
        (self.sampled_rate(array, filled) + self.key.collision_rate(items as f64)).min(1.0)
    }
}

impl Settable for Lines {
    const HAS_REGIONS: bool = true;

    fn pattern(&self) -> Pattern {
        Pattern::Line(self.bits)
    }

    #[inline(always)]
    fn set(&self, array: &mut [u8], probe: Probe) {
        let line = &mut array.as_chunks_mut().0[probe.offset / LINE_BYTES];
        kernel::set(line, probe.pattern, self.bits);
    }

    fn items_at_fill(&self, fill: f64) -> f64 {
        let spared = (0..self.bits).fold(1.0, |all, _| all * (1.0 - 1.0 / LINE_BITS as f64));
        let hit = (1.0 - spared) / self.rows as f64;
        libm::log1p(-fill) / libm::log1p(-hit)
    }
}
