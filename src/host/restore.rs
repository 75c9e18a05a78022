//! Putting a whole value under a key, as `RESTORE` does.

use std::ffi::c_int;
use std::ptr::null_mut;

use redis_module::raw::{self, RedisModuleKey};

use super::call::{Arg, OwnedString};
use super::keys::Keys;
use super::value::Value;

/// Whether `rename-command` has left the server its `RESTORE`.
pub fn has_restore() -> bool {
    let words = ["RESTORE", "key", "0", "payload"].map(|word| OwnedString::new(word.as_bytes()));
    let (mut argv, mut keys) = (words.each_ref().map(|word| word.0), 0);
    // SAFETY: the strings are live, and no context is needed. The positions are ours to free.
    unsafe {
        let positions =
            api!(RedisModule_GetCommandKeys)(null_mut(), argv.as_mut_ptr(), 4, &mut keys);
        api!(RedisModule_Free)(positions.cast());
    }
    keys > 0
}

impl Keys {
    /// Loads a value from its RDB `fields`, in encoding version 0, and puts it under `key` in place
    /// of any other. Says whether it loaded.
    pub fn restore<T: Value>(&mut self, key: &Arg, fields: &Arg) -> bool {
        let data_type = T::data_type().raw();
        // SAFETY: the string is live, and the server calls the type's own `load`.
        let value = unsafe { api!(RedisModule_LoadDataTypeFromString)(fields.0, data_type) };
        if !value.is_null() {
            // SAFETY: the handle is open for writing, and the value is of the type that is named.
            // `self` is borrowed mutably, so the value that it replaces is not borrowed.
            self.with_open(key, |handle| unsafe {
                api!(RedisModule_ModuleTypeSetValue)(handle, data_type, value);
            });
        }
        !value.is_null()
    }

    /// Takes away the key's time to live.
    pub fn persist(&mut self, key: &Arg) {
        // SAFETY: the handle is open for writing.
        self.with_open(key, |handle| unsafe {
            api!(RedisModule_SetExpire)(handle, raw::REDISMODULE_NO_EXPIRE.into());
        });
    }

    fn with_open(&mut self, key: &Arg, work: impl FnOnce(*mut RedisModuleKey)) {
        self.close_written();
        // SAFETY: the context and the name are live during the call, and the handle is closed once.
        unsafe {
            let handle =
                api!(RedisModule_OpenKey)(self.ctx, key.0, raw::REDISMODULE_WRITE as c_int);
            work(handle.cast());
            api!(RedisModule_CloseKey)(handle.cast());
        }
    }
}
