//! Tests an item's bits in one cache line.
//!
//! A 32-bit pattern stands for up to eight of the line's 512 bits: bit `i` is the top nine bits of
//! the pattern times `FACTORS[i]`. Bits are only ever set by [`set`], so every CPU stores the same
//! bytes; kernels differ in how fast they test them.

use crate::base::LINE_BYTES;

pub const LINE_BITS: usize = 8 * LINE_BYTES;

/// The most bits in a pattern: the lanes of one AVX2 vector.
pub const MAX_PATTERN_BITS: u8 = 8;

pub type Line = [u8; LINE_BYTES];

/// Arbitrary odd numbers. They are part of the stored format.
const FACTORS: [u32; MAX_PATTERN_BITS as usize] = [
    0xe220_a839,
    0x6e78_9e6b,
    0x06c4_5d19,
    0xf88b_b8a9,
    0x1b39_896b,
    0x53cb_9f0d,
    0x2c82_9abf,
    0xc584_133b,
];

/// The position number `index` of `pattern`. Positions are drawn with replacement.
#[inline(always)]
fn position(pattern: u32, index: u8) -> usize {
    (pattern.wrapping_mul(FACTORS[usize::from(index % MAX_PATTERN_BITS)]) >> 23) as usize
}

/// The first `bits` positions of `pattern`.
#[inline(always)]
pub fn positions(pattern: u32, bits: u8) -> impl Iterator<Item = usize> {
    (0..bits.min(MAX_PATTERN_BITS)).map(move |index| position(pattern, index))
}

#[inline(always)]
pub fn set_one(line: &mut Line, pattern: u32, index: u8) {
    let position = position(pattern, index);
    let word = &mut line.as_chunks_mut().0[position / 64];
    *word = (u64::from_le_bytes(*word) | 1 << (position % 64)).to_le_bytes();
}

/// Sets the first `bits` positions of `pattern`. Vector code is no faster at this.
#[inline(always)]
pub fn set(line: &mut Line, pattern: u32, bits: u8) {
    for index in 0..bits.min(MAX_PATTERN_BITS) {
        set_one(line, pattern, index);
    }
}

pub trait Kernel: Copy {
    const NAME: &str;

    /// Whether `line` has all of the first `bits` positions of `pattern`.
    fn test(self, line: &Line, pattern: u32, bits: u8) -> bool;

    fn name(self) -> &'static str {
        Self::NAME
    }
}

#[derive(Clone, Copy)]
pub struct Portable;

impl Kernel for Portable {
    const NAME: &str = "portable";

    #[inline(always)]
    fn test(self, line: &Line, pattern: u32, bits: u8) -> bool {
        let all = positions(pattern, bits).fold(1, |all, at| all & (line[at / 8] >> (at % 8)));
        all == 1
    }
}

/// The best kernel that every CPU of this architecture has.
#[cfg(not(all(target_arch = "aarch64", target_endian = "little")))]
pub const BASELINE: Portable = Portable;
#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
pub const BASELINE: neon::Neon = neon::Neon;

/// Evaluates `$body` with `$kernel` bound to the best kernel that this CPU has. What the body
/// inlines is compiled for that kernel's instruction set.
macro_rules! with_kernel {
    (|$kernel:ident| $body:expr) => {
        'chosen: {
            #[cfg(target_arch = "x86_64")]
            if let Some($kernel) = $crate::bloom::kernel::avx2::Avx2::detect() {
                break 'chosen $kernel.run(
                    #[inline(always)]
                    || $body,
                );
            }
            let $kernel = $crate::bloom::kernel::BASELINE;
            break 'chosen ($body);
        }
    };
}
pub(super) use with_kernel;

/// The name of the kernel in use.
pub fn kernel_name() -> &'static str {
    with_kernel!(|kernel| kernel.name())
}

