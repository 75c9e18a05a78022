//! What the server is doing, and what it can do.

use std::ffi::{CStr, c_int};
use std::hash::{BuildHasher, RandomState};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::UNIX_EPOCH;

use redis_module::raw;

use super::call::{OK, OwnedString};

/// How many imports of slots this cluster node is running. It replays what another node has done.
pub(super) static IMPORTS: AtomicU64 = AtomicU64::new(0);

pub(super) fn has_flag(flags: u32) -> bool {
    // SAFETY: the server needs no context for the flags that are not about a client.
    unsafe { api!(RedisModule_GetContextFlags)(null_mut()) as u32 & flags != 0 }
}

/// Whether the server is loading a snapshot or an AOF.
pub fn is_loading() -> bool {
    has_flag(raw::REDISMODULE_CTX_FLAGS_LOADING | raw::REDISMODULE_CTX_FLAGS_ASYNC_LOADING)
}

/// Whether the server may be repeating what has happened elsewhere: as a replica, while loading, or
/// while importing slots. This is for callbacks that have no command to ask about.
pub fn follows_a_primary() -> bool {
    has_flag(raw::REDISMODULE_CTX_FLAGS_SLAVE) || is_loading() || IMPORTS.load(Relaxed) > 0
}

/// Whether a child process shares the server's memory, as during a save.
pub fn has_forked() -> bool {
    has_flag(raw::REDISMODULE_CTX_FLAGS_ACTIVE_CHILD)
}

/// Whether writes are paused, as during a failover, so that nothing may be replicated.
pub fn is_paused() -> bool {
    // SAFETY: the function takes nothing.
    unsafe { api!(RedisModule_AvoidReplicaTraffic)() != 0 }
}

/// Whether `rename-command` has left the server a command of this name, which takes a key and, if
/// `with_value`, one more argument.
pub fn has_command(name: &CStr, with_value: bool) -> bool {
    let words = [name.to_bytes(), b"key", b"1"].map(OwnedString::new);
    let (mut argv, mut keys) = (words.each_ref().map(|word| word.0), 0);
    // SAFETY: the strings are live, and no context is needed. The positions are ours to free.
    unsafe {
        let argc = 2 + i32::from(with_value);
        let positions =
            api!(RedisModule_GetCommandKeys)(null_mut(), argv.as_mut_ptr(), argc, &mut keys);
        api!(RedisModule_Free)(positions.cast());
    }
    keys > 0
}

/// Whether the client with this id is still connected.
pub fn is_connected(client: u64) -> bool {
    // SAFETY: given null, the server only tells whether the client exists.
    unsafe { api!(RedisModule_GetClientInfoById)(null_mut(), client) == OK }
}

/// The Unix time in milliseconds.
pub fn now_ms() -> u64 {
    UNIX_EPOCH
        .elapsed()
        .map_or(0, |time| time.as_millis() as u64)
}

/// The options that the module was loaded with.
pub(super) static OPTIONS: OnceLock<c_int> = OnceLock::new();

/// While `work` runs, closing a key that is open for writing tells `WATCH` and caching clients.
#[inline(always)]
pub(super) fn with_implicit_signal(ctx: *mut raw::RedisModuleCtx, work: impl FnOnce()) {
    let options = *OPTIONS.get().expect("the module has loaded");
    // SAFETY: the context is live during the call.
    let set = |options| unsafe { api!(RedisModule_SetModuleOptions)(ctx, options) };
    set(options & !(raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED as c_int));
    work();
    set(options);
}

/// A random number, though not a secret one. The server's own generator takes microseconds.
pub fn random() -> u64 {
    // Each `RandomState` has other keys, which start from the system's randomness.
    RandomState::new().hash_one(())
}
