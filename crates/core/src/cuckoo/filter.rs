//! The cuckoo filter that users hold, in any of its forms.

use super::layers::{Layers, add_each};
use super::list::List;
use super::plan::{Rules, Spec};
use super::redisbloom::RedisBloomStack;
use super::settings::CuckooSettings;
use super::stack::Stack;
use super::table::Table;
use super::{compaction, v1};
use crate::base::{
    Adding, Answers, Batch, Change, Filter, Footprint, Format, Hash, Hashed, Hasher, Item, Mask,
    Meter, Outcome, PAGE_BYTES, Refusal, Relocator, Unlimited, Written, edit, is_zero,
};

#[derive(Debug)]
pub enum Body {
    /// A native filter of few items.
    List(List),
    /// Any other native filter.
    Stack(Stack),
    RedisBloom(RedisBloomStack),
}

macro_rules! with_layers {
    ($body:expr, |$layers:ident| $action:expr) => {
        match $body {
            Body::List($layers) => $action,
            Body::Stack($layers) => $action,
            Body::RedisBloom($layers) => $action,
        }
    };
}

impl Body {
    /// Adds one item to a filter that may have to stop being a list for it.
    #[inline(always)]
    fn add_one(&mut self, hash: Hash, adding: Adding<'_>) -> Result<bool, Refusal> {
        if let Self::List(list) = self
            && list.is_full()
            && !(adding.only_absent && list.count(hash) > 0)
        {
            let mut stack = list.to_stack(adding.budget)?;
            stack.add(&stack.probe(hash), adding.budget)?;
            *self = Self::Stack(stack);
            return Ok(true);
        }
        with_layers!(self, |layers| {
            let probe = layers.prefetched_probe(hash, layers.oldest_read(adding));
            layers.add_one(&probe, adding)
        })
    }
}

/// A set that can delete items, and grows as they come. It never misses an item that it holds, and
/// takes an absent one for present at most at its error rate.
///
/// ```
/// use stackbloom_core::CuckooFilter;
///
/// let mut sessions = CuckooFilter::builder(1000).error_rate(0.001).build()?;
/// sessions.insert("alice")?;
/// sessions.insert("alice")?;
/// assert!(sessions.insert_if_absent("bob")?);
/// assert_eq!(sessions.contains_all(["alice", "bob", "carol"]).count_yes(), 2);
///
/// // Each delete undoes one add.
/// assert!(sessions.remove("alice"));
/// assert_eq!(sessions.count("alice"), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct CuckooFilter {
    pub(crate) body: Body,
    items: u64,
    deletes: u64,
}

/// The circumstances of an add that only the allocator limits.
fn unlimited(only_absent: bool) -> Adding<'static> {
    Adding {
        now_ms: 0,
        only_absent,
        stop_when_full: false,
        budget: &Unlimited,
    }
}

impl CuckooFilter {
    pub(crate) fn from_parts(body: Body, items: u64, deletes: u64) -> Self {
        Self {
            body,
            items,
            deletes,
        }
    }

    /// Adds an item. Every add counts, also of an item that is present. A refusal changes nothing.
    #[inline]
    pub fn insert(&mut self, item: impl AsRef<[u8]>) -> Result<(), Refusal> {
        self.insert_one(item.as_ref(), false).map(drop)
    }

    /// Adds an item unless it tests present, and tells whether it did. An item that was skipped may
    /// have been a false positive, so don't [`remove`](Self::remove) it.
    #[inline]
    pub fn insert_if_absent(&mut self, item: impl AsRef<[u8]>) -> Result<bool, Refusal> {
        self.insert_one(item.as_ref(), true)
    }

    fn insert_one(&mut self, item: &[u8], only_absent: bool) -> Result<bool, Refusal> {
        let hash = self.hasher().hash(item);
        let added = self.body.add_one(hash, unlimited(only_absent))?;
        self.items = self.items.wrapping_add(added.into());
        Ok(added)
    }

    /// Adds the items in order, which is faster than one at a time. The outcome answers yes for
    /// each that was added, and tells of any that were refused.
    pub fn insert_all(&mut self, items: impl IntoIterator<Item: Item>) -> Outcome {
        self.add_items(items, unlimited(false))
    }

    /// Whether the item may be present. No is always right.
    #[inline]
    pub fn contains(&self, item: impl AsRef<[u8]>) -> bool {
        self.find(Batch::new(&[self.hasher().hash(item.as_ref())]), 0) != 0
    }

