//! Waiting for a condition.

use std::thread;
use std::time::{Duration, Instant};

/// How long anything may take: enough for a loaded machine or valgrind.
pub(super) const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `holds`, and panics with `what` if it never does.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "timed out waiting until {what}");
        thread::sleep((start.elapsed() / 8).clamp(Duration::from_millis(1), PATIENCE / 2000));
    }
}
