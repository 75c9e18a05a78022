//! Runs the probes of an item, or of a batch, against one layer's array.

use std::ops::Range;

use super::deferred::Deferring;
use super::kernel::Kernel;
use super::shape::{Probe, Settable, Shape};
use crate::base::{Array, BATCH_ITEMS, Batch, Hash, Mask, ones};

/// After this many rounds of one probe each, the items that are left are nearly all present. Their
/// other probes are then fetched at once, because each round waits for its slowest cache miss.
const MAX_ROUNDS: u32 = 5;

/// Room for one probe of each item of a batch, between prefetching and testing them.
pub type Probes = [Probe; BATCH_ITEMS];

/// What probes run against: an array alone, or one beside which bits wait.
pub trait Probed {
    fn prefetch(&self, shape: impl Shape, probe: Probe);

    fn test(&self, shape: impl Shape, kernel: impl Kernel, probe: Probe) -> bool;

    fn set(&mut self, shape: impl Settable, probe: Probe);

    #[inline(always)]
    fn prefetch_item(&self, shape: impl Shape, hash: Hash, probes: Range<u32>) {
        for index in probes.start..probes.end.min(shape.probes()) {
            self.prefetch(shape, shape.locate(hash, index));
        }
    }

    /// Starts to fetch what each item's probes will read, from probe `first` on.
    #[inline(always)]
    fn prefetch_batch(&self, shape: impl Shape, batch: Batch<'_>, first: u32) {
        if !shape.is_cached() {
            for (_, hash) in batch.iter() {
                self.prefetch_item(shape, hash, first..u32::MAX);
            }
        }
    }

    /// Whether the probes from `first` on all pass.
    #[inline(always)]
    fn passes(&self, shape: impl Shape, kernel: impl Kernel, hash: Hash, first: u32) -> bool {
        for index in first..shape.probes() {
            if !self.test(shape, kernel, shape.locate(hash, index)) {
                return false;
            }
        }
        true
    }

    #[inline(always)]
    fn set_item(&mut self, shape: impl Settable, hash: Hash) {
        for index in 0..shape.probes() {
            self.set(shape, shape.locate(hash, index));
        }
    }
}

impl Probed for [u8] {
    #[inline(always)]
    fn prefetch(&self, shape: impl Shape, probe: Probe) {
        shape.prefetch(self, probe);
    }

    #[inline(always)]
    fn test(&self, shape: impl Shape, kernel: impl Kernel, probe: Probe) -> bool {
        shape.test(kernel, self, probe)
    }

    #[inline(always)]
    fn set(&mut self, shape: impl Settable, probe: Probe) {
        shape.set(self, probe);
    }
}

impl<A: Array> Probed for Deferring<A> {
    #[inline(always)]
    fn prefetch(&self, _: impl Shape, probe: Probe) {
        self.prefetch(probe.offset);
    }

    #[inline(always)]
    fn test(&self, _: impl Shape, _: impl Kernel, probe: Probe) -> bool {
        self.test(probe.offset, probe.pattern)
    }

    #[inline(always)]
    fn set(&mut self, _: impl Settable, probe: Probe) {
        self.set(probe.offset, probe.pattern);
    }
}

/// Each round runs one probe for all the items that are left, without a branch on the outcome, so
/// their cache misses overlap and most absent items cost one line.
#[inline(always)]
pub fn sift<S: Shape>(
    shape: S,
    array: &(impl Probed + ?Sized),
    kernel: impl Kernel,
    mut batch: Batch<'_>,
    located: &mut Probes,
) -> Mask {
    // One probe of a native layer leaves few absent items, and a large one is slow to wait for.
    let decisive = S::ONE_PROBE_DECIDES && !shape.is_cached();
    let rounds = shape.probes().min(if decisive { 1 } else { MAX_ROUNDS });
    for index in 0..rounds {
        if batch.items == 0 {
            break;
        }
        let mut passed = 0;
        if shape.is_cached() {
            for (i, hash) in batch.iter() {
                passed |= Mask::from(array.test(shape, kernel, shape.locate(hash, index))) << i;
            }
        } else {
            for (i, hash) in batch.iter() {
                located[i] = shape.locate(hash, index);
                array.prefetch(shape, located[i]);
            }
            for i in ones(batch.items) {
                passed |= Mask::from(array.test(shape, kernel, located[i])) << i;
            }
        }
        batch.items = passed;
    }
    if rounds == shape.probes() {
        return batch.items;
    }
    array.prefetch_batch(shape, batch, rounds);
    batch.select(
        #[inline(always)]
        |hash| array.passes(shape, kernel, hash, rounds),
    )
}

/// Sets the items' bits in one region after another, and returns the items that lacked some.
///
/// Each region still meets the items in order, so the result is that of adding them one by one.
/// But each probe is located a round ahead, and so its line is on its way while others are set.
#[inline(always)]
pub fn set_by_region<S: Settable>(
    shape: S,
    array: &mut (impl Probed + ?Sized),
    kernel: impl Kernel,
    batch: Batch<'_>,
) -> Mask {
    let (mut located, mut added) = ([Probe::default(); BATCH_ITEMS], 0);
    for (i, hash) in batch.iter() {
        located[i] = shape.locate(hash, 0);
        array.prefetch(shape, located[i]);
    }
    for next in 1..=shape.probes() {
        for (i, hash) in batch.iter() {
            let probe = located[i];
            if next < shape.probes() {
                located[i] = shape.locate(hash, next);
                array.prefetch(shape, located[i]);
            }
            if !array.test(shape, kernel, probe) {
                array.set(shape, probe);
                added |= 1 << i;
            }
        }
    }
    added
}
