//! How much memory a filter may take.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::error::Error;
use super::{config, stats};
use crate::host::{self, Call, MachineMemory, ServerMemory};
use stackbloom_core::base::{Budget, Filter, Limit, Refusal};

/// A smaller filter is left to the server's own check before each command, like any small value.
const CHECKED_BYTES: u64 = 1 << 20;

/// The budget of a command. It refuses nothing that a primary or an AOF holds: the server would
/// only log the error, and the filter would lack items.
pub struct CommandBudget<'a> {
    call: Option<&'a Call<'a>>,
}

impl<'a> CommandBudget<'a> {
    #[inline]
    pub fn of(call: &'a Call<'a>) -> Self {
        Self { call: Some(call) }
    }

    /// The budget of `COPY`, which the server runs.
    pub fn without_call() -> Self {
        Self { call: None }
    }

    fn is_replayed(&self) -> bool {
        self.call
            .map_or_else(host::follows_a_primary, Call::is_replayed)
    }

    /// Passes a new filter if there is room for what it will allocate later, so that the refusal
    /// comes now. A list that moves into its layer cannot be refused at all.
    pub fn admit_deferred<F: Filter>(&self, filter: F) -> Result<F, Error> {
        // A list's layer is about a mebibyte at most, and is slow to size.
        if (filter.is_timed() || config::MAX_FILTER_BYTES.get() > 0)
            && let Some(bytes) = filter.deferred_bytes()
        {
            self.admit(0, bytes)
                .map_err(|refusal| self.refused(refusal))?;
        }
        Ok(filter)
    }

    /// Counts a refusal, and gives its error. If it was the allocator that refused what a primary
    /// or an AOF holds, no answer of this server could be replayed, so it stops.
    #[cold]
    pub fn refused(&self, refusal: Refusal) -> Error {
        stats::REFUSALS.add(1);
        if matches!(refusal, Refusal::Memory { .. }) && self.is_replayed() {
            host::stop_server("out of memory for a filter that the primary or the AOF holds");
        }
        refusal.into()
    }

    /// The same, for a filter that could not be made.
    #[cold]
    pub fn refused_new(&self, refusal: Refusal) -> Error {
        match (self.refused(refusal), refusal) {
            (_, Refusal::CannotGrow) => {
                c"ERR the filter would be larger than its format allows".into()
            }
            (error, _) => error,
        }
    }
}

/// What the server's allocator makes of a request: it has four sizes to each power of two.
fn allocated_size(bytes: u64) -> u64 {
    let step = 1 << (bytes.max(4).ilog2() - 2);
    bytes.div_ceil(step).saturating_mul(step)
}

/// A server that evicts sits at its limit, and makes room as far as it has other keys that it may
/// evict. Those are taken to be of average size.
fn fits_server(held: u64, extra: u64) -> bool {
    let server = ServerMemory::read();
    let needed = server.used.saturating_add(allocated_size(extra));
    let others = server.used.saturating_sub(server.at_startup + held);
    let evictable = || (others as f64 * host::evictable_share()) as u64;
    needed <= server.limit || needed - server.limit <= evictable()
}

/// Asking the system takes as long as forty reservations. So for a short time after an answer, an
/// eighth of the room that it showed is given out without asking again.
fn fits_machine(bytes: u64) -> bool {
    const TRUSTED_FOR: Duration = Duration::from_millis(100);
    thread_local! {
        static CREDIT: Cell<Option<(Instant, u64)>> = const { Cell::new(None) };
    }
    let credit = CREDIT
        .get()
        .filter(|&(since, left)| bytes <= left && since.elapsed() < TRUSTED_FOR);
    if let Some((since, left)) = credit {
        CREDIT.set(Some((since, left - bytes)));
        return true;
    }
    // Pages that have not been touched are in `used`, but the system counts them as available.
    let room = MachineMemory::read().map_or(u64::MAX, |machine| {
        machine
            .available
            .min(machine.total.saturating_sub(ServerMemory::read().used))
    });
    CREDIT.set(Some((Instant::now(), room.saturating_sub(bytes) / 8)));
    bytes <= room
}

impl Budget for CommandBudget<'_> {
    fn admit(&self, held: u64, extra: u64) -> Result<(), Refusal> {
        let bytes = held.saturating_add(extra);
        let past_own_limit = (1..bytes).contains(&config::MAX_FILTER_BYTES.get());
        if (bytes < CHECKED_BYTES && !past_own_limit) || self.is_replayed() {
            return Ok(());
        }
        let limit = if past_own_limit {
            Limit::PerFilter
        } else if host::has_memory_limit() && !fits_server(held, extra) {
            Limit::Server
        } else if !fits_machine(extra) {
            Limit::Machine
        } else {
            return Ok(());
        };
        Err(Refusal::Memory { bytes, limit })
    }

    fn admit_cuckoo_layer(&self, layers: usize) -> Result<(), Refusal> {
        match (layers as u64) < config::CF_MAX_EXPANSIONS.get() || self.is_replayed() {
            true => Ok(()),
            false => Err(Refusal::TooManyLayers),
        }
    }
}

/// The budget of an RDB value, which may be a `RESTORE` payload or the only copy of a filter. It
/// refuses only what could never fit.
pub struct LoadBudget;

impl Budget for LoadBudget {
    fn admit(&self, held: u64, extra: u64) -> Result<(), Refusal> {
        /// Any machine has this much, and asking is slow beside loading less.
        const SURELY_FITS: u64 = 64 << 20;
        let (bytes, limit) = (held.saturating_add(extra), Limit::Machine);
        match bytes > SURELY_FITS
            && MachineMemory::read().is_some_and(|machine| bytes > machine.total)
        {
            true => Err(Refusal::Memory { bytes, limit }),
            false => Ok(()),
        }
    }
}
