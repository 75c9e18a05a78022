//! The merging t-digest (Dunning and Ertl, "Computing Extremely Accurate Quantiles Using
//! t-Digests", 2019).
//!
//! A digest is a list of centroids: the merged ones, sorted by mean, and then the newest values in
//! the order in which they came. When the list is full, or an estimate is wanted, it is
//! *compressed*: sorted, and neighbours joined. Centroids near either end stay light, so extreme
//! quantiles are the most accurate.
//!
//! The order of the floating-point operations here is RedisBloom's, and the answers depend on it.

mod centroid;
mod estimate;
mod stored;

use std::f64::consts::PI;

use super::error::{SketchError, in_range};
use crate::base::{Budget, Unlimited, edit};
use centroid::{Centroid, between, real};

/// The greatest total weight.
const MAX_WEIGHT: u64 = i64::MAX as u64;

/// Below this, a double holds every whole number.
const EXACT_WEIGHT: u64 = 1 << 53;

/// No machine could hold a full digest of this compression, and sizes below it cannot overflow.
const MAX_COMPRESSION: u64 = 1 << 44;

/// Estimates the quantiles and ranks of a stream of numbers.
///
/// Estimates take `&mut self`, because they first merge the newest values into the rest.
///
/// ```
/// use stackbloom_core::sketch::TDigest;
///
/// let mut latencies = TDigest::new(100)?;
/// for millis in 1..=1000 {
///     latencies.add(&[f64::from(millis)])?;
/// }
/// assert!((latencies.quantile(0.99).unwrap() - 990.0).abs() < 2.0);
/// assert_eq!(latencies.max(), Some(1000.0));
/// # Ok::<(), stackbloom_core::sketch::SketchError>(())
/// ```
#[derive(Clone, Debug)]
pub struct TDigest {
    compression: u64,
    min: f64,
    max: f64,
    /// Grows towards the capacity as it is needed. The first `len` are in use.
    room: Box<[Centroid]>,
    len: usize,
    merged_len: usize,
    weight: u64,
    merged_weight: u64,
    compressions: u64,
    /// The centroid at which the last estimate ended, and the weight before it. The next search
    /// starts there, so a list of rising quantiles takes one pass.
    cursor: (usize, u64),
}

/// The size and state of a [`TDigest`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TDigestInfo {
    /// The most centroids that it holds.
    pub capacity: u64,
    /// The number of centroids that the last compression left.
    pub merged_centroids: u64,
    /// The number of centroids that have come since.
    pub unmerged_centroids: u64,
    /// The number of values in the merged centroids.
    pub merged_weight: u64,
    /// The number of values in the unmerged centroids.
    pub unmerged_weight: u64,
    /// How often it has been compressed.
    pub compressions: u64,
}

impl TDigest {
    /// An empty digest. A greater `compression` gives better estimates; 100 is usual. The digest
    /// grows to 96 bytes for each unit of compression.
    pub fn new(compression: u64) -> Result<Self, SketchError> {
        Self::new_within(compression, &Unlimited)
    }

    /// The same, if `budget` admits all that it will come to take.
    pub fn new_within(compression: u64, budget: &dyn Budget) -> Result<Self, SketchError> {
        in_range((1..=MAX_COMPRESSION).contains(&compression), "compression")?;
        let digest = Self::empty(compression);
        budget.admit(0, digest.full_bytes())?;
        Ok(digest)
    }

    fn empty(compression: u64) -> Self {
        Self {
            compression,
            min: f64::MAX,
            max: f64::MIN,
            room: Box::default(),
            len: 0,
            merged_len: 0,
            weight: 0,
            merged_weight: 0,
            compressions: 0,
            cursor: (0, 0),
        }
    }

    /// Forgets all values.
    pub fn reset(&mut self) {
        *self = Self::empty(self.compression);
    }

    /// The compression that it was made with.
    pub fn compression(&self) -> u64 {
        self.compression
    }

    /// The number of values that have been added.
    pub fn count(&self) -> u64 {
        self.weight
    }

    /// The least value, exactly. Like every estimate, it is `None` if the digest is empty.
    pub fn min(&self) -> Option<f64> {
        (self.weight > 0).then_some(self.min)
    }

    /// The greatest value, exactly.
    pub fn max(&self) -> Option<f64> {
        (self.weight > 0).then_some(self.max)
    }

    /// Its size and state.
    pub fn info(&self) -> TDigestInfo {
        TDigestInfo {
            capacity: self.capacity(),
            merged_centroids: self.merged_len as u64,
            unmerged_centroids: (self.len - self.merged_len) as u64,
            merged_weight: self.merged_weight,
            unmerged_weight: self.weight - self.merged_weight,
            compressions: self.compressions,
        }
    }

