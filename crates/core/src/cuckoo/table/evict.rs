//! Makes room for an entry whose two buckets are full.

use std::hint::select_unpredictable;
use std::ops::Range;

use smallvec::SmallVec;

use super::slots::{FREE, Slots};
use crate::base::{CACHED_BYTES, fastrange, splitmix64};
use crate::cuckoo::geometry::Place;

/// The most evictions for one add, whatever `MAXITERATIONS` says. A longer walk rarely helps.
const MAX_EVICTIONS: u16 = 500;

/// Before an eviction, this many of the bucket's entries are tried for a move to a free slot.
/// Their cache misses overlap.
const LOOKAHEAD: u8 = 4;

/// Evictions that found no free slot.
pub struct FailedWalk {
    /// The entry that was evicted last, and has no slot now.
    pub homeless: Place,
    /// The slots that were swapped, in order.
    path: SmallVec<[u64; 4]>,
}

impl Slots {
    /// If an add at `place` will have to evict, starts to fetch the buckets that it tries first.
    #[inline(always)]
    pub fn prefetch_eviction(&self, place: Place) {
        if !self.has(Place {
            fingerprint: FREE,
            ..place
        }) {
            self.prefetch_moves(
                place.buckets[0],
                self.first_victim(place.buckets[0], place.fingerprint, 0),
            );
        }
    }

    /// Which slot of `bucket` a step of an eviction tries first. The walk looks random, and is the
    /// same on every replica.
    #[inline(always)]
    fn first_victim(&self, bucket: u64, carried: u64, step: u16) -> u64 {
        let random = splitmix64(bucket ^ carried << 16 ^ u64::from(step));
        fastrange(random, self.geometry.bucket_size.into())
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

    /// Finds a slot by moving other entries on. The caller must undo a failure, or keep the entry
    /// that it leaves over.
    pub fn evict(&mut self, place: Place, max_iterations: u16) -> Result<(), FailedWalk> {
        let (mut bucket, mut carried) = (place.buckets[0], place.fingerprint);
        let mut path = SmallVec::new();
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
                    return Ok(());
                }
            }
            let (slot, other) = self.possible_move(bucket, first);
            (bucket, carried) = (other, self.replace(slot, carried));
            path.push(slot);
        }
        let homeless = self.geometry.place_from(bucket, carried);
        Err(FailedWalk { homeless, path })
    }

    /// Puts every entry back where it was before the walk.
    pub fn undo(&mut self, walk: FailedWalk) {
        let mut carried = walk.homeless.fingerprint;
        for &slot in walk.path.iter().rev() {
            carried = self.replace(slot, carried);
        }
    }

    /// Stores a fingerprint in the `free` slot of its buckets, or else by evictions. If those fail,
    /// nothing has changed.
    #[inline(always)]
    pub fn insert(&mut self, place: Place, free: Option<u64>, max_iterations: u16) -> bool {
        if let Some(slot) = free {
            self.replace(slot, place.fingerprint);
            return true;
        }
        let evicted = self.evict(place, max_iterations);
        evicted.map_err(|walk| self.undo(walk)).is_ok()
    }
}
