//! One layer of a filter: its shape, its array and its count of items.

use std::ops::Range;

use super::deferred::LayerArray;
use super::kernel::Kernel;
use super::probing::{Probed, Probes, set_by_region, sift};
use super::screen::Region;
use super::shape::{Probe, Settable, Shape};
use crate::base::{Array, Batch, Hash, Mask, PAGE_BYTES, is_zero};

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

    #[inline(always)]
    pub fn first_region(&self) -> Option<Region<'_>> {
        match &self.array {
            LayerArray::Direct(array) => self.shape.first_region(array),
            LayerArray::Deferring(_) => None,
        }
    }

    /// Those of the batch's items that the layer may contain.
    #[inline(always)]
    pub fn sift(&self, kernel: impl Kernel, batch: Batch<'_>, located: &mut Probes) -> Mask {
        let shape = &self.shape;
        with_array!(&(self.array), |it| sift(*shape, it, kernel, batch, located))
    }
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

    /// The same as [`Self::insert`], and quicker for many items.
    #[inline(always)]
    pub fn insert_many(&mut self, kernel: impl Kernel, batch: Batch<'_>) -> (Mask, Mask) {
        let may_fill_up =
            u64::from(batch.items.count_ones()) > self.capacity.saturating_sub(self.items);
        if may_fill_up || !S::HAS_REGIONS {
            self.prefetch(batch);
            return self.insert(kernel, batch);
        }
        let shape = self.shape;
        let added = with_array!(&mut (self.array), |it| set_by_region(
            shape, it, kernel, batch
        ));
        self.items += u64::from(added.count_ones());
        (added, 0)
    }
}

/// The total length of the layers' arrays, whether planned or allocated.
pub fn byte_len<S: Shape>(layers: &[Layer<S>]) -> u64 {
    let lengths = layers.iter().map(|layer| layer.shape.byte_len());
    lengths.fold(0, u64::saturating_add)
}

#[inline(always)]
pub fn count_ones(array: &[u8]) -> u64 {
    let (words, tail) = array.as_chunks();
    let words = words
        .iter()
        .map(|&word| u64::from_le_bytes(word).count_ones());
    let tail = tail.iter().map(|byte| byte.count_ones());
    words.chain(tail).map(u64::from).sum()
}
