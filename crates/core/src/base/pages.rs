//! Bulk writes that leave unused pages out of memory, and huge pages for those in use.

use std::sync::LazyLock;

/// Writing zeros over a page that was never written would make it resident, so bulk writes go
/// page by page and look first.
pub const PAGE_BYTES: usize = 4096;

const HUGE_PAGE_BYTES: usize = 2 << 20;

pub fn is_zero(bytes: &[u8]) -> bool {
    static ZEROS: [u8; PAGE_BYTES] = [0; PAGE_BYTES];
    bytes
        .chunks(PAGE_BYTES)
        .all(|page| *page == ZEROS[..page.len()])
}

/// Copies `source` into `array` from `start` on, and leaves pages of zeros untouched.
pub fn overwrite(array: &mut [u8], start: usize, source: &[u8]) {
    // One huge page is far quicker to get than the small ones that would be written in its place.
    let first = start.saturating_add(array[start..].as_ptr().align_offset(HUGE_PAGE_BYTES));
    for at in (first..start + source.len()).step_by(HUGE_PAGE_BYTES) {
        let coming = &source[at - start..];
        if let Some(page) = array[at..].first_chunk_mut()
            && is_in_use(coming)
        {
            // The system collapses only a range of which some part is resident.
            page[0] = coming[0];
            collapse(page);
        }
    }
    let targets = array[start..][..source.len()].chunks_mut(PAGE_BYTES);
    for (target, source) in targets.zip(source.chunks(PAGE_BYTES)) {
        if !(is_zero(source) && is_zero(target)) {
            target.copy_from_slice(source);
        }
    }
}

/// Whether the first few pages all have bits, and so most of those after them do.
pub fn is_in_use(bytes: &[u8]) -> bool {
    !bytes.chunks(PAGE_BYTES).take(8).any(is_zero)
}

/// The pieces of `array` that could each be one huge page.
pub fn huge_pages(array: &[u8]) -> &[[u8; HUGE_PAGE_BYTES]] {
    let skipped = array.as_ptr().align_offset(HUGE_PAGE_BYTES);
    array.get(skipped..).unwrap_or_default().as_chunks().0
}

/// Has the system move one of [`huge_pages`] into a huge page, if it can and has not yet.
pub fn collapse(page: &[u8; HUGE_PAGE_BYTES]) {
    /// From Linux 6.1. It does not heed the system's setting, so we must.
    const MADV_COLLAPSE: libc::c_int = 25;
    static ALLOWED: LazyLock<bool> = LazyLock::new(|| {
        let setting = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
        setting.is_ok_and(|setting| !setting.contains("[never]"))
    });
    if *ALLOWED {
        // SAFETY: the range is borrowed, and the advice does not change its contents.
        unsafe { libc::madvise(page.as_ptr().cast_mut().cast(), page.len(), MADV_COLLAPSE) };
    }
}
