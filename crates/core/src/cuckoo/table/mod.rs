//! One layer of a native cuckoo filter: buckets of bit-packed fingerprints, and two side tables.

mod evict;
mod overflow;
mod swar;

use std::hint::select_unpredictable;

pub use overflow::Overflow;

use super::geometry::{Class, Geometry, Place, low_bits};
use crate::base::{Budget, Refusal, prefetch};
use overflow::{count, lower, raise};
use swar::Swar;

/// An item takes up to this many slots of a layer. More would crowd out its neighbours, so further
/// adds are counted in a side table.
const MAX_COPIES: u64 = 2;

/// What a free slot holds.
const FREE: u64 = 0;

/// What an entry of a side table costs: 24 bytes, in B-tree nodes that are about 60% full.
pub const SIDE_ENTRY_BYTES: u64 = 40;

#[derive(Debug)]
pub struct Table {
    pub geometry: Geometry,
    /// The error rate holds up to this many entries.
    pub capacity: u64,
    /// Entries in slots and in the stash.
    pub entries: u64,
    pub array: Box<[u8]>,
    /// Entries for which evictions found no slot. With it, an add below capacity never fails.
    pub stash: Overflow,
    /// Further adds of items that have an entry. Lookups don't need these.
    pub repeats: Overflow,
    lanes: Swar,
}

/// The slots of one bucket that hold some fingerprint, or that are free.
#[derive(Clone, Copy)]
struct Found {
    count: u32,
    /// The bit offset of one of them, if there is any.
    slot: u64,
}

impl Table {
    /// A table of a valid geometry, without its array.
    pub fn planned(geometry: Geometry, capacity: u64) -> Self {
        Self {
            geometry,
            capacity,
            entries: 0,
            array: Box::default(),
            stash: Overflow::new(),
            repeats: Overflow::new(),
            lanes: Swar::of(&geometry),
        }
    }

    /// The geometry and capacity of the next table, which need not be valid.
    pub fn followed_by(&self, expansion: u16, bits: u8) -> (Geometry, u64) {
        let doublings = self.geometry.doublings + expansion.trailing_zeros() as u8;
        let geometry = Geometry {
            doublings,
            bits,
            ..self.geometry
        };
        (geometry, self.capacity * u64::from(expansion))
    }

    pub fn side_bytes(&self) -> u64 {
        (self.stash.len() + self.repeats.len()) as u64 * SIDE_ENTRY_BYTES
    }

    /// What the side tables take from the allocator: even one entry takes a whole node, and a
    /// node holds about seven. Loading leaves six in each.
    pub fn side_heap_bytes(&self) -> u64 {
        const NODE_BYTES: u64 = 320;
        let bytes = |side: &Overflow| (side.len() as u64).div_ceil(7) * NODE_BYTES;
        bytes(&self.stash) + bytes(&self.repeats)
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        self.entries < self.capacity
    }

    #[inline(always)]
    fn word(&self, slot: u64) -> u64 {
        let bytes = &self.array[(slot / 8) as usize..][..8];
        u64::from_le_bytes(bytemuck::pod_read_unaligned(bytes))
    }

    #[inline(always)]
    fn read(&self, slot: u64) -> u64 {
        low_bits(self.word(slot) >> (slot % 8), self.geometry.bits)
    }

