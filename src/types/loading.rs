//! Values that arrive without a command of ours: from a snapshot, `RESTORE` or `COPY`.

use stackbloom_core::Format;
use stackbloom_core::store::{LoadError, Persistent};

use crate::budget::{CommandBudget, LoadBudget, error_of};
use crate::default_format;
use crate::host::{self, Io};

/// Why stored bytes did not load, for a log line or an error reply.
pub fn reason(error: LoadError) -> String {
    match error {
        LoadError::Refused(refusal) => error_of(refusal).text().replacen("ERR ", "", 1),
        error => error.to_string(),
    }
}

/// Reads a `what`, such as "filter", or logs why it can't be read.
pub fn load<T: Persistent>(
    io: &mut Io,
    encoding: u32,
    what: &str,
    format: impl FnOnce(&T) -> Format,
) -> Option<T> {
    let warn = |&error: &LoadError| host::warn(&format!("cannot load a {what}: {}", reason(error)));
    let value = T::load(io, encoding, &LoadBudget).inspect_err(warn).ok()?;
    if host::follows_a_primary() {
        default_format::inherit(format(&value));
    }
    Some(value)
}

/// A copy of a value in `format`, if the memory limits leave room for it.
pub fn copy<T: Persistent>(value: &T, format: Format) -> Option<T> {
    // The server replicates `COPY` itself, and RedisBloom would fail to copy and carry on.
    if format == Format::RedisBloom
        && !host::follows_a_primary()
        && default_format::may_feed_redisbloom()
    {
        host::warn(
            "refused a COPY, which a replica that runs RedisBloom would miss; use DUMP and \
             RESTORE, or set bf-format if no replica does",
        );
        return None;
    }
    let budget = CommandBudget::without_call();
    let copy = value.copy(&budget);
    if let Err(LoadError::Refused(refusal)) = copy {
        budget.refused(refusal);
    }
    copy.ok()
}
