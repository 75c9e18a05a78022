//! An RDB value or a rewritten AOF that the server is reading or writing.
//!
//! Every call here is sound for one reason: the stream is live while the `Io` is lent, and the
//! server copies what it is given.

use std::ffi::CStr;

use redis_module::raw::RedisModuleIO;
use stackbloom_core::store::{LoadError, Reader, Writer};

use super::allocator;
use super::call::Arg;

pub struct Io(pub(super) *mut RedisModuleIO);

const MISSING_FIELD: LoadError = LoadError::Corrupt("a field that is missing or damaged");

impl Writer for Io {
    fn unsigned(&mut self, value: u64) {
        // SAFETY: see the top of this file.
        unsafe { api!(RedisModule_SaveUnsigned)(self.0, value) }
    }

    fn double(&mut self, value: f64) {
        // SAFETY: see the top of this file.
        unsafe { api!(RedisModule_SaveDouble)(self.0, value) }
    }

    fn string(&mut self, bytes: &[u8]) {
        // SAFETY: see the top of this file.
        unsafe { api!(RedisModule_SaveStringBuffer)(self.0, bytes.as_ptr().cast(), bytes.len()) }
    }

    fn longest_string(&self) -> usize {
        Self::longest_saved_string()
    }
}

impl Reader for Io {
    fn unsigned(&mut self) -> Result<u64, LoadError> {
        // SAFETY: see the top of this file.
        self.checked(unsafe { api!(RedisModule_LoadUnsigned)(self.0) })
    }

    fn double(&mut self) -> Result<f64, LoadError> {
        // SAFETY: see the top of this file.
        self.checked(unsafe { api!(RedisModule_LoadDouble)(self.0) })
    }

    fn string(&mut self) -> Result<Box<[u8]>, LoadError> {
        let mut len = 0;
        // SAFETY: the server returns null, or `len` bytes from its allocator that are ours to free.
        unsafe {
            let block = api!(RedisModule_LoadStringBuffer)(self.0, &mut len);
            let bytes = (!block.is_null()).then(|| allocator::adopt(block.cast(), len));
            bytes.ok_or(MISSING_FIELD)
        }
    }
}

impl Io {
    /// Before Redis 7.0, which also brought `GetCommand`, the server's compression takes 32-bit
    /// lengths. It saves a longer string without complaint, and then can't load the snapshot.
    pub fn longest_saved_string() -> usize {
        optional_api!(RedisModule_GetCommand).map_or(u32::MAX as usize, |_| usize::MAX)
    }

    fn checked<T>(&self, value: T) -> Result<T, LoadError> {
        // SAFETY: see the top of this file.
        let is_intact = unsafe { api!(RedisModule_IsIOError)(self.0) } == 0;
        is_intact.then_some(value).ok_or(MISSING_FIELD)
    }

    /// The name of the key that is being loaded. It is empty where there is none.
    pub fn key_name(&self) -> Box<[u8]> {
        // SAFETY: see the top of this file.
        let name = unsafe { api!(RedisModule_GetKeyNameFromIO)(self.0) };
        let name = (!name.is_null()).then(|| Arg(name.cast_mut()));
        name.map_or_else(Box::default, |name| name.as_ref().into())
    }

    /// Writes `command key number data` to the AOF.
    pub fn emit_chunk(&mut self, command: &CStr, key: &Arg, number: u64, data: &[u8]) {
        let (command, format) = (command.as_ptr(), c"slb".as_ptr());
        let (number, bytes, len) = (number as i64, data.as_ptr(), data.len());
        // SAFETY: the format takes a string, a long long, and a buffer with its length.
        unsafe { api!(RedisModule_EmitAOF)(self.0, command, format, key.0, number, bytes, len) };
    }
}
