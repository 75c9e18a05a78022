//! One layer of a filter, and how a batch of items is tested against it and added to it.

use std::ops::Range;

use super::deferred::{ArrayView, Deferring, LayerArray, Pattern};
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

    #[inline(always)]
    fn is_cached(&self) -> bool {
        self.byte_len() <= CACHED_BYTES as u64
    }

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
    fn error_rate(&self, array: ArrayView<'_>, items: u64) -> f64;
}

/// A layout of plain bits.
pub trait Settable: Shape + PartialEq {
    fn pattern(&self) -> Pattern;

    fn set(&self, array: &mut [u8], probe: Probe);

    /// How many distinct items it takes, on average, to set the share `fill` of the bits.
    fn items_at_fill(&self, fill: f64) -> f64;
}

/// What probes run against: an array alone, or one beside which bits wait.
trait Probed {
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

/// Evaluates `$body` with `$array` bound to a layer's [`Probed`] array. The copy of the body for
/// an array with waiting bits is kept out of the usual path.
macro_rules! with_array {
    (&$($mutable:ident)? ($source:expr), |$array:ident| $body:expr) => {
        match &$($mutable)? $source {
            LayerArray::Direct(array) => {
                let $array = &$($mutable)? **array;
                $body
            }
            LayerArray::Deferring(deferring) => {
                let $array = &$($mutable)? **deferring;
                out_of_line(move || $body)
            }
        }
    };
}

#[cold]
#[inline(never)]
fn out_of_line<R>(work: impl FnOnce() -> R) -> R {
    work()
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
    pub array: LayerArray<S::Array>,
}

impl<S: Shape> Layer<S> {
    pub fn planned(shape: S, capacity: u64, rate: f64) -> Self {
        Self {
            shape,
            capacity,
            rate,
            items: 0,
            generation: 0,
            array: S::Array::default().into(),
        }
    }

    /// Tells whether anything changed.
    pub fn clear(&mut self) -> bool {
        let mut changed = std::mem::take(&mut self.items) > 0;
        self.array.take_table();
        let pages = self.array.bytes_mut().chunks_mut(PAGE_BYTES);
        for page in pages.filter(|page| !is_zero(page)) {
            page.fill(0);
            changed = true;
        }
        changed
    }

    pub fn error_rate(&self) -> f64 {
        self.shape.error_rate(self.array.view(), self.items)
    }

    /// Starts to fetch what each item's probes will read.
    #[inline(always)]
    pub fn prefetch(&self, batch: Batch<'_>) {
        let shape = self.shape;
        with_array!(&(self.array), |array| array.prefetch_batch(shape, batch, 0));
    }

    #[inline(always)]
    pub fn prefetch_item(&self, hash: Hash, probes: Range<u32>) {
        if let LayerArray::Direct(array) = &self.array {
            array.prefetch_item(self.shape, hash, probes);
        }
    }

    pub fn test(&self, kernel: impl Kernel, probe: Probe) -> bool {
        let shape = self.shape;
        with_array!(&(self.array), |it| Probed::test(it, shape, kernel, probe))
    }

    #[inline(always)]
    pub fn may_contain(&self, kernel: impl Kernel, hash: Hash) -> bool {
        let shape = &self.shape;
        with_array!(&(self.array), |array| array.passes(*shape, kernel, hash, 0))
    }

    /// Those of the batch's items that the layer may contain.
    #[inline(always)]
    pub fn sift(&self, kernel: impl Kernel, batch: Batch<'_>, located: &mut Probes) -> Mask {
        let shape = &self.shape;
        with_array!(&(self.array), |it| sift(*shape, it, kernel, batch, located))
    }
}

/// Each round runs one probe for all the items that are left, without a branch on the outcome, so
/// their cache misses overlap and most absent items cost one line.
#[inline(always)]
fn sift<S: Shape>(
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

impl<S: Settable> Layer<S> {
    /// Sets an item's bits without counting it.
    pub fn set(&mut self, hash: Hash) {
        let shape = self.shape;
        with_array!(&mut (self.array), |array| array.set_item(shape, hash));
    }

    /// Gives a planned layer its array, and the items of a list. Only layers of about a mebibyte or
    /// less have lists, so no budget is asked.
    pub fn fill_from(&mut self, distinct: impl Iterator<Item = Hash>) {
        let mut array = S::Array::zeroed(self.shape.byte_len()).expect("memory for a small layer");
        for hash in distinct {
            array.set_item(self.shape, hash);
            self.items += 1;
        }
        self.array = array.into();
    }

    /// Adds the batch's items in order, until a new one finds the layer full. Returns those that
    /// were new, and those that are left.
    ///
    /// An item that is present writes nothing, so it dirties no page that a fork shares.
    #[inline(always)]
    pub fn insert(&mut self, kernel: impl Kernel, batch: Batch<'_>) -> (Mask, Mask) {
        let (shape, capacity, items) = (&self.shape, self.capacity, &mut self.items);
        with_array!(&mut (self.array), |array| 'inserted: {
            let (shape, mut added) = (*shape, 0);
            for (i, hash) in batch.iter() {
                if array.passes(shape, kernel, hash, 0) {
                    continue;
                }
                if *items >= capacity {
                    break 'inserted (added, batch.items >> i << i);
                }
                array.set_item(shape, hash);
                *items += 1;
                added |= 1 << i;
            }
            (added, 0)
        })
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
