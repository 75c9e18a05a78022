//! The counts in the module's section of `INFO`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A count that only the server's main thread changes, so it needs no locked instruction.
pub struct Counter(AtomicU64);

impl Counter {
    pub const fn zero() -> Self {
        Self(AtomicU64::new(0))
    }

    #[inline]
    pub fn add(&self, amount: u64) {
        self.0.store(self.get().wrapping_add(amount), Relaxed);
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

pub static LAYERS_ADDED: Counter = Counter::zero();
pub static REFUSALS: Counter = Counter::zero();
pub static UNRESERVED_FILTERS: Counter = Counter::zero();
pub static MISSING_KEY_LOOKUPS: Counter = Counter::zero();
