//! What follows every write that succeeds: replication, expiry, `WATCH`, events and counters.
//!
//! A replica or an AOF replay must end with the primary's bytes, whatever its own settings, and
//! `WAIT` covers only what its own connection has replicated. So every write sends something, even
//! one that changed nothing: its answer may rest on another connection's write.

use std::ffi::CStr;
use std::sync::LazyLock;

use crate::error::Result;
use crate::host::{self, Arg, Call, Keys, Word};
use crate::metrics;

// `rename-command` can take these away, and the server then drops what we replicate with them.
static HAS_PEXPIREAT: LazyLock<bool> = LazyLock::new(|| host::has_command(c"PEXPIREAT", true));
static DELETE: LazyLock<Option<&CStr>> = LazyLock::new(|| {
    [c"DEL", c"UNLINK"]
        .into_iter()
        .find(|name| host::has_command(name, false))
});

/// What replicas and the AOF get for a write.
#[derive(Clone, Copy, Default)]
pub enum Replay<'a> {
    /// The command as it came.
    #[default]
    Verbatim,
    /// This read-only command on the key, which RedisBloom has too, for a write that changed nothing.
    Marker(&'static CStr),
    /// What this function replicates.
    Commands(&'a dyn Fn(&Keys)),
    /// A deletion of the key, what this function replicates, and the key's expiry. Ask
    /// [`check_replacement`] before the write.
    Replacement(&'a dyn Fn(&Keys)),
}

/// What a write did to its key.
#[derive(Default)]
pub struct Write<'a> {
    pub replay: Replay<'a>,
    /// Whether `WATCH` and caching clients must hear of it.
    pub changed: bool,
    /// The keyspace event for a key that the write made.
    pub made: Option<&'static CStr>,
    /// A new time to live. Ask [`check_expiry`] before the write.
    pub ttl_seconds: Option<u64>,
    /// The other keyspace events, in order.
    pub events: [Option<&'static CStr>; 3],
    pub layers_added: u32,
    /// Whether an add made a filter without a capacity.
    pub is_unreserved: bool,
}

/// Replicates, signals and counts a write. Every command that writes ends here.
#[inline(always)]
pub fn commit(call: &Call<'_>, keys: &mut Keys, key: &Arg, write: Write<'_>) {
    match write.replay {
        Replay::Verbatim => call.replicate_verbatim(),
        Replay::Marker(command) => call.replicate(command, &[Word::Arg(key)], []),
        Replay::Commands(replicate) => replicate(keys),
        Replay::Replacement(replicate) => {
            DELETE.inspect(|command| call.replicate(command, &[Word::Arg(key)], []));
            replicate(keys);
            replicate_expiry(call, keys, key);
        }
    }
    if let Some(seconds) = write.ttl_seconds {
        keys.expire_in(key, 1000 * seconds);
        replicate_expiry(call, keys, key);
    }
    if write.changed || write.ttl_seconds.is_some() {
        keys.signal_modified(key);
    }
    let [first, second, third] = write.events;
    let expire = write.ttl_seconds.map(|_| c"expire");
    #[expect(
        clippy::manual_flatten,
        reason = "this form is unrolled, and drops the absent events"
    )]
    for event in [write.made, expire, first, second, third] {
        if let Some(event) = event {
            keys.notify(event, key);
        }
    }
    if write.layers_added > 0 || write.is_unreserved {
        metrics::LAYERS_ADDED.add(write.layers_added.into());
        metrics::UNRESERVED_FILTERS.add(write.is_unreserved.into());
    }
}

fn replicate_expiry(call: &Call<'_>, keys: &Keys, key: &Arg) {
    if let Some(unix_ms) = keys.expiry(key) {
        call.replicate(c"PEXPIREAT", &[Word::Arg(key), Word::Number(unix_ms)], []);
    }
}

/// Fails if a time to live could not be replicated.
pub fn check_expiry() -> Result {
    let fault =
        c"ERR a TTL can't be replicated without PEXPIREAT, which rename-command has taken away";
    HAS_PEXPIREAT.then_some(()).ok_or(fault.into())
}

/// Fails if the key could not be replicated as a [`Replay::Replacement`].
pub fn check_replacement(keys: &Keys, key: &Arg) -> Result {
    DELETE.ok_or(c"ERR this change to a redisbloom filter can't be replicated without DEL or UNLINK, which rename-command has taken away")?;
    match !*HAS_PEXPIREAT && keys.expiry(key).is_some() {
        true => check_expiry(),
        false => Ok(()),
    }
}
