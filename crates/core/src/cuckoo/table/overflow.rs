//! Counts of entries that are not in slots.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::cuckoo::geometry::{Class, Place};

/// How many entries of each class there are. No count is 0.
pub type Overflow = BTreeMap<Class, u64>;

#[inline(always)]
pub fn count(side: &Overflow, place: Place) -> u64 {
    match side.is_empty() {
        true => 0,
        false => side.get(&place.class()).copied().unwrap_or(0),
    }
}

pub fn raise(side: &mut Overflow, place: Place, by: u64) {
    let count = side.entry(place.class()).or_default();
    *count = count.saturating_add(by);
}

/// Tells whether there was a count to lower.
pub fn lower(side: &mut Overflow, place: Place) -> bool {
    let Entry::Occupied(mut entry) = side.entry(place.class()) else {
        return false;
    };
    *entry.get_mut() -= 1;
    if *entry.get() == 0 {
        entry.remove();
    }
    true
}
