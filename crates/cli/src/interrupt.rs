//! Ctrl-C and its like, for commands that have something to undo or to report when they stop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use anyhow::{Result, ensure};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::flag;

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on, a signal makes [`check`] fail. A second Ctrl-C ends the program at once.
pub fn defer() -> Result<()> {
    flag::register_conditional_default(SIGINT, INTERRUPTED.clone())?;
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        flag::register(signal, INTERRUPTED.clone())?;
    }
    // With a handler, a write past `ulimit -f` fails as one to a full disk does.
    flag::register(SIGXFSZ, Arc::default())?;
    Ok(())
}

pub fn check() -> Result<()> {
    ensure!(!INTERRUPTED.load(Ordering::Relaxed), "interrupted");
    Ok(())
}
