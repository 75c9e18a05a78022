//! The `k` slots that hold the top items: a min-heap by count, with a hash index by fingerprint.
//!
//! The order of the slots is stored and decides ties, so entries move exactly as in RedisBloom. An
//! entry sinks but never rises, even when its count falls, so the heap can be out of order.
//!
//! The index is a table with linear probing, at most half full. An entry of it and its slot point
//! at each other, so that moving a slot needs no search.

use bytemuck::{Zeroable, try_zeroed_slice_box};

use crate::base::{Footprint, Limit, Meter, Refusal, Relocator, fastrange};

#[derive(Clone, Debug, Default)]
pub(super) struct Slot {
    /// `None` until the slot is first used.
    pub item: Option<Box<[u8]>>,
    pub fingerprint: u32,
    pub count: u32,
    /// Where the index points at this slot, if it is used.
    bucket: usize,
}

// SAFETY: the type of each field is `Zeroable`.
unsafe impl Zeroable for Slot {}

impl Slot {
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        self.item.as_deref().unwrap_or_default()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Heap {
    slots: Box<[Slot]>,
    /// In each bucket, a slot's position plus one, or 0.
    index: Box<[u32]>,
}

impl Heap {
    fn buckets(k: u32) -> u64 {
        2 * u64::from(k) + 1
    }

    pub fn empty_bytes(k: u32) -> u64 {
        u64::from(k) * size_of::<Slot>() as u64 + Self::buckets(k) * size_of::<u32>() as u64
    }

    pub fn new(k: u32) -> Result<Self, Refusal> {
        let (bytes, limit) = (Self::empty_bytes(k), Limit::Machine);
        let refusal = |()| Refusal::Memory { bytes, limit };
        let slots = try_zeroed_slice_box(k as usize).map_err(refusal)?;
        let index = try_zeroed_slice_box(Self::buckets(k) as usize).map_err(refusal)?;
        Ok(Self { slots, index })
    }

    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    /// The count that an item needs to enter.
    #[inline(always)]
    pub fn threshold(&self) -> u32 {
        self.slots[0].count
    }

    /// The position of the slot that holds `item`.
    #[inline(always)]
    pub fn find(&self, item: &[u8], fingerprint: u32) -> Option<usize> {
        let mut bucket = self.home(fingerprint);
        loop {
            let position = self.index[bucket].checked_sub(1)? as usize;
            let slot = &self.slots[position];
            if slot.fingerprint == fingerprint && slot.bytes() == item {
                return Some(position);
            }
            bucket = self.after(bucket);
        }
    }

    /// Records an item's new estimate, and shows `answer` the item that it displaces, if any.
    #[inline(always)]
    pub fn offer(
        &mut self,
        item: &[u8],
        fingerprint: u32,
        count: u32,
        answer: impl FnOnce(Option<&[u8]>),
    ) {
        if count < self.threshold() {
            return answer(None);
        }
        if let Some(position) = self.find(item, fingerprint) {
            self.slots[position].count = count;
            self.sink(position);
            return answer(None);
        }
        let displaced = self.take_first();
        answer(displaced.as_deref());
        let item = match displaced {
            Some(mut reused) if reused.len() == item.len() => {
                reused.copy_from_slice(item);
                reused
            }
            _ => item.into(),
        };
        self.fill(0, item, fingerprint, count);
        self.sink(0);
    }

    /// Puts an item in an unused slot.
    pub fn fill(&mut self, position: usize, item: Box<[u8]>, fingerprint: u32, count: u32) {
        let mut bucket = self.home(fingerprint);
        while self.index[bucket] != 0 {
            bucket = self.after(bucket);
        }
        self.slots[position] = Slot {
            item: Some(item),
            fingerprint,
            count,
            bucket,
        };
        self.point_at(position);
    }

    /// Empties slot 0, and closes the gap in the index by moving later entries back.
    fn take_first(&mut self) -> Option<Box<[u8]>> {
        let item = self.slots[0].item.take()?;
        let mut gap = self.slots[0].bucket;
        let mut bucket = self.after(gap);
        while let Some(position) = self.index[bucket].checked_sub(1) {
            let home = self.home(self.slots[position as usize].fingerprint);
            // Wrapping keeps the order of these distances where a run passes the table's end.
            if bucket.wrapping_sub(home) >= bucket.wrapping_sub(gap) {
                self.slots[position as usize].bucket = gap;
                self.point_at(position as usize);
                gap = bucket;
            }
            bucket = self.after(bucket);
        }
        self.index[gap] = 0;
        Some(item)
    }

    /// Moves an entry down past lower counts. Its first step also passes an equal count.
    fn sink(&mut self, start: usize) {
        let (count, mut position) = (self.slots[start].count, start);
        loop {
            let left = 2 * position + 1;
            let child = match self.slots.get(left..).unwrap_or_default() {
                [] => break,
                [first, second, ..] => left + usize::from(second.count < first.count),
                [_] => left,
            };
            let lower = self.slots[child].count;
            if lower > count || (lower == count && position != start) {
                break;
            }
            self.slots.swap(position, child);
            self.point_at(position);
            position = child;
        }
        self.point_at(position);
    }

    #[inline(always)]
    fn point_at(&mut self, position: usize) {
        let slot = &self.slots[position];
        if slot.item.is_some() {
            self.index[slot.bucket] = position as u32 + 1;
        }
    }

    #[inline(always)]
    fn home(&self, fingerprint: u32) -> usize {
        fastrange(u64::from(fingerprint) << 32, self.index.len() as u64) as usize
    }

    #[inline(always)]
    fn after(&self, bucket: usize) -> usize {
        match bucket + 1 == self.index.len() {
            true => 0,
            false => bucket + 1,
        }
    }
}

impl Footprint for Heap {
    fn measure(&self, meter: &mut impl Meter) {
        meter.block(&self.index);
        meter.block(&self.slots);
        for item in self.slots.iter().filter_map(|slot| slot.item.as_ref()) {
            meter.block(item);
        }
    }

    fn relocate(&mut self, relocator: &mut impl Relocator) {
        relocator.many(&mut self.index);
        relocator.many(&mut self.slots);
        for item in self.slots.iter_mut().filter_map(|slot| slot.item.as_mut()) {
            relocator.many(item);
        }
    }
}
