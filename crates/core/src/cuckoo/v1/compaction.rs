//! Format 1's compaction, which an AOF of release 0.1.0 needs. Nothing here may change.
//!
//! It fills one table after another in the order of the buckets, so each gets its entries in one
//! stretch of buckets, and many end in the stash. But such an AOF leaves out the conditional adds
//! that met a false positive. Its replay finds those items only if every entry is where it was.

use crate::base::{Unlimited, edit};
use crate::cuckoo::plan::Rules;
use crate::cuckoo::table::Table;

/// Moves entries to earlier tables and frees those that it empties. Tells whether anything changed.
pub fn compact(tables: &mut Box<[Table]>, max_iterations: u16) -> bool {
    let mut changed = false;
    while let [earlier @ .., newest] = &mut **tables {
        let room: u64 = earlier.iter().map(Table::room).sum();
        if earlier.is_empty() || room < newest.entries {
            break;
        }
        let geometry = newest.geometry();
        let emptied = newest.hand_over(|place, times| {
            let table = earlier.iter_mut().find(|table| table.room() > 0);
            table.is_some_and(|table| {
                let place = table.geometry().project(&geometry, place);
                let added = table.add(place, times, Rules::V1, max_iterations, 0, &Unlimited);
                added.is_ok()
            })
        });
        changed = true;
        if !emptied || newest.entries > 0 {
            break;
        }
        edit(tables, 0, |tables| drop(tables.pop()));
    }
    changed
}
