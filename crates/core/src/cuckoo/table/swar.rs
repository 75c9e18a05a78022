//! Compares several fingerprints with one operation (SWAR: SIMD within a register).

use crate::cuckoo::geometry::{Geometry, MAX_FINGERPRINT_BITS};

/// Several slots of a bucket as the lanes of one word, so that they are compared at once.
#[derive(Clone, Copy, Debug)]
pub struct Swar {
    /// The lowest bit of each lane.
    pub lowest: u64,
    /// The highest bit of each lane.
    highest: u64,
    /// The bits of all lanes.
    pub word_bits: u8,
    words_per_bucket: u8,
}

impl Swar {
    /// The lanes that adds and deletes use. They decide which slot is taken, so they are part of
    /// the stored formats.
    pub fn for_writes(geometry: &Geometry) -> Self {
        Self::widest(geometry, |word_bits| word_bits <= MAX_FINGERPRINT_BITS)
    }

    /// The most lanes that one 8-byte read gives. Words of 60 or 64 bits start early enough in their
    /// first byte, so a usual bucket of 15-bit or 16-bit fingerprints is one word.
    pub fn for_lookups(geometry: &Geometry) -> Self {
        Self::widest(geometry, |word_bits| matches!(word_bits, 0..=58 | 60 | 64))
    }

    fn widest(geometry: &Geometry, fits: impl Fn(u8) -> bool) -> Self {
        let (bucket_size, bits) = (geometry.bucket_size, geometry.bits);
        let lanes = (1..=64 / bits)
            .rfind(|&lanes| bucket_size.is_multiple_of(lanes) && fits(lanes * bits))
            .unwrap_or(1);
        let lowest = (0..lanes).map(|lane| 1 << (lane * bits)).sum();
        Self {
            lowest,
            highest: lowest << (bits - 1),
            word_bits: lanes * bits,
            words_per_bucket: bucket_size / lanes,
        }
    }

    /// Gives `visit` the bit offset of each word within a bucket. There is at least one.
    #[inline(always)]
    pub fn for_each_word(self, mut visit: impl FnMut(u64)) {
        visit(0);
        for word in 1..self.words_per_bucket {
            visit(u64::from(word) * u64::from(self.word_bits));
        }
    }

    /// The highest bit of each lane of `word` that holds `fingerprint`.
    #[inline(always)]
    pub fn equal(self, word: u64, fingerprint: u64) -> u64 {
        let (difference, lower) = (
            word ^ (fingerprint * self.lowest),
            self.highest - self.lowest,
        );
        // The sum carries into a lane's highest bit unless its lower bits are all 0.
        !(((difference & lower) + lower) | difference) & self.highest
    }

    /// Not 0 if some lane holds `fingerprint`. This is cheaper than [`Self::equal`].
    #[inline(always)]
    pub fn any_equal(self, word: u64, fingerprint: u64) -> u64 {
        let difference = word ^ (fingerprint * self.lowest);
        // The lowest lane of zeros is the first to borrow.
        difference.wrapping_sub(self.lowest) & !difference & self.highest
    }
}
