//! The format of new filters.
//!
//! A server that takes over from RedisBloom may have replicas that still run it, and they would
//! drop a native filter without breaking their link. So under `bf-format auto`, a server that has
//! inherited only RedisBloom's formats, from a snapshot, an AOF or a primary, goes on in them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use stackbloom_core::Format;

use crate::{host, settings};

static INHERITED_NATIVE: AtomicBool = AtomicBool::new(false);
static INHERITED_REDISBLOOM: AtomicBool = AtomicBool::new(false);

/// Records a value that a snapshot, an AOF or a primary has brought.
pub fn inherit(format: Format) {
    match format {
        Format::Native => INHERITED_NATIVE.store(true, Relaxed),
        Format::RedisBloom => INHERITED_REDISBLOOM.store(true, Relaxed),
    }
}

/// Records a new filter. Once one is native by default, later imports don't change the default.
pub fn made(format: Format) {
    if format == Format::Native && get(false) == Format::Native {
        inherit(format);
    }
}

/// Starts afresh, because all data is about to be replaced.
pub fn forget_inherited() {
    INHERITED_NATIVE.store(false, Relaxed);
    INHERITED_REDISBLOOM.store(false, Relaxed);
}

fn is_inherited() -> bool {
    let only_redisbloom = INHERITED_REDISBLOOM.load(Relaxed) && !INHERITED_NATIVE.load(Relaxed);
    only_redisbloom && settings::format().is_none()
}

/// Whether a replica that runs RedisBloom may be following this server, as far as it can tell.
pub fn may_feed_redisbloom() -> bool {
    is_inherited() && host::has_backlog()
}

/// The format of a new filter without a `FORMAT` option. `needs_native` tells that it has options
/// which RedisBloom's format can't hold.
pub fn get(needs_native: bool) -> Format {
    match is_inherited() && !needs_native {
        true => Format::RedisBloom,
        false => settings::format().unwrap_or(Format::Native),
    }
}

/// Says in the log when the format has come to be inherited.
pub fn announce() {
    static ANNOUNCED: AtomicBool = AtomicBool::new(false);
    if !ANNOUNCED.swap(is_inherited(), Relaxed) && is_inherited() {
        host::notice(
            "all data came in RedisBloom's format, so new filters keep to it, and RedisBloom \
             replicas can follow; set bf-format to native once none does",
        );
    }
}
