//! The keyspace, during one call.
//!
//! A value is borrowed from [`Keys`], and everything that could free it or hand it out again takes
//! `&mut Keys`. So a value stays valid after its key handle is closed: the server's clock stands
//! still during a command, and nothing expires between two look-ups.

use std::ffi::{CStr, c_int, c_void};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use redis_module::raw::{
    self, RedisModuleCtx, RedisModuleKey, RedisModuleScanCursor, RedisModuleString,
};

use super::call::{Arg, Call, OK};
use super::server::{now_ms, with_implicit_signal};
use super::value::Value;

/// The key holds something else than the command works on.
#[derive(Debug)]
pub struct WrongType;

pub struct Keys {
    pub(super) ctx: *mut RedisModuleCtx,
    /// The name and the handle of the latest [`Self::write`], which spare [`Self::signal_modified`]
    /// a second look-up. Whatever could move or delete a key closes the handle first.
    written: Option<(*mut RedisModuleString, Handle)>,
}

/// A key that is open for writing.
pub enum Slot<'a, T> {
    Filled(&'a mut T),
    Vacant(Vacant<'a, T>),
}

pub struct Vacant<'a, T> {
    handle: &'a Handle,
    value: PhantomData<&'a mut T>,
}

impl<'a, T: Value> Vacant<'a, T> {
    pub fn fill(self, value: T) -> &'a mut T {
        let value = T::data_type().hand_over(value);
        // SAFETY: the handle is open for writing, and the value is of the type that is named. The
        // server keeps it at least as long as the `Keys` are borrowed.
        unsafe {
            api!(RedisModule_ModuleTypeSetValue)(self.handle.0, T::data_type().raw(), value.cast());
            &mut *value
        }
    }
}

/// Null for a missing key that was opened for reading, which the API takes as an empty one.
struct Handle(*mut RedisModuleKey);

impl Handle {
    #[inline(always)]
    fn value<T: Value>(&self) -> Result<Option<*mut T>, WrongType> {
        // SAFETY: the handle is open or null. Comparing raw codes copes with types we don't know.
        unsafe {
            if self.0.is_null() {
                Ok(None)
            } else if api!(RedisModule_ModuleTypeGetType)(self.0) == T::data_type().raw() {
                Ok(Some(api!(RedisModule_ModuleTypeGetValue)(self.0).cast()))
            } else if api!(RedisModule_KeyType)(self.0) == raw::REDISMODULE_KEYTYPE_EMPTY as c_int {
                Ok(None)
            } else {
                Err(WrongType)
            }
        }
    }

    /// # Safety
    /// The handle is open for writing, and its value is not borrowed while the slot lives.
    #[inline(always)]
    unsafe fn slot<T: Value>(&self) -> Result<Slot<'_, T>, WrongType> {
        Ok(match self.value::<T>()? {
            // SAFETY: by the contract, and see the top of this file.
            Some(value) => Slot::Filled(unsafe { &mut *value }),
            None => Slot::Vacant(Vacant {
                handle: self,
                value: PhantomData,
            }),
        })
    }
}

impl Drop for Handle {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the handle is open or null, and is not used again.
        unsafe { api!(RedisModule_CloseKey)(self.0) }
    }
}

/// How far a scan of one database has come.
pub struct ScanCursor(*mut RedisModuleScanCursor);

impl ScanCursor {
    pub fn new() -> Self {
        // SAFETY: the function takes nothing.
        Self(unsafe { api!(RedisModule_ScanCursorCreate)() })
    }
}

impl Drop for ScanCursor {
    fn drop(&mut self) {
        // SAFETY: the cursor is ours, and is not used again.
        unsafe { api!(RedisModule_ScanCursorDestroy)(self.0) }
    }
}

impl Call<'_> {
    /// The number of the selected database.
    pub fn database(&self) -> i32 {
        Keys::new(self.ctx).database()
    }
}

impl Keys {
    #[inline(always)]
    pub(super) fn new(ctx: *mut RedisModuleCtx) -> Self {
        Self { ctx, written: None }
    }

    #[inline(always)]
    pub(super) fn close_written(&mut self) {
        self.written = None;
    }

    /// Shows `each` those of the next few keys that hold a `T`. Tells whether more keys follow.
    pub fn scan<T: Value, F: FnMut(&Arg, &T)>(&self, cursor: &mut ScanCursor, mut each: F) -> bool {
        unsafe extern "C" fn callback<T: Value, F: FnMut(&Arg, &T)>(
            _ctx: *mut RedisModuleCtx,
            name: *mut RedisModuleString,
            key: *mut RedisModuleKey,
            each: *mut c_void,
        ) {
            // The server closes this handle itself.
            if let Ok(Some(value)) = ManuallyDrop::new(Handle(key)).value::<T>() {
                // SAFETY: `scan` passed its closure, and the server keeps the value meanwhile.
                unsafe { (*each.cast::<F>())(&Arg(name), &*value) };
            }
        }
        let each = (&raw mut each).cast();
        // SAFETY: the context, the cursor and the closure are live during the call.
        unsafe { api!(RedisModule_Scan)(self.ctx, cursor.0, Some(callback::<T, F>), each) != 0 }
    }

    #[inline(always)]
    fn open(&self, key: &Arg, mode: u32) -> Handle {
        // SAFETY: the context and the name are live during the call.
        Handle(unsafe { api!(RedisModule_OpenKey)(self.ctx, key.0, mode as c_int) }.cast())
    }

