//! Finds Bloom filters that have been renamed or moved, by scanning the keyspace in short steps.
//!
//! Listening for `RENAME` would be quicker. But the server would then call back for every generic
//! keyspace event, our own adds among them, and Valkey 9.1 leaves a client in the wrong database
//! after it has told a module of a `MOVE` or a `COPY`.

use std::cell::Cell;
use std::time::{Duration, Instant};

use stackbloom_core::BloomFilter;

use crate::host::{Arg, Call, Keys, ScanCursor};
use crate::types::FilterValue;

/// Clients are served between steps.
const STEP: Duration = Duration::from_millis(1);

/// After a scan, none begins for this many times as long as it worked. So scanning takes at most
/// about a hundredth of a core, however often keys are renamed.
const REST_FACTOR: u32 = 100;

thread_local!(static NEXT_SCAN: Cell<Instant> = Cell::new(Instant::now()));

/// Is shown each filter, with its database and its name.
type Visitor = fn(i32, &Arg, &FilterValue<BloomFilter>);

/// Begins a scan, unless one is running or has just run.
pub fn search(call: &Call<'_>, visitor: Visitor) {
    if NEXT_SCAN.get() <= Instant::now() {
        // Until this scan ends. The limit is for a timer that a reset of the clock has stranded.
        NEXT_SCAN.set(Instant::now() + Duration::from_secs(600));
        call.run_soon(move |call, keys| {
            step(call, keys, visitor, 0, ScanCursor::new(), Duration::ZERO)
        });
    }
}

fn step(
    call: &Call<'_>,
    keys: &mut Keys,
    visitor: Visitor,
    mut database: i32,
    mut cursor: ScanCursor,
    worked: Duration,
) {
    let start = Instant::now();
    while start.elapsed() < STEP {
        if !keys.select(database) {
            return NEXT_SCAN.set(Instant::now() + (worked + start.elapsed()) * REST_FACTOR);
        }
        let has_more = keys.scan(&mut cursor, |name, value| visitor(database, name, value));
        if !has_more {
            (database, cursor) = (database + 1, ScanCursor::new());
        }
    }
    call.run_soon(move |call, keys| step(call, keys, visitor, database, cursor, worked + STEP));
}
