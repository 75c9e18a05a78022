//! Lookups and adds in batches, written once for every form of cuckoo filter.

use smallvec::SmallVec;

use super::settings::CuckooSettings;
use crate::base::{
    Adding, BATCH_ITEMS, Batch, Budget, CACHED_BYTES, Change, Hash, Mask, Refusal, Written, ones,
};

/// The layers of a filter. Layer 0 is the oldest.
pub trait Layers {
    /// What is derived once from an item's hash, and serves in every layer.
    type Probe: Copy;

    fn probe(&self, hash: Hash) -> Self::Probe;
    fn settings(&self) -> CuckooSettings;
    fn layer_count(&self) -> usize;
    /// The first layer's bucket count.
    fn buckets(&self) -> u64;
    /// The whole filter's size.
    fn bytes(&self) -> u64;
    /// The array that lookups read.
    fn array(&self, layer: usize) -> &[u8];
    /// Starts to fetch the item's buckets.
    fn prefetch(&self, _layer: usize, _probe: &Self::Probe) {}
    /// Starts to fetch what an add will read if it finds both buckets full.
    fn prefetch_eviction(&self, _layer: usize, _probe: &Self::Probe) {}
    fn layer_has(&self, layer: usize, probe: &Self::Probe) -> bool;
    fn count_in_layer(&self, layer: usize, probe: &Self::Probe) -> u64;
    /// A refusal changes nothing.
    fn add(&mut self, probe: &Self::Probe, budget: &dyn Budget) -> Result<(), Refusal>;
    /// Undoes one add, in the newest layer that has the item.
    fn delete(&mut self, probe: &Self::Probe) -> bool;

    /// Whether a layer is too large to stay in the cache, so that prefetching pays.
    #[inline(always)]
    fn is_large(&self, layer: usize) -> bool {
        self.array(layer).len() > CACHED_BYTES
    }

    #[inline(always)]
    fn prefetch_each(&self, layer: usize, probes: &[Self::Probe], items: Mask) {
        if self.is_large(layer) {
            ones(items).for_each(|i| self.prefetch(layer, &probes[i]));
        }
    }

    /// One item has no others to overlap its cache misses with, so it does so across the layers
    /// from `oldest` on.
    #[inline(always)]
    fn prefetched_probe(&self, hash: Hash, oldest: usize) -> Self::Probe {
        let probes = [self.probe(hash)];
        (oldest..self.layer_count()).for_each(|layer| self.prefetch_each(layer, &probes, 1));
        probes[0]
    }

    #[inline(always)]
    fn has(&self, probe: &Self::Probe) -> bool {
        let mut newest_first = (0..self.layer_count()).rev();
        newest_first.any(|layer| self.layer_has(layer, probe))
    }

    fn count(&self, hash: Hash) -> u64 {
        let probe = self.prefetched_probe(hash, 0);
        let counts = (0..self.layer_count()).map(|layer| self.count_in_layer(layer, &probe));
        counts.fold(0, u64::saturating_add)
    }

    fn find(&self, batch: Batch<'_>) -> Mask {
        if let [hash] = *batch.hashes {
            return batch.items & Mask::from(self.has(&self.prefetched_probe(hash, 0)));
        }
        let mut probes = SmallVec::<[_; BATCH_ITEMS]>::new();
        probes.extend(batch.hashes.iter().map(|&hash| self.probe(hash)));
        let (probes, mut absent) = (&probes[..], batch.items);
        for layer in (0..self.layer_count()).rev() {
            self.prefetch_each(layer, probes, absent);
            for i in ones(absent) {
                absent ^= Mask::from(self.layer_has(layer, &probes[i])) << i;
            }
            if absent == 0 {
                break;
            }
        }
        batch.items & !absent
    }

    /// The oldest layer that an add is likely to read.
    #[inline(always)]
    fn oldest_read(&self, adding: Adding<'_>) -> usize {
        (self.layer_count() - 1) * usize::from(!adding.only_absent)
    }

    /// Adds an item unless `adding` says to skip it, and tells whether it did.
    #[inline(always)]
    fn add_one(&mut self, probe: &Self::Probe, adding: Adding<'_>) -> Result<bool, Refusal> {
        match adding.only_absent && self.has(probe) {
            true => Ok(false),
            false => self.add(probe, adding.budget).map(|()| true),
        }
    }

    #[inline(never)]
    fn add_batch(&mut self, batch: Batch<'_>, adding: Adding<'_>) -> Written {
        let mut probes = SmallVec::<[_; BATCH_ITEMS]>::new();
        probes.extend(batch.hashes.iter().map(|&hash| self.probe(hash)));
        let (probes, newest) = (&probes[..], self.layer_count() - 1);
        (self.oldest_read(adding)..=newest)
            .for_each(|layer| self.prefetch_each(layer, probes, batch.items));
        if self.is_large(newest) {
            ones(batch.items).for_each(|i| self.prefetch_eviction(newest, &probes[i]));
        }
        add_each(
            batch.items,
            adding,
            #[inline(always)]
            |i| self.add_one(&probes[i], adding),
        )
    }
}

/// Calls `add` for each of the positions `items` until one is refused, and gathers what came of it.
#[inline(always)]
pub fn add_each(
    items: Mask,
    adding: Adding<'_>,
    mut add: impl FnMut(usize) -> Result<bool, Refusal>,
) -> Written {
    let mut written = Written::default();
    for i in ones(items) {
        match add(i) {
            Ok(added) => written.ones |= Mask::from(added) << i,
            Err(Refusal::Full) if !adding.stop_when_full => written.without_room |= 1 << i,
            Err(refusal) => {
                written.stop = Some((i, refusal));
                break;
            }
        }
    }
    // Any add may move entries.
    written.change = Change::Rewritten.when(written.ones != 0);
    written
}
