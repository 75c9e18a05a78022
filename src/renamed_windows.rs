//! Finds windows that have been renamed, by scanning the keyspace in short steps.
//!
//! Listening for `RENAME` would be quicker. But the server would then call back for every generic
//! keyspace event, our own adds among them, and Valkey 9.1 leaves a client in the wrong database
//! after it has told a module of a `MOVE` or a `COPY`.

use std::cell::Cell;
use std::time::{Duration, Instant};

use stackbloom_core::BloomFilter;

use crate::host::{Call, Keys, ScanCursor};
use crate::types::FilterValue;

/// Clients are served between steps.
const STEP: Duration = Duration::from_millis(1);

/// After a scan, none begins for this many times as long as it worked. So scanning takes at most
/// about a hundredth of a core, however often windows are renamed.
const REST_FACTOR: u32 = 100;

thread_local!(static NEXT_SCAN: Cell<Instant> = Cell::new(Instant::now()));

/// Begins a scan, unless one is running or has just run.
pub fn search(call: &Call<'_>) {
    if Instant::now() >= NEXT_SCAN.get() {
        // Until this scan ends. The limit is for a timer that a reset of the clock has stranded.
        NEXT_SCAN.set(Instant::now() + Duration::from_secs(600));
        call.run_soon(|call, keys| step(call, keys, 0, ScanCursor::new(), Duration::ZERO));
    }
}

fn step(
    call: &Call<'_>,
    keys: &mut Keys,
    mut database: i32,
    mut cursor: ScanCursor,
    worked: Duration,
) {
    let start = Instant::now();
    while start.elapsed() < STEP {
        if !keys.select(database) {
            return NEXT_SCAN.set(Instant::now() + (worked + start.elapsed()) * REST_FACTOR);
        }
        let has_more = keys.scan(&mut cursor, |name, value: &FilterValue<BloomFilter>| {
            value
                .note()
                .inspect(|clock| clock.ticket.seen_as(name.as_ref()));
        });
        if !has_more {
            (database, cursor) = (database + 1, ScanCursor::new());
        }
    }
    call.run_soon(move |call, keys| step(call, keys, database, cursor, worked + STEP));
}
