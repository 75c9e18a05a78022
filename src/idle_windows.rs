//! Visits each window when one of its generations expires, so that it needs no write to give its
//! memory back and to invalidate clients' caches.
//!
//! Only a primary frees, because a replica's next command may carry an earlier time. A replica's
//! visit only tells its own caching clients.

use std::cell::Cell;

use stackbloom_core::BloomFilter;

use crate::host::{self, Arg, Call, Keys, Word};
use crate::renamed_keys;
use crate::replication::{Replay, Write, commit};
use crate::types::FilterValue;
use crate::window_writes::{Step, clock_of};
use crate::windows::{Now, schedule};

type Value = FilterValue<BloomFilter>;

/// Clients are served between rounds. A visit takes a few microseconds.
const VISITS_PER_ROUND: usize = 256;

/// Runs with the server's housekeeping.
pub fn tick(call: &Call<'_>) {
    thread_local!(static LAST: Cell<Option<(Now, bool)>> = const { Cell::new(None) });
    let (now, follows) = (Now::read(), host::follows_a_primary());
    // A new primary has generations to free, and after a reset of the clock all must move.
    if let Some((then, followed)) = LAST.replace(Some((now, follows)))
        && !follows
        && (followed || now.is_reset_since(then))
    {
        schedule::visit_all();
    }
    start_round(call);
}

fn start_round(call: &Call<'_>) {
    let now = Now::read();
    for _ in 0..VISITS_PER_ROUND {
        let Some(ticket) = (!host::is_paused())
            .then(|| schedule::take_due(now.steady))
            .flatten()
        else {
            return;
        };
        call.run_soon(move |call, keys| _ = find_and_visit(call, keys, ticket));
    }
    call.run_soon(|call, _| start_round(call));
}

fn find_and_visit(call: &Call<'_>, keys: &mut Keys, ticket: usize) -> Option<()> {
    let (database, name) = schedule::last_seen(ticket).filter(|_| !host::is_paused())?;
    Arg::with(&name, |key| {
        for database in [database].into_iter().chain(0..) {
            if !keys.select(database) {
                renamed_keys::search(call, |_, name, value| {
                    value.note().inspect(|it| it.ticket.seen_as(name.as_ref()));
                });
                return None;
            }
            let value = keys.peek::<Value>(key);
            if value.is_some_and(|value| value.note().is_some_and(|it| it.ticket.id() == ticket)) {
                break;
            }
        }
        visit(call, keys, key)
    })
}

fn visit(call: &Call<'_>, keys: &mut Keys, key: &Arg) -> Option<()> {
    let (now, database, may_free) = (Now::read(), keys.database(), !host::follows_a_primary());
    let value = keys.peek::<Value>(key)?;
    // Freeing a layer would move the places of the chunks that are still to come.
    value.finished()?;
    let (clock, timeline) = clock_of(value)?;
    let shift = may_free.then(|| clock.needed_shift(timeline, now));
    let has_news = clock.has_news(timeline, now);
    let step = shift.map(|shift| Step::take(value, shift, |it| it.time_to_free(now).unwrap_or(0)));
    let (clock, timeline) = clock_of(value)?;
    match timeline.newest_ms() {
        Some(_) => clock
            .ticket
            .visited(database, clock.next_visit(timeline, now, may_free)),
        None => value.set_note(None),
    }
    let step = step.filter(|step| step.changed);
    // `BF.INSERT` needs an item, so the replica gets an empty `BF.BULKADD`.
    let replicate = |_: &Keys| {
        if let Some(step) = step {
            let words = step
                .words()
                .chain([Word::Bytes(b"LINES"), Word::Bytes(b"")]);
            call.replicate(
                c"BF.BULKADD",
                &[Word::Arg(key), Word::Bytes(b"NOCREATE")],
                words,
            );
        }
    };
    let (replay, changed) = (Replay::Commands(&replicate), has_news || step.is_some());
    commit(
        call,
        keys,
        key,
        Write {
            replay,
            changed,
            ..Write::default()
        },
    );
    Some(())
}
