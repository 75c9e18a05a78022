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

use std::hint::select_unpredictable;

use crate::base::{Hash, fastrange, splitmix64};

/// A fingerprint at any bit offset fits in one 8-byte read.
pub const MAX_FINGERPRINT_BITS: u8 = 56;

/// Fewer bits give too few choices of other bucket to fill a large table.
pub const MIN_FINGERPRINT_BITS: u8 = 8;

const MAX_BUCKETS: u64 = 1 << 43;

/// Zeros after the last bucket, so that the last slot can be read like any other.
const PADDING_BYTES: u64 = 8;

/// What all items that a layer cannot tell apart have in common: the lower of their two buckets,
/// and below it their fingerprint. It is never 0.
pub type Class = u128;

#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    /// The first layer's bucket count.
    pub rows: u64,
    /// The first layer's fingerprint width.
    pub first_bits: u8,
    pub bucket_size: u8,
    /// The layer has 2 to this power times the first layer's buckets.
    pub doublings: u8,
    /// The fingerprint width.
    pub bits: u8,
}

/// Where an item belongs in one layer.
#[derive(Clone, Copy)]
pub struct Place {
    pub buckets: [u64; 2],
    pub fingerprint: u64,
}

/// What an item's places in all layers follow from. It holds the multiplications, so that each
/// further layer costs only shifts and masks.
#[derive(Clone, Copy)]
pub struct Probe {
    rows: [u64; 2],
    doubling_bits: [u64; 2],
    /// The longest fingerprint. A layer takes its low bits.
    fingerprint: u64,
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

    /// How often an absent item tests present in a layer of `entries`. It meets two buckets, and
    /// each entry there has its fingerprint by chance.
    pub fn error_rate(&self, entries: u64) -> f64 {
        let fingerprints = ((1u64 << self.first_bits) - 1) << (self.bits - self.first_bits);
        2.0 * (entries as f64 / self.buckets() as f64) / fingerprints as f64
    }

    /// The item's probe, which is the same for all layers of a filter.
    #[inline(always)]
    pub fn probe(&self, hash: Hash) -> Probe {
        let first = 1 + fastrange(hash.lo, (1 << self.first_bits) - 1);
        let (row, offset) = (fastrange(hash.hi, self.rows), splitmix64(first));
        Probe {
            rows: [row, self.other_row(row, offset)],
            doubling_bits: [hash.hi, hash.hi ^ offset],
            fingerprint: hash.lo << self.first_bits | first,
        }
    }

    #[inline(always)]
    pub fn place(&self, probe: &Probe) -> Place {
        let bucket = |i: usize| self.bucket(probe.rows[i], probe.doubling_bits[i]);
        Place {
            buckets: [bucket(0), bucket(1)],
            fingerprint: low_bits(probe.fingerprint, self.bits),
        }
    }

    /// The place of a fingerprint that is stored in `bucket`.
    #[inline(always)]
    pub fn place_from(&self, bucket: u64, fingerprint: u64) -> Place {
        let offset = splitmix64(low_bits(fingerprint, self.first_bits));
        let other_row = self.other_row(bucket >> self.doublings, offset);
        Place {
            buckets: [bucket, self.bucket(other_row, bucket ^ offset)],
            fingerprint,
        }
    }

    #[inline(always)]
    fn bucket(&self, row: u64, doubling_bits: u64) -> u64 {
        row << self.doublings | low_bits(doubling_bits, self.doublings)
    }

    /// Reflects `row`. Doing so twice gives it back.
    #[inline(always)]
    fn other_row(&self, row: u64, offset: u64) -> u64 {
        let pivot = fastrange(offset, self.rows);
        pivot + select_unpredictable(pivot >= row, 0, self.rows) - row
    }

    /// The place here of whatever has `place` in the `later` layer.
    pub fn project(&self, later: &Self, place: Place) -> Place {
        let lower = place.buckets[0].min(place.buckets[1]);
        let bucket = self.bucket(lower >> later.doublings, lower);
        self.place_from(bucket, low_bits(place.fingerprint, self.bits))
    }

    #[inline(always)]
    pub fn class(&self, place: Place) -> Class {
        let lower = place.buckets[0].min(place.buckets[1]);
        Class::from(lower) << self.bits | Class::from(place.fingerprint)
    }

    /// How many bytes hold any class.
    #[inline]
    pub fn class_bytes(&self) -> u8 {
        let bucket_bits = u64::BITS - (self.buckets() - 1).leading_zeros();
        (bucket_bits as u8 + self.bits).div_ceil(8)
    }

    /// Whether an item could have this fingerprint. A free slot's 0 is not one.
    pub fn is_fingerprint(&self, fingerprint: u64) -> bool {
        fingerprint >> self.bits == 0 && low_bits(fingerprint, self.first_bits) != 0
    }

    /// The place of `class`, lower bucket first, if an item could have it.
    pub fn place_of(&self, class: Class) -> Option<Place> {
        let bucket = u64::try_from(class >> self.bits).ok()?;
        let fingerprint = low_bits(class as u64, self.bits);
        let is_possible = bucket < self.buckets() && self.is_fingerprint(fingerprint);
        let place = is_possible.then(|| self.place_from(bucket, fingerprint));
        place.filter(|&place| self.class(place) == class)
    }

    /// The bit offset of each slot of `bucket`.
    #[inline(always)]
    pub fn slots_of(&self, bucket: u64) -> impl Iterator<Item = u64> + use<> {
        let (size, bits) = (u64::from(self.bucket_size), u64::from(self.bits));
        (0..size).map(move |slot| (bucket * size + slot) * bits)
    }
}
