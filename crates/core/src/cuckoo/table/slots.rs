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
    swar: Swar,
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
            swar: Swar::of(&geometry),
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

    /// Folds `step` over each word of `bucket`: its bit offset, and the lanes with `fingerprint`.
    #[inline(always)]
    fn scan<T>(
        &self,
        bucket: u64,
        fingerprint: u64,
        mut state: T,
        step: impl Fn(T, u64, u64) -> T,
    ) -> T {
        let (swar, word_bits) = (self.swar, u64::from(self.swar.word_bits));
        let mut offset = bucket * u64::from(swar.words_per_bucket) * word_bits;
        let mut words = swar.words_per_bucket;
        loop {
            state = step(
                state,
                offset,
                swar.equal(self.word(offset) >> (offset % 8), fingerprint),
            );
            (offset, words) = (offset + word_bits, words - 1);
            if words == 0 {
                return state;
            }
        }
    }

    #[inline(always)]
    fn bucket_has(&self, bucket: u64, fingerprint: u64) -> bool {
        self.scan(bucket, fingerprint, 0, |any, _, equal| any | equal) != 0
    }

    #[inline(always)]
    pub fn find(&self, bucket: u64, fingerprint: u64) -> Found {
        let (swar, bits) = (self.swar, self.geometry.bits);
        self.scan(
            bucket,
            fingerprint,
            Found { count: 0, slot: 0 },
            |found, offset, equal| {
                let equal = equal >> (bits - 1);
                // The product's last lane is the sum of all lanes.
                let count = (equal.wrapping_mul(swar.lowest) >> (swar.word_bits - bits)) as u8;
                let slot = offset + u64::from(equal.trailing_zeros());
                Found {
                    count: found.count + u32::from(count),
                    slot: select_unpredictable(equal != 0, slot, found.slot),
                }
            },
        )
    }

    #[inline(always)]
    pub fn prefetch_bucket(&self, bucket: u64) {
        let bucket_bits = u64::from(self.geometry.bucket_size) * u64::from(self.geometry.bits);
        let start = (bucket * bucket_bits / 8) as usize;
        prefetch(&self.array, start);
        // The read of the last slot can reach into the next cache line.
        prefetch(&self.array, start + (bucket_bits / 8) as usize + 7);
    }

    #[inline(always)]
    pub fn prefetch(&self, place: Place) {
        self.prefetch_bucket(place.buckets[0]);
        self.prefetch_bucket(place.buckets[1]);
    }

    #[inline(always)]
    pub fn has(&self, place: Place) -> bool {
        let [first, second] = place.buckets;
        self.bucket_has(first, place.fingerprint) | self.bucket_has(second, place.fingerprint)
    }

    /// How many slots of the two buckets hold the fingerprint.
    pub fn count(&self, place: Place) -> u64 {
        let [first, second] = place.buckets;
        let matches = |bucket| u64::from(self.find(bucket, place.fingerprint).count);
        matches(first) + matches(second) * u64::from(first != second)
    }

    /// A slot that holds the fingerprint, in the first bucket if that has one.
    #[inline]
    pub fn slot_of(&self, place: Place) -> Option<u64> {
        let found = place.buckets.map(|b| self.find(b, place.fingerprint));
        let first = found.iter().find(|found| found.count > 0);
        first.map(|found| found.slot)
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
