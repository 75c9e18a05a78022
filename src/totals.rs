//! Sums over all filters, kept up to date with every change so that `INFO` need not scan.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::metrics::Counter;

/// What one filter adds to the sums. The first four are a Bloom filter's, as in `BF.INFO`.
#[derive(Clone, Copy, Default)]
pub struct Share {
    pub bytes: u64,
    pub layers: u64,
    pub items: u64,
    pub capacity: u64,
    /// 1 for a filter of either type that can't grow and is at least 90% full.
    pub near_full: u64,
}

impl Share {
    #[inline(always)]
    fn figures(self) -> [u64; 5] {
        [
            self.bytes,
            self.layers,
            self.items,
            self.capacity,
            self.near_full,
        ]
    }
}

// Any thread may free a filter. Keeping that apart spares each add a locked instruction.
static GAINED: [Counter; 5] = [const { Counter::zero() }; 5];
static FREED: [AtomicU64; 5] = [const { AtomicU64::new(0) }; 5];

/// Records on the main thread that a filter's share has changed.
#[inline(always)]
pub fn change(before: Share, after: Share) {
    for (i, sum) in GAINED.iter().enumerate() {
        sum.add(after.figures()[i].wrapping_sub(before.figures()[i]));
    }
}

/// Records on any thread that a filter has gone.
pub fn free(share: Share) {
    for (sum, figure) in FREED.iter().zip(share.figures()) {
        sum.fetch_add(figure, Relaxed);
    }
}

pub fn sums() -> Share {
    let sum = |i: usize| GAINED[i].get().wrapping_sub(FREED[i].load(Relaxed));
    let [bytes, layers, items, capacity, near_full] = std::array::from_fn(sum);
    Share {
        bytes,
        layers,
        items,
        capacity,
        near_full,
    }
}
