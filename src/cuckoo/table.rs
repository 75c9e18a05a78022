//! One layer of a native cuckoo filter: buckets of bit-packed fingerprints, and two side tables.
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

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::base::{Budget, Hash, Refusal, prefetch, scale, scramble};

/// A fingerprint at any bit offset fits in one 8-byte read.
pub const MAX_FINGERPRINT_BITS: u8 = 56;

/// Fewer bits give too few choices of other bucket to fill a large table.
pub const MIN_FINGERPRINT_BITS: u8 = 8;

const MAX_BUCKETS: u64 = 1 << 43;

/// Zeros after the last bucket, so that the last slot can be read like any other.
const PADDING_BYTES: u64 = 8;

/// An item takes up to this many slots of a layer. More would crowd out its neighbours, so further
/// adds are counted in a side table.
const MAX_COPIES: u32 = 2;

/// The most evictions for one add, whatever `MAXITERATIONS` says. A longer walk rarely helps.
const MAX_EVICTIONS: u16 = 500;

/// Before an eviction, this many of the bucket's entries are tried for a move to a free slot.
/// Their cache misses overlap.
const LOOKAHEAD: u8 = 4;

/// What an entry of a side table costs: 24 bytes, in B-tree nodes that are about 60% full.
pub const SIDE_ENTRY_BYTES: u64 = 40;

/// What all items that a layer cannot tell apart have in common: their lower bucket, and their
/// fingerprint.
pub type Class = (u64, u64);

/// How many entries of each class there are. No count is 0.
pub type SideTable = BTreeMap<Class, u64>;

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
    buckets: [u64; 2],
    fingerprint: u64,
}

impl Place {
    fn class(self) -> Class {
        (self.buckets[0].min(self.buckets[1]), self.fingerprint)
    }
}

#[inline(always)]
fn low_bits(word: u64, count: u8) -> u64 {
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
        let first = 1 + scale(hash.lo, (1 << self.first_bits) - 1);
        let added = low_bits(hash.lo, self.bits - self.first_bits);
        let row = scale(hash.hi, self.rows);
        let bucket = row << self.doublings | low_bits(hash.hi, self.doublings);
        self.place_from(bucket, added << self.first_bits | first)
    }

    #[inline(always)]
    fn place_from(&self, bucket: u64, fingerprint: u64) -> Place {
        let offset = scramble(low_bits(fingerprint, self.first_bits));
        let (pivot, row) = (scale(offset, self.rows), bucket >> self.doublings);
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
    fn slots_of(&self, bucket: u64) -> impl Iterator<Item = u64> + use<> {
        let (size, bits) = (u64::from(self.bucket_size), u64::from(self.bits));
        (0..size).map(move |slot| (bucket * size + slot) * bits)
    }
}

#[derive(Debug)]
pub struct Table {
    pub geometry: Geometry,
    /// The error rate holds up to this many entries.
    pub capacity: u64,
    /// Entries in slots and in the stash.
    pub entries: u64,
    pub array: Box<[u8]>,
    /// Entries for which evictions found no slot. With it, an add below capacity never fails.
    pub stash: SideTable,
    /// Further adds of items that have an entry. Lookups don't need these.
    pub repeats: SideTable,
}

/// What one bucket holds.
struct Census {
    matches: u32,
    free: u32,
    /// The bit offset of a free slot, if `free` is not 0.
    free_slot: u64,
}

