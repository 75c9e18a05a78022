//! Rust values as a native data type: the callbacks through which the server manages them.
//!
//! The server holds each value as the pointer of a `Box<T>`, and passes only such pointers to the
//! callbacks that were registered for `T`. It runs them while no command has the value borrowed.

use std::alloc::Layout;
use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::Relaxed};

use redis_module::raw::{
    self, RedisModuleDefragCtx, RedisModuleDigest, RedisModuleIO, RedisModuleString,
    RedisModuleType,
};

use super::{Arg, Io, Loader, allocator};

/// A value that can live in the keyspace. The server may free it on another thread.
pub trait Value: Send + Sized + 'static {
    fn data_type() -> &'static DataType;
    fn load(io: &mut Io, encoding: u32) -> Option<Self>;
    fn save(&self, io: &mut Io);
    fn rewrite(&self, io: &mut Io, key: &Arg);
    fn digest(&self, add: impl FnMut(&[u8]));
    fn copy(&self) -> Option<Self>;
    /// Shows `blocks` each allocation that the value owns.
    fn visit(&mut self, blocks: &mut Allocations);
    /// Above 64, the server frees the value in the background when it may.
    fn free_effort(&self) -> usize;
}

pub struct DataType {
    name: &'static CStr,
    raw: AtomicPtr<RedisModuleType>,
    live: AtomicU64,
}

impl DataType {
    pub const fn new(name: &'static CStr) -> Self {
        let (raw, live) = (AtomicPtr::new(null_mut()), AtomicU64::new(0));
        Self { name, raw, live }
    }

    /// How many values of this type the server holds.
    pub fn live_values(&self) -> u64 {
        self.live.load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn raw(&self) -> *mut RedisModuleType {
        self.raw.load(Relaxed)
    }

    /// The pointer by which the server will own `value`.
    pub(super) fn hand_over<T>(&self, value: T) -> *mut T {
        self.live.fetch_add(1, Relaxed);
        Box::into_raw(Box::new(value))
    }
}

impl Loader<'_> {
    pub fn add_data_type<T: Value>(&self, encoding: u32) -> Result<(), String> {
        let mut methods = raw::RedisModuleTypeMethods {
            version: raw::REDISMODULE_TYPE_METHOD_VERSION.into(),
            rdb_load: Some(load::<T>),
            rdb_save: Some(save::<T>),
            aof_rewrite: Some(rewrite::<T>),
            mem_usage: Some(memory_usage::<T>),
            digest: Some(digest::<T>),
            free: Some(free::<T>),
            free_effort: Some(free_effort::<T>),
            copy: Some(copy::<T>),
            defrag: Some(defrag::<T>),
            // SAFETY: the other fields are numbers and optional functions.
            ..unsafe { std::mem::zeroed() }
        };
        let DataType { name, raw, .. } = T::data_type();
        // SAFETY: the context is live while loading, and the server copies the name and the table.
        let created = unsafe {
            api!(RedisModule_CreateDataType)(
                self.ctx,
                name.as_ptr(),
                encoding as c_int,
                &mut methods,
            )
        };
        raw.store(created, Relaxed);
        match created.is_null() {
            true => Err(format!("another module has the data type {name:?}")),
            false => Ok(()),
        }
    }
}

/// Measures a value's allocations or, during active defragmentation, moves them.
pub struct Allocations {
    defrag: Option<*mut RedisModuleDefragCtx>,
    bytes: usize,
}

impl Allocations {
    /// Returns the block's address, which may be new.
    ///
    /// # Safety
    /// `block` is the pointer of a box of this layout, and the caller uses only the returned one.
    unsafe fn see(&mut self, block: *mut c_void, layout: Layout) -> *mut c_void {
        if layout.size() == 0 || !allocator::is_from_server(layout) {
            return block;
        }
        // SAFETY: the block is from the server's allocator, and the context is live.
        unsafe {
            let Some(ctx) = self.defrag else {
                self.bytes += api!(RedisModule_MallocSize)(block);
                return block;
            };
            let moved = api!(RedisModule_DefragAlloc)(ctx, block);
            if moved.is_null() { block } else { moved }
        }
    }

