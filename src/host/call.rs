//! One call of a command: its arguments, who sent it, and what it passes on to replicas and the AOF.

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;

use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};
use smallvec::SmallVec;

pub(super) const OK: c_int = raw::REDISMODULE_OK as c_int;
pub(super) const ERR: c_int = raw::REDISMODULE_ERR as c_int;

/// One of the server's strings. It is only ever lent out, for as long as the server keeps it.
#[repr(transparent)]
pub struct Arg(pub(super) *mut RedisModuleString);

impl Arg {
    /// Lends `work` a string of the server's with these bytes.
    pub fn with<R>(bytes: &[u8], work: impl FnOnce(&Self) -> R) -> R {
        let string = OwnedString::new(bytes);
        work(&Self(string.0))
    }

    /// # Safety
    /// `argv` holds `argc` strings that outlive `'a`.
    pub(super) unsafe fn slice<'a>(argv: *mut *mut RedisModuleString, argc: c_int) -> &'a [Self] {
        match usize::try_from(argc) {
            // SAFETY: by the contract, and `Arg` is transparent.
            Ok(count @ 1..) => unsafe { std::slice::from_raw_parts(argv.cast(), count) },
            _ => &[],
        }
    }
}

impl AsRef<[u8]> for Arg {
    #[inline(always)]
    fn as_ref(&self) -> &[u8] {
        let mut len = 0;
        // SAFETY: the string is live while it is lent, and the server returns its bytes.
        unsafe {
            let bytes = api!(RedisModule_StringPtrLen)(self.0, &mut len);
            std::slice::from_raw_parts(bytes.cast(), len)
        }
    }
}

/// A string of the server's that we made.
pub(super) struct OwnedString(pub(super) *mut RedisModuleString);

impl OwnedString {
    pub(super) fn new(bytes: &[u8]) -> Self {
        let no_context = std::ptr::null_mut();
        // SAFETY: the server copies the bytes, and needs no context.
        Self(unsafe {
            api!(RedisModule_CreateString)(no_context, bytes.as_ptr().cast(), bytes.len())
        })
    }
}

impl Drop for OwnedString {
    fn drop(&mut self) {
        // SAFETY: this gives up the one reference that `new` took.
        unsafe { api!(RedisModule_FreeString)(std::ptr::null_mut(), self.0) }
    }
}

/// An argument of a command that is passed on.
#[derive(Clone, Copy)]
pub enum Word<'a> {
    Arg(&'a Arg),
    Bytes(&'a [u8]),
    Number(u64),
    Signed(i64),
}

/// Valkey's test for a client whose commands must be applied. It also knows slot migrations.
pub(super) static MUST_OBEY: OnceLock<unsafe extern "C" fn(*mut RedisModuleCtx) -> c_int> =
    OnceLock::new();

pub struct Call<'a> {
    pub(super) ctx: *mut RedisModuleCtx,
    /// The command's name comes first.
    pub args: &'a [Arg],
}

impl<'a> Call<'a> {
    /// The first argument, which nearly every command has for its key.
    #[inline(always)]
    pub fn key(&self) -> &'a Arg {
        &self.args[1]
    }

    /// Not for hot paths: the server works out its memory state to answer.
    pub(super) fn has_flag(&self, flags: u32) -> bool {
        // SAFETY: the context is live during the call.
        unsafe { api!(RedisModule_GetContextFlags)(self.ctx) as u32 & flags != 0 }
    }

    /// Whether the command comes from a primary or an AOF, and so has already happened.
    pub fn is_replayed(&self) -> bool {
        match MUST_OBEY.get() {
            // SAFETY: the context is live during the call.
            Some(must_obey) => unsafe { must_obey(self.ctx) != 0 },
            None => self.has_flag(
                raw::REDISMODULE_CTX_FLAGS_REPLICATED | raw::REDISMODULE_CTX_FLAGS_LOADING,
            ),
        }
    }

    /// A number that no other connection to this server has had.
    pub fn client_id(&self) -> u64 {
        // SAFETY: the context is live during the call.
        unsafe { api!(RedisModule_GetClientId)(self.ctx) }
    }

    /// Passes the command on as it came.
    #[inline]
    pub fn replicate_verbatim(&self) {
        // SAFETY: the context is live during the call.
        unsafe { api!(RedisModule_ReplicateVerbatim)(self.ctx) };
    }

    /// Passes on `command` with `words`, and then `rest`.
    pub fn replicate<'p>(
        &self,
        command: &CStr,
        words: &[Word<'p>],
        rest: impl IntoIterator<Item = Word<'p>>,
    ) {
        let mut owned = SmallVec::<[OwnedString; 4]>::new();
        let mut own = |bytes: &[u8]| {
            let string = OwnedString::new(bytes);
            let pointer = string.0;
            owned.push(string);
            pointer
        };
        let rest = rest.into_iter();
        let mut strings = SmallVec::<[_; 8]>::with_capacity(words.len() + rest.size_hint().0);
        words.iter().copied().chain(rest).for_each(|word| {
            strings.push(match word {
                Word::Arg(arg) => arg.0,
                Word::Bytes(bytes) => own(bytes),
                Word::Signed(number) => own(itoa::Buffer::new().format(number).as_bytes()),
                Word::Number(number) => own(itoa::Buffer::new().format(number).as_bytes()),
            });
        });
        let (ctx, command, len) = (self.ctx, command.as_ptr(), strings.len());
        // SAFETY: `v` takes an array of strings and its length. The server retains the strings.
        unsafe { api!(RedisModule_Replicate)(ctx, command, c"v".as_ptr(), strings.as_ptr(), len) };
    }

    /// Passes on `command key iterator data`.
    pub fn replicate_chunk(&self, command: &CStr, key: &Arg, iterator: u64, data: &[u8]) {
        let (ctx, command, format) = (self.ctx, command.as_ptr(), c"slb".as_ptr());
        let (iterator, bytes, len) = (iterator as i64, data.as_ptr(), data.len());
        // SAFETY: the format takes a string, a long long, and a buffer with its length.
        unsafe { api!(RedisModule_Replicate)(ctx, command, format, key.0, iterator, bytes, len) };
    }
}
