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
    pub words_per_bucket: u8,
}

impl Swar {
    pub fn of(geometry: &Geometry) -> Self {
        let Geometry {
            bucket_size, bits, ..
        } = *geometry;
        let fitting = 1..=MAX_FINGERPRINT_BITS / bits;
        let lanes = fitting
            .rev()
            .find(|&lanes| bucket_size.is_multiple_of(lanes))
            .unwrap_or(1);
        let lowest = (0..lanes).map(|lane| 1 << (lane * bits)).sum();
        Self {
            lowest,
            highest: lowest << (bits - 1),
            word_bits: lanes * bits,
            words_per_bucket: bucket_size / lanes,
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
}
