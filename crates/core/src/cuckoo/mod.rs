//! Cuckoo filters, which can delete and grow.

mod builder;
pub mod geometry;
pub mod native;
pub mod redisbloom;
pub mod table;

pub use builder::CuckooBuilder;
pub use native::MIN_RATE;

use crate::base::{
    Adding, Batch, Budget, CACHED_BYTES, Change, Filter, Footprint, Format, Hash, Hashed, Hasher,
    MAX_EXPANSION, Mask, Meter, Refusal, Relocator, Written,
};
use native::Native;
use redisbloom::RedisBloom;

/// RedisBloom counts layers in 16 bits.
pub const MAX_LAYERS: usize = u16::MAX as usize;

/// What a filter's size counts beside its arrays. These are RedisBloom's figures, so that sizes
/// compare across formats and don't depend on the platform.
const FILTER_BYTES: u64 = 40;
const LAYER_BYTES: u64 = 16;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub bucket_size: u8,
    pub max_iterations: u16,
    /// A power of two, or 0 for a filter that does not grow.
    pub expansion: u16,
}

impl Settings {
    pub fn is_valid(&self) -> bool {
        self.bucket_size > 0
            && self.max_iterations > 0
            && self.expansion.count_ones() <= 1
            && self.expansion <= MAX_EXPANSION
    }
}

/// A filter to be made.
#[derive(Clone, Copy, Debug)]
pub struct Blueprint {
    pub settings: Settings,
    pub capacity: u64,
    /// The error rate of a native filter. RedisBloom's format has none.
    pub rate: Option<f64>,
}

/// What batching needs of either format's layers. Layer 0 is the oldest.
trait Layered {
    fn layer_count(&self) -> usize;
    fn array(&self, layer: usize) -> &[u8];
    fn bytes(&self) -> u64;
    fn prefetch(&self, layer: usize, hash: Hash);
    /// Starts to fetch what an add will read if it finds both buckets full.
    fn prefetch_eviction(&self, _layer: usize, _hash: Hash) {}
    fn layer_has(&self, layer: usize, hash: Hash) -> bool;
    fn count_in_layer(&self, layer: usize, hash: Hash) -> u64;
    /// A refusal changes nothing.
    fn add(&mut self, hash: Hash, budget: &dyn Budget) -> Result<(), Refusal>;
    fn delete(&mut self, hash: Hash) -> bool;
    /// Moves entries to earlier layers and frees those it empties. Tells whether anything changed.
    fn compact(&mut self) -> bool;

    #[inline(always)]
    fn prefetch_batch(&self, layer: usize, batch: Batch<'_>) {
        if self.array(layer).len() > CACHED_BYTES {
            for (_, hash) in batch.iter() {
                self.prefetch(layer, hash);
            }
        }
    }

    #[inline(always)]
    fn prefetch_all(&self, batch: Batch<'_>) {
        (0..self.layer_count()).for_each(|layer| self.prefetch_batch(layer, batch));
    }

    #[inline(always)]
    fn has(&self, hash: Hash) -> bool {
        (0..self.layer_count())
            .rev()
            .any(|layer| self.layer_has(layer, hash))
    }

    fn find(&self, batch: Batch<'_>) -> Mask {
        if let [hash] = *batch.hashes {
            // One item has no others to overlap its cache misses with, so it does so across layers.
            self.prefetch_all(batch);
            return batch.items & Mask::from(self.has(hash));
        }
        let mut absent = batch;
        for layer in (0..self.layer_count()).rev() {
            self.prefetch_batch(layer, absent);
            absent.items &= !absent.select(|hash| self.layer_has(layer, hash));
            if absent.items == 0 {
                break;
            }
        }
        batch.items & !absent.items
    }

    fn add_batch(&mut self, batch: Batch<'_>, only_absent: bool, budget: &dyn Budget) -> Written {
        let layers_before = self.layer_count();
        let mut added = Written::default();
        match only_absent {
            true => self.prefetch_all(batch),
            false => self.prefetch_batch(layers_before - 1, batch),
        }
        if batch.hashes.len() > 1 && self.array(layers_before - 1).len() > CACHED_BYTES {
            batch
                .iter()
                .for_each(|(_, hash)| self.prefetch_eviction(layers_before - 1, hash));
        }
        for (i, hash) in batch.iter() {
            if only_absent && self.has(hash) {
                continue;
            }
            match self.add(hash, budget) {
                Ok(()) => added.ones |= 1 << i,
                Err(Refusal::Full) => added.without_room |= 1 << i,
                Err(refusal) => {
                    added.stop = Some((i, refusal));
                    break;
                }
            }
        }
        // Entries move with any write.
        added.change = Change::Rewritten.when(added.ones != 0);
        added.layers_added = (self.layer_count() - layers_before) as u32;
        added
    }
}

#[derive(Debug)]
pub enum Body {
    Native(Native),
    RedisBloom(RedisBloom),
}

macro_rules! with_body {
    ($body:expr, |$layers:ident| $action:expr) => {
        match $body {
            Body::Native($layers) => $action,
            Body::RedisBloom($layers) => $action,
        }
    };
}

#[derive(Debug)]
pub struct CuckooFilter {
    pub body: Body,
    /// Adds less deletes.
    pub items: u64,
    /// Deletes since the last compaction.
    pub deletes: u64,
}

impl CuckooFilter {
    /// An empty filter. The settings must be valid.
    pub fn new(blueprint: Blueprint, budget: &dyn Budget) -> Result<Self, Refusal> {
        let Blueprint {
            settings,
            capacity,
            rate,
        } = blueprint;
        let body = match rate {
            Some(rate) => Body::Native(Native::new(settings, capacity, rate, budget)?),
            None => Body::RedisBloom(RedisBloom::new(settings, capacity, budget)?),
        };
        Ok(Self::from_parts(body, 0, 0))
    }

