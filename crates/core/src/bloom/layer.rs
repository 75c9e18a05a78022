//! One layer of a filter, and how a batch of items is tested against it and added to it.

use std::ops::Range;

use super::kernel::Kernel;
use super::key::KeyWidth;
use crate::base::{
    Array, BATCH_ITEMS, Batch, CACHED_BYTES, Hash, Mask, PAGE_BYTES, is_zero, ones, prefetch,
};

/// After this many rounds of one probe each, the items that are left are nearly all present. Their
/// other probes are then fetched at once, because each round waits for its slowest cache miss.
const MAX_ROUNDS: u32 = 5;

/// Where one probe looks: a byte offset, and which bits it wants from there.
#[derive(Clone, Copy, Default)]
pub struct Probe {
    pub offset: usize,
    pub pattern: u32,
}

/// Room for one probe of each item of a batch, between prefetching and testing them.
pub type Probes = [Probe; BATCH_ITEMS];

/// The layout of a layer's array. An item may be present if all its probes pass.
pub trait Shape: Copy {
    type Array: Array;

    /// Whether the first probe turns nearly all absent items away.
    const ONE_PROBE_DECIDES: bool = true;

    fn byte_len(&self) -> u64;

    /// How many positions an item occupies.
    fn hashes(&self) -> u32;

    fn probes(&self) -> u32;

    fn key(&self) -> Option<KeyWidth> {
        None
    }

    /// Where an item's probe number `index` looks.
    fn locate(&self, hash: Hash, index: u32) -> Probe;

    #[inline(always)]
    fn prefetch(&self, array: &[u8], probe: Probe) {
        prefetch(array, probe.offset);
    }

    fn test(&self, kernel: impl Kernel, array: &[u8], probe: Probe) -> bool;

    /// The present error rate of a layer of `items`, estimated from a bounded part of `array`.
    fn error_rate(&self, array: &[u8], items: u64) -> f64;
}

/// A layout of plain bits.
pub trait Settable: Shape + PartialEq {
    fn set(&self, array: &mut [u8], probe: Probe);

    /// How many distinct items it takes, on average, to set the share `fill` of the bits.
    fn items_at_fill(&self, fill: f64) -> f64;
}

#[derive(Debug)]
pub struct Layer<S: Shape> {
    pub shape: S,
    pub capacity: u64,
    /// The error rate at capacity.
    pub rate: f64,
    pub items: u64,
    /// In a window filter, the quarter window in which the layer took its items. Otherwise 0.
    pub generation: u64,
    /// Empty while the layer is only planned.
    pub array: S::Array,
}

impl<S: Shape> Layer<S> {
    pub fn planned(shape: S, capacity: u64, rate: f64) -> Self {
        Self {
            shape,
            capacity,
            rate,
            items: 0,
            generation: 0,
            array: S::Array::default(),
        }
    }

    /// Tells whether anything changed.
    pub fn clear(&mut self) -> bool {
        let mut changed = std::mem::take(&mut self.items) > 0;
        for page in self
            .array
            .chunks_mut(PAGE_BYTES)
            .filter(|page| !is_zero(page))
        {
            page.fill(0);
            changed = true;
        }
        changed
    }

    pub fn error_rate(&self) -> f64 {
        self.shape.error_rate(&self.array, self.items)
    }

    #[inline(always)]
    pub fn is_cached(&self) -> bool {
        self.shape.byte_len() <= CACHED_BYTES as u64
    }

    /// Starts to fetch what each item's probes will read, from probe `first` on.
    #[inline(always)]
    pub fn prefetch(&self, batch: Batch<'_>, first: u32) {
        if !self.is_cached() {
            for (_, hash) in batch.iter() {
                self.prefetch_item(hash, first..u32::MAX);
            }
        }
    }

    #[inline(always)]
    pub fn prefetch_item(&self, hash: Hash, probes: Range<u32>) {
        for index in probes.start..probes.end.min(self.shape.probes()) {
            self.shape
                .prefetch(&self.array, self.shape.locate(hash, index));
        }
    }

