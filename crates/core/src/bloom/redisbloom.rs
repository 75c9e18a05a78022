//! RedisBloom's Bloom filter, bit for bit: double hashing over one plain bit array per layer.

use bitvec::order::Lsb0;
use bitvec::view::BitView;

use super::deferred::{ArrayView, Pattern};
use super::kernel::Kernel;
use super::layer::{Layer, count_ones};
use super::shape::{Probe, Settable, Shape};
use super::stack::Stack;
use crate::base::{Hash, Hasher, Refusal, fastrange};

/// Option bit: sizes are not rounded up to a power of two.
const EXACT_SIZE: u32 = 1;
/// Option bit: the capacity was given as a bit exponent. No command sets it.
const CAPACITY_AS_EXPONENT: u32 = 2;
/// Option bit: 64-bit hashing.
const WIDE_HASH: u32 = 4;
/// Option bit: the filter does not grow.
const NON_SCALING: u32 = 8;
pub const KNOWN_OPTIONS: u32 = EXACT_SIZE | CAPACITY_AS_EXPONENT | WIDE_HASH | NON_SCALING;

/// A bound on a layer's bits and items that is far above any memory, and keeps the sums over
/// all layers within 63 bits.
pub const MAX_COUNT: u64 = 1 << 52;

/// The hash count at the smallest rate that a double can hold, rounded up.
const MAX_HASHES: u32 = 1100;

// RedisBloom rounds these two to 15 digits, and its sizes depend on that.
const LN_2_SQUARED: f64 = 0.480_453_013_918_201;
#[allow(clippy::approx_constant)]
const LN_2: f64 = 0.693_147_180_559_945;

#[derive(Clone, Copy, Debug)]
pub struct Bits {
    pub bits: u64,
    /// If not 0, positions are taken modulo 2 to this power, and not modulo `bits`.
    pub exponent: u8,
    pub hashes: u32,
    pub bits_per_item: f64,
    modulus: u64,
    /// 2^64 over the modulus, rounded down, so that a probe needs no division.
    reciprocal: u64,
}

impl Bits {
    /// `None` for numbers that RedisBloom could not have come to.
    pub fn new(bits: u64, exponent: u8, hashes: u32, bits_per_item: f64) -> Option<Self> {
        let is_valid = (8..=MAX_COUNT).contains(&bits)
            && bits.is_multiple_of(8)
            && u32::from(exponent) <= bits.ilog2()
            && (1..=MAX_HASHES).contains(&hashes)
            && f64::from(hashes) == (LN_2 * bits_per_item).ceil();
        is_valid.then(|| {
            let modulus = if exponent == 0 { bits } else { 1 << exponent };
            let reciprocal = u64::MAX / modulus;
            Self {
                bits,
                exponent,
                hashes,
                bits_per_item,
                modulus,
                reciprocal,
            }
        })
    }

    #[inline(always)]
    fn reduce(&self, word: u64) -> u64 {
        // The quotient is exact or one too low.
        let rest = word - fastrange(word, self.reciprocal) * self.modulus;
        rest.min(rest.wrapping_sub(self.modulus))
    }

    /// The error rate that double hashing adds to that of independent positions: about one item in
    /// `modulus` has a step that revisits its own bits, or follows another item's. That is most of
    /// the error of a small layer at a low rate.
    fn double_hashing_excess(&self, fill: f64) -> f64 {
        // Both formulas have a pole at 1. Past this fill the excess no longer matters.
        let fill = fill.min(0.6);
        let hashes = f64::from(self.hashes);
        // The ways to shift a run of bits, each weighted by the chance of the new bits it needs.
        let shifts = (1.0 + fill) / (1.0 - fill);
        let steps = if self.hashes == 1 {
            0.0
        } else if self.modulus.is_power_of_two() {
            let cycles = fill + fill.powi(2) + 2.0 * fill.powi(4) + 4.0 * fill.powi(8);
            cycles - 2.0 * shifts * libm::log1p(-fill) / hashes
        } else {
            // Here a sum that wraps at 2^64 leaves its cycle. The two constants are fitted to
            // rates measured with 4 to 47 hashes at fills of 0.1 to 0.5, and miss them by 10% or so.
            fill * shifts / (hashes - 1.5) / (1.0 - fill).powf(1.6)
        };
        steps / self.modulus as f64
    }
}

/// Layers are alike if they put an item's bits in the same places.
impl PartialEq for Bits {
    fn eq(&self, other: &Self) -> bool {
        (self.bits, self.modulus, self.hashes) == (other.bits, other.modulus, other.hashes)
    }
}

impl Shape for Bits {
    /// A probe reads one byte, so alignment would gain nothing.
    type Array = Box<[u8]>;

    const ONE_PROBE_DECIDES: bool = false;

    #[inline(always)]
    fn byte_len(&self) -> u64 {
        self.bits / 8
    }

