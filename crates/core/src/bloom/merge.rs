//! The union of filters that put an item's bits in the same places.

use std::collections::BTreeSet;

use super::layer::{Layer, Settable, count_ones};
use super::lines::Lines;
use super::redisbloom::RedisBloom;
use super::sparse::Sparse;
use super::{BloomFilter, Blueprint, Body, Kind, Native, stack};
use crate::base::{
    BATCH_ITEMS, Batch, Budget, Filter, Hash, Hashed, PAGE_BYTES, Refusal, Unlimited, overwrite,
};

/// From this many items, the bits tell a union's size to within 1%. Adds would miss their false
/// positives, which at a high rate are more than that.
const ESTIMATED_FROM: u64 = 9000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeError {
    NotPlain,
    Grown,
    Format,
    Hashing,
    Geometry,
    /// The union needs this capacity.
    TooFull(u64),
}

/// The only layer of a filter that can be merged.
enum Part<'a> {
    Sparse(&'a Sparse),
    Native(&'a Layer<Lines>),
    RedisBloom(&'a Layer<super::redisbloom::Bits>),
}

impl Part<'_> {
    fn lines(&self) -> Option<Lines> {
        match self {
            Self::Sparse(sparse) => Some(sparse.planned_layer().shape),
            Self::Native(layer) => Some(layer.shape),
            Self::RedisBloom(_) => None,
        }
    }
}

impl BloomFilter {
    /// An empty filter with this one's parameters.
    pub fn empty_like(&self, budget: &dyn Budget) -> Result<Self, Refusal> {
        let Some(Body::RedisBloom(RedisBloom { rules, layers })) = self.body() else {
            let spec = self.spec().ok_or(Refusal::CannotGrow)?;
            return Self::new(Blueprint::Native(spec), budget);
        };
        // Old versions of RedisBloom round a capacity up, so planning it again would not do.
        let first = Layer::planned(layers[0].shape, layers[0].capacity, layers[0].rate);
        let (rules, layers) = (*rules, stack::allocate(vec![first], budget)?);
        Ok(Body::RedisBloom(RedisBloom { rules, layers }).into())
    }

    /// Adds the items of `sources`, and tells whether that changed anything. An error changes
    /// nothing.
    pub fn merge(&mut self, sources: &[&Self]) -> Result<bool, MergeError> {
        let own = self.part()?;
        let own_lines = own.lines();
        let (mut native, mut redisbloom, mut listed) = (Vec::new(), Vec::new(), Vec::new());
        // Each source is read once, so time and memory follow the filters and not the command.
        let mut seen = BTreeSet::<*const Self>::new();
        for source in sources.iter().filter(|&&source| seen.insert(source)) {
            let part = source.part()?;
            let same_places = match (&own, &part) {
                _ if source.format() != self.format() => return Err(MergeError::Format),
                _ if source.hasher() != self.hasher() => return Err(MergeError::Hashing),
                (Part::RedisBloom(own), Part::RedisBloom(other)) => own.shape == other.shape,
                _ => own_lines == part.lines(),
            };
            match part {
                _ if !same_places => return Err(MergeError::Geometry),
                Part::Sparse(sparse) => listed.extend(sparse.list().hashes()),
                Part::Native(layer) => native.push(layer),
                Part::RedisBloom(layer) => redisbloom.push(layer),
            }
        }
        listed.sort_unstable_by_key(|hash| hash.lo);
        listed.dedup();
        let is_few = self.totals(0).items + (listed.len() as u64) < ESTIMATED_FROM;
        if native.is_empty() && redisbloom.is_empty() && is_few {
            return self.add_listed(&listed);
        }
        match self {
            Self::Dense(dense) => match &mut **dense {
                Body::Native(own) => unite(&mut own.layers[0], &native, &listed),
                Body::RedisBloom(own) => unite(&mut own.layers[0], &redisbloom, &listed),
                Body::Counting(_) | Body::Window(_) => Err(MergeError::NotPlain),
            },
            Self::Sparse(sparse) => {
                let (spec, mut layer) = (sparse.spec(), sparse.to_layer());
                unite(&mut layer, &native, &listed)?;
                let layers = [layer].into();
                *self = Body::Native(Native { spec, layers }).into();
                Ok(true)
            }
        }
    }

    fn part(&self) -> Result<Part<'_>, MergeError> {
        match self {
            Self::Sparse(sparse) => Ok(Part::Sparse(sparse)),
            _ if self.kind() != Kind::Plain => Err(MergeError::NotPlain),
            Self::Dense(dense) => match &**dense {
                Body::Native(Native { layers, .. }) if layers.len() == 1 => {
                    Ok(Part::Native(&layers[0]))
                }
                Body::RedisBloom(RedisBloom { layers, .. }) if layers.len() == 1 => {
                    Ok(Part::RedisBloom(&layers[0]))
                }
                _ => Err(MergeError::Grown),
            },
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
            let rate = self.layers(0)[0].rate;
            return Err(MergeError::TooFull(match self {
                Self::Sparse(_) => counted,
                Self::Dense(_) => with_false_positives(counted, rate),
            }));
        }
        for batch in batches() {
            self.add(batch, 0, &Unlimited);
        }
        Ok(new_items > 0)
    }
}

