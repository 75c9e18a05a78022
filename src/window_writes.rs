//! The time of a write to a window, and what that frees and moves before any item is added.

use stackbloom_core::BloomFilter;
use stackbloom_core::store::{Change, Expired, Timeline};

use crate::budget;
use crate::host::{self, Call, Word};
use crate::syntax::Options;
use crate::types::FilterValue;
use crate::windows::{Now, WindowClock};

type Value = FilterValue<BloomFilter>;

/// A window that has a clock.
pub fn clock_of(value: &Value) -> Option<(&WindowClock, Timeline<'_>)> {
    value.note().zip(value.even_unfinished().timeline())
}

/// A step of a window's time, which a replica must take too.
#[derive(Clone, Copy)]
pub struct Step {
    /// The generations by which the window was moved first.
    pub shift: i64,
    /// The time by which generations were then freed, and at which items are added.
    pub at_ms: u64,
    pub changed: bool,
}

impl Step {
    /// Moves the window by `shift` generations, and frees what has expired at `time`, which is
    /// asked for after the move.
    #[inline]
    pub fn take(value: &mut Value, mut shift: i64, time: impl FnOnce(&WindowClock) -> u64) -> Self {
        if shift != 0 {
            shift *= i64::from(value.edit(|filter| (Change::BitsSet, filter.shift(shift))));
            clock_of(value).inspect(|(clock, timeline)| clock.shift(timeline.duration_ms(shift)));
        }
        let at_ms = value.note().map_or(0, time);
        // The write that began the newest generation has freed all that is expired during it.
        let expired = match clock_of(value).is_some_and(|(_, it)| it.is_in_newest(at_ms)) {
            true => Expired::default(),
            false => value.edit(|filter| {
                let expired = filter.expire(at_ms);
                (expired.change, expired)
            }),
        };
        let changed = shift != 0 || expired.change != Change::None;
        budget::free(expired.bytes(), expired);
        Self {
            shift,
            at_ms,
            changed,
        }
    }

    /// The options that have a replica take this step.
    pub fn words<'a>(self) -> impl Iterator<Item = Word<'a>> + Clone {
        let shift = (self.shift != 0).then_some([Word::Bytes(b"SHIFT"), Word::Signed(self.shift)]);
        let at = [Word::Bytes(b"AT"), Word::Number(self.at_ms)];
        at.into_iter().chain(shift.into_iter().flatten())
    }
}

/// An add to a window that is under way.
#[derive(Clone, Copy)]
pub struct WindowAdd {
    pub step: Step,
    /// Whether a replica must be told the time. Without one, it adds to the newest generation.
    pub needs_time: bool,
    now: Now,
    is_replayed: bool,
    has_own_time: bool,
}

impl WindowAdd {
    /// Brings the window to the time of the command. Other filters have no time.
    #[inline(always)]
    pub fn begin(call: &Call<'_>, value: &mut Value, options: &Options<'_>) -> Option<Self> {
        value.even_unfinished().timeline()?;
        let (now, is_replayed) = (Now::read(), call.is_replayed());
        if value.note().is_none() {
            value.set_note(Some(WindowClock::new(call.key().as_ref().into(), now)));
        }
        let (clock, timeline) = clock_of(value)?;
        let newest_ms = timeline.newest_ms();
        let shift = if is_replayed {
            options.shift
        } else {
            clock.needed_shift(timeline, now)
        };
        let step = Step::take(value, shift, |clock| match options.at_ms {
            at_ms if is_replayed => {
                clock.follow_reset(now);
                at_ms.or(newest_ms).unwrap_or_else(|| clock.time(now))
            }
            Some(at_ms) => clock.time_of_client(at_ms, now),
            None => clock.time(now),
        });
        let has_own_time = options.at_ms.is_some();
        let stays = value.even_unfinished().timeline()?.is_in_newest(step.at_ms);
        let needs_time = has_own_time || step.changed || !stays;
        Some(Self {
            step,
            needs_time,
            now,
            is_replayed,
            has_own_time,
        })
    }

    /// Sees to it that the window is visited when its items expire.
    #[inline(always)]
    pub fn end(self, call: &Call<'_>, value: &mut Value) {
        let Some((clock, timeline)) = clock_of(value) else {
            return;
        };
        let Some(newest_ms) = timeline.newest_ms() else {
            return value.set_note(None);
        };
        if self.is_replayed && host::is_loading() {
            return clock.record_load(timeline, self.now);
        }
        let at_ms = match self.has_own_time {
            true => self.step.at_ms.max(newest_ms),
            false => u64::MAX,
        };
        let chose = self.has_own_time && !self.is_replayed;
        if clock.record_write(at_ms, chose, self.now) || self.needs_time {
            clock.ticket.seen_as(call.key().as_ref());
            clock
                .ticket
                .bring_forward(clock.next_visit(timeline, self.now, true));
        }
    }
}
