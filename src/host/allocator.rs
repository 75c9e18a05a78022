//! All of the module's memory comes from the server's allocator, so `maxmemory` counts it.
//!
//! `redis-module` has an allocator too, but it touches every page of a zeroed block, stops the
//! server when memory runs out, and aborts outside a server, where the unit tests run.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A smaller block is not worth asking the system about.
const LARGE_BYTES: usize = 8 << 20;

/// What `malloc` guarantees on every supported server. Filters read their arrays unaligned.
const MAX_ALIGN: usize = 8;

static ALLOCATED: AtomicUsize = AtomicUsize::new(0);

/// The bytes that the module has asked for and not freed.
pub fn allocated_bytes() -> u64 {
    ALLOCATED.load(Relaxed) as u64
}

struct ServerAllocator;

#[global_allocator]
static ALLOCATOR: ServerAllocator = ServerAllocator;

/// Whether the server provides blocks of this layout. The answer for a layout never changes while
/// one is live, because the module allocates nothing before it has the API.
#[inline]
pub(super) fn is_from_server(layout: Layout) -> bool {
    optional_api!(RedisModule_Free).is_some() && layout.align() <= MAX_ALIGN
}

#[inline]
fn counted(block: *mut u8, bytes: usize) -> *mut u8 {
    if !block.is_null() {
        ALLOCATED.fetch_add(bytes, Relaxed);
    }
    block
}

/// Takes over a block that the server allocated.
///
/// # Safety
/// `block` holds `bytes` initialised bytes, is from the server's allocator, and has no other owner.
pub(super) unsafe fn adopt(block: *mut u8, bytes: usize) -> Box<[u8]> {
    if bytes == 0 {
        // SAFETY: the block is ours to free, and an empty box would never free it.
        unsafe { api!(RedisModule_Free)(block.cast()) };
        return Box::default();
    }
    counted(block, bytes);
    // SAFETY: by the contract; the box will free the block through the server.
    unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(block, bytes)) }
}

/// Whether the system would grant a large block, for servers whose `Calloc` stops them if not.
fn can_map(bytes: usize) -> bool {
    // The server's allocator rounds up by at most a quarter.
    let bytes = bytes.saturating_add(bytes / 4);
    let (protection, flags) = (
        libc::PROT_READ | libc::PROT_WRITE,
        libc::MAP_PRIVATE | libc::MAP_ANON,
    );
    // SAFETY: this makes a new mapping, which nothing else knows of, and removes it.
    unsafe {
        let mapping = libc::mmap(null_mut(), bytes, protection, flags, -1, 0);
        mapping != libc::MAP_FAILED && libc::munmap(mapping, bytes) == 0
    }
}

// SAFETY: each method passes a layout to one of two allocators, and `is_from_server` picks the
// same one for every call about a block. The server's is thread-safe and aligns to `MAX_ALIGN`.
unsafe impl GlobalAlloc for ServerAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is passed on.
        unsafe {
            match is_from_server(layout) {
                true => counted(api!(RedisModule_Alloc)(layout.size()).cast(), layout.size()),
                false => System.alloc(layout),
            }
        }
    }

    /// Filters' arrays come this way, so this is the call that may fail and leave the server up.
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let bytes = layout.size();
        // SAFETY: the caller's contract is passed on.
        let block = unsafe {
            match optional_api!(RedisModule_TryCalloc) {
                _ if !is_from_server(layout) => return System.alloc_zeroed(layout),
                Some(try_calloc) => try_calloc(1, bytes),
                None if bytes < LARGE_BYTES || can_map(bytes) => api!(RedisModule_Calloc)(1, bytes),
                None => null_mut(),
            }
        };
        counted(block.cast(), bytes)
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's contract is passed on.
        unsafe {
            if !is_from_server(layout) {
                return System.realloc(block, layout, bytes);
            }
            let moved = api!(RedisModule_Realloc)(block.cast(), bytes);
            counted(moved.cast(), bytes.wrapping_sub(layout.size()))
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is passed on.
        unsafe {
            if !is_from_server(layout) {
                return System.dealloc(block, layout);
            }
            ALLOCATED.fetch_sub(layout.size(), Relaxed);
            api!(RedisModule_Free)(block.cast());
        }
    }
}
