//! Item hashing, and the integer mixing that derives positions from a hash.

use xxhash_rust::xxh3::{xxh3_64, xxh3_128, xxh3_128_with_seed};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hash {
    pub lo: u64,
    pub hi: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hasher {
    /// Native filters.
    Xxh3 { seed: u64 },
    /// RedisBloom's Bloom filters.
    MurmurPair64,
    /// RedisBloom's Bloom filters from before its version 1.1.1.
    MurmurPair32,
    /// RedisBloom's cuckoo filters.
    Murmur64,
}

impl Hasher {
    #[inline(always)]
    pub fn hash(self, item: &[u8]) -> Hash {
        let split = |wide: u128| (wide as u64, (wide >> 64) as u64);
        let (lo, hi) = match self {
            Self::Xxh3 { seed: 0 } => split(xxh3_128(item)),
            Self::Xxh3 { seed } => split(xxh3_128_with_seed(item, seed)),
            Self::MurmurPair64 => {
                let first = murmur64a(item, MURMUR64_FACTOR);
                (first, murmur64a(item, first))
            }
            Self::MurmurPair32 => {
                let first = murmur2(item, 0x9747_b28c);
                (first.into(), murmur2(item, first).into())
            }
            Self::Murmur64 => (murmur64a(item, 0), 0),
        };
        Hash { lo, hi }
    }
}

/// The hash seed that a user's text stands for. 0 is the seed of a filter that has none.
pub fn seed_from(text: &[u8]) -> u64 {
    xxh3_64(text).max(1)
}

/// Maps a uniform `word` onto `0..range` by its high bits, without a division.
#[inline(always)]
pub const fn fastrange(word: u64, range: u64) -> u64 {
    ((word as u128 * range as u128) >> 64) as u64
}

/// Mixes two words into one: the halves of their product, XORed.
#[inline(always)]
pub const fn mul_fold(a: u64, b: u64) -> u64 {
    fastrange(a, b) ^ a.wrapping_mul(b)
}

/// Output number `n` of the SplitMix64 generator from state 0.
#[inline(always)]
pub const fn splitmix64(n: u64) -> u64 {
    let z = n.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

const MURMUR64_FACTOR: u64 = 0xc6a4_a793_5bd1_e995;

/// Austin Appleby's public-domain MurmurHash64A, little-endian.
#[inline(always)]
fn murmur64a(item: &[u8], seed: u64) -> u64 {
    let times = |x: u64| x.wrapping_mul(MURMUR64_FACTOR);
    let shift = |x: u64| x ^ (x >> 47);
    let (words, tail) = item.as_chunks();
    let mut state = seed ^ times(item.len() as u64);
    for word in words {
        state = times(state ^ times(shift(times(u64::from_le_bytes(*word)))));
    }
    if !tail.is_empty() {
        state = times(state ^ little_endian(tail));
    }
    shift(times(shift(state)))
}

/// Austin Appleby's public-domain 32-bit MurmurHash2, little-endian.
pub(crate) fn murmur2(item: &[u8], seed: u32) -> u32 {
    let times = |x: u32| x.wrapping_mul(0x5bd1_e995);
    let (words, tail) = item.as_chunks();
    let mut state = seed ^ item.len() as u32;
    for word in words {
        let word = times(u32::from_le_bytes(*word));
        state = times(state) ^ times(word ^ (word >> 24));
    }
    if !tail.is_empty() {
        state = times(state ^ little_endian(tail) as u32);
    }
    state = times(state ^ (state >> 13));
    state ^ (state >> 15)
}

#[inline(always)]
fn little_endian(tail: &[u8]) -> u64 {
    tail.iter()
        .rfold(0, |word, &byte| word << 8 | u64::from(byte))
}
