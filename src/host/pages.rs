//! Huge pages for memory that is already in use.

use std::sync::LazyLock;

use redis_module::raw;

use super::memory::server_has_flag;

pub const HUGE_PAGE_BYTES: usize = 2 << 20;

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
    // A fork shares the small pages, and would keep them beside the huge one.
    if *ALLOWED && !server_has_flag(raw::REDISMODULE_CTX_FLAGS_ACTIVE_CHILD) {
        // SAFETY: the range is borrowed, and the advice does not change its contents.
        unsafe { libc::madvise(page.as_ptr().cast_mut().cast(), page.len(), MADV_COLLAPSE) };
    }
}