    /// Returns the fingerprint that was there.
    #[inline(always)]
    fn replace(&mut self, slot: u64, fingerprint: u64) -> u64 {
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
        let (lanes, word_bits) = (self.lanes, u64::from(self.lanes.word_bits));
        let mut offset = bucket * u64::from(lanes.words_per_bucket) * word_bits;
        let mut words = lanes.words_per_bucket;
        loop {
            state = step(
                state,
                offset,
                lanes.equal(self.word(offset) >> (offset % 8), fingerprint),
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
    fn find(&self, bucket: u64, fingerprint: u64) -> Found {
        let (lanes, bits) = (self.lanes, self.geometry.bits);
        self.scan(
            bucket,
            fingerprint,
            Found { count: 0, slot: 0 },
            |found, offset, equal| {
                let equal = equal >> (bits - 1);
                // The product's last lane is the sum of all lanes.
                let count = (equal.wrapping_mul(lanes.lowest) >> (lanes.word_bits - bits)) as u8;
                let slot = offset + u64::from(equal.trailing_zeros());
                Found {
                    count: found.count + u32::from(count),
                    slot: select_unpredictable(equal != 0, slot, found.slot),
                }
            },
        )
    }

    #[inline(always)]
    fn prefetch_bucket(&self, bucket: u64) {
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
    fn slots_have(&self, place: Place) -> bool {
        let [first, second] = place.buckets;
        self.bucket_has(first, place.fingerprint) | self.bucket_has(second, place.fingerprint)
    }

    #[inline(always)]
    pub fn has(&self, place: Place) -> bool {
        self.slots_have(place) | (count(&self.stash, place) > 0)
    }

    /// Entries of this class in slots and in the stash.
    fn entries_at(&self, place: Place) -> u64 {
        let [first, second] = place.buckets;
        let matches = |bucket| self.find(bucket, place.fingerprint).count;
        let in_slots = matches(first) + matches(second) * u32::from(first != second);
        u64::from(in_slots).saturating_add(count(&self.stash, place))
    }

    pub fn count(&self, place: Place) -> u64 {
        match self.entries_at(place) {
            0 => 0,
            entries => entries.saturating_add(count(&self.repeats, place)),
        }
    }

    /// Makes an entry, unless the class has its share of them. The table must have room.
    #[inline(always)]
    pub fn try_insert(&mut self, place: Place, max_iterations: u16) -> bool {
        let (first, second) = (
            self.find(place.buckets[0], FREE),
            self.find(place.buckets[1], FREE),
        );
        // Taking the emptier bucket keeps evictions rare.
        let free = select_unpredictable(first.count >= second.count, first, second);
        // A second copy is not worth an eviction.
        if self.has(place) && (free.count == 0 || self.entries_at(place) >= MAX_COPIES) {
            return false;
        }
        self.entries += 1;
        match free.count {
            0 => self.evict(place, max_iterations),
            _ => drop(self.replace(free.slot, place.fingerprint)),
        }
        true
    }

    /// Counts `times` more adds of a class that has an entry, in a filter of `held` bytes.
    pub fn repeat(
        &mut self,
        place: Place,
        times: u64,
        held: u64,
        budget: &dyn Budget,
    ) -> Result<(), Refusal> {
        // Asking can be slow, so it is done for a run of entries at a time.
        const RUN: usize = 1024;
        if self.repeats.len() % RUN == RUN - 1 && count(&self.repeats, place) == 0 {
            budget.admit(held, RUN as u64 * SIDE_ENTRY_BYTES)?;
        }
        raise(&mut self.repeats, place, times);
        Ok(())
    }

    /// Undoes one add of this class, if it has an entry.
    pub fn delete(&mut self, place: Place) -> bool {
        let found = place
            .buckets
            .map(|bucket| self.find(bucket, place.fingerprint));
        let slot = found
            .iter()
            .find(|found| found.count > 0)
            .map(|found| found.slot);
        if slot.is_none() && count(&self.stash, place) == 0 {
            return false;
        }
        if !lower(&mut self.repeats, place) {
            if !lower(&mut self.stash, place)
                && let Some(slot) = slot
            {
                self.replace(slot, FREE);
            }
            self.entries = self.entries.saturating_sub(1);
        }
        true
    }

    /// Offers each entry to `take`, with its repeats, and forgets those that it takes. Tells
    /// whether it took all, which a damaged count of entries would not show.
    pub fn hand_over(&mut self, mut take: impl FnMut(Class, u64) -> bool) -> bool {
        let (geometry, mut took_all) = (self.geometry, true);
        let mut offer = |table: &mut Self, place: Place| {
            let taken = take(place.class(), count(&table.repeats, place));
            if taken {
                table.repeats.remove(&place.class());
                table.entries = table.entries.saturating_sub(1);
            }
            took_all &= taken;
            taken
        };
        for bucket in 0..geometry.buckets() {
            for slot in geometry.slots_of(bucket) {
                let fingerprint = self.read(slot);
                let occupied = low_bits(fingerprint, geometry.first_bits) != 0;
                if occupied && offer(self, geometry.place_from(bucket, fingerprint)) {
                    self.replace(slot, FREE);
                }
            }
        }
        for (bucket, fingerprint) in self.stash.keys().copied().collect::<Vec<_>>() {
            let place = geometry.place_from(bucket, fingerprint);
            if offer(self, place) {
                lower(&mut self.stash, place);
            }
        }
        took_all
    }
}
