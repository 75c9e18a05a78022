//! The module's section of `INFO`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::family::Family;
use crate::host::{self, Info};
use stackbloom_core::bloom::{Bloom, kernel_name};
use stackbloom_core::cuckoo::Cuckoo;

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

/// What the module holds before it has any filter.
static OWN_BYTES: AtomicU64 = AtomicU64::new(0);

pub fn mark_loaded() {
    OWN_BYTES.store(host::allocated_bytes(), Relaxed);
}

pub fn info(info: &mut Info) {
    let bytes = host::allocated_bytes().saturating_sub(OWN_BYTES.load(Relaxed));
    let filters = Bloom::registered().live_values() + Cuckoo::registered().live_values();
    info.field(c"version", super::VERSION);
    info.field(c"kernel", kernel_name());
    info.field(c"filters", filters);
    info.field(c"bytes", bytes);
    info.field(c"layers_added", LAYERS_ADDED.get());
    info.field(c"refusals", REFUSALS.get());
    info.field(c"unreserved_filters", UNRESERVED_FILTERS.get());
    info.field(c"missing_key_lookups", MISSING_KEY_LOOKUPS.get());
}
