//! Moves busy large filters into huge pages, one page at a time.
//!
//! A large filter is read at random, so with small pages nearly every probe also misses the TLB.
//! But if a new layer asked for huge pages, its first batch would wait for all of them to be
//! cleared, and a nearly empty filter would be resident.

use super::stats::Counter;
use crate::host;
use stackbloom_core::base::{Filter, collapse, huge_pages, is_in_use, splitmix64};

/// A step on a page that is huge already takes a few microseconds, and these items over 500.
const ITEMS_PER_STEP: u64 = 1 << 16;

/// Counts the items of a command on `filter`. Now and then, it gives the filter one more huge page.
#[inline(always)]
pub fn count(filter: &impl Filter, items: usize) {
    static ITEMS: Counter = Counter::zero();
    let before = ITEMS.get() / ITEMS_PER_STEP;
    ITEMS.add(items as u64);
    let after = ITEMS.get() / ITEMS_PER_STEP;
    if before != after {
        step(&filter.arrays(), after);
    }
}

/// The page is drawn at random, so that filters which take turns each have all theirs drawn.
#[cold]
fn step(arrays: &[&[u8]], number: u64) {
    let pages = || arrays.iter().flat_map(|array| huge_pages(array));
    let drawn = (splitmix64(number) as usize).checked_rem(pages().count());
    if let Some(page) = drawn.and_then(|drawn| pages().nth(drawn))
        && is_in_use(page)
        // A fork would keep the small pages beside the huge one.
        && !host::has_forked()
    {
        collapse(page);
    }
}
