//! The native layer: where an item's bits lie in an array of cache lines.
//!
//! ```text
//! | region 0: `rows` lines | region 1: `rows` lines | ... one region for each probe
//! ```
//!
//! Probe `t` mixes the hash into one word. The word's high bits pick a line in region `t`, and its
//! low 32 bits are the pattern of bits within that line. Separate regions make the probes
//! independent, so the layer's error rate has an exact formula even when it is a few lines long.

use super::kernel::{self, Kernel, LINE_BITS, LINE_BYTES, Line, MAX_PATTERN_BITS};
use super::layer::{Probe, Settable, Shape};
use crate::base::{Hash, fastrange, mul_fold, splitmix64};

/// Enough for the deepest layer at the lowest rate.
pub const MAX_PROBES: u8 = 32;

/// The most lines in a region: a layer of 2^40 items needs fewer.
const MAX_ROWS: u64 = 1 << 38;

/// How many independent words a hash can be mixed into: one for each bit of the lowest rate.
pub const MAX_MIXES: usize = 64;

/// What each probe XORs into the hash's halves. They are part of the stored format.
const SALTS: [Hash; MAX_MIXES] = {
    let mut salts = [Hash { lo: 0, hi: 0 }; MAX_MIXES];
    let mut probe = 0;
    while probe < salts.len() {
        salts[probe].lo = splitmix64(2 * probe as u64 + 101);
        salts[probe].hi = splitmix64(2 * probe as u64 + 102) | 1;
        probe += 1;
    }
    salts
};

/// How many of the hash's low bytes a layer uses. A layer that begins as a list of short hashes
/// must derive its bits from those alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum KeyWidth {
    Four = 4,
    Eight = 8,
    Whole = 16,
}

impl KeyWidth {
    pub fn from_bytes(bytes: u8) -> Option<Self> {
        let all = [Self::Four, Self::Eight, Self::Whole];
        all.into_iter().find(|&width| width as u8 == bytes)
    }

    /// The chance that a new item's key equals one of `items` others.
    pub fn collision_rate(self, items: f64) -> f64 {
        libm::scalbn(items, -8 * self as i32)
    }

    /// The word from which a probe takes its positions.
    #[inline(always)]
    pub fn mix(self, hash: Hash, probe: u32) -> u64 {
        let (salt, mask) = (SALTS[probe as usize % MAX_MIXES], self.mask());
        mul_fold(hash.lo & mask.lo ^ salt.lo, hash.hi & mask.hi ^ salt.hi)
    }

    #[inline(always)]
    fn mask(self) -> Hash {
        let keep = |wide: bool| u64::from(wide).wrapping_neg();
        Hash {
            lo: keep(self != Self::Four) | u64::from(u32::MAX),
            hi: keep(self == Self::Whole),
        }
    }
}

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

    pub fn count(&self) -> u64 {
        self.rows * u64::from(self.probes)
    }

    /// The chance that an absent item passes every probe, from the lines of `array`, of which
    /// `filled` counts the occupied positions. Reads a bounded sample.
    pub fn sampled_rate<const N: usize>(&self, array: &[u8], filled: fn(&[u8; N]) -> u32) -> f64 {
        // The pass rates of a full layer's lines vary by about their mean, so this is within 3%.
        const LINES_PER_REGION: usize = 2048;
        let regions = array.as_chunks().0.chunks(self.rows as usize);
        let pass_rates = regions.map(|region| {
            let sample = &region[..region.len().min(LINES_PER_REGION)];
            let fill = |line| f64::from(filled(line)) / LINE_BITS as f64;
            let passes = sample.iter().map(|line| fill(line).powi(self.bits.into()));
            passes.sum::<f64>() / sample.len() as f64
        });
        pass_rates.product()
    }
}

impl Shape for Lines {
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
    fn locate(&self, hash: Hash, probe: u32) -> Probe {
        let word = self.key.mix(hash, probe);
        let line = u64::from(probe) * self.rows + fastrange(word, self.rows);
        Probe {
            offset: line as usize * LINE_BYTES,
            pattern: word as u32,
        }
    }

    #[inline(always)]
    fn test(&self, kernel: impl Kernel, array: &[u8], spot: Probe) -> bool {
        let line = &array.as_chunks().0[spot.offset / LINE_BYTES];
        kernel.test(line, spot.pattern, self.bits)
    }

    fn error_rate(&self, array: &[u8], items: u64) -> f64 {
        let filled = |line: &Line| super::layer::count_ones(line) as u32;
        // While a layer is nearly empty, most of its false positives share an item's short key.
        (self.sampled_rate(array, filled) + self.key.collision_rate(items as f64)).min(1.0)
    }
}

impl Settable for Lines {
    #[inline(always)]
    fn set(&self, array: &mut [u8], spot: Probe) {
        let line = &mut array.as_chunks_mut().0[spot.offset / LINE_BYTES];
        kernel::set(line, spot.pattern, self.bits);
    }

    fn items_at_fill(&self, fill: f64) -> f64 {
        let hit = super::sizing::chance_of_hitting_a_bit(self.bits) / self.rows as f64;
        libm::log1p(-fill) / libm::log1p(-hit)
    }
}
