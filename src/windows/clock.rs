//! What time it is for a window.
//!
//! A window stores Unix times, but the system's clock can be set wrong and put right. So a window
//! ages by the steady clock, which nobody sets, from an anchor that ties that to Unix time. While
//! the two agree, its time is simply the system's. When they don't, the primary moves the window's
//! generations to where the system's clock now has them, and has its replicas do the same.

use std::cell::Cell;
use std::sync::LazyLock;
use std::time::Instant;

use stackbloom_core::MAX_WINDOW_MS;
use stackbloom_core::store::Timeline;

use super::schedule::{NEVER, Ticket};
use crate::error::{Error, Result};
use crate::host;

/// The two clocks are read one after the other, so a smaller difference is not taken for a reset.
const TOLERANCE_MS: i64 = 100;

/// A client's time may be this far ahead of the server's, and then counts as now.
const CLIENT_SKEW_MS: u64 = 5000;

/// A log that is being replayed may pause for this long, however short the window.
const LONGEST_HOLD_MS: i64 = 60_000;

/// A stored time as a number that sums can't overflow. Only a damaged one is past the limit.
fn signed(ms: u64) -> i64 {
    ms.min(4 * MAX_WINDOW_MS) as i64
}

/// A reading of both clocks, in milliseconds.
#[derive(Clone, Copy)]
pub struct Now {
    pub steady: i64,
    unix: i64,
}

impl Now {
    #[inline]
    pub fn read() -> Self {
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        let steady = START.elapsed().as_millis() as i64;
        Self {
            steady,
            unix: host::now_ms() as i64,
        }
    }

    fn anchor(self) -> i64 {
        self.unix - self.steady
    }

    /// Whether the system's clock has been reset since the `earlier` reading.
    pub fn is_reset_since(self, earlier: Self) -> bool {
        (self.anchor() - earlier.anchor()).abs() > TOLERANCE_MS
    }
}

/// Refuses a client's `AT` that would expire a window's items, or that is plainly in seconds.
pub fn check_client_time(at_ms: u64) -> Result {
    /// September 2001 in seconds, and 12 days after the start of 1970 in milliseconds.
    const EARLIEST_SECONDS: u64 = 1_000_000_000;
    let now_ms = host::now_ms();
    let fault = if at_ms > now_ms + CLIENT_SKEW_MS {
        "is in the future"
    } else if (EARLIEST_SECONDS..now_ms / 1000 * 2).contains(&at_ms) {
        "looks like seconds"
    } else {
        return Ok(());
    };
    Err(Error::made(format!(
        "ERR AT {at_ms} {fault}: it takes a Unix time in milliseconds, and the server's is {now_ms}"
    )))
}

/// The time of one window that holds items. None of it is stored.
pub struct WindowClock {
    pub ticket: Ticket,
    /// The window's time less the steady clock's.
    anchor: Cell<i64>,
    /// How far behind the window's time its latest write was, as when an old log is replayed. Its
    /// generations are freed that much later, because the log's next writes still need them.
    lag: Cell<i64>,
    /// Nothing is freed before this steady time.
    held_until: Cell<i64>,
    /// Caching clients know of all that expired up to this time of the window's.
    announced: Cell<u64>,
}

impl WindowClock {
    pub fn new(name: Box<[u8]>, now: Now) -> Self {
        Self {
            ticket: Ticket::new(name),
            anchor: now.anchor().into(),
            lag: 0.into(),
            held_until: 0.into(),
            announced: (now.unix as u64).into(),
        }
    }

    /// The clock of a window that was loaded or copied.
    pub fn of_arrival(timeline: Timeline<'_>, name: Box<[u8]>, now: Now) -> Self {
        let clock = Self::new(name, now);
        clock.record_load(timeline, now);
        clock
    }

    /// Takes over the time of the window that this one is a copy of.
    pub fn follow(&self, original: &Self) {
        self.anchor.set(original.anchor.get());
        self.lag.set(original.lag.get());
        self.held_until.set(original.held_until.get());
    }

    /// How far the window's time is ahead of the system's.
    #[inline]
    fn lead(&self, now: Now) -> i64 {
        let lead = self.anchor.get() - now.anchor();
        if lead.abs() > TOLERANCE_MS { lead } else { 0 }
    }

    /// The window's time.
    #[inline]
    pub fn time(&self, now: Now) -> u64 {
        (now.unix + self.lead(now)).clamp(0, MAX_WINDOW_MS as i64) as u64
    }

