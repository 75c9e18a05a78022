//! An RDB value or a rewritten AOF that the server is reading or writing.
//!
//! Every call here is sound for one reason: the stream is live while the `Io` is lent, and the
//! server copies what it is given.

use std::ffi::CStr;

use redis_module::raw::RedisModuleIO;

use super::{Arg, allocator};

pub struct Io(pub(super) *mut RedisModuleIO);

impl Io {
    pub fn save_unsigned(&mut self, value: u64) {
        // SAFETY: see the top of this file.
        unsafe { api!(RedisModule_SaveUnsigned)(self.0, value) }
    }

    pub fn save_double(&mut self, value: f64) {
        // SAFETY: see the top of this file.
        unsafe { api!(RedisModule_SaveDouble)(self.0, value) }
    }

    pub fn save_bytes(&mut self, bytes: &[u8]) {
        // SAFETY: see the top of this file.
        unsafe { api!(RedisModule_SaveStringBuffer)(self.0, bytes.as_ptr().cast(), bytes.len()) }
    }

    fn checked<T>(&self, value: T) -> Option<T> {
        // SAFETY: see the top of this file.
        (unsafe { api!(RedisModule_IsIOError)(self.0) } == 0).then_some(value)
    }

    pub fn load_unsigned(&mut self) -> Option<u64> {
        // SAFETY: see the top of this file.
        self.checked(unsafe { api!(RedisModule_LoadUnsigned)(self.0) })
    }

    pub fn load_double(&mut self) -> Option<f64> {
        // SAFETY: see the top of this file.
        self.checked(unsafe { api!(RedisModule_LoadDouble)(self.0) })
    }

    pub fn load_bytes(&mut self) -> Option<Box<[u8]>> {
        let mut len = 0;
        // SAFETY: the server returns null, or `len` bytes from its allocator that are ours to free.
        unsafe {
            let block = api!(RedisModule_LoadStringBuffer)(self.0, &mut len);
            (!block.is_null()).then(|| allocator::adopt(block.cast(), len))
        }
    }

    /// Writes `command key iterator data` to the AOF.
    pub fn emit_chunk(&mut self, command: &CStr, key: &Arg, iterator: u64, data: &[u8]) {
        let (command, format) = (command.as_ptr(), c"slb".as_ptr());
        // SAFETY: the format takes a string, a long long, and a buffer with its length.
        unsafe {
            let emit = api!(RedisModule_EmitAOF);
            emit(
                self.0,
                command,
                format,
                key.0,
                iterator as i64,
                data.as_ptr(),
                data.len(),
            );
        }
    }
}
