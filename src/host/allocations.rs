//! A value's allocations as the server's allocator has them: their true sizes, and moving them.

use std::alloc::Layout;
use std::ffi::c_void;

use redis_module::raw::RedisModuleDefragCtx;
use stackbloom_core::store::{Meter, Relocator};

use super::allocator::is_from_server;

fn is_allocated(layout: Layout) -> bool {
    layout.size() > 0 && is_from_server(layout)
}

/// Adds up allocations, with the allocator's rounding.
#[derive(Default)]
pub(super) struct Usage(pub usize);

impl Usage {
    /// # Safety
    /// `block` is all that some box holds.
    pub unsafe fn add<T: ?Sized>(&mut self, block: &T) {
        if is_allocated(Layout::for_value(block)) {
            let address = std::ptr::from_ref(block).cast_mut().cast();
            // SAFETY: by the contract, this is the start of a block from the server's allocator.
            self.0 += unsafe { api!(RedisModule_MallocSize)(address) };
        }
    }
}

impl Meter for Usage {
    fn block<T: ?Sized>(&mut self, block: &Box<T>) {
        // SAFETY: it comes as its box.
        unsafe { self.add(&**block) }
    }

    fn opaque(&mut self, bytes: u64) {
        self.0 += bytes as usize;
    }
}

/// Moves allocations during active defragmentation.
pub(super) struct Defrag(pub *mut RedisModuleDefragCtx);

impl Defrag {
    /// Returns the block's address, which may be new.
    ///
    /// # Safety
    /// `block` is the pointer of a box of this layout, and the caller uses only the returned one.
    pub unsafe fn relocate(&mut self, block: *mut c_void, layout: Layout) -> *mut c_void {
        if !is_allocated(layout) {
            return block;
        }
        // SAFETY: the block is from the server's allocator, and the context is live.
        let moved = unsafe { api!(RedisModule_DefragAlloc)(self.0, block) };
        if moved.is_null() { block } else { moved }
    }
}

impl Relocator for Defrag {
    fn one<T>(&mut self, block: &mut Box<T>) {
        // SAFETY: the box is taken out and one of the same contents put back, and nothing in
        // between can unwind.
        unsafe {
            let old = Box::into_raw(std::ptr::read(block));
            let new = self.relocate(old.cast(), Layout::new::<T>());
            std::ptr::write(block, Box::from_raw(new.cast()));
        }
    }

    fn many<T>(&mut self, block: &mut Box<[T]>) {
        let (layout, len) = (Layout::for_value(&**block), block.len());
        let old = Box::into_raw(std::mem::take(block));
        // SAFETY: the new address holds the same `len` elements, in a block of the same layout.
        *block = unsafe {
            let new = self.relocate(old.cast(), layout);
            Box::from_raw(std::ptr::slice_from_raw_parts_mut(new.cast(), len))
        };
    }
}
