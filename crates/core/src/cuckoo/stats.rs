//! Figures about a cuckoo filter.

use super::filter::{Body, CuckooFilter};
use super::plan::{Plan, Planner};
use super::redisbloom::{self, EMPTY, RedisBloomStack};
use super::table::Table;

/// RedisBloom's format does not count items by layer, so this many slots of each are looked at.
/// That gives the load to within about 0.01.
const SAMPLED_SLOTS: usize = 8192;

/// Figures about a whole [`CuckooFilter`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CuckooStats {
    /// The capacity that a native filter was made with, or the first layer's slots in RedisBloom's
    /// format.
    pub initial_capacity: u64,
    /// How many distinct items the layers hold before the filter grows or is full. In RedisBloom's
    /// format that depends on chance, and this is an estimate.
    pub capacity: u64,
    /// Adds less deletes.
    pub items: u64,
    /// How many layers it has.
    pub layers: u64,
    /// Its size.
    pub bytes: u64,
    /// Whether it was made with a seed.
    pub seeded: bool,
    /// Whether it is still a list, and has not allocated its first layer.
    pub sparse: bool,
    /// How often an absent item tests present now.
    pub estimated_error_rate: f64,
    /// The size of the layer that it would add, if it can grow.
    pub next_layer_bytes: Option<u64>,
    /// The records for entries that found no slot. Many of them make lookups slow.
    pub stashed: u64,
    /// The records that count further adds of items that are present.
    pub repeated: u64,
}

/// Figures about one layer of a [`CuckooFilter`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CuckooLayerStats {
    /// How many entries it holds when full. In RedisBloom's format, this is an estimate.
    pub capacity: u64,
    /// Its entries, without repeats that take no slot. In RedisBloom's format, this is an estimate
    /// for a large layer.
    pub items: u64,
    /// Its size.
    pub bytes: u64,
    /// The width of its fingerprints.
    pub fingerprint_bits: u32,
    /// How often an absent item tests present in it now.
    pub estimated_error_rate: f64,
}

impl CuckooFilter {
    /// Figures about the whole filter. The time depends only on the number of layers.
    pub fn stats(&self) -> CuckooStats {
        let layers = self.layer_stats();
        let byte_len = |plan: Plan| plan.geometry.byte_len();
        let (initial_capacity, next_layer_bytes, tables): (_, _, &[Table]) = match &self.body {
            Body::List(list) => {
                let next = Planner::after(list.spec, list.plan(), []).grow();
                (layers[0].capacity, next.map(byte_len), &[])
            }
            Body::Stack(stack) => (
                layers[0].capacity,
                stack.next_plan().map(byte_len),
                &stack.tables,
            ),
            Body::RedisBloom(stack) => {
                let bytes = |buckets| redisbloom::layer_bytes(stack.settings, buckets);
                (layers[0].bytes, stack.next_buckets().and_then(bytes), &[])
            }
        };
        let all_right: f64 = layers
            .iter()
            .map(|layer| libm::log1p(-layer.estimated_error_rate))
            .sum();
        CuckooStats {
            initial_capacity,
            capacity: layers.iter().map(|layer| layer.capacity).sum(),
            items: self.items(),
            layers: layers.len() as u64,
            bytes: self.bytes(),
            seeded: self.spec().is_some_and(|spec| spec.seed != 0),
            sparse: matches!(self.body, Body::List(_)),
            estimated_error_rate: libm::expm1(all_right).abs(),
            next_layer_bytes: next_layer_bytes.ok(),
            stashed: tables.iter().map(|table| table.stash.shape.records).sum(),
            repeated: tables.iter().map(|table| table.repeats.shape.records).sum(),
        }
    }

    /// Figures about each layer, oldest first. A list stands for the first layer.
    pub fn layer_stats(&self) -> Vec<CuckooLayerStats> {
        let native = |plan: Plan, items, bytes| CuckooLayerStats {
            capacity: plan.capacity,
            items,
            bytes,
            fingerprint_bits: plan.geometry.bits.into(),
            estimated_error_rate: plan.geometry.error_rate(items).min(1.0),
        };
        match &self.body {
            Body::List(list) => {
                let (items, bytes) = (list.classes().len() as u64, list.keys.len() as u64);
                vec![native(list.plan(), items, bytes)]
            }
            Body::Stack(stack) => {
                let stats = |table: &Table| native(table.plan(), table.entries, table.bytes());
                stack.tables.iter().map(stats).collect()
            }
            Body::RedisBloom(stack) => {
                let layers = 0..stack.layers.len();
                layers.map(|layer| sampled(stack, layer)).collect()
            }
        }
    }

    /// Whether the filter does not grow, and holds at least 90% of its capacity.
    #[inline]
    pub fn is_near_full(&self) -> bool {
        if self.settings().expansion > 0 {
            return false;
        }
        let (held, capacity) = match &self.body {
            Body::List(list) => (self.items(), list.plan().capacity),
            Body::Stack(stack) => (stack.tables[0].entries, stack.tables[0].capacity),
            Body::RedisBloom(stack) => (self.items(), redisbloom_capacity(stack, 0)),
        };
        held.saturating_mul(10) >= capacity * 9
    }

    /// What a list will allocate when it becomes the first layer.
    pub fn deferred_bytes(&self) -> Option<u64> {
        match &self.body {
            Body::List(list) => Some(list.plan().geometry.byte_len()),
            _ => None,
        }
    }
}

fn redisbloom_capacity(stack: &RedisBloomStack, layer: usize) -> u64 {
    let slots = stack.layers[layer].array.len() as u64;
    match layer + 1 == stack.layers.len() {
        true => redisbloom::newest_layer_capacity(stack.settings, slots),
        false => redisbloom::older_layer_capacity(stack.settings, slots),
    }
}

fn sampled(stack: &RedisBloomStack, layer: usize) -> CuckooLayerStats {
    let (slots, bucket_size) = (&stack.layers[layer].array, stack.settings.bucket_size);
    let sample = &slots[..slots.len().min(SAMPLED_SLOTS)];
    let load = sample.iter().filter(|&&slot| slot != EMPTY).count() as f64 / sample.len() as f64;
    // An absent item meets the entries of two buckets, and there are 255 fingerprints.
    let entries_met = 2.0 * f64::from(bucket_size) * load;
    CuckooLayerStats {
        capacity: redisbloom_capacity(stack, layer),
        items: libm::round(load * slots.len() as f64) as u64,
        bytes: slots.len() as u64,
        fingerprint_bits: redisbloom::FINGERPRINT_BITS,
        estimated_error_rate: 1.0 - libm::pow(254.0 / 255.0, entries_met),
    }
}