    fn capacity(&self) -> u64 {
        6 * self.compression + 10
    }

    fn full_bytes(&self) -> u64 {
        self.capacity() * size_of::<Centroid>() as u64
    }

    fn centroids(&self) -> &[Centroid] {
        &self.room[..self.len]
    }

    /// Adds all of `values`, or none if one of them is not finite.
    pub fn add(&mut self, values: &[f64]) -> Result<(), SketchError> {
        in_range(values.iter().all(|value| value.is_finite()), "value")?;
        self.make_room(values.len(), values.len() as u64)?;
        for &mean in values {
            self.push(Centroid { mean, weight: 1 });
        }
        Ok(())
    }

    /// Adds all the values that `other` summarises. It compresses both digests.
    pub fn merge(&mut self, other: &mut Self) -> Result<(), SketchError> {
        self.compress();
        other.compress();
        self.make_room(other.len, other.weight)?;
        for &centroid in other.centroids() {
            self.push(centroid);
        }
        // These differ from the outer means only if `other` lost a centroid in RedisBloom.
        self.cover(
            other.min().unwrap_or(self.min),
            other.max().unwrap_or(self.max),
        );
        Ok(())
    }

    /// Prepares for `centroids` more calls of [`Self::push`], with a total of `weight`.
    fn make_room(&mut self, centroids: usize, weight: u64) -> Result<(), SketchError> {
        if weight > MAX_WEIGHT - self.weight {
            return Err(SketchError::Overflow);
        }
        self.grow_to((self.len + centroids).min(self.capacity() as usize));
        Ok(())
    }

    #[inline]
    fn grow_to(&mut self, needed: usize) {
        let old = self.room.len();
        if needed > old {
            let new = (needed.next_power_of_two().max(4))
                .min(self.capacity() as usize)
                .max(needed);
            edit(&mut self.room, new - old, |room| {
                room.resize(new, Centroid::default());
            });
        }
    }

    #[inline]
    fn push(&mut self, centroid: Centroid) {
        if self.len as u64 >= self.capacity() - 1 {
            self.compress();
            // A loaded digest can be full of merged centroids, which the next push compresses.
            self.grow_to(self.len + 1);
        }
        self.room[self.len] = centroid;
        self.len += 1;
        self.weight += centroid.weight;
        self.cover(centroid.mean, centroid.mean);
    }

    #[inline(always)]
    fn cover(&mut self, low: f64, high: f64) {
        // `f64::min` may return either of 0 and -0, and a replica must choose as its primary did.
        self.min = if low < self.min { low } else { self.min };
        self.max = if high > self.max { high } else { self.max };
    }

    /// Merges the newest values into the rest. Adding, estimating and saving do this as they need.
    pub fn compress(&mut self) {
        if self.is_compressed() {
            return;
        }
        centroid::sort(&mut self.room[..self.len]);
        let total = real(self.weight);
        let mut scale = self.compression as f64 / (2.0 * PI * total * libm::log(total));
        self.join_neighbours(scale);
        // A tiny compression with a huge weight can leave no room for the next value.
        while self.len as u64 >= self.capacity() {
            scale /= 2.0;
            self.join_neighbours(scale);
        }
        (self.merged_len, self.merged_weight) = (self.len, self.weight);
        self.compressions = (self.compressions + 1).min(i64::MAX as u64);
        self.cursor = (0, 0);
    }

    /// Joins sorted centroids for as long as a weight times `scale` stays within q * (1 - q), for
    /// the quantile q on either side of it.
    fn join_neighbours(&mut self, scale: f64) {
        let (centroids, total) = (&mut self.room[..self.len], real(self.weight));
        let limit = |below: u64| match self.weight {
            ..EXACT_WEIGHT => {
                let quantile = real(below) / total;
                quantile * (1.0 - quantile)
            }
            // The top quantiles would round to 1, where nothing is joined, and overfill the list.
            _ => below as f64 / total * ((self.weight - below) as f64 / total),
        };
        let (mut kept, mut before, mut current) = (0, 0, centroids[0]);
        for i in 1..centroids.len() {
            let next = centroids[i];
            let joint = current.mass() + next.mass();
            let after = before + current.weight + next.weight;
            if joint * scale <= limit(before) && joint * scale <= limit(after) {
                let mean = current.mean + (next.mean - current.mean) * next.mass() / joint;
                current.mean = match mean.is_finite() {
                    true => mean,
                    false => between(current.mean, next.mean, next.mass() / joint),
                };
                current.weight += next.weight;
            } else {
                centroids[kept] = current;
                (kept, before, current) = (kept + 1, before + current.weight, next);
            }
        }
        centroids[kept] = current;
        self.len = kept + 1;
    }

    fn is_compressed(&self) -> bool {
        self.len == self.merged_len || self.weight == 1
    }
}
