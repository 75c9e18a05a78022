//! Bulk writes that leave unused pages out of memory.

use super::memory::Budget;

/// Writing zeros over a page that was never written would make it resident, so bulk writes go
/// page by page and look first.
pub const PAGE_BYTES: usize = 4096;

/// A budget gets this many bytes ready at a time, so that they are still in the cache when written.
const READIED_BYTES: usize = 1 << 20;

pub fn is_zero(bytes: &[u8]) -> bool {
    static ZEROS: [u8; PAGE_BYTES] = [0; PAGE_BYTES];
    bytes
        .chunks(PAGE_BYTES)
        .all(|page| *page == ZEROS[..page.len()])
}

/// Comes before each page that is copied or merged from `source` to `target`, at byte `start` of
/// both. Now and then, it has the budget get the next pages ready.
#[inline]
pub fn get_ready(target: &mut [u8], source: &[u8], start: usize, budget: &dyn Budget) {
    if start.is_multiple_of(READIED_BYTES) {
        let end = source.len().min(start + READIED_BYTES);
        budget.before_copy(&mut target[start..], &source[start..end]);
    }
}

/// Copies `source` to the start of `target`, and leaves pages of zeros untouched.
pub fn overwrite(target: &mut [u8], source: &[u8], budget: &dyn Budget) {
    for (index, page) in source.chunks(PAGE_BYTES).enumerate() {
        let start = index * PAGE_BYTES;
        get_ready(target, source, start, budget);
        let target = &mut target[start..][..page.len()];
        if !(is_zero(page) && is_zero(target)) {
            target.copy_from_slice(page);
        }
    }
}
