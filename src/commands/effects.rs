//! What follows a write: replication of whole filters, expiry, `WATCH`, events and counters.

use std::ffi::CStr;

use super::answers::Answers;
use super::family::Family;
use super::options::Options;
use super::stats;
use crate::host::{self, Arg, Call, Keys, Part};
use stackbloom_core::format::chunks::{self, HEADER_ITERATOR};

/// Every command with a key has it first.
#[inline(always)]
pub fn key<'a>(call: &Call<'a>) -> &'a Arg {
    &call.args[1]
}

/// Passes on a filter that is complete at its header. A replica then has these very parameters,
/// whatever its own defaults.
pub fn replicate_header<F: Family>(call: &Call<'_>, filter: &F) {
    let header = chunks::header(filter, 0);
    call.replicate_chunk(F::LOAD_CHUNK, key(call), HEADER_ITERATOR, &header);
}

fn replicate_expiry(call: &Call<'_>, unix_ms: u64) {
    call.replicate(
        c"PEXPIREAT",
        &[Part::Arg(key(call)), Part::Number(unix_ms)],
        [],
    );
}

/// Passes on the key's whole state, for a change that RedisBloom has no command for.
pub fn replicate_replacement<F: Family>(call: &Call<'_>, keys: &Keys) {
    let key = key(call);
    let Ok(Some(filter)) = keys.read::<F>(key) else {
        return;
    };
    call.replicate(c"UNLINK", &[Part::Arg(key)], []);
    chunks::for_each(filter, |iterator, data| {
        call.replicate_chunk(F::LOAD_CHUNK, key, iterator, data)
    });
    if let Some(unix_ms) = keys.expiry(key) {
        replicate_expiry(call, unix_ms);
    }
}

/// Tells `WATCH`, caching clients and subscribers that the key has changed.
#[inline]
pub fn changed(call: &Call<'_>, keys: &mut Keys, event: &CStr) {
    keys.signal_modified(key(call));
    keys.notify(event, key(call));
}

/// Follows the making of a filter.
pub fn created<F: Family>(call: &Call<'_>, keys: &mut Keys, options: &Options) {
    changed(call, keys, F::EVENTS.reserve);
    if let Some(seconds) = options.ttl_seconds {
        let unix_ms = host::now_ms() + 1000 * seconds;
        keys.expire_at(key(call), unix_ms);
        replicate_expiry(call, unix_ms);
    }
}

/// Follows an add, which may have made the filter.
#[inline]
pub fn added<F: Family>(
    call: &Call<'_>,
    keys: &mut Keys,
    made_with: Option<&Options>,
    answers: &Answers,
) {
    if let Some(options) = made_with {
        stats::UNRESERVED_FILTERS.add(options.capacity.is_none().into());
        created::<F>(call, keys, options);
    } else if answers.changed {
        keys.signal_modified(key(call));
    }
    if answers.changed {
        keys.notify(F::EVENTS.add, key(call));
    }
    if answers.layers_added > 0 {
        stats::LAYERS_ADDED.add(answers.layers_added.into());
        keys.notify(F::EVENTS.grow, key(call));
    }
    if answers.refusal.is_some() {
        keys.notify(F::EVENTS.full, key(call));
    }
}