    #[inline(always)]
    pub fn may_contain(&self, kernel: impl Kernel, hash: Hash) -> bool {
        self.passes(kernel, hash, 0)
    }

    /// Whether the probes from `first` on all pass.
    #[inline(always)]
    fn passes(&self, kernel: impl Kernel, hash: Hash, first: u32) -> bool {
        let (shape, array) = (self.shape, &*self.array);
        for index in first..shape.probes() {
            if !shape.test(kernel, array, shape.locate(hash, index)) {
                return false;
            }
        }
        true
    }

    /// Those of the batch's items that the layer may contain.
    ///
    /// Each round runs one probe for all the items that are left, without a branch on the
    /// outcome, so their cache misses overlap and most absent items cost one line.
    #[inline(always)]
    pub fn sift(&self, kernel: impl Kernel, mut batch: Batch<'_>, pending: &mut Probes) -> Mask {
        let (shape, array) = (self.shape, &*self.array);
        // One probe of a native layer leaves few absent items, and a large one is slow to wait for.
        let decisive = S::ONE_PROBE_DECIDES && !self.is_cached();
        let rounds = shape.probes().min(if decisive { 1 } else { MAX_ROUNDS });
        for index in 0..rounds {
            if batch.items == 0 {
                break;
            }
            let mut passed = 0;
            if self.is_cached() {
                for (i, hash) in batch.iter() {
                    passed |= Mask::from(shape.test(kernel, array, shape.locate(hash, index))) << i;
                }
            } else {
                for (i, hash) in batch.iter() {
                    pending[i] = shape.locate(hash, index);
                    shape.prefetch(array, pending[i]);
                }
                for i in ones(batch.items) {
                    passed |= Mask::from(shape.test(kernel, array, pending[i])) << i;
                }
            }
            batch.items = passed;
        }
        if rounds == shape.probes() {
            return batch.items;
        }
        self.prefetch(batch, rounds);
        batch.select(
            #[inline(always)]
            |hash| self.passes(kernel, hash, rounds),
        )
    }
}

impl<S: Settable> Layer<S> {
    /// Sets an item's bits without counting it.
    #[inline(always)]
    pub fn set(&mut self, hash: Hash) {
        let (shape, array) = (self.shape, &mut *self.array);
        for index in 0..shape.probes() {
            shape.set(array, shape.locate(hash, index));
        }
    }

    /// Gives a planned layer its array, and the items of a list. Only layers of about a mebibyte or
    /// less have lists, so no budget is asked.
    pub fn fill_from(&mut self, distinct: impl Iterator<Item = Hash>) {
        self.array = Array::zeroed(self.shape.byte_len()).expect("memory for a small layer");
        for hash in distinct {
            self.set(hash);
            self.items += 1;
        }
    }

    /// Adds the batch's items in order, until a new one finds the layer full. Returns those that
    /// were new, and those that are left.
    ///
    /// An item that is present writes nothing, so it dirties no page that a fork shares.
    #[inline(always)]
    pub fn insert(&mut self, kernel: impl Kernel, batch: Batch<'_>) -> (Mask, Mask) {
        let mut added = 0;
        for (i, hash) in batch.iter() {
            if self.may_contain(kernel, hash) {
                continue;
            }
            if self.items >= self.capacity {
                return (added, batch.items >> i << i);
            }
            self.set(hash);
            self.items += 1;
            added |= 1 << i;
        }
        (added, 0)
    }
}

/// The total length of the layers' arrays, whether planned or allocated.
pub fn byte_len<S: Shape>(layers: &[Layer<S>]) -> u64 {
    let lengths = layers.iter().map(|layer| layer.shape.byte_len());
    lengths.fold(0, u64::saturating_add)
}

pub fn count_ones(array: &[u8]) -> u64 {
    let (words, tail) = array.as_chunks();
    let words = words
        .iter()
        .map(|&word| u64::from_le_bytes(word).count_ones());
    let tail = tail.iter().map(|byte| byte.count_ones());
    words.chain(tail).map(u64::from).sum()
}