    #[inline(always)]
    pub fn read<T: Value>(&self, key: &Arg) -> Result<Option<&T>, WrongType> {
        let value = self.open(key, raw::REDISMODULE_READ).value::<T>()?;
        // SAFETY: see the top of this file.
        Ok(value.map(|value| unsafe { &*value }))
    }

    /// [`Self::read`] for each key. A few are opened at a time before their values are looked at,
    /// so that those cache misses overlap.
    pub fn read_each<T: Value>(&self, keys: &[Arg]) -> Result<Vec<Option<&T>>, WrongType> {
        const AT_ONCE: usize = 32;
        let (mut values, mut handles) = (Vec::with_capacity(keys.len()), Vec::new());
        for keys in keys.chunks(AT_ONCE) {
            handles.clear();
            handles.extend(keys.iter().map(|key| self.open(key, raw::REDISMODULE_READ)));
            for handle in &handles {
                // SAFETY: see the top of this file.
                values.push(handle.value::<T>()?.map(|value| unsafe { &*value }));
            }
        }
        Ok(values)
    }

    /// A read that may change what is not stored of the value, such as the state of its dumps.
    pub fn read_mut<T: Value>(&mut self, key: &Arg) -> Result<Option<&mut T>, WrongType> {
        let value = self.open(key, raw::REDISMODULE_READ).value::<T>()?;
        // SAFETY: `self` is borrowed mutably, so there is no other borrow of the value.
        Ok(value.map(|value| unsafe { &mut *value }))
    }

    /// The key's value for the module's own upkeep, which counts as no hit and no use of the key.
    pub fn peek<T: Value>(&mut self, key: &Arg) -> Option<&mut T> {
        let mode = raw::REDISMODULE_WRITE | raw::REDISMODULE_OPEN_KEY_NOTOUCH;
        // SAFETY: `self` is borrowed mutably, so there is no other borrow of the value.
        Some(unsafe { &mut *self.open(key, mode).value::<T>().ok()?? })
    }

    /// The number of the selected database.
    pub fn database(&self) -> i32 {
        // SAFETY: the context is live during the call.
        unsafe { api!(RedisModule_GetSelectedDb)(self.ctx) }
    }

    /// Selects a database, if the server has it. In a command, that would outlast the call.
    pub fn select(&mut self, database: i32) -> bool {
        self.close_written();
        // SAFETY: the context is live during the call.
        unsafe { api!(RedisModule_SelectDb)(self.ctx, database) == OK }
    }

    /// Opening does not tell `WATCH` or caching clients. [`Self::signal_modified`] does.
    #[inline(always)]
    pub fn write<T: Value>(&mut self, key: &Arg) -> Result<Slot<'_, T>, WrongType> {
        self.close_written();
        let handle = self.open(key, raw::REDISMODULE_READ | raw::REDISMODULE_WRITE);
        // SAFETY: the slot borrows `self` mutably, so there is no other borrow of the value.
        unsafe { self.written.insert((key.0, handle)).1.slot() }
    }

    /// Opens `target` for writing, and those of `sources` that are other keys for reading.
    #[allow(clippy::type_complexity)]
    pub fn write_and_read<T: Value>(
        &mut self,
        target: &Arg,
        sources: &[Arg],
    ) -> Result<(Slot<'_, T>, Vec<Option<&T>>), WrongType> {
        let others = sources
            .iter()
            .filter(|source| source.as_ref() != target.as_ref());
        let values = others
            .map(|source| {
                self.read::<T>(source)
                    .map(|value| value.map(std::ptr::from_ref))
            })
            .collect::<Result<Vec<_>, _>>()?;
        // SAFETY: `self` is borrowed mutably, and the only other borrow is of another key.
        let values = values
            .into_iter()
            .map(|value| value.map(|value| unsafe { &*value }));
        Ok((self.write(target)?, values.collect()))
    }

    #[inline]
    pub fn signal_modified(&mut self, key: &Arg) {
        match self.written.take().filter(|(name, _)| *name == key.0) {
            Some((_, handle)) => with_implicit_signal(self.ctx, || drop(handle)),
            // SAFETY: the context and the name are live during the call.
            None => _ = unsafe { api!(RedisModule_SignalModifiedKey)(self.ctx, key.0) },
        }
    }

    /// Sends a keyspace event of the generic class.
    #[inline]
    pub fn notify(&mut self, event: &CStr, key: &Arg) {
        self.close_written();
        let class = raw::REDISMODULE_NOTIFY_GENERIC;
        // SAFETY: the context, the event and the name are live during the call.
        unsafe { api!(RedisModule_NotifyKeyspaceEvent)(self.ctx, class, event.as_ptr(), key.0) };
    }

    /// Sets the key's time to live.
    pub fn expire_in(&mut self, key: &Arg, ms: u64) {
        self.close_written();
        let handle = self.open(key, raw::REDISMODULE_WRITE);
        // SAFETY: the handle is open for writing.
        unsafe { api!(RedisModule_SetExpire)(handle.0, ms as i64) };
    }

    /// The Unix time at which the key expires, if it does.
    pub fn expiry(&self, key: &Arg) -> Option<u64> {
        let handle = self.open(key, raw::REDISMODULE_READ | raw::REDISMODULE_WRITE);
        // SAFETY: the handle is open.
        unsafe {
            match optional_api!(RedisModule_GetAbsExpire) {
                Some(absolute) => absolute(handle.0).try_into().ok(),
                None => {
                    let left = u64::try_from(api!(RedisModule_GetExpire)(handle.0));
                    left.ok().map(|left| now_ms() + left)
                }
            }
        }
    }
}
