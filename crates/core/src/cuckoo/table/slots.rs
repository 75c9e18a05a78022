//! A table's buckets: slots of bit-packed fingerprints. A slot is named by its bit offset.

use std::hint::select_unpredictable;

use super::swar::Swar;
use crate::base::prefetch;
use crate::cuckoo::geometry::{Geometry, Place, low_bits};

/// What a free slot holds.
pub const FREE: u64 = 0;

#[derive(Debug)]
pub struct Slots {
    pub geometry: Geometry,
    pub array: Box<[u8]>,
    bucket_bits: u64,
    for_writes: Swar,
    for_lookups: Swar,
}

/// The slots of one bucket that hold some fingerprint, or that are free.
#[derive(Clone, Copy)]
pub struct Found {
    pub count: u32,
    /// One of them, if there is any.
    pub slot: u64,
}

impl Slots {
    /// Slots of a valid geometry, without their array.
    pub fn planned(geometry: Geometry) -> Self {
        Self {
            geometry,
            array: Box::default(),
            bucket_bits: u64::from(geometry.bucket_size) * u64::from(geometry.bits),
            for_writes: Swar::for_writes(&geometry),
            for_lookups: Swar::for_lookups(&geometry),
        }
    }

    #[inline(always)]
    fn word(&self, slot: u64) -> u64 {
        let bytes = &self.array[(slot / 8) as usize..][..8];
        u64::from_le_bytes(bytemuck::pod_read_unaligned(bytes))
    }

    #[inline(always)]
    pub fn read(&self, slot: u64) -> u64 {
        low_bits(self.word(slot) >> (slot % 8), self.geometry.bits)
    }

    /// Returns the fingerprint that was there.
    #[inline(always)]
    pub fn replace(&mut self, slot: u64, fingerprint: u64) -> u64 {
        let old = self.read(slot);
        let word = self.word(slot) ^ (old ^ fingerprint) << (slot % 8);
        self.array[(slot / 8) as usize..][..8].copy_from_slice(&word.to_le_bytes());
        old
    }

    /// The slots of `bucket` that hold `fingerprint`.
    #[inline(always)]
    pub fn find(&self, bucket: u64, fingerprint: u64) -> Found {
        let (swar, bits) = (self.for_writes, self.geometry.bits);
        let mut found = Found { count: 0, slot: 0 };
        swar.for_each_word(
            #[inline(always)]
            |within| {
                let offset = bucket * self.bucket_bits + within;
                let equal =
                    swar.equal(self.word(offset) >> (offset % 8), fingerprint) >> (bits - 1);
                // The product's last lane is the sum of all lanes.
                let count = (equal.wrapping_mul(swar.lowest) >> (swar.word_bits - bits)) as u8;
                let slot = offset + u64::from(equal.trailing_zeros());
                found.count += u32::from(count);
                found.slot = select_unpredictable(equal != 0, slot, found.slot);
            },
        );
        found
    }

    #[inline(always)]
    pub fn prefetch_bucket(&self, bucket: u64) {
        let start = (bucket * self.bucket_bits / 8) as usize;
        prefetch(&self.array, start);
        // The read of the last slot can reach into the next cache line.
        prefetch(&self.array, start + (self.bucket_bits / 8) as usize + 7);
    }

    #[inline(always)]
    pub fn prefetch(&self, place: Place) {
        self.prefetch_bucket(place.buckets[0]);
        self.prefetch_bucket(place.buckets[1]);
    }

    #[inline(always)]
    pub fn has(&self, place: Place) -> bool {
        let (swar, mut any) = (self.for_lookups, 0);
        swar.for_each_word(
            #[inline(always)]
            |within| {
                for bucket in place.buckets {
                    let offset = bucket * self.bucket_bits + within;
                    any |= swar.any_equal(self.word(offset) >> (offset % 8), place.fingerprint);
                }
            },
        );
        any != 0
    }

    /// How many slots of the two buckets hold the fingerprint.
    pub fn count(&self, place: Place) -> u64 {
        let [first, second] = place.buckets;
        let matches = |bucket| u64::from(self.find(bucket, place.fingerprint).count);
        matches(first) + matches(second) * u64::from(first != second)
    }

    /// A slot that holds the fingerprint, in the first bucket if that has one.
    #[inline(always)]
    pub fn slot_of(&self, place: Place) -> Option<u64> {
        let first = self.find(place.buckets[0], place.fingerprint);
        let second = self.find(place.buckets[1], place.fingerprint);
        let found = select_unpredictable(first.count > 0, first, second);
        (found.count > 0).then_some(found.slot)
    }

    /// A free slot of the emptier bucket, which keeps evictions rare.
    #[inline(always)]
    pub fn free_slot(&self, place: Place) -> Option<u64> {
        let first = self.find(place.buckets[0], FREE);
        let second = self.find(place.buckets[1], FREE);
        let free = select_unpredictable(first.count >= second.count, first, second);
        (free.count > 0).then_some(free.slot)
    }

    /// The place of the entry in a slot of `bucket`, if it has one.
    #[inline]
    pub fn entry(&self, bucket: u64, slot: u64) -> Option<Place> {
        let (geometry, fingerprint) = (&self.geometry, self.read(slot));
        let is_entry = geometry.is_fingerprint(fingerprint);
        is_entry.then(|| geometry.place_from(bucket, fingerprint))
    }
}
