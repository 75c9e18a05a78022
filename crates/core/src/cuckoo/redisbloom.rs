//! RedisBloom's cuckoo filter, slot for slot: one-byte fingerprints in power-of-two tables.

use super::layers::Layers;
use super::settings::{CuckooSettings, LAYER_BYTES, MAX_LAYERS, filter_bytes};
use crate::base::{Budget, Hash, Refusal, claim, edit, prefetch};

/// RedisBloom indexes slots with 32 bits, and loses items in a larger layer.
const MAX_LAYER_BYTES: u64 = 1 << 32;

pub const EMPTY: u8 = 0;

pub const FINGERPRINT_BITS: u32 = 8;

#[derive(Debug)]
pub struct RedisBloomStack {
    pub settings: CuckooSettings,
    /// Oldest first, and at least one.
    pub layers: Box<[ByteTable]>,
}

/// One layer: a byte for each slot.
#[derive(Debug)]
pub struct ByteTable {
    /// A power of two.
    pub buckets: u64,
    pub array: Box<[u8]>,
}

/// A fingerprint, and a number whose low bits are one of its buckets in any layer.
#[derive(Clone, Copy)]
pub struct Entry {
    fingerprint: u8,
    bucket: u64,
}

impl Entry {
    #[inline(always)]
    fn other_bucket(self) -> u64 {
        self.bucket ^ (u64::from(self.fingerprint) * 0x5bd1_e995)
    }
}

impl ByteTable {
    #[inline(always)]
    fn start(&self, bucket: u64, size: u8) -> usize {
        (bucket & (self.buckets - 1)) as usize * usize::from(size)
    }

    #[inline(always)]
    fn bucket(&self, bucket: u64, size: u8) -> &[u8] {
        &self.array[self.start(bucket, size)..][..size.into()]
    }

    /// Writes `new` over the first `old` in one bucket.
    #[inline(always)]
    fn replace_in(&mut self, bucket: u64, size: u8, old: u8, new: u8) -> bool {
        let start = self.start(bucket, size);
        let mut slots = self.array[start..][..size.into()].iter_mut();
        slots
            .find(|slot| **slot == old)
            .map(|slot| *slot = new)
            .is_some()
    }

    /// Writes `new` over the first `old` in the entry's two buckets.
    #[inline(always)]
    fn replace(&mut self, entry: Entry, size: u8, old: u8, new: u8) -> bool {
        self.replace_in(entry.bucket, size, old, new)
            || self.replace_in(entry.other_bucket(), size, old, new)
    }

    #[inline(always)]
    fn insert(&mut self, entry: Entry, size: u8) -> bool {
        self.replace(entry, size, EMPTY, entry.fingerprint)
    }

    /// Makes room by moving fingerprints on. If that fails, everything is put back.
    fn evict(&mut self, mut carried: Entry, settings: CuckooSettings) -> bool {
        let size = settings.bucket_size;
        let swap = |table: &mut Self, carried: &mut Entry, step: u16| {
            let victim = table.start(carried.bucket, size) + usize::from(step % u16::from(size));
            std::mem::swap(&mut table.array[victim], &mut carried.fingerprint);
        };
        for step in 0..settings.max_iterations {
            swap(self, &mut carried, step);
            carried.bucket = carried.other_bucket();
            if self.replace_in(carried.bucket, size, EMPTY, carried.fingerprint) {
                return true;
            }
        }
        for step in (0..settings.max_iterations).rev() {
            carried.bucket = carried.other_bucket();
            swap(self, &mut carried, step);
        }
        false
    }
}

pub fn first_buckets(settings: CuckooSettings, capacity: u64) -> u64 {
    (capacity / u64::from(settings.bucket_size)).next_power_of_two()
}

/// The buckets of the layer that follows `layers` others, of which the newest has `buckets`.
pub fn next_buckets(settings: CuckooSettings, buckets: u64, layers: usize) -> Result<u64, Refusal> {
    match settings.expansion {
        0 => Err(Refusal::Full),
        _ if layers == MAX_LAYERS => Err(Refusal::TooManyLayers),
        expansion => Ok(buckets * u64::from(expansion)),
    }
}

/// The length of a layer's array, if a layer can have that many buckets.
pub fn layer_bytes(settings: CuckooSettings, buckets: u64) -> Result<u64, Refusal> {
    let bytes = buckets.saturating_mul(settings.bucket_size.into());
    let is_possible = buckets.is_power_of_two() && bytes <= MAX_LAYER_BYTES;
    is_possible.then_some(bytes).ok_or(Refusal::CannotGrow)
}

/// About how many items a layer of `slots` holds when an add first fails, which makes the filter
/// grow or refuse. Real filters differ by a tenth, and by more with buckets of 1 or 2.
pub fn newest_layer_capacity(settings: CuckooSettings, slots: u64) -> u64 {
    // Measured with 20 iterations, on 2^8 to 2^20 slots: the load of 256 slots, and the factor for
    // each doubling, which gives more adds the chance to fail.
    let (load, factor): (f64, f64) = match settings.bucket_size {
        1 => (0.53, 0.964),
        2 => (0.76, 0.947),
        3 => (0.89, 0.986),
        4..8 => (0.92, 0.987),
        8..16 => (0.96, 0.992),
        _ => (0.98, 0.994),
    };
    let doublings = slots.ilog2().saturating_sub(8);
    libm::ceil(slots as f64 * load * libm::pow(factor, doublings.into())) as u64
}