    /// Whether each of the items may be present, which is faster than one at a time.
    pub fn contains_all(&self, items: impl IntoIterator<Item: Item>) -> Answers {
        self.find_items(items, 0)
    }

    /// At least how many times the item was added and not removed.
    pub fn count(&self, item: impl AsRef<[u8]>) -> u64 {
        let hash = self.hasher().hash(item.as_ref());
        with_layers!(&self.body, |layers| layers.count(hash))
    }

    /// Undoes one add of the item, and tells whether it tested present. Remove only what was added:
    /// a false positive takes another item with it.
    pub fn remove(&mut self, item: impl AsRef<[u8]>) -> bool {
        self.delete(self.hasher().hash(item.as_ref()))
    }

    fn delete(&mut self, hash: Hash) -> bool {
        let deleted = with_layers!(&mut self.body, |layers| layers
            .delete(&layers.prefetched_probe(hash, 0)));
        if deleted {
            self.items = self.items.wrapping_sub(1);
            self.deletes = self.deletes.wrapping_add(1);
            // RedisBloom compacts by itself once the deletes are a tenth of the items.
            if let Body::RedisBloom(stack) = &mut self.body
                && stack.layers.len() > 1
                && self.deletes as f64 > self.items as f64 * 0.1
            {
                stack.compact(false);
                self.deletes = 0;
            }
        }
        deleted
    }

    /// Moves entries to earlier layers, and frees the layers that this empties.
    ///
    /// A filter that release 0.1.0 made is compacted as that release did it, which a replay of its
    /// log needs, and which can leave it larger and slower. [`Self::rebuild`] never does.
    pub fn compact(&mut self) -> Change {
        match &mut self.body {
            Body::Stack(Stack { spec, tables }) if spec.rules == Rules::V1 => {
                let moved = v1::compaction::compact(tables, spec.settings.max_iterations);
                self.compacted(moved)
            }
            _ => self.rebuild(),
        }
    }

    /// Compacts a filter of any format. It never gets larger, and a native one ends at about the
    /// size and speed of a new one with the same items.
    pub fn rebuild(&mut self) -> Change {
        let moved = match &mut self.body {
            Body::List(_) => false,
            Body::RedisBloom(stack) => stack.compact(true),
            Body::Stack(stack) => {
                let moved = compaction::compact(stack);
                let list = List::from_stack(stack);
                list.map(|list| self.body = Body::List(list)).is_some() || moved
            }
        };
        self.compacted(moved)
    }

    /// Whether [`Self::rebuild`] and [`Self::compact`] leave different bytes, so that a log must
    /// record which one ran.
    pub fn rebuild_differs(&self) -> bool {
        self.spec().is_some_and(|spec| spec.rules == Rules::V1)
    }

    fn compacted(&mut self, moved: bool) -> Change {
        let had_deletes = std::mem::take(&mut self.deletes) > 0;
        let rewritten = Change::Rewritten.when(moved);
        rewritten.max(Change::BitsSet.when(had_deletes))
    }

    /// Makes the filter as it was when new. This needs no memory.
    pub fn clear(&mut self) -> Change {
        let counted = std::mem::take(&mut self.items) | std::mem::take(&mut self.deletes) != 0;
        let had_grown = self.layer_count() > 1;
        let had_contents = match &mut self.body {
            Body::List(list) => !std::mem::take(&mut list.keys).is_empty(),
            Body::RedisBloom(stack) => {
                edit(&mut stack.layers, 0, |layers| layers.truncate(1));
                zero(&mut stack.layers[0].array)
            }
            Body::Stack(stack) => match List::new(stack.spec, stack.tables[0].plan()) {
                Some(list) => {
                    self.body = Body::List(list);
                    true
                }
                None => {
                    stack.truncate(1);
                    let table = &mut stack.tables[0];
                    let old =
                        std::mem::replace(table, Table::planned(table.plan(), stack.spec.rules));
                    let had_entries = old.entries > 0 || old.bytes() != table.bytes();
                    table.slots = old.slots;
                    zero(&mut table.slots.array) || had_entries
                }
            },
        };
        Change::Rewritten.when(counted || had_grown || had_contents)
    }

