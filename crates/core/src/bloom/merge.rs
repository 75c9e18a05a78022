//! The union of filters that put an item's bits in the same places.
//!
//! The sources' counts bound the union's size from above. If their sum fits, the union is no fuller
//! than adds would have made it. If not, the sources may overlap, and only the bits can tell.
//!
//! Replicas and AOF replays repeat a merge, so the count that it gives is part of the stored format.

use std::collections::BTreeSet;
use std::fmt;

use super::body::{Body, Plain};
use super::filter::{BloomFilter, State, View};
use super::kernel::with_kernel;
use super::layer::{Layer, count_ones};
use super::lines::Lines;
use super::planner;
use super::redisbloom::{Bits, RedisBloomStack};
use super::settings::Settings;
use super::shape::Settable;
use super::sparse::Sparse;
use crate::base::{
    BATCH_ITEMS, Batch, Budget, Filter, Hash, Hashed, LINE_BYTES, PAGE_BYTES, Unlimited, get_ready,
};
use crate::format::v1::limits::MERGE_ESTIMATED_FROM;
use crate::format::v1::sizing::{expected_rate, offered_per_counted};

/// Why filters were not merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeError {
    /// One is a window or a counting filter.
    NotPlain,
    /// One has grown past its first layer.
    Grown,
    /// One is native, and another in RedisBloom's format.
    Format,
    /// They have different seeds or hash functions.
    Hashing,
    /// They were made for different capacities or error rates.
    Geometry,
    /// The union would pass the error rate. It fits if the destination and all the sources are made
    /// with this capacity.
    TooFull(u64),
}

impl fmt::Display for MergeError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::NotPlain => "windows and counting filters can't be merged",
            Self::Grown => "a filter that has grown can't be merged",
            Self::Format => "the filters have different formats",
            Self::Hashing => "the filters have different seeds or hash functions",
            Self::Geometry => "the filters were made for different capacities or error rates",
            Self::TooFull(capacity) => {
                return write!(
                    out,
                    "the union needs a capacity of {capacity} in each filter"
                );
            }
        })
    }
}

impl std::error::Error for MergeError {}

