//! Adds, finds and deletes the entries of one table.
//!
//! An **entry** makes a class test present. It is in a slot or, if evictions found none, in the
//! **stash**, so an add below capacity never fails. Further adds of a class that has an entry are
//! its **repeats**, which only deletes and counts need.

use super::side::SideTable;
use super::slots::{FREE, Slots};
use crate::base::{Budget, Refusal};
use crate::cuckoo::geometry::{Geometry, Place};
use crate::cuckoo::plan::{Plan, Rules};
use crate::cuckoo::v1::sizing::{MAX_COPIES, SIDE_RECORD_BYTES};

#[derive(Debug)]
pub struct Table {
    pub slots: Slots,
    pub stash: SideTable,
    pub repeats: SideTable,
    /// The error rate holds up to this many entries.
    pub capacity: u64,
    /// Entries in slots and in the stash.
    pub entries: u64,
    /// The filter's format, which decides how the side tables are counted and stored.
    format: Rules,
}

impl Table {
    /// An empty table of a valid plan, without its array.
    pub fn planned(plan: Plan, format: Rules) -> Self {
        let class_bytes = plan.geometry.class_bytes();
        Self {
            slots: Slots::planned(plan.geometry),
            stash: SideTable::empty(class_bytes),
            repeats: SideTable::empty(class_bytes),
            capacity: plan.capacity,
            entries: 0,
            format,
        }
    }

    #[inline(always)]
    pub fn geometry(&self) -> Geometry {
        self.slots.geometry
    }

    pub fn plan(&self) -> Plan {
        Plan {
            geometry: self.geometry(),
            capacity: self.capacity,
        }
    }

    /// What the table counts for in the filter's size.
    pub fn bytes(&self) -> u64 {
        let side_bytes = |side: &SideTable| match self.format {
            Rules::V1 => side.shape.records * SIDE_RECORD_BYTES,
            Rules::V2 => side.byte_len(),
        };
        self.geometry().byte_len() + side_bytes(&self.stash) + side_bytes(&self.repeats)
    }

    /// The slots, the stash and the repeats. An empty side table has no allocation.
    #[allow(clippy::borrowed_box)]
    pub fn arrays(&self) -> [&Box<[u8]>; 3] {
        [&self.slots.array, &self.stash.array, &self.repeats.array]
    }

    pub fn arrays_mut(&mut self) -> [&mut Box<[u8]>; 3] {
        [
            &mut self.slots.array,
            &mut self.stash.array,
            &mut self.repeats.array,
        ]
    }

    /// How many more entries the table takes.
    #[inline(always)]
    pub fn room(&self) -> u64 {
        self.capacity - self.entries
    }

    #[inline(always)]
    fn count_in(&self, side: &SideTable, place: Place) -> u64 {
        match side.is_empty() {
            true => 0,
            false => side.get(self.geometry().class(place)),
        }
    }

    #[inline(always)]
    pub fn has(&self, place: Place) -> bool {
        self.slots.has(place) | (self.count_in(&self.stash, place) > 0)
    }

    fn entries_at(&self, place: Place) -> u64 {
        let stashed = self.count_in(&self.stash, place);
        self.slots.count(place).saturating_add(stashed)
    }

    pub fn count(&self, place: Place) -> u64 {
        match self.entries_at(place) {
            0 => 0,
            entries => entries.saturating_add(self.count_in(&self.repeats, place)),
        }
    }

    /// Makes an entry in a slot of a table that has room. It fails, and changes nothing, if the
    /// add needs a side table.
    #[inline(always)]
    pub fn try_add(&mut self, place: Place, rules: Rules, max_iterations: u16) -> bool {
        let free = self.slots.free_slot(place);
        // Format 1 gives a class a second slot, though not at the price of an eviction.
        let takes_slot = !self.has(place)
            || (rules == Rules::V1 && free.is_some() && self.entries_at(place) < MAX_COPIES);
        let added = takes_slot && self.slots.insert(place, free, max_iterations);
        self.entries += u64::from(added);
        added
    }

