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
use std::hint::select_unpredictable;
use std::ops::Range;

use crate::base::{Budget, CACHED_BYTES, Hash, Refusal, prefetch, scale, scramble};

/// A fingerprint at any bit offset fits in one 8-byte read.
pub const MAX_FINGERPRINT_BITS: u8 = 56;

/// Fewer bits give too few choices of other bucket to fill a large table.
pub const MIN_FINGERPRINT_BITS: u8 = 8;

const MAX_BUCKETS: u64 = 1 << 43;

/// Zeros after the last bucket, so that the last slot can be read like any other.
const PADDING_BYTES: u64 = 8;

/// An item takes up to this many slots of a layer. More would crowd out its neighbours, so further
/// adds are counted in a side table.
const MAX_COPIES: u64 = 2;

/// What a free slot holds.
const FREE: u64 = 0;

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
    lanes: Lanes,
}

/// Several slots of a bucket as the lanes of one word, so that they are compared at once.
#[derive(Clone, Copy, Debug)]
struct Lanes {
    /// The lowest bit of each lane.
    lowest: u64,
    /// The highest bit of each lane.
    highest: u64,
    /// The bits of all lanes.
    word_bits: u8,
    words_per_bucket: u8,
}

impl Lanes {
    fn of(geometry: &Geometry) -> Self {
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
    fn equal(self, word: u64, fingerprint: u64) -> u64 {
        let (difference, lower) = (
            word ^ (fingerprint * self.lowest),
            self.highest - self.lowest,
        );
        // The sum carries into a lane's highest bit unless its lower bits are all 0.
        !(((difference & lower) + lower) | difference) & self.highest
    }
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
            stash: SideTable::new(),
            repeats: SideTable::new(),
            lanes: Lanes::of(&geometry),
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
        let bytes = |side: &SideTable| (side.len() as u64).div_ceil(7) * NODE_BYTES;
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

    /// If an add at `place` will have to evict, starts to fetch the buckets that it tries first.
    #[inline(always)]
    pub fn prefetch_eviction(&self, place: Place) {
        if !self.slots_have(Place {
            fingerprint: FREE,
            ..place
        }) {
            self.prefetch_moves(
                place.buckets[0],
                self.first_victim(place.buckets[0], place.fingerprint, 0),
            );
        }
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

    /// Which slot of `bucket` a step of an eviction tries first. The walk looks random, and is the
    /// same on every replica.
    #[inline(always)]
    fn first_victim(&self, bucket: u64, carried: u64, step: u16) -> u64 {
        let random = scramble(bucket ^ carried << 16 ^ u64::from(step));
        scale(random, self.geometry.bucket_size.into())
    }

    /// The bit offset of the slot `index` of `bucket`, counted round, and its entry's other bucket.
    #[inline(always)]
    fn possible_move(&self, bucket: u64, index: u64) -> (u64, u64) {
        let size = u64::from(self.geometry.bucket_size);
        let index = select_unpredictable(index < size, index, index.wrapping_sub(size));
        let slot = (bucket * size + index) * u64::from(self.geometry.bits);
        (
            slot,
            self.geometry.place_from(bucket, self.read(slot)).buckets[1],
        )
    }

    #[inline(always)]
    fn victims(&self, first: u64) -> Range<u64> {
        first..first + u64::from(self.geometry.bucket_size.min(LOOKAHEAD))
    }

    #[inline(always)]
    fn prefetch_moves(&self, bucket: u64, first: u64) {
        for index in self.victims(first) {
            self.prefetch_bucket(self.possible_move(bucket, index).1);
        }
    }

    /// Finds a slot by moving other entries on. The entry that is left over goes in the stash, so
    /// none is ever lost.
    fn evict(&mut self, place: Place, max_iterations: u16) {
        let geometry = self.geometry;
        let (mut bucket, mut carried) = (place.buckets[0], place.fingerprint);
        for step in 0..max_iterations.min(MAX_EVICTIONS) {
            let first = self.first_victim(bucket, carried, step);
            if self.array.len() > CACHED_BYTES {
                self.prefetch_moves(bucket, first);
            }
            for index in self.victims(first) {
                let (slot, other) = self.possible_move(bucket, index);
                let free = self.find(other, FREE);
                if free.count > 0 {
                    let moved = self.replace(slot, carried);
                    self.replace(free.slot, moved);
                    return;
                }
            }
            let (slot, other) = self.possible_move(bucket, first);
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