impl Table {
    /// A table without its array.
    pub fn planned(geometry: Geometry, capacity: u64) -> Self {
        Self {
            geometry,
            capacity,
            entries: 0,
            array: Box::default(),
            stash: SideTable::new(),
            repeats: SideTable::new(),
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

    #[inline(always)]
    fn census(&self, bucket: u64, fingerprint: u64) -> Census {
        let (mut matches, mut free, mut free_slot) = (0, 0, 0);
        for slot in self.geometry.slots_of(bucket) {
            let held = self.read(slot);
            matches += u32::from(held == fingerprint);
            free += u32::from(held == 0);
            free_slot = std::hint::select_unpredictable(held == 0, slot, free_slot);
        }
        Census {
            matches,
            free,
            free_slot,
        }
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

    /// Entries of this class in slots and in the stash.
    #[inline(always)]
    pub fn entries_at(&self, place: Place) -> u64 {
        let [first, second] = place.buckets;
        let matches = |bucket| self.census(bucket, place.fingerprint).matches;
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
        let first = self.census(place.buckets[0], place.fingerprint);
        let second = self.census(place.buckets[1], place.fingerprint);
        let free = first.free + second.free;
        let copies = first.matches + second.matches;
        if copies >= MAX_COPIES || (copies > 0 && free == 0) || count(&self.stash, place) > 0 {
            return false;
        }
        self.entries += 1;
        if free == 0 {
            self.evict(place, max_iterations);
        } else {
            // Taking the emptier bucket keeps evictions rare.
            let emptier = first.free >= second.free;
            let slot = std::hint::select_unpredictable(emptier, first.free_slot, second.free_slot);
            self.replace(slot, place.fingerprint);
        }
        true
    }

    /// Finds a slot by moving other entries on. The entry that is left over goes in the stash, so
    /// none is ever lost.
    fn evict(&mut self, place: Place, max_iterations: u16) {
        let geometry = self.geometry;
        let (mut bucket, mut carried) = (place.buckets[0], place.fingerprint);
        for step in 0..max_iterations.min(MAX_EVICTIONS) {
            // The walk looks random, and is the same on every replica.
            let size = u64::from(geometry.bucket_size);
            let start = scale(scramble(bucket ^ carried << 16 ^ u64::from(step)), size);
            let candidate = |table: &Self, n: u64| {
                let index = if start + n < size {
                    start + n
                } else {
                    start + n - size
                };
                let slot = (bucket * size + index) * u64::from(geometry.bits);
                (
                    slot,
                    geometry.place_from(bucket, table.read(slot)).buckets[1],
                )
            };
            let tried = 0..u64::from(geometry.bucket_size.min(LOOKAHEAD));
            for n in tried.clone() {
                self.prefetch_bucket(candidate(self, n).1);
            }
            for n in tried {
                let (slot, other) = candidate(self, n);
                let census = self.census(other, 0);
                if census.free > 0 {
                    let moved = self.replace(slot, carried);
                    self.replace(census.free_slot, moved);
                    return;
                }
            }
            let (slot, other) = candidate(self, 0);
            (bucket, carried) = (other, self.replace(slot, carried));
        }
        let place = geometry.place_from(bucket, carried);
        // Only a damaged array holds a fingerprint that no item has.
        if geometry.has_class(place.class()) {
            raise(&mut self.stash, place, 1);
        }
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
        let [first, second] = place.buckets.map(|bucket| self.geometry.slots_of(bucket));
        let slot = first
            .chain(second)
            .find(|&slot| self.read(slot) == place.fingerprint);
        if slot.is_none() && count(&self.stash, place) == 0 {
            return false;
        }
        if !lower(&mut self.repeats, place) {
            if !lower(&mut self.stash, place)
                && let Some(slot) = slot
            {
                self.replace(slot, 0);
            }
            self.entries = self.entries.saturating_sub(1);
        }
        true
    }

    /// Offers each entry to `take`, with its repeats, and forgets those that it takes.
    pub fn hand_over(&mut self, mut take: impl FnMut(Class, u64) -> bool) {
        let geometry = self.geometry;
        let mut offer = |table: &mut Self, place: Place| {
            let taken = take(place.class(), count(&table.repeats, place));
            if taken {
                table.repeats.remove(&place.class());
                table.entries = table.entries.saturating_sub(1);
            }
            taken
        };
        for bucket in 0..geometry.buckets() {
            for slot in geometry.slots_of(bucket) {
                let fingerprint = self.read(slot);
                let occupied = low_bits(fingerprint, geometry.first_bits) != 0;
                if occupied && offer(self, geometry.place_from(bucket, fingerprint)) {
                    self.replace(slot, 0);
                }
            }
        }
        for (bucket, fingerprint) in self.stash.keys().copied().collect::<Vec<_>>() {
            let place = geometry.place_from(bucket, fingerprint);
            if offer(self, place) {
                lower(&mut self.stash, place);
            }
        }
    }
}

#[inline(always)]
fn count(side: &SideTable, place: Place) -> u64 {
    match side.is_empty() {
        true => 0,
        false => side.get(&place.class()).copied().unwrap_or(0),
    }
}

fn raise(side: &mut SideTable, place: Place, by: u64) {
    let count = side.entry(place.class()).or_default();
    *count = count.saturating_add(by);
}

/// Tells whether there was a count to lower.
fn lower(side: &mut SideTable, place: Place) -> bool {
    let Entry::Occupied(mut entry) = side.entry(place.class()) else {
        return false;
    };
    *entry.get_mut() -= 1;
    if *entry.get() == 0 {
        entry.remove();
    }
    true
}