    /// Adds a class `times` times, in a filter of `held` bytes. The table must have room or the
    /// class. A refusal of a single add changes nothing.
    pub fn add(
        &mut self,
        place: Place,
        mut times: u64,
        rules: Rules,
        max_iterations: u16,
        held: u64,
        budget: &dyn Budget,
    ) -> Result<(), Refusal> {
        let (geometry, format) = (self.geometry(), self.format);
        let raise = |side: &mut SideTable, place, by| {
            let class = geometry.class(place);
            if format == Rules::V2 {
                return side.raise(class, by, held, budget);
            }
            // Format 1's size counts records, and not the array that holds them.
            if side.get(class) == 0 {
                budget.admit(held, SIDE_RECORD_BYTES)?;
            }
            side.raise(class, by, 0, budget)
        };
        if self.room() > 0 && self.try_add(place, rules, max_iterations) {
            times -= 1;
        } else if !self.has(place) {
            if rules == Rules::V2 {
                raise(&mut self.stash, place, 1)?;
            } else if let Err(walk) = self.slots.evict(place, max_iterations)
                // Format 1 stashes the entry that was evicted last, unless the array is damaged.
                && geometry.is_fingerprint(walk.homeless.fingerprint)
            {
                raise(&mut self.stash, walk.homeless, 1).inspect_err(|_| self.slots.undo(walk))?;
            }
            self.entries += 1;
            times -= 1;
        }
        match times {
            0 => Ok(()),
            _ => raise(&mut self.repeats, place, times),
        }
    }

    /// Undoes `times` adds of a class, if it has an entry. At most one entry goes.
    #[inline]
    pub fn delete(&mut self, place: Place, times: u64) -> bool {
        let (slot, class) = (self.slots.slot_of(place), self.geometry().class(place));
        if slot.is_none() && self.stash.get(class) == 0 {
            return false;
        }
        if self.repeats.lower(class, times) < times {
            if self.stash.lower(class, 1) == 0
                && let Some(slot) = slot
            {
                self.slots.replace(slot, FREE);
            }
            self.entries = self.entries.saturating_sub(1);
        }
        true
    }

    /// The places in the stash, and how many entries each has.
    fn stashed(&self) -> impl Iterator<Item = (Place, u64)> + use<> {
        let (geometry, records) = (self.geometry(), self.stash.sorted().into_iter());
        records.filter_map(move |(class, count)| Some((geometry.place_of(class)?, count)))
    }

    /// Every entry, and how many adds it stands for. A class's repeats go with one of its entries.
    pub fn contents(&self) -> impl Iterator<Item = (Place, u64)> {
        let geometry = self.geometry();
        let with_repeats = move |place, slot, entries: u64| {
            let first_slot = || {
                self.slots
                    .slot_of(geometry.place_of(geometry.class(place))?)
            };
            let repeats = self.count_in(&self.repeats, place);
            match repeats > 0 && first_slot() == slot {
                true => (place, entries.saturating_add(repeats)),
                false => (place, entries),
            }
        };
        let in_slots = (0..geometry.buckets()).flat_map(move |bucket| {
            geometry.slots_of(bucket).filter_map(move |slot| {
                Some(with_repeats(self.slots.entry(bucket, slot)?, Some(slot), 1))
            })
        });
        let stashed = self.stashed();
        in_slots.chain(stashed.map(move |(place, count)| with_repeats(place, None, count)))
    }

    /// Moves stashed entries to slots that deletes have freed. Tells whether any moved.
    pub fn settle_stash(&mut self, max_iterations: u16) -> bool {
        let mut moved = false;
        for (place, _) in self.stashed() {
            let free = self.slots.free_slot(place);
            if self.slots.insert(place, free, max_iterations) {
                self.stash.lower(self.geometry().class(place), 1);
                moved = true;
            }
        }
        moved
    }

    /// Offers each entry to `take`, with the adds that it stands for, and forgets those that it
    /// takes. Tells whether it took all, which a damaged count of entries would not show.
    pub fn hand_over(&mut self, mut take: impl FnMut(Place, u64) -> bool) -> bool {
        let (geometry, mut took_all) = (self.geometry(), true);
        let mut offer = |table: &mut Self, place: Place| {
            let class = geometry.class(place);
            let taken = take(place, table.repeats.get(class).saturating_add(1));
            if taken {
                table.repeats.lower(class, u64::MAX);
                table.entries = table.entries.saturating_sub(1);
            }
            took_all &= taken;
            taken
        };
        for bucket in 0..geometry.buckets() {
            for slot in geometry.slots_of(bucket) {
                if let Some(place) = self.slots.entry(bucket, slot)
                    && offer(self, place)
                {
                    self.slots.replace(slot, FREE);
                }
            }
        }
        for (place, _) in self.stashed() {
            if offer(self, place) {
                self.stash.lower(geometry.class(place), 1);
            }
        }
        took_all
    }
}