    /// The specification of a native filter.
    #[inline]
    pub(crate) fn spec(&self) -> Option<&Spec> {
        match &self.body {
            Body::List(List { spec, .. }) | Body::Stack(Stack { spec, .. }) => Some(spec),
            Body::RedisBloom(_) => None,
        }
    }

    /// The error rate that was asked for. RedisBloom's format has none.
    pub fn requested_rate(&self) -> Option<f64> {
        self.spec().map(|spec| spec.rate)
    }

    /// The bucket size, the most evictions and the expansion.
    pub fn settings(&self) -> CuckooSettings {
        with_layers!(&self.body, |layers| layers.settings())
    }

    /// How many layers the filter has. A list counts as its first.
    #[inline]
    pub fn layer_count(&self) -> usize {
        with_layers!(&self.body, |layers| layers.layer_count())
    }

    /// The first layer's bucket count.
    pub fn buckets(&self) -> u64 {
        with_layers!(&self.body, |layers| layers.buckets())
    }

    /// The filter's size, which is the same on every platform.
    pub fn bytes(&self) -> u64 {
        with_layers!(&self.body, |layers| layers.bytes())
    }

    /// Adds less deletes.
    pub fn items(&self) -> u64 {
        self.items
    }

    /// Deletes since the last compaction.
    pub fn deletes(&self) -> u64 {
        self.deletes
    }
}

/// Clears an array without touching its unused pages. Tells whether it held anything.
fn zero(array: &mut [u8]) -> bool {
    let used = array.chunks_mut(PAGE_BYTES).filter(|page| !is_zero(page));
    used.map(|page| page.fill(0)).count() > 0
}

impl Filter for CuckooFilter {
    #[inline]
    fn format(&self) -> Format {
        self.spec().map_or(Format::RedisBloom, |_| Format::Native)
    }

    #[inline]
    fn is_timed(&self) -> bool {
        false
    }
}

impl Hashed for CuckooFilter {
    #[inline]
    fn hasher(&self) -> Hasher {
        let native = |spec: &Spec| Hasher::Xxh3 { seed: spec.seed };
        self.spec().map_or(Hasher::Murmur64, native)
    }

    #[inline]
    fn find(&self, batch: Batch<'_>, _now_ms: u64) -> Mask {
        with_layers!(&self.body, |layers| layers.find(batch))
    }

    #[inline]
    fn add_hashed(&mut self, batch: Batch<'_>, adding: Adding<'_>) -> Written {
        let layers_before = self.layer_count();
        let is_single = batch.hashes.len() == 1;
        let mut written = match &mut self.body {
            Body::Stack(stack) if !is_single => stack.add_batch(batch, adding),
            Body::RedisBloom(stack) if !is_single => stack.add_batch(batch, adding),
            body => add_each(batch.items, adding, |i| {
                body.add_one(batch.hashes[i], adding)
            }),
        };
        written.layers_added = (self.layer_count() - layers_before) as u32;
        self.items = self.items.wrapping_add(written.ones.count_ones().into());
        written
    }

    fn delete_hashed(&mut self, batch: Batch<'_>) -> Written {
        let ones = batch.select(|hash| self.delete(hash));
        Written {
            ones,
            change: Change::Rewritten.when(ones != 0),
            ..Written::default()
        }
    }
}

impl Footprint for CuckooFilter {
    fn measure(&self, meter: &mut impl Meter) {
        match &self.body {
            Body::List(list) => meter.block(&list.keys),
            Body::Stack(Stack { tables, .. }) => {
                meter.block(tables);
                let arrays = tables.iter().flat_map(Table::arrays);
                arrays.for_each(|array| meter.block(array));
            }
            Body::RedisBloom(RedisBloomStack { layers, .. }) => {
                meter.block(layers);
                layers.iter().for_each(|layer| meter.block(&layer.array));
            }
        }
    }

    fn relocate(&mut self, relocator: &mut impl Relocator) {
        match &mut self.body {
            Body::List(list) => relocator.many(&mut list.keys),
            Body::Stack(Stack { tables, .. }) => {
                relocator.many(tables);
                let arrays = tables.iter_mut().flat_map(Table::arrays_mut);
                arrays.for_each(|array| relocator.many(array));
            }
            Body::RedisBloom(RedisBloomStack { layers, .. }) => {
                relocator.many(layers);
                let arrays = layers.iter_mut().map(|layer| &mut layer.array);
                arrays.for_each(|array| relocator.many(array));
            }
        }
    }
}