    /// The window's time for a client's `AT`, which is never past its present.
    pub fn time_of_client(&self, at_ms: u64, now: Now) -> u64 {
        at_ms
            .saturating_add_signed(self.lead(now))
            .min(self.time(now))
    }

    /// On a primary: by how many generations to move the window, to bring its time within one of
    /// the system's. It is left ahead, so that a restart forgets items late and never early.
    #[inline]
    pub fn needed_shift(&self, timeline: Timeline<'_>, now: Now) -> i64 {
        // Items from the future were stored under a wrong clock. They are no younger than now.
        let newest = signed(timeline.newest_ms().unwrap_or(0));
        if newest > self.time(now) as i64 + TOLERANCE_MS {
            self.anchor.set(newest - now.steady);
        }
        match self.lead(now) {
            0 => 0,
            // A window that has only expired items is replaying a log, whose times must stay.
            _ if timeline.next_expiry_ms(self.time(now)).is_none() => {
                self.anchor.set(now.anchor());
                0
            }
            lead => timeline.generations_in(-lead),
        }
    }

    /// Follows a move of the window's generations by `ms`.
    pub fn shift(&self, ms: i64) {
        self.anchor
            .set(self.anchor.get() + ms.signum() * signed(ms.unsigned_abs()));
        self.announced
            .set(self.announced.get().saturating_add_signed(ms));
    }

    /// On a replica: follows the system's clock if that was set back. The primary alone decides
    /// about a clock that jumps forward, since that would make lookups miss items.
    pub fn follow_reset(&self, now: Now) {
        if self.lead(now) > 0 {
            self.anchor.set(now.anchor());
        }
    }

    /// Records a write at the window's time `at_ms`. If a client `chose` that time, its next may be
    /// no later, so freeing waits. Tells whether a visit may be due sooner.
    #[inline]
    pub fn record_write(&self, at_ms: u64, chose: bool, now: Now) -> bool {
        let lag = self.time(now).saturating_sub(at_ms) as i64;
        let hold = if chose {
            LONGEST_HOLD_MS
        } else {
            lag.min(LONGEST_HOLD_MS)
        };
        self.held_until.set(now.steady + hold);
        lag < self.lag.replace(lag)
    }

    /// Records items from a snapshot or an AOF. If all have expired, they may be a replayed log's,
    /// which gets a little time to go on.
    pub fn record_load(&self, timeline: Timeline<'_>, now: Now) {
        self.anchor.set(now.anchor());
        let (time, newest) = (self.time(now), timeline.newest_ms().unwrap_or(0));
        let has_expired = timeline.next_expiry_ms(time).is_none();
        self.record_write(if has_expired { newest } else { time }, false, now);
        self.lag.set(0);
        let due = if newest > time {
            now.steady
        } else {
            self.next_visit(timeline, now, true)
        };
        self.ticket.bring_forward(due);
    }

    /// Keeps visits from freeing anything for a while, because that would end a dump under way.
    pub fn hold_for_dump(&self, now: Now) {
        const HOLD_MS: i64 = 5000;
        self.held_until
            .set(self.held_until.get().max(now.steady + HOLD_MS));
    }

    /// The time up to which a visit frees what has expired.
    pub fn time_to_free(&self, now: Now) -> Option<u64> {
        let time = self.time(now).saturating_add_signed(-self.lag.get());
        (now.steady >= self.held_until.get()).then_some(time)
    }

    /// Tells whether a generation has expired for lookups since the last call.
    pub fn has_news(&self, timeline: Timeline<'_>, now: Now) -> bool {
        let time = self.time(now);
        timeline
            .next_expiry_ms(self.announced.replace(time))
            .is_some_and(|expiry| expiry <= time)
    }

    /// The steady time at which a generation next expires for lookups or, on a server that
    /// `may_free`, can be freed.
    pub fn next_visit(&self, timeline: Timeline<'_>, now: Now, may_free: bool) -> i64 {
        let to_steady = |ms: u64| now.steady + (signed(ms) - self.time(now) as i64);
        let announce = timeline.next_expiry_ms(self.announced.get()).map(to_steady);
        let free = timeline
            .next_expiry_ms(0)
            .filter(|_| may_free)
            .map(to_steady);
        let free = free.map(|due| (due + self.lag.get()).max(self.held_until.get()));
        announce.unwrap_or(NEVER).min(free.unwrap_or(NEVER))
    }
}
