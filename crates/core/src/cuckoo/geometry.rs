//! Where an item belongs in each layer of a native cuckoo filter.
//!
//! Each layer refines the ones before it: two items that share a fingerprint and a bucket pair in
//! one layer share them in every earlier layer too. So when a delete takes another item's entry
//! from the newest layer that matches, the deleted item's own entry stands in for it.
//!
//! ```text
//! bucket      = | row, below the first layer's bucket count | one more bit for each doubling |
//! fingerprint = | bits that this layer adds | the first layer's fingerprint, never 0 |
//! ```
//!
//! The other bucket comes from the first layer's fingerprint alone: its row is reflected, and its
//! doubling bits are flipped.

use crate::base::{Hash, fastrange, splitmix64};

/// A fingerprint at any bit offset fits in one 8-byte read.
pub const MAX_FINGERPRINT_BITS: u8 = 56;

/// Fewer bits give too few choices of other bucket to fill a large table.
pub const MIN_FINGERPRINT_BITS: u8 = 8;

const MAX_BUCKETS: u64 = 1 << 43;

/// Zeros after the last bucket, so that the last slot can be read like any other.
const PADDING_BYTES: u64 = 8;

/// What all items that a layer cannot tell apart have in common: their lower bucket, and their
/// fingerprint.
pub type Class = (u64, u64);

#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    /// The first layer's bucket count.
    pub rows: u64,
    /// The first layer's fingerprint width.
    pub first_bits: u8,
    pub bucket_size: u8,
    pub doublings: u8,
    pub bits: u8,
}

/// Where an item belongs in one layer.
#[derive(Clone, Copy)]
pub struct Place {
    pub buckets: [u64; 2],
    pub fingerprint: u64,
}

impl Place {
    pub fn class(self) -> Class {
        (self.buckets[0].min(self.buckets[1]), self.fingerprint)
    }
}

#[inline(always)]
pub fn low_bits(word: u64, count: u8) -> u64 {
    word & ((1 << count) - 1)
}

impl Geometry {
    pub fn is_valid(&self) -> bool {
        let most_rows = MAX_BUCKETS.checked_shr(self.doublings.into());
        (1..=most_rows.unwrap_or(0)).contains(&self.rows)
            && self.bucket_size > 0
            && self.first_bits >= MIN_FINGERPRINT_BITS
            && (self.first_bits..=MAX_FINGERPRINT_BITS).contains(&self.bits)
    }

    pub fn buckets(&self) -> u64 {
        self.rows << self.doublings
    }

    pub fn slots(&self) -> u64 {
        self.buckets() * u64::from(self.bucket_size)
    }

    pub fn byte_len(&self) -> u64 {
        (self.slots() * u64::from(self.bits)).div_ceil(8) + PADDING_BYTES
    }

    /// Whether `class` is one that an item could have.
    pub fn has_class(&self, (bucket, fingerprint): Class) -> bool {
        bucket < self.buckets()
            && fingerprint >> self.bits == 0
            && low_bits(fingerprint, self.first_bits) != 0
            && self.place_from(bucket, fingerprint).class().0 == bucket
    }

    #[inline(always)]
    pub fn place(&self, hash: Hash) -> Place {
        let first = 1 + fastrange(hash.lo, (1 << self.first_bits) - 1);
        let added = low_bits(hash.lo, self.bits - self.first_bits);
        let row = fastrange(hash.hi, self.rows);
        let bucket = row << self.doublings | low_bits(hash.hi, self.doublings);
        self.place_from(bucket, added << self.first_bits | first)
    }

    #[inline(always)]
    pub fn place_from(&self, bucket: u64, fingerprint: u64) -> Place {
        let offset = splitmix64(low_bits(fingerprint, self.first_bits));
        let (pivot, row) = (fastrange(offset, self.rows), bucket >> self.doublings);
        let row = if pivot >= row {
            pivot
        } else {
            pivot + self.rows
        } - row;
        let other = row << self.doublings | low_bits(bucket ^ offset, self.doublings);
        Place {
            buckets: [bucket, other],
            fingerprint,
        }
    }

    /// The place here of whatever has `class` in the `later` layer.
    pub fn project(&self, later: &Self, (bucket, fingerprint): Class) -> Place {
        let row = bucket >> later.doublings;
        let bucket = row << self.doublings | low_bits(bucket, self.doublings);
        self.place_from(bucket, low_bits(fingerprint, self.bits))
    }

    /// The bit offset of each slot of `bucket`.
    #[inline(always)]
    pub fn slots_of(&self, bucket: u64) -> impl Iterator<Item = u64> + use<> {
        let (size, bits) = (u64::from(self.bucket_size), u64::from(self.bits));
        (0..size).map(move |slot| (bucket * size + slot) * bits)
    }
}