    fn hashes(&self) -> u32 {
        self.hashes
    }

    #[inline(always)]
    fn probes(&self) -> u32 {
        self.hashes
    }

    #[inline(always)]
    fn locate(&self, hash: Hash, index: u32) -> Probe {
        let bit = self.reduce(hash.lo.wrapping_add(hash.hi.wrapping_mul(index.into())));
        Probe {
            offset: (bit / 8) as usize,
            pattern: (bit % 8) as u32,
        }
    }

    #[inline(always)]
    fn test(&self, _: impl Kernel, array: &[u8], probe: Probe) -> bool {
        array[probe.offset].view_bits::<Lsb0>()[probe.pattern as usize % 8]
    }

    fn error_rate(&self, array: ArrayView<'_>, _items: u64) -> f64 {
        // The fill of this many bytes is within 0.1% of the whole array's.
        const SAMPLE_BYTES: usize = 128 << 10;
        let sample = array.read(0..array.len().min(SAMPLE_BYTES));
        let fill = count_ones(&sample) as f64 / (8 * sample.len()) as f64;
        (fill.powi(self.hashes as i32) + self.double_hashing_excess(fill)).min(1.0)
    }
}

impl Settable for Bits {
    fn pattern(&self) -> Pattern {
        Pattern::Bit
    }

    #[inline(always)]
    fn set(&self, array: &mut [u8], probe: Probe) {
        let byte = array[probe.offset].view_bits_mut::<Lsb0>();
        byte.set(probe.pattern as usize % 8, true);
    }

    fn items_at_fill(&self, fill: f64) -> f64 {
        -libm::log1p(-fill) * self.modulus as f64 / f64::from(self.hashes)
    }
}

/// How a filter hashes and grows.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub options: u32,
    /// Stored even if the filter does not grow.
    pub expansion: u32,
}

impl Rules {
    pub fn new(expansion: u16, grows: bool) -> Self {
        Self {
            options: EXACT_SIZE | WIDE_HASH | if grows { 0 } else { NON_SCALING },
            expansion: expansion.into(),
        }
    }

    pub fn grows(&self) -> bool {
        self.options & NON_SCALING == 0
    }

    #[inline]
    pub fn hasher(&self) -> Hasher {
        match self.options & WIDE_HASH {
            0 => Hasher::MurmurPair32,
            _ => Hasher::MurmurPair64,
        }
    }

    pub fn first_layer(&self, capacity: u64, rate: f64) -> Result<Layer<Bits>, Refusal> {
        self.layer(capacity, if self.grows() { rate / 2.0 } else { rate })
    }

    pub fn next_layer(&self, layers: &[Layer<Bits>]) -> Result<Layer<Bits>, Refusal> {
        let last = layers.last().filter(|_| self.grows());
        let last = last.ok_or(Refusal::Full)?;
        let capacity = last.capacity.saturating_mul(self.expansion.into());
        self.layer(capacity, last.rate / 2.0)
    }

    fn layer(&self, mut capacity: u64, rate: f64) -> Result<Layer<Bits>, Refusal> {
        // The platform's logarithm, not libm's: RedisBloom stores the result, to the last bit.
        let bits_per_item = -rate.ln() / LN_2_SQUARED;
        let wanted = capacity as f64 * bits_per_item;
        let in_range = capacity > 0 && rate > 0.0 && wanted < (MAX_COUNT / 2) as f64;
        if !in_range || self.options & CAPACITY_AS_EXPONENT != 0 {
            return Err(Refusal::CannotGrow);
        }
        let (mut bits, mut exponent) = ((wanted as u64).max(1), 0);
        if self.options & EXACT_SIZE == 0 {
            exponent = bits.ilog2() as u8 + 1;
            bits = 1 << exponent;
            capacity += ((bits as f64 - wanted).floor() / bits_per_item) as u64;
        }
        let hashes = (LN_2 * bits_per_item).ceil() as u32;
        let shape = Bits::new(bits.next_multiple_of(64), exponent, hashes, bits_per_item);
        Ok(Layer::planned(
            shape.ok_or(Refusal::CannotGrow)?,
            capacity,
            rate,
        ))
    }
}

/// A filter in RedisBloom's format.
#[derive(Debug)]
pub struct RedisBloomStack {
    pub rules: Rules,
    /// At least one.
    pub layers: Stack<Bits>,
}

impl RedisBloomStack {
    pub fn new(rules: Rules, first: Layer<Bits>) -> Self {
        let layers = [first].into();
        Self { rules, layers }
    }

    /// The rate that was asked for. RedisBloom 2.0 and earlier gave all of it to the first layer.
    pub fn requested_rate(&self) -> f64 {
        let halved = self.rules.grows() && self.rules.options & EXACT_SIZE != 0;
        self.layers[0].rate * if halved { 2.0 } else { 1.0 }
    }
}
