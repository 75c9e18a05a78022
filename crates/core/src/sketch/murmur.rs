//! The 32-bit MurmurHash2 of an item under several seeds at once, one for each row of a sketch.

const FACTOR: u32 = 0x5bd1_e995;

/// The mixing of the item's words does not depend on the seed, so one pass serves them all.
#[inline(always)]
pub(super) fn murmur2_each<const N: usize>(item: &[u8], seeds: [u32; N]) -> [u32; N] {
    let times = |x: u32| x.wrapping_mul(FACTOR);
    let (words, tail) = item.as_chunks();
    let mut states = seeds.map(|seed| seed ^ item.len() as u32);
    for word in words {
        let word = times(u32::from_le_bytes(*word));
        let word = times(word ^ (word >> 24));
        states = states.map(|state| times(state) ^ word);
    }
    if !tail.is_empty() {
        let word = (tail.iter()).rfold(0, |word, &byte| word << 8 | u32::from(byte));
        states = states.map(|state| times(state ^ word));
    }
    states.map(|state| {
        let state = times(state ^ (state >> 13));
        state ^ (state >> 15)
    })
}
