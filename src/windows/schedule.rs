//! When each window that holds items must next be visited, and under which name to find it.
//!
//! A window holds a [`Ticket`] for its entry, so the entry goes when the window does, on whichever
//! thread. Times are those of the steady clock.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use slab::Slab;

/// The due time of a window that has nothing coming.
pub const NEVER: i64 = i64::MAX;

/// About what a window with a short name takes here.
pub const ENTRY_BYTES: usize = 90;

/// A visit that does not find its window, or may not write, is repeated after this long.
const RETRY_MS: i64 = 1000;

struct Entry {
    due_ms: i64,
    /// Where a visit looks first. After `MOVE` or `SWAPDB`, the window is in another database.
    database: i32,
    name: Box<[u8]>,
}

struct Schedule {
    entries: Slab<Entry>,
    queue: BTreeSet<(i64, usize)>,
    /// The entries that are to be visited whether due or not.
    sweep: Range<usize>,
}

impl Schedule {
    const EMPTY: Self = Self {
        entries: Slab::new(),
        queue: BTreeSet::new(),
        sweep: 0..0,
    };

    fn set_due(&mut self, id: usize, due_ms: i64) {
        if let Some(entry) = self.entries.get_mut(id) {
            self.queue
                .remove(&(std::mem::replace(&mut entry.due_ms, due_ms), id));
            self.queue.insert((due_ms, id));
        }
    }
}

fn schedule() -> MutexGuard<'static, Schedule> {
    static SCHEDULE: Mutex<Schedule> = Mutex::new(Schedule::EMPTY);
    SCHEDULE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A window's place in the schedule.
pub struct Ticket(usize);

impl Ticket {
    pub fn new(name: Box<[u8]>) -> Self {
        let (due_ms, database) = (NEVER, 0);
        Self(schedule().entries.insert(Entry {
            due_ms,
            database,
            name,
        }))
    }

    pub fn id(&self) -> usize {
        self.0
    }

    /// Asks for a visit by `due_ms`, unless an earlier one is coming.
    pub fn bring_forward(&self, due_ms: i64) {
        let mut schedule = schedule();
        if due_ms < schedule.entries[self.0].due_ms {
            schedule.set_due(self.0, due_ms);
        }
    }

    /// Ends a visit, which found the window in `database`.
    pub fn visited(&self, database: i32, next_due_ms: i64) {
        let mut schedule = schedule();
        schedule.entries[self.0].database = database;
        schedule.set_due(self.0, next_due_ms);
    }

    /// Records the window's name, which `RENAME` changes without our hearing of it.
    pub fn seen_as(&self, name: &[u8]) {
        let known = &mut schedule().entries[self.0].name;
        if **known != *name {
            *known = name.into();
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut schedule = schedule();
        let entry = schedule.entries.remove(self.0);
        schedule.queue.remove(&(entry.due_ms, self.0));
        if schedule.entries.is_empty() {
            *schedule = Schedule::EMPTY;
        }
    }
}

/// Makes every window due.
pub fn visit_all() {
    let mut schedule = schedule();
    schedule.sweep = 0..schedule.entries.capacity();
}

/// The next ticket that is due at `now_ms`.
pub fn take_due(now_ms: i64) -> Option<usize> {
    let schedule = &mut *schedule();
    let due = schedule
        .queue
        .first()
        .filter(|&&(due_ms, _)| due_ms <= now_ms)
        .map(|&(_, id)| id);
    let id = due.or_else(|| schedule.sweep.find(|&id| schedule.entries.contains(id)))?;
    schedule.set_due(id, now_ms + RETRY_MS);
    Some(id)
}

/// The database and the name that a ticket's window last had, if it still exists.
pub fn last_seen(id: usize) -> Option<(i32, Box<[u8]>)> {
    let schedule = schedule();
    let entry = schedule.entries.get(id)?;
    Some((entry.database, entry.name.clone()))
}