    pub fn one<T>(&mut self, block: &mut Box<T>) {
        // SAFETY: the box is taken out and one of the same contents put back, and nothing in
        // between can unwind.
        unsafe {
            let old = Box::into_raw(std::ptr::read(block));
            let new = self.see(old.cast(), Layout::new::<T>());
            std::ptr::write(block, Box::from_raw(new.cast()));
        }
    }

    pub fn many<T>(&mut self, block: &mut Box<[T]>) {
        let (layout, len) = (Layout::for_value(&**block), block.len());
        let old = Box::into_raw(std::mem::take(block));
        // SAFETY: the new address holds the same `len` elements, in a block of the same layout.
        *block = unsafe {
            let new = self.see(old.cast(), layout);
            Box::from_raw(std::ptr::slice_from_raw_parts_mut(new.cast(), len))
        };
    }

    /// Counts memory that cannot be moved.
    pub fn opaque(&mut self, bytes: usize) {
        self.bytes += bytes;
    }
}

fn into_pointer<T: Value>(value: Option<T>) -> *mut c_void {
    value.map_or(null_mut(), |value| T::data_type().hand_over(value).cast())
}

unsafe extern "C" fn load<T: Value>(io: *mut RedisModuleIO, encoding: c_int) -> *mut c_void {
    into_pointer(T::load(&mut Io(io), encoding as u32))
}

unsafe extern "C" fn save<T: Value>(io: *mut RedisModuleIO, value: *mut c_void) {
    // SAFETY: see the top of this file.
    unsafe { &*value.cast::<T>() }.save(&mut Io(io));
}

unsafe extern "C" fn rewrite<T: Value>(
    io: *mut RedisModuleIO,
    key: *mut RedisModuleString,
    value: *mut c_void,
) {
    // SAFETY: see the top of this file.
    unsafe { &*value.cast::<T>() }.rewrite(&mut Io(io), &Arg(key));
}

unsafe extern "C" fn memory_usage<T: Value>(value: *const c_void) -> usize {
    let mut blocks = Allocations {
        defrag: None,
        bytes: 0,
    };
    // SAFETY: see the top of this file. Measuring moves nothing.
    unsafe {
        let value = blocks.see(value.cast_mut(), Layout::new::<T>());
        (*value.cast::<T>()).visit(&mut blocks);
    }
    blocks.bytes
}

unsafe extern "C" fn defrag<T: Value>(
    ctx: *mut RedisModuleDefragCtx,
    _key: *mut RedisModuleString,
    value: *mut *mut c_void,
) -> c_int {
    let mut blocks = Allocations {
        defrag: Some(ctx),
        bytes: 0,
    };
    // SAFETY: see the top of this file. The server keeps the pointer that is written back.
    unsafe {
        *value = blocks.see(*value, Layout::new::<T>());
        (*(*value).cast::<T>()).visit(&mut blocks);
    }
    0
}

unsafe extern "C" fn digest<T: Value>(digest: *mut RedisModuleDigest, value: *mut c_void) {
    // SAFETY: see the top of this file. The server only reads the bytes.
    unsafe {
        let add = api!(RedisModule_DigestAddStringBuffer);
        (*value.cast::<T>()).digest(|bytes| add(digest, bytes.as_ptr() as _, bytes.len()));
        api!(RedisModule_DigestEndSequence)(digest);
    }
}

unsafe extern "C" fn free<T: Value>(value: *mut c_void) {
    // SAFETY: see the top of this file. The server does not use the pointer again.
    drop(unsafe { Box::from_raw(value.cast::<T>()) });
    T::data_type().live.fetch_sub(1, Relaxed);
}

unsafe extern "C" fn free_effort<T: Value>(
    _: *mut RedisModuleString,
    value: *const c_void,
) -> usize {
    // SAFETY: see the top of this file.
    unsafe { &*value.cast::<T>() }.free_effort()
}

unsafe extern "C" fn copy<T: Value>(
    _from: *mut RedisModuleString,
    _to: *mut RedisModuleString,
    value: *const c_void,
) -> *mut c_void {
    // SAFETY: see the top of this file.
    into_pointer(unsafe { &*value.cast::<T>() }.copy())
}