/// The same for a layer that has a successor. Adds try its free slots too, and were measured to
/// fill about 70% of them.
pub fn older_layer_capacity(settings: CuckooSettings, slots: u64) -> u64 {
    slots - (slots - newest_layer_capacity(settings, slots)) * 3 / 10
}

impl RedisBloomStack {
    pub fn new(
        settings: CuckooSettings,
        capacity: u64,
        budget: &dyn Budget,
    ) -> Result<Self, Refusal> {
        let layers = Box::default();
        let mut filter = Self { settings, layers };
        filter.push_layer(first_buckets(settings, capacity), budget)?;
        Ok(filter)
    }

    /// The buckets of the layer that follows the newest.
    pub fn next_buckets(&self) -> Result<u64, Refusal> {
        let count = self.layers.len();
        next_buckets(self.settings, self.layers[count - 1].buckets, count)
    }

    fn push_layer(&mut self, buckets: u64, budget: &dyn Budget) -> Result<(), Refusal> {
        let bytes = layer_bytes(self.settings, buckets)?;
        let array = claim(budget, self.bytes() + LAYER_BYTES, bytes)?;
        edit(&mut self.layers, 1, |layers| {
            layers.push(ByteTable { buckets, array })
        });
        Ok(())
    }

    /// Moves fingerprints to earlier layers, from the newest layer down, and drops the last layer
    /// when it is emptied. It stops at a layer that it cannot empty, unless `past_failures`.
    /// Tells whether anything changed.
    pub fn compact(&mut self, past_failures: bool) -> bool {
        let (size, mut changed) = (self.settings.bucket_size, false);
        for index in (1..self.layers.len()).rev() {
            let (earlier, rest) = self.layers.split_at_mut(index);
            let mut emptied = true;
            for (bucket, slots) in (0..).zip(rest[0].array.chunks_mut(size.into())) {
                for slot in slots.iter_mut().filter(|slot| **slot != EMPTY) {
                    let fingerprint = *slot;
                    let entry = Entry {
                        fingerprint,
                        bucket,
                    };
                    if earlier.iter_mut().any(|layer| layer.insert(entry, size)) {
                        (*slot, changed) = (EMPTY, true);
                    } else {
                        emptied = false;
                    }
                }
            }
            if emptied && rest.len() == 1 {
                edit(&mut self.layers, 0, |layers| drop(layers.pop()));
                changed = true;
            }
            if !emptied && !past_failures {
                break;
            }
        }
        changed
    }

    #[inline(always)]
    fn matches(&self, layer: usize, entry: &Entry) -> u64 {
        let slots = &self.layers[layer];
        let size = self.settings.bucket_size;
        let first = slots.bucket(entry.bucket, size);
        let second = slots.bucket(entry.other_bucket(), size);
        let matches = |slot: &u8| u64::from(*slot == entry.fingerprint);
        match (first, second) {
            // The default bucket size, without a loop.
            ([a, b], [c, d]) => matches(a) + matches(b) + matches(c) + matches(d),
            _ => first.iter().chain(second).map(matches).sum(),
        }
    }
}

impl Layers for RedisBloomStack {
    type Probe = Entry;

    #[inline(always)]
    fn probe(&self, hash: Hash) -> Entry {
        Entry {
            fingerprint: (hash.lo % 255 + 1) as u8,
            bucket: hash.lo,
        }
    }

    fn settings(&self) -> CuckooSettings {
        self.settings
    }

    fn buckets(&self) -> u64 {
        self.layers[0].buckets
    }

    #[inline]
    fn layer_count(&self) -> usize {
        self.layers.len()
    }

    #[inline]
    fn array(&self, layer: usize) -> &[u8] {
        &self.layers[layer].array
    }

    fn bytes(&self) -> u64 {
        filter_bytes(self.layers.iter().map(|layer| layer.array.len() as u64))
    }

    #[inline(always)]
    fn prefetch(&self, layer: usize, entry: &Entry) {
        let slots = &self.layers[layer];
        for bucket in [entry.bucket, entry.other_bucket()] {
            prefetch(&slots.array, slots.start(bucket, self.settings.bucket_size));
        }
    }

    #[inline(always)]
    fn layer_has(&self, layer: usize, entry: &Entry) -> bool {
        self.matches(layer, entry) > 0
    }

    fn count_in_layer(&self, layer: usize, entry: &Entry) -> u64 {
        self.matches(layer, entry)
    }

    #[inline(always)]
    fn add(&mut self, &entry: &Entry, budget: &dyn Budget) -> Result<(), Refusal> {
        let settings = self.settings;
        loop {
            let mut newest_first = self.layers.iter_mut().rev();
            if newest_first.any(|layer| layer.insert(entry, settings.bucket_size)) {
                return Ok(());
            }
            let newest = self.layers.len() - 1;
            if self.layers[newest].evict(entry, settings) {
                return Ok(());
            }
            self.push_layer(self.next_buckets()?, budget)?;
        }
    }

    fn delete(&mut self, &entry: &Entry) -> bool {
        let size = self.settings.bucket_size;
        let mut newest_first = self.layers.iter_mut().rev();
        newest_first.any(|layer| layer.replace(entry, size, entry.fingerprint, EMPTY))
    }
}