    pub fn from_parts(body: Body, items: u64, deletes: u64) -> Self {
        Self {
            body,
            items,
            deletes,
        }
    }

    pub fn settings(&self) -> Settings {
        with_body!(&self.body, |layers| layers.settings)
    }

    #[inline]
    pub fn layer_count(&self) -> usize {
        with_body!(&self.body, |layers| layers.layer_count())
    }

    /// The first layer's bucket count.
    pub fn buckets(&self) -> u64 {
        match &self.body {
            Body::Native(native) => native.tables[0].geometry.rows,
            Body::RedisBloom(redisbloom) => redisbloom.layers[0].buckets,
        }
    }

    pub fn bytes(&self) -> u64 {
        let arrays = with_body!(&self.body, |layers| layers.bytes());
        FILTER_BYTES + LAYER_BYTES * self.layer_count() as u64 + arrays
    }

    /// At least how many times the item was added and not deleted.
    pub fn count_hashed(&self, hash: Hash) -> u64 {
        with_body!(&self.body, |layers| {
            let counts = (0..layers.layer_count()).map(|layer| layers.count_in_layer(layer, hash));
            counts.fold(0, u64::saturating_add)
        })
    }

    /// Adds the batch's items in order, or only those that test absent, and answers 1 for those
    /// that it added.
    #[inline]
    pub fn add(&mut self, batch: Batch<'_>, only_absent: bool, budget: &dyn Budget) -> Written {
        let added = with_body!(&mut self.body, |layers| layers.add_batch(
            batch,
            only_absent,
            budget
        ));
        self.items = self.items.wrapping_add(added.ones.count_ones().into());
        added
    }

    /// Undoes one add of the item, if it tests present.
    pub fn delete(&mut self, hash: Hash) -> bool {
        let deleted = with_body!(&mut self.body, |layers| {
            layers.prefetch_all(Batch::new(&[hash]));
            layers.delete(hash)
        });
        if deleted {
            self.items = self.items.wrapping_sub(1);
            self.deletes = self.deletes.wrapping_add(1);
            if let Body::RedisBloom(redisbloom) = &mut self.body
                && redisbloom.layers.len() > 1
                && self.deletes as f64 > self.items as f64 * 0.1
            {
                redisbloom.compact_layers(false);
                self.deletes = 0;
            }
        }
        deleted
    }

    /// Moves entries to earlier layers, and frees the layers that this empties.
    pub fn compact(&mut self) -> Change {
        let moved = with_body!(&mut self.body, |layers| layers.compact());
        let had_deletes = std::mem::take(&mut self.deletes) > 0;
        Change::Rewritten
            .when(moved)
            .max(Change::BitsSet.when(had_deletes))
    }

    /// The error rate that was asked for. RedisBloom's format has none.
    pub fn requested_rate(&self) -> Option<f64> {
        match &self.body {
            Body::Native(native) => Some(native.rate),
            Body::RedisBloom(_) => None,
        }
    }

    /// Adds less deletes.
    pub fn items(&self) -> u64 {
        self.items
    }

    /// Deletes since the last compaction.
    pub fn deletes(&self) -> u64 {
        self.deletes
    }

    /// At least how many times `item` was added and not deleted.
    pub fn count(&self, item: impl AsRef<[u8]>) -> u64 {
        self.count_hashed(self.hasher().hash(item.as_ref()))
    }
}

impl Filter for CuckooFilter {
    #[inline]
    fn format(&self) -> Format {
        match self.body {
            Body::Native(_) => Format::Native,
            Body::RedisBloom(_) => Format::RedisBloom,
        }
    }

    #[inline]
    fn is_timed(&self) -> bool {
        false
    }
}

impl Hashed for CuckooFilter {
    #[inline]
    fn hasher(&self) -> Hasher {
        match self.body {
            Body::Native(_) => Hasher::Xxh3 { seed: 0 },
            Body::RedisBloom(_) => Hasher::Murmur64,
        }
    }

    #[inline]
    fn find(&self, batch: Batch<'_>, _now_ms: u64) -> Mask {
        with_body!(&self.body, |layers| layers.find(batch))
    }

    #[inline]
    fn add_hashed(&mut self, batch: Batch<'_>, adding: Adding<'_>) -> Written {
        self.add(batch, adding.only_absent, adding.budget)
    }

    fn delete_hashed(&mut self, batch: Batch<'_>) -> Written {
        let ones = batch.select(|hash| self.delete(hash));
        let change = Change::Rewritten.when(ones != 0);
        Written {
            ones,
            change,
            ..Written::default()
        }
    }
}

impl Footprint for CuckooFilter {
    fn measure(&self, meter: &mut impl Meter) {
        match &self.body {
            Body::Native(Native { tables, .. }) => {
                meter.block(tables);
                for table in tables {
                    meter.block(&table.array);
                    meter.opaque(table.side_heap_bytes());
                }
            }
            Body::RedisBloom(RedisBloom { layers, .. }) => {
                meter.block(layers);
                layers.iter().for_each(|layer| meter.block(&layer.array));
            }
        }
    }

    fn relocate(&mut self, relocator: &mut impl Relocator) {
        match &mut self.body {
            Body::Native(Native { tables, .. }) => {
                relocator.many(tables);
                tables
                    .iter_mut()
                    .for_each(|table| relocator.many(&mut table.array));
            }
            Body::RedisBloom(RedisBloom { layers, .. }) => {
                relocator.many(layers);
                layers
                    .iter_mut()
                    .for_each(|layer| relocator.many(&mut layer.array));
            }
        }
    }
}
