//! Frees the newest tables of a native filter, by moving their entries to room that deletes left.
//!
//! An entry can only move to an earlier table, because a later one needs bits of the hash that it
//! does not have. The work is done in place, and is taken back if it would not save memory.

use super::geometry::Place;
use super::layers::Layers;
use super::plan::Rules;
use super::settings::filter_bytes;
use super::stack::Stack;
use super::table::Table;
use crate::base::{Unlimited, fastrange};

/// Leaves the fewest tables that hold the entries, unless that would make the filter larger. Tells
/// whether anything changed.
pub fn compact(stack: &mut Stack) -> bool {
    let (bytes_before, iterations) = (stack.bytes(), stack.spec.settings.max_iterations);
    let mut unplaced: u64 = stack.tables.iter().map(|table| table.entries).sum();
    let too_few = stack.tables.iter().take_while(|table| {
        let is_too_few = unplaced > table.capacity;
        unplaced = unplaced.saturating_sub(table.capacity);
        is_too_few
    });
    let kept_count = too_few.count() + 1;
    let (kept, freed) = stack.tables.split_at_mut(kept_count);
    let mut changed = !freed.is_empty();
    for table in kept.iter_mut() {
        changed |= table.settle_stash(iterations);
    }

    let room: Vec<u64> = kept.iter().map(Table::room).collect();
    let mut moved = 0;
    let moved_all = moves(freed, &room).all(|(target, source, place, times)| {
        let added = target.is_some_and(|target| {
            let table = &mut kept[target];
            let place = table.geometry().project(&source.geometry(), place);
            // Format 2's way stashes no entry but the new one, so deleting that takes it back.
            let added = table.add(place, times, Rules::V2, iterations, 0, &Unlimited);
            added.is_ok()
        });
        moved += usize::from(added);
        added
    });
    if moved_all && shrink(kept) <= bytes_before {
        stack.truncate(kept_count);
    } else {
        for (target, source, place, times) in moves(freed, &room).take(moved) {
            let table = &mut kept[target.expect("it was moved")];
            table.delete(table.geometry().project(&source.geometry(), place), times);
        }
        shrink(kept);
    }
    changed || stack.bytes() != bytes_before
}

/// Trims the side tables, and returns the size of a filter of these tables.
fn shrink(tables: &mut [Table]) -> u64 {
    filter_bytes(tables.iter_mut().map(|table| {
        table.stash.shrink();
        table.repeats.shrink();
        table.bytes()
    }))
}

/// Each entry of `sources`, with the earlier table that it goes to, its own table, and the adds
/// that it stands for. There is no earlier table only if the counts of entries are damaged.
///
/// The oldest tables are filled, as in a new filter. But entries come in the order of their
/// buckets, and a table that took them one after another would get them all in one stretch of its
/// own. So they are dealt out by the multiples of the golden ratio, which spread most evenly.
fn moves<'a>(
    sources: &'a [Table],
    room: &[u64],
) -> impl Iterator<Item = (Option<usize>, &'a Table, Place, u64)> {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let total: u64 = sources.iter().map(|table| table.entries).sum();
    let ends = room.iter().scan(0, |end, room| {
        *end += room;
        Some(*end)
    });
    let (ends, mut room, mut turn): (Vec<u64>, _, u64) = (ends.collect(), room.to_vec(), 0);
    let mut deal = move || {
        turn = turn.wrapping_add(GOLDEN_RATIO);
        let due = ends.partition_point(|&end| end <= fastrange(turn, total));
        let target = (due..room.len()).chain(0..due).find(|&i| room[i] > 0)?;
        room[target] -= 1;
        Some(target)
    };
    let entries = sources.iter().flat_map(|table| {
        let contents = table.contents();
        contents.map(move |(place, times)| (table, place, times))
    });
    entries.map(move |(table, place, times)| (deal(), table, place, times))
}
