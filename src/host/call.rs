//! One call of a command: its arguments, who sent it, and what it passes on to replicas and the AOF.

use std::ffi::{CStr, c_int};
use std::mem::ManuallyDrop;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};
use smallvec::SmallVec;

/// One of the server's strings. It is only ever lent out, for as long as the server keeps it.
#[repr(transparent)]
pub struct Arg(pub(super) *mut RedisModuleString);

impl Arg {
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

/// A word that travels often, and so is made into a string of the server's only once.
pub struct Word {
    text: &'static str,
    string: AtomicPtr<RedisModuleString>,
}

impl Word {
    pub const fn new(text: &'static str) -> Self {
        let string = AtomicPtr::new(std::ptr::null_mut());
        Self { text, string }
    }

    /// It is never freed. Commands run one at a time, so none other is counting its references.
    #[inline]
    fn string(&self) -> *mut RedisModuleString {
        if self.string.load(Relaxed).is_null() {
            let string = ManuallyDrop::new(OwnedString::new(self.text.as_bytes()));
            self.string.store(string.0, Relaxed);
        }
        self.string.load(Relaxed)
    }
}

/// An argument of a command that is passed on.
#[derive(Clone, Copy)]
pub enum Part<'a> {
    Arg(&'a Arg),
    Word(&'a Word),
    Bytes(&'a [u8]),
    Number(u64),
}

/// Valkey's test for a client whose commands must be applied. It also knows slot migrations.
pub(super) static MUST_OBEY: OnceLock<unsafe extern "C" fn(*mut RedisModuleCtx) -> c_int> =
    OnceLock::new();

pub struct Call<'a> {
    pub(super) ctx: *mut RedisModuleCtx,
    /// The command's name comes first.
    pub args: &'a [Arg],
}

impl Call<'_> {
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

    /// The number of the selected database.
    pub fn database(&self) -> u64 {
        // SAFETY: the context is live during the call.
        unsafe { api!(RedisModule_GetSelectedDb)(self.ctx) as u64 }
    }

    /// Passes the command on as it came.
    #[inline]
    pub fn replicate_verbatim(&self) {
        // SAFETY: the context is live during the call.
        unsafe { api!(RedisModule_ReplicateVerbatim)(self.ctx) };
    }

    /// Passes on `command` with `parts`, and then `rest`.
    pub fn replicate<'p>(
        &self,
        command: &CStr,
        parts: &[Part<'p>],
        rest: impl IntoIterator<Item = Part<'p>>,
    ) {
        /// The server takes this many strings quicker one by one than as an array.
        const FEW: usize = 6;
        let mut owned = SmallVec::<[OwnedString; 2]>::new();
        let mut own = |bytes: &[u8]| {
            let string = OwnedString::new(bytes);
            let pointer = string.0;
            owned.push(string);
            pointer
        };
        let rest = rest.into_iter();
        let mut strings = SmallVec::<[_; FEW]>::with_capacity(parts.len() + rest.size_hint().0);
        parts.iter().copied().chain(rest).for_each(|part| {
            strings.push(match part {
                Part::Arg(arg) => arg.0,
                Part::Word(word) => word.string(),
                Part::Bytes(bytes) => own(bytes),
                Part::Number(number) => own(itoa::Buffer::new().format(number).as_bytes()),
            });
        });
        let (ctx, command, len) = (self.ctx, command.as_ptr(), strings.len());
        // SAFETY: each `s` takes a string, and further arguments are not read; `v` takes an array of
        // strings and its length. The server retains the strings.
        unsafe {
            let replicate = api!(RedisModule_Replicate);
            if len <= FEW {
                let at = |i: usize| strings.get(i).copied().unwrap_or_default();
                let format = c"ssssss"[FEW - len..].as_ptr();
                replicate(
                    ctx,
                    command,
                    format,
                    at(0),
                    at(1),
                    at(2),
                    at(3),
                    at(4),
                    at(5),
                );
            } else {
                replicate(ctx, command, c"v".as_ptr(), strings.as_ptr(), len);
            }
        }
    }

    /// Passes on `command key iterator data`.
    pub fn replicate_chunk(&self, command: &CStr, key: &Arg, iterator: u64, data: &[u8]) {
        let (command, format) = (command.as_ptr(), c"slb".as_ptr());
        // SAFETY: the format takes a string, a long long, and a buffer with its length.
        unsafe {
            let replicate = api!(RedisModule_Replicate);
            replicate(
                self.ctx,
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
