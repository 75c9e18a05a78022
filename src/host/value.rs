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
use stackbloom_core::store::{Footprint, Persistent};

use super::allocations::{Defrag, Usage};
use super::call::Arg;
use super::io::Io;
use super::loader::Loader;

/// A value that can live in the keyspace. The server may free it on another thread.
pub trait Value: Send + Sized + 'static {
    /// The library's structure that it holds.
    type Data: Persistent;

    fn data_type() -> &'static DataType;
    fn data(&self) -> &Self::Data;
    fn data_mut(&mut self) -> &mut Self::Data;
    fn load(io: &mut Io, encoding: u32) -> Option<Self>;
    /// A copy that will be called `name`.
    fn copy(&self, name: &Arg) -> Option<Self>;
    /// What the module holds for the value outside it.
    fn bytes_elsewhere(&self) -> usize {
        0
    }
    /// Writes the commands that rebuild the value to an AOF.
    fn rewrite(&self, io: &mut Io, key: &Arg);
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
    pub fn add_data_type<T: Value>(&self) -> Result<(), String> {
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
        let (ctx, encoding) = (self.ctx, T::Data::ENCODING as c_int);
        // SAFETY: the context is live while loading, and the server copies the name and the table.
        let created =
            unsafe { api!(RedisModule_CreateDataType)(ctx, name.as_ptr(), encoding, &mut methods) };
        raw.store(created, Relaxed);
        match created.is_null() {
            true => Err(format!("another module has the data type {name:?}")),
            false => Ok(()),
        }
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
    unsafe { &*value.cast::<T>() }.data().save(&mut Io(io));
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
    let mut usage = Usage::default();
    // SAFETY: see the top of this file.
    unsafe {
        let value = &*value.cast::<T>();
        usage.add(value);
        value.data().measure(&mut usage);
        usage.0 + value.bytes_elsewhere()
    }
}

unsafe extern "C" fn defrag<T: Value>(
    ctx: *mut RedisModuleDefragCtx,
    _key: *mut RedisModuleString,
    value: *mut *mut c_void,
) -> c_int {
    let mut defrag = Defrag(ctx);
    // SAFETY: see the top of this file. The server keeps the pointer that is written back.
    unsafe {
        *value = defrag.relocate(*value, Layout::new::<T>());
        (*(*value).cast::<T>()).data_mut().relocate(&mut defrag);
    }
    0
}

unsafe extern "C" fn digest<T: Value>(digest: *mut RedisModuleDigest, value: *mut c_void) {
    // SAFETY: see the top of this file. The server only reads the bytes.
    unsafe {
        let add = api!(RedisModule_DigestAddStringBuffer);
        (*value.cast::<T>())
            .data()
            .digest(|bytes| add(digest, bytes.as_ptr() as _, bytes.len()));
        api!(RedisModule_DigestEndSequence)(digest);
    }
}

unsafe extern "C" fn free<T: Value>(value: *mut c_void) {
    // SAFETY: see the top of this file. The server does not use the pointer again.
    drop(unsafe { Box::from_raw(value.cast::<T>()) });
    T::data_type().live.fetch_sub(1, Relaxed);
}

/// The work of freeing is in giving pages back. Above 64, the server does it in the background.
unsafe extern "C" fn free_effort<T: Value>(
    _: *mut RedisModuleString,
    value: *const c_void,
) -> usize {
    // SAFETY: see the top of this file.
    1 + unsafe { memory_usage::<T>(value) } / 4096
}

unsafe extern "C" fn copy<T: Value>(
    _from: *mut RedisModuleString,
    to: *mut RedisModuleString,
    value: *const c_void,
) -> *mut c_void {
    // SAFETY: see the top of this file.
    into_pointer(unsafe { &*value.cast::<T>() }.copy(&Arg(to)))
}