#[cfg(target_arch = "x86_64")]
pub mod avx2 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{FACTORS, Kernel, Line};

    /// Proof that the CPU has AVX2, BMI1, BMI2 and POPCNT.
    #[derive(Clone, Copy)]
    pub struct Avx2(());

    impl Avx2 {
        /// The standard library asks the CPU once and remembers.
        #[inline]
        pub fn detect() -> Option<Self> {
            let present = is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("bmi1")
                && is_x86_feature_detected!("bmi2")
                && is_x86_feature_detected!("popcnt");
            present.then_some(Self(()))
        }

        #[inline(always)]
        pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
            #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
            fn enabled<R>(work: impl FnOnce() -> R) -> R {
                work()
            }
            // SAFETY: `self` comes from `detect`, which found these features.
            unsafe { enabled(work) }
        }
    }

    impl Kernel for Avx2 {
        const NAME: &str = "avx2";

        #[inline(always)]
        fn test(self, line: &Line, pattern: u32, bits: u8) -> bool {
            let [low, high]: [__m256; 2] = cast(*line);
            // SAFETY: `self` comes from `detect`, which found AVX2. All operands are registers.
            unsafe {
                let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
                let used = _mm256_cmpgt_epi32(_mm256_set1_epi32(bits.into()), lanes);
                // Of each product, bit 31 picks the half, 30 to 28 the word, 27 to 23 the bit.
                let products = _mm256_mullo_epi32(_mm256_set1_epi32(pattern as i32), cast(FACTORS));
                let word = _mm256_srli_epi32::<28>(products);
                let bit = _mm256_srli_epi32::<27>(_mm256_slli_epi32::<4>(products));
                let words = _mm256_blendv_ps(
                    _mm256_permutevar8x32_ps(low, word),
                    _mm256_permutevar8x32_ps(high, word),
                    cast(products),
                );
                let wanted = _mm256_sllv_epi32(_mm256_srli_epi32::<31>(used), bit);
                _mm256_testc_si256(cast(words), wanted) == 1
            }
        }
    }
}

#[cfg(all(target_arch = "aarch64", target_endian = "little"))]
pub mod neon {
    use std::arch::aarch64::*;

    use bytemuck::cast;

    use super::{FACTORS, Kernel, Line};

    #[derive(Clone, Copy)]
    pub struct Neon;

    impl Kernel for Neon {
        const NAME: &str = "neon";

        #[inline(always)]
        fn test(self, line: &Line, pattern: u32, bits: u8) -> bool {
            let ([a, b, c, d], [low, high]): ([uint8x16_t; 4], [uint32x4_t; 2]) =
                (cast(*line), cast(FACTORS));
            // A 1 in each of the first `bits` bytes.
            let used = u64::from_le_bytes([1; 8]) >> (64 - 8 * u32::from(bits));
            // SAFETY: every aarch64 CPU that Linux runs on has NEON. All operands are registers.
            unsafe {
                // Of each product's top half, bits 15 to 10 pick the byte, and 9 to 7 the bit.
                let [low, high] = [low, high].map(|factors| cast(vmulq_n_u32(factors, pattern)));
                let tops = vuzp2q_u16(low, high);
                let bytes = vqtbl4_u8(
                    uint8x16x4_t(a, b, c, d),
                    vshr_n_u8::<2>(vshrn_n_u16::<8>(tops)),
                );
                let bit = vand_u8(vshrn_n_u16::<7>(tops), vdup_n_u8(7));
                let missing = vbic_u8(vshl_u8(vcreate_u8(used), cast(bit)), bytes);
                cast::<_, u64>(missing) == 0
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_find_exactly_the_patterns_that_setting_would_not_change() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut found = 0;
        for _ in 0..200_000 {
            let line: Line = std::array::from_fn(|_| rng.u8(..) | rng.u8(..) | rng.u8(..));
            let (pattern, bits) = (rng.u32(..), rng.u8(1..=MAX_PATTERN_BITS));
            let mut after = line;
            set(&mut after, pattern, bits);
            assert_eq!(Portable.test(&line, pattern, bits), after == line);
            let best = with_kernel!(|kernel| kernel.test(&line, pattern, bits));
            assert_eq!(best, after == line);
            found += u32::from(best);
        }
        assert!((50_000..150_000).contains(&found));
    }

    /// scripts/test-aarch64 counts the instructions of these probes under an emulator.
    fn probe_a_full_line(kernel: impl Kernel) {
        let (lines, bits) = std::hint::black_box(([[u8::MAX; LINE_BYTES]; 4], 7));
        let passes =
            |&n: &u32| kernel.test(&lines[n as usize % 4], n.wrapping_mul(FACTORS[0]), bits);
        assert_eq!((0..10_000).filter(passes).count(), 10_000);
    }

    #[test]
    fn a_full_line_passes_with_the_portable_kernel() {
        probe_a_full_line(Portable);
    }

    #[test]
    fn a_full_line_passes_with_the_baseline_kernel() {
        probe_a_full_line(BASELINE);
    }
}
