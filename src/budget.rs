//! How much memory a filter may take, and the errors that say so.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use stackbloom_core::Refusal;
use stackbloom_core::store::{Budget, Lease, Limit};

use crate::error::{Error, Result};
use crate::host::{self, Call, MachineMemory, ServerMemory};
use crate::{huge_pages, metrics, settings};

/// A smaller filter is left to the server's own check before each command, like any small value.
const CHECKED_BYTES: u64 = 1 << 20;

/// Memory that another thread is about to give back, and that may therefore be given out again.
static BEING_FREED: AtomicU64 = AtomicU64::new(0);

/// Frees `memory`, such as a window's expired generations. Giving a gigabyte back to the system
/// takes over 100 ms, so a large amount goes to a thread of its own.
#[inline]
pub fn free(bytes: u64, memory: impl Send + 'static) {
    if bytes >= CHECKED_BYTES {
        BEING_FREED.fetch_add(bytes, Relaxed);
        let settle = move || BEING_FREED.fetch_sub(bytes, Relaxed);
        let work = move || {
            drop(memory);
            settle()
        };
        // Without a thread, the work is dropped here, which frees it too.
        _ = std::thread::Builder::new()
            .spawn(work)
            .inspect_err(|_| _ = settle());
    }
}

/// The memory of the tables in which bits wait during a fork. It is given back when it is needed.
static LEASED: AtomicU64 = AtomicU64::new(0);

#[derive(Debug)]
struct Leased(u64);

impl Drop for Leased {
    fn drop(&mut self) {
        LEASED.fetch_sub(self.0, Relaxed);
    }
}

pub fn leased_bytes() -> u64 {
    LEASED.load(Relaxed)
}

/// Grants memory that the server can do without.
pub fn lease(bytes: u64) -> Option<Lease> {
    let bytes = allocated_size(bytes);
    can_spare(bytes).then(|| {
        LEASED.fetch_add(bytes, Relaxed);
        Box::new(Leased(bytes)) as Lease
    })
}

/// Whether so many more bytes leave a tenth of `maxmemory` free. That is the room for other writes
/// while leased memory is being given back, before the server would evict or refuse.
pub fn can_spare(bytes: u64) -> bool {
    is_within_limit(bytes, |limit| limit - limit / 10)
}

/// Whether the server would evict or refuse before its next write.
pub fn is_over_limit() -> bool {
    !is_within_limit(0, |limit| limit)
}

fn is_within_limit(extra: u64, share: fn(u64) -> u64) -> bool {
    let server = host::has_memory_limit().then(ServerMemory::read);
    server.is_none_or(|it| it.used.saturating_sub(it.not_counted) + extra <= share(it.limit))
}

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

    /// Checks that there is room for what a new filter will allocate later, so that the refusal
    /// comes now. A list that moves into its layer cannot be refused at all.
    pub fn admit_deferred(&self, is_window: bool, bytes: impl FnOnce() -> Option<u64>) -> Result {
        // A list's layer is about a mebibyte at most, and is slow to size.
        let matters = is_window || settings::MAX_FILTER_BYTES.get() > 0;
        let admitted = matters
            .then(bytes)
            .flatten()
            .map_or(Ok(()), |bytes| self.admit(0, bytes));
        admitted.map_err(|refusal| self.refused(refusal))
    }

    /// Counts a refusal, and gives its error. If it was the allocator that refused what a primary
    /// or an AOF holds, no answer of this server could be replayed, so it stops.
    #[cold]
    pub fn refused(&self, refusal: Refusal) -> Error {
        metrics::REFUSALS.add(1);
        if matches!(refusal, Refusal::Memory { .. }) && self.is_replayed() {
            host::stop_server("out of memory for a filter that the primary or the AOF holds");
        }
        error_of(refusal)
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

/// The reply for a refusal. The first three texts are RedisBloom's.
pub fn error_of(refusal: Refusal) -> Error {
    let (bytes, limit) = match refusal {
        Refusal::Full => return c"ERR non scaling filter is full".into(),
        Refusal::CannotGrow => return c"ERR problem inserting into filter".into(),
        Refusal::TooManyLayers => return c"Maximum expansions reached".into(),
        Refusal::NeedsTime => return c"ERR a window takes items only with a time".into(),
        Refusal::Memory { bytes, limit } => (bytes, limit),
    };
    let limit = match limit {
        Limit::PerFilter => format!("bf-max-filter-bytes ({})", settings::MAX_FILTER_BYTES.get()),
        Limit::Server => "what maxmemory leaves for it".into(),
        Limit::Machine => "the memory of this machine or container".into(),
    };
    Error::made(format!(
        "ERR not enough memory: the filter would take {bytes} bytes, past {limit}"
    ))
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
    let used = server
        .used
        .saturating_sub(server.not_counted + BEING_FREED.load(Relaxed) + leased_bytes());
    let needed = used.saturating_add(allocated_size(extra));
    let others = used.saturating_sub(server.at_startup + held);
    let evictable = || (others as f64 * host::evictable_share()) as u64;
    needed <= server.limit || needed - server.limit <= evictable()
}

/// Asking the system takes as long as forty reservations. So for a short time after an answer, an
/// eighth of the room that it showed is given out without asking again.
fn fits_machine(bytes: u64) -> bool {
    const VALID_FOR: Duration = Duration::from_millis(100);
    thread_local! {
        static CREDIT: Cell<Option<(Instant, u64)>> = const { Cell::new(None) };
    }
    let credit = CREDIT
        .get()
        .filter(|&(since, left)| bytes <= left && since.elapsed() < VALID_FOR);
    if let Some((since, left)) = credit {
        CREDIT.set(Some((since, left - bytes)));
        return true;
    }
    // Pages that have not been touched are in `used`, but the system counts them as available.
    let room = MachineMemory::read().map_or(u64::MAX, |machine| {
        let used = ServerMemory::read().used.saturating_sub(leased_bytes());
        machine.available.min(machine.total.saturating_sub(used))
    });
    CREDIT.set(Some((Instant::now(), room.saturating_sub(bytes) / 8)));
    bytes <= room
}

impl Budget for CommandBudget<'_> {
    fn admit(&self, held: u64, extra: u64) -> std::result::Result<(), Refusal> {
        let bytes = held.saturating_add(extra);
        let past_own_limit = (1..bytes).contains(&settings::MAX_FILTER_BYTES.get());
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

    fn admit_cuckoo_layer(&self, layers: usize) -> std::result::Result<(), Refusal> {
        match (layers as u64) < settings::CF_MAX_EXPANSIONS.get() || self.is_replayed() {
            true => Ok(()),
            false => Err(Refusal::TooManyLayers),
        }
    }

    fn before_copy(&self, target: &mut [u8], source: &[u8]) {
        huge_pages::before_copy(target, source);
    }
}

/// The budget of an RDB value, which may be a `RESTORE` payload or the only copy of a filter. It
/// refuses only what could never fit.
pub struct LoadBudget;

impl Budget for LoadBudget {
    fn admit(&self, held: u64, extra: u64) -> std::result::Result<(), Refusal> {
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

    fn before_copy(&self, target: &mut [u8], source: &[u8]) {
        huge_pages::before_copy(target, source);
    }
}
