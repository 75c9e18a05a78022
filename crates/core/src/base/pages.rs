//! Bulk writes that leave unused pages out of memory.

use super::memory::Budget;

/// Writing zeros over a page that was never written would make it resident, so bulk writes go
/// page by page and look first.
pub const PAGE_BYTES: usize = 4096;

pub fn is_zero(bytes: &[u8]) -> bool {
    static ZEROS: [u8; PAGE_BYTES] = [0; PAGE_BYTES];
    bytes
        .chunks(PAGE_BYTES)
        .all(|page| *page == ZEROS[..page.len()])
}

/// Copies `source` to the start of `target`, and leaves pages of zeros untouched.
pub fn overwrite(target: &mut [u8], source: &[u8], budget: &dyn Budget) {
    budget.before_copy(target, source);
    let targets = target[..source.len()].chunks_mut(PAGE_BYTES);
    for (target, source) in targets.zip(source.chunks(PAGE_BYTES)) {
        if !(is_zero(source) && is_zero(target)) {
            target.copy_from_slice(source);
        }
    }
}
