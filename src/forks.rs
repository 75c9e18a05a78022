//! Keeps adds off the pages that the server shares with a child process, and catches up afterwards.
//!
//! While a child exists, an add to a large Bloom filter first has it defer its writes, and notes its
//! key. When the child has gone, or memory runs short, a timer visits those keys and has the bits
//! written, a millisecond at a time. No command's answer depends on any of this.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use stackbloom_core::BloomFilter;
use stackbloom_core::store::Change;

use crate::host::{self, Arg, Call, Keys};
use crate::types::FilterValue;
use crate::{budget, renamed_keys};

type Value = FilterValue<BloomFilter>;

/// Clients are served between steps.
const STEP: Duration = Duration::from_millis(1);

/// The pages between two looks at the clock. One that has to be copied takes about 5 µs.
const PAGES_AT_ONCE: usize = 16;

/// A table whose key is not found may be on its way out on another thread. After this long, it is
/// taken to belong to a key that was renamed or moved.
const LOST_AFTER: Duration = Duration::from_millis(500);

/// Whether a child exists, and the server has memory to spare.
static IS_DEFERRING: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The database and the name of each filter that was given a table.
    static WAITING: RefCell<Vec<(i32, Box<[u8]>)>> = const { RefCell::new(Vec::new()) };
    /// Asking for room is slow, so after a refusal nobody asks until the next tick.
    static WAS_REFUSED: Cell<bool> = const { Cell::new(false) };
    /// The latest tick that knew of a filter with a table. Steps that an earlier one began end.
    static LATEST_TICK: Cell<Instant> = Cell::new(Instant::now());
}

/// Runs when a child begins or ends.
pub fn look_again() {
    IS_DEFERRING.store(host::has_forked() && budget::can_spare(0), Relaxed);
    WAS_REFUSED.set(false);
}

/// Runs with the server's housekeeping.
pub fn tick(call: &Call<'_>) {
    look_again();
    if WAITING.with_borrow(|waiting| !waiting.is_empty()) {
        let now = Instant::now();
        LATEST_TICK.set(now);
        if !IS_DEFERRING.load(Relaxed) {
            call.run_soon(move |call, keys| step(call, keys, now));
        }
    } else if budget::leased_bytes() > 0 && LATEST_TICK.get().elapsed() > LOST_AFTER {
        renamed_keys::search(call, |database, name, value| {
            if value.even_unfinished().is_deferring() {
                remember(database, name);
            }
        });
    }
}

fn remember(database: i32, name: &Arg) {
    WAITING.with_borrow_mut(|waiting| waiting.push((database, name.as_ref().into())));
}

/// Comes before each add to the call's key, whatever type of filter its `value` is.
#[inline(always)]
pub fn before_add(call: &Call<'_>, value: &mut dyn Any) {
    if IS_DEFERRING.load(Relaxed)
        && let Some(value) = value.downcast_mut()
    {
        defer(call, value);
    }
}

#[cold]
fn defer(call: &Call<'_>, value: &mut Value) {
    // A chunk that arrives later would have to wait for all the bits to be written.
    if value.finished().is_none() {
        return;
    }
    let lease = |bytes| {
        let lease = (!WAS_REFUSED.get()).then(|| budget::lease(bytes)).flatten();
        WAS_REFUSED.set(lease.is_none());
        lease.inspect(|_| remember(call.database(), call.key()))
    };
    value.edit(|filter| (Change::None, filter.defer_writes(lease)));
}

/// Comes after an add that made a layer. Tables don't count against a new layer, so they may be
/// all that keeps the server over its limit, and it would refuse the very next write.
#[cold]
pub fn after_growth(value: &mut dyn Any) {
    if let Some(value) = value.downcast_mut::<Value>()
        && value.even_unfinished().is_deferring()
        && budget::is_over_limit()
    {
        while value.even_unfinished().is_deferring() {
            value.edit(|filter| (Change::None, drop(filter.settle(usize::MAX))));
        }
        look_again();
    }
}

fn step(call: &Call<'_>, keys: &mut Keys, tick: Instant) {
    if IS_DEFERRING.load(Relaxed) || tick != LATEST_TICK.get() {
        return;
    }
    let end = Instant::now() + STEP;
    while let Some((database, name)) = WAITING.with_borrow_mut(Vec::pop) {
        keys.select(database);
        let is_settled = |key: &Arg| keys.peek(key).is_none_or(|value| settle(value, end));
        if Instant::now() >= end || !Arg::with(&name, is_settled) {
            WAITING.with_borrow_mut(|waiting| waiting.push((database, name)));
            return call.run_soon(move |call, keys| step(call, keys, tick));
        }
    }
    drop(WAITING.take());
}

/// Writes a filter's waiting bits until `end`, and tells whether none are left.
fn settle(value: &mut Value, end: Instant) -> bool {
    while value.even_unfinished().is_deferring() {
        if Instant::now() >= end {
            return false;
        }
        if let Some(table) = value.edit(|filter| (Change::None, filter.settle(PAGES_AT_ONCE))) {
            budget::free(table.bytes(), table);
        }
    }
    true
}