/// The most distinct items that layers at `rate` would count as `counted`. A larger layer has fewer
/// false positives, and so needs room for these too.
fn with_false_positives(counted: u64, rate: f64) -> u64 {
    let missed = counted as f64 * rate / (1.0 - rate);
    counted.saturating_add(libm::ceil(missed + 3.0 * libm::sqrt(missed)) as u64)
}

/// Sets in `target` the bits of `sources` and of the `listed` items, if the union fits.
fn unite<S: Settable>(
    target: &mut Layer<S>,
    sources: &[&Layer<S>],
    listed: &[Hash],
) -> Result<bool, MergeError> {
    // Only layers of about a mebibyte or less have lists to merge.
    let mut of_lists = Layer::planned(target.shape, target.capacity, target.rate);
    let mut sources = sources.to_vec();
    if !listed.is_empty() {
        of_lists.array = vec![0; target.array.len()].into();
        of_lists.items = listed.len() as u64;
        listed.iter().for_each(|&hash| of_lists.set(hash));
        sources.push(&of_lists);
    }
    let union_of = |page: usize, own: &[u8]| {
        let mut union = [0; PAGE_BYTES];
        union[..own.len()].copy_from_slice(own);
        for source in &sources {
            let other = &source.array[page * PAGE_BYTES..][..own.len()];
            union.iter_mut().zip(other).for_each(|(a, b)| *a |= b);
        }
        union
    };

    let (mut ones, mut changed) = (0, false);
    for (page, own) in target.array.chunks(PAGE_BYTES).enumerate() {
        let union = union_of(page, own);
        ones += count_ones(&union);
        changed |= *own != union[..own.len()];
    }
    if !changed {
        return Ok(false);
    }
    let counts = || {
        sources
            .iter()
            .map(|layer| layer.items)
            .chain([target.items])
    };
    let (largest, sum) = (counts().max(), counts().fold(0, u64::saturating_add));
    let estimate = target
        .shape
        .items_at_fill(ones as f64 / (8 * target.array.len()) as f64);
    // A layer's fill varies: the estimate's standard deviation is below sqrt(items / hashes).
    let capacity = target.capacity as f64;
    let deviation = libm::sqrt(capacity / f64::from(target.shape.hashes()));
    if sum > target.capacity && estimate > capacity + 2.0 * deviation {
        // A union that sets nearly every bit hides its size, and the sum bounds it.
        let most = with_false_positives(sum, target.rate);
        return Err(MergeError::TooFull(
            most.min((estimate + 2.0 * deviation) as u64),
        ));
    }

    for (page, own) in target.array.chunks_mut(PAGE_BYTES).enumerate() {
        let union = union_of(page, own);
        overwrite(own, &union[..own.len()], &Unlimited);
    }
    let estimate = libm::round(estimate) as u64;
    target.items = estimate
        .max(largest.unwrap_or(0))
        .clamp(1, target.capacity.max(1));
    Ok(true)
}
