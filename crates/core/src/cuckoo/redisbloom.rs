//! RedisBloom's cuckoo filter, slot for slot: one-byte fingerprints in power-of-two tables.

use super::{Layered, MAX_LAYERS, Settings};
use crate::base::{Budget, Hash, Refusal, claim, edit, prefetch};

/// RedisBloom indexes slots with 32 bits, and loses items in a larger layer.
const MAX_LAYER_BYTES: u64 = 1 << 32;

const EMPTY: u8 = 0;

#[derive(Debug)]
pub struct RedisBloom {
    pub settings: Settings,
    /// Oldest first, and at least one.
    pub layers: Box<[Slots]>,
}

#[derive(Debug)]
pub struct Slots {
    /// A power of two.
    pub buckets: u64,
    pub array: Box<[u8]>,
}

/// A fingerprint, and a number whose low bits are one of its buckets in any layer.
#[derive(Clone, Copy)]
struct Entry {
    fingerprint: u8,
    bucket: u64,
}

impl Entry {
    #[inline(always)]
    fn of(hash: Hash) -> Self {
        Self {
            fingerprint: (hash.lo % 255 + 1) as u8,
            bucket: hash.lo,
        }
    }

    #[inline(always)]
    fn other_bucket(self) -> u64 {
        self.bucket ^ (u64::from(self.fingerprint) * 0x5bd1_e995)
    }
}

impl Slots {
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
    fn evict(&mut self, mut carried: Entry, settings: Settings) -> bool {
        let size = settings.bucket_size;
        let swap = |slots: &mut Self, carried: &mut Entry, step: u16| {
            let victim = slots.start(carried.bucket, size) + usize::from(step % u16::from(size));
            std::mem::swap(&mut slots.array[victim], &mut carried.fingerprint);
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

impl RedisBloom {
    pub fn new(settings: Settings, capacity: u64, budget: &dyn Budget) -> Result<Self, Refusal> {
        let buckets = (capacity / u64::from(settings.bucket_size)).next_power_of_two();
        let layers = Box::default();
        let mut filter = Self { settings, layers };
        filter.push_layer(buckets, budget)?;
        Ok(filter)
    }

    /// The length of a layer's array, if a layer can have that many buckets.
    pub fn layer_bytes(settings: Settings, buckets: u64) -> Option<u64> {
        let bytes = buckets.checked_mul(settings.bucket_size.into())?;
        (buckets.is_power_of_two() && bytes <= MAX_LAYER_BYTES).then_some(bytes)
    }

    fn push_layer(&mut self, buckets: u64, budget: &dyn Budget) -> Result<(), Refusal> {
        let bytes = Self::layer_bytes(self.settings, buckets).ok_or(Refusal::CannotGrow)?;
        let array = claim(budget, self.bytes(), bytes)?;
        edit(&mut self.layers, 1, |layers| {
            layers.push(Slots { buckets, array })
        });
        Ok(())
    }

    /// Moves fingerprints to earlier layers, from the newest layer down, and drops the last layer
    /// when it is emptied. Tells whether anything changed.
    pub fn compact_layers(&mut self, past_failures: bool) -> bool {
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
    fn matches(&self, layer: usize, hash: Hash) -> u64 {
        let (slots, entry) = (&self.layers[layer], Entry::of(hash));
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

impl Layered for RedisBloom {
    #[inline]
    fn layer_count(&self) -> usize {
        self.layers.len()
    }

    #[inline]
    fn array(&self, layer: usize) -> &[u8] {
        &self.layers[layer].array
    }

    fn bytes(&self) -> u64 {
        self.layers
            .iter()
            .map(|layer| layer.array.len() as u64)
            .sum()
    }

    #[inline(always)]
    fn prefetch(&self, layer: usize, hash: Hash) {
        let (slots, entry) = (&self.layers[layer], Entry::of(hash));
        for bucket in [entry.bucket, entry.other_bucket()] {
            prefetch(&slots.array, slots.start(bucket, self.settings.bucket_size));
        }
    }

    #[inline(always)]
    fn layer_has(&self, layer: usize, hash: Hash) -> bool {
        self.matches(layer, hash) > 0
    }

    fn count_in_layer(&self, layer: usize, hash: Hash) -> u64 {
        self.matches(layer, hash)
    }

    #[inline(always)]
    fn add(&mut self, hash: Hash, budget: &dyn Budget) -> Result<(), Refusal> {
        let (entry, settings) = (Entry::of(hash), self.settings);
        loop {
            let mut newest_first = self.layers.iter_mut().rev();
            if newest_first.any(|layer| layer.insert(entry, settings.bucket_size)) {
                return Ok(());
            }
            let count = self.layers.len();
            let newest = &mut self.layers[count - 1];
            if newest.evict(entry, settings) {
                return Ok(());
            }
            match settings.expansion {
                0 => return Err(Refusal::Full),
                _ if count == MAX_LAYERS => return Err(Refusal::TooManyLayers),
                expansion => {
                    let buckets = newest.buckets * u64::from(expansion);
                    self.push_layer(buckets, budget)?;
                }
            }
        }
    }

    fn delete(&mut self, hash: Hash) -> bool {
        let (entry, size) = (Entry::of(hash), self.settings.bucket_size);
        let mut newest_first = self.layers.iter_mut().rev();
        newest_first.any(|layer| layer.replace(entry, size, entry.fingerprint, EMPTY))
    }

    fn compact(&mut self) -> bool {
        self.compact_layers(true)
    }
}