/// The only layer of a filter that can be merged, or the list that stands for it.
enum Mergeable<'a> {
    List(&'a Sparse),
    Native(&'a Layer<Lines>),
    RedisBloom(&'a Layer<Bits>),
}

impl<'a> Mergeable<'a> {
    fn of(filter: &'a BloomFilter) -> Result<Self, MergeError> {
        match filter.view() {
            View::Sparse(sparse) => Ok(Self::List(sparse)),
            View::Plain(plain) if plain.layers.len() == 1 => Ok(Self::Native(&plain.layers[0])),
            View::RedisBloom(stack) if stack.layers.len() == 1 => {
                Ok(Self::RedisBloom(&stack.layers[0]))
            }
            View::Plain(_) | View::RedisBloom(_) => Err(MergeError::Grown),
            View::Counting(_) | View::Window(_) => Err(MergeError::NotPlain),
        }
    }

    fn lines(&self) -> Option<Lines> {
        match self {
            Self::List(sparse) => Some(sparse.planned_shape()),
            Self::Native(layer) => Some(layer.shape),
            Self::RedisBloom(_) => None,
        }
    }
}

impl BloomFilter {
    /// Adds the items of `sources`, and tells whether that changed anything. An error changes
    /// nothing.
    ///
    /// The filters must be plain ones that were made alike, each for the whole union.
    ///
    /// ```
    /// use stackbloom_core::BloomFilter;
    ///
    /// let builder = BloomFilter::builder(0.01, 1000);
    /// let (mut ours, mut theirs) = (builder.build()?, builder.build()?);
    /// theirs.insert("example.com")?;
    /// ours.merge(&[&theirs])?;
    /// assert!(ours.contains("example.com"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn merge(&mut self, sources: &[&Self]) -> Result<bool, MergeError> {
        self.merge_within(sources, &Unlimited)
    }

    /// [`Self::merge`], for a store whose `budget` gets pages ready. A merge is refused no memory.
    pub fn merge_within(
        &mut self,
        sources: &[&Self],
        budget: &dyn Budget,
    ) -> Result<bool, MergeError> {
        self.merge_from(sources, false, budget)
    }

    /// Repeats a merge that was accepted before, perhaps by release 0.1.0, which let a union pass
    /// the error rate a little. Where [`Self::merge`] accepts too, both give the same bytes.
    pub fn merge_replayed(
        &mut self,
        sources: &[&Self],
        budget: &dyn Budget,
    ) -> Result<bool, MergeError> {
        self.merge_from(sources, true, budget)
    }

    fn merge_from(
        &mut self,
        sources: &[&Self],
        replayed: bool,
        budget: &dyn Budget,
    ) -> Result<bool, MergeError> {
        let own = Mergeable::of(self)?;
        let own_lines = own.lines();
        let (mut native, mut redisbloom, mut listed) = (Vec::new(), Vec::new(), Vec::new());
        // Each source is read once, so time and memory follow the filters and not the command.
        let mut seen = BTreeSet::<*const Self>::new();
        for source in sources.iter().filter(|&&source| seen.insert(source)) {
            let other = Mergeable::of(source)?;
            let same_places = match (&own, &other) {
                _ if source.format() != self.format() => return Err(MergeError::Format),
                _ if source.hasher() != self.hasher() => return Err(MergeError::Hashing),
                (Mergeable::RedisBloom(a), Mergeable::RedisBloom(b)) => a.shape == b.shape,
                _ => own_lines == other.lines(),
            };
            match other {
                _ if !same_places => return Err(MergeError::Geometry),
                Mergeable::List(sparse) => listed.extend(sparse.list().hashes()),
                Mergeable::Native(layer) => native.push(layer),
                Mergeable::RedisBloom(layer) => redisbloom.push(layer),
            }
        }
        listed.sort_unstable_by_key(|hash| hash.lo);
        listed.dedup();
        let is_few = self.totals(0).items + (listed.len() as u64) < MERGE_ESTIMATED_FROM;
        if native.is_empty() && redisbloom.is_empty() && is_few {
            return self.add_listed(&listed);
        }
        let unite_native = |settings: &Settings, layer: &mut Layer<Lines>| {
            let changed = unite(layer, &native, &listed, budget, |all, items| {
                native_rate(settings, all, items, replayed)
            })?;
            // An earlier merge may have made a source fuller than its count, which stops at capacity.
            for source in native
                .iter()
                .filter(|it| changed && it.items == it.capacity)
            {
                let highest = planner::highest_merged_rate(settings);
                layer.rate = layer.rate.max(source.rate.min(highest));
            }
            Ok(changed)
        };
        match &mut self.0 {
            State::Dense(body) => match &mut **body {
                Body::Plain(Plain { settings, layers }) => unite_native(settings, &mut layers[0]),
                // This format promises no rate, so a union is held to the load that adds reach.
                Body::RedisBloom(RedisBloomStack { rules, layers }) => {
                    let Layer { capacity, rate, .. } = layers[0];
                    let most = capacity as f64 * offered_per_counted(rate);
                    unite(&mut layers[0], &redisbloom, &listed, budget, |_, items| {
                        (replayed || rules.grows() || items <= most).then_some(rate)
                    })
                }
                Body::Counting(_) | Body::Window(_) => Err(MergeError::NotPlain),
            },
            State::Sparse(sparse) => {
                let (settings, mut layer) = (sparse.settings(), sparse.to_layer());
                unite_native(&settings, &mut layer)?;
                let layers = [layer].into();
                *self = Self::dense(Body::Plain(Plain { settings, layers }));
                Ok(true)
            }
        }
    }

    /// Merges lists by adding their items, which needs no estimate of the union.
    fn add_listed(&mut self, listed: &[Hash]) -> Result<bool, MergeError> {
        let batches = || listed.chunks(BATCH_ITEMS).map(Batch::new);
        let absent = |batch: Batch<'_>| (batch.items & !self.find(batch, 0)).count_ones();
        let new_items: u64 = batches().map(absent).map(u64::from).sum();
        let totals = self.totals(0);
        let counted = totals.items + new_items;
        if counted > totals.capacity {
            return Err(MergeError::TooFull(match self.is_sparse() {
                true => counted,
                false => with_false_positives(counted, self.layers(0)[0].rate),
            }));
        }
        for batch in batches() {
            self.add(batch, 0, &Unlimited);
        }
        Ok(new_items > 0)
    }
}

/// The rate for the first of `layers` to record once it holds the union of them all, which has
/// about `items`. `None` if the filter can't afford it.
///
/// The union's own rate is not enough to go by. A union whose lines happen to be even could then
/// take more items than the average one, and later adds would bring the uneven ones over the rate.
fn native_rate(
    settings: &Settings,
    layers: &[&Layer<Lines>],
    items: f64,
    replayed: bool,
) -> Option<f64> {
    let Layer { shape, rate, .. } = *layers[0];
    let set_in_lines = |page: usize| {
        let (union, _) = union_of_page(layers, page);
        let lines = union.as_chunks::<LINE_BYTES>().0;
        std::array::from_fn::<_, { PAGE_BYTES / LINE_BYTES }, _>(|i| count_ones(&lines[i]) as u32)
    };
    let of_bits = shape.rate_of((0..).flat_map(set_in_lines), shape.rows as usize);
    let union = (of_bits + shape.key.collision_rate(items)).max(expected_rate(shape, items));
    match union <= planner::highest_merged_rate(settings) {
        true => Some(union.max(rate)),
        false => replayed.then_some(rate),
    }
}

/// The most distinct items that layers at `rate` would count as `counted`. A larger layer has fewer
/// false positives, and so needs room for these too.
fn with_false_positives(counted: u64, rate: f64) -> u64 {
    let missed = counted as f64 * rate / (1.0 - rate);
    counted.saturating_add(libm::ceil(missed + 3.0 * libm::sqrt(missed)) as u64)
}

/// The bits that the layers have in one page, and how many of its bytes are in their arrays.
#[inline(always)]
fn union_of_page<S: Settable>(layers: &[&Layer<S>], page: usize) -> ([u8; PAGE_BYTES], usize) {
    let (mut union, start) = ([0; PAGE_BYTES], page * PAGE_BYTES);
    let len = (layers[0].array.view().len() - start).min(PAGE_BYTES);
    for layer in layers {
        let other = layer.array.view().read(start..start + len);
        union.iter_mut().zip(&*other).for_each(|(a, b)| *a |= b);
    }
    (union, len)
}

/// Sets in `target` the bits of `sources` and of the `listed` items, if the union fits.
///
/// If the counts leave that open, `judge` gets all the layers, the target first, and the estimated
/// size of their union. It gives the target's new rate, or refuses.
fn unite<S: Settable>(
    target: &mut Layer<S>,
    sources: &[&Layer<S>],
    listed: &[Hash],
    budget: &dyn Budget,
    judge: impl FnOnce(&[&Layer<S>], f64) -> Option<f64>,
) -> Result<bool, MergeError> {
    let mut of_lists = Layer::planned(target.shape, target.capacity, target.rate);
    let mut sources = sources.to_vec();
    if !listed.is_empty() {
        of_lists.fill_from(listed.iter().copied());
        sources.push(&of_lists);
    }
    let all = [&[&*target], &sources[..]].concat();
    let counts = all.iter().map(|layer| layer.items);
    let (largest, sum) = (counts.clone().max(), counts.fold(0, u64::saturating_add));
    let bits = (8 * target.array.view().len()) as f64;
    if sum > target.capacity {
        let Some(ones) = ones_of_larger_union(&all) else {
            return Ok(false);
        };
        let (ones, capacity) = (ones as f64, target.capacity as f64);
        let estimate = target.shape.items_at_fill(ones / bits);
        // A layer's fill varies: the estimate's standard deviation is below sqrt(items / hashes).
        let deviation = libm::sqrt(capacity / f64::from(target.shape.hashes()));
        let may_fit = estimate <= capacity + 2.0 * deviation;
        let Some(rate) = may_fit.then(|| judge(&all, estimate)).flatten() else {
            // The union may be larger than its bits suggest, and the next layer's lines may fill
            // unevenly. One that sets nearly every bit hides its size, and the sum bounds it.
            let most_ones = bits.min(ones + 2.0 * libm::sqrt(bits - ones));
            let most = target.shape.items_at_fill(most_ones / bits).max(capacity);
            let needed = (most + 3.0 * libm::sqrt(most)) as u64;
            let enough = with_false_positives(sum, target.rate);
            return Err(MergeError::TooFull(needed.min(enough)));
        };
        target.rate = rate;
    } else if target.array.is_deferring() && ones_of_larger_union(&all).is_none() {
        // To write would first move all the bits that wait into their pages.
        return Ok(false);
    }
    let Some(ones) = set_bits_of(&sources, target.array.bytes_mut(), budget) else {
        return Ok(false);
    };
    let estimate = libm::round(target.shape.items_at_fill(ones as f64 / bits)) as u64;
    target.items = estimate
        .max(largest.unwrap_or(0))
        .clamp(1, target.capacity.max(1));
    Ok(true)
}

/// How many bits the union of `layers` has, if that is more than the first has.
fn ones_of_larger_union<S: Settable>(layers: &[&Layer<S>]) -> Option<u64> {
    let (mut ones, mut is_larger) = (0, false);
    with_kernel!(
        |_kernel| for (page, own) in layers[0].array.view().pieces(PAGE_BYTES).enumerate() {
            let (union, len) = union_of_page(layers, page);
            ones += count_ones(&union);
            is_larger |= *own != union[..len];
        }
    );
    is_larger.then_some(ones)
}

/// Sets the bits of `sources` in `target`, and writes no page that has them all. If some were new,
/// tells how many bits the target now has.
fn set_bits_of<S: Settable>(
    sources: &[&Layer<S>],
    target: &mut [u8],
    budget: &dyn Budget,
) -> Option<u64> {
    let first = sources.first()?.array.view().memory();
    let (mut ones, mut changed) = (0, false);
    with_kernel!(
        |_kernel| for start in (0..target.len()).step_by(PAGE_BYTES) {
            get_ready(target, first, start, budget);
            let (mut union, len) = union_of_page(sources, start / PAGE_BYTES);
            let own = &mut target[start..][..len];
            union.iter_mut().zip(&*own).for_each(|(a, b)| *a |= b);
            ones += count_ones(&union);
            if *own != union[..len] {
                own.copy_from_slice(&union[..len]);
                changed = true;
            }
        }
    );
    changed.then_some(ones)
}
