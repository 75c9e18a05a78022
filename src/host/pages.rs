//! Transparent huge pages, which Linux gives on request from version 6.1.

use std::sync::LazyLock;

pub const HUGE_PAGE_BYTES: usize = 2 << 20;

/// Has the system move these bytes, which are aligned to their size, into one huge page, if it can
/// and has not yet. Some of them must be resident.
pub fn collapse(page: &[u8; HUGE_PAGE_BYTES]) {
    /// This advice does not heed the system's setting, so we must.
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
