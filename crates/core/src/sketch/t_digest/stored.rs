//! A t-digest as RedisBloom's RDB fields.
//!
//! ```text
//! D compression   D min   D max   U capacity
//! U merged centroids   U unmerged centroids   U compressions   D merged weight   D unmerged weight
//! D mean, for each merged centroid      D weight, for each merged centroid
//! ```
//!
//! The fields have no place for unmerged centroids, so a digest is saved compressed. RedisBloom
//! never compresses a single value, saves it as unmerged, and so loses it: after a load it has a
//! centroid of weight 0 there. Loading repairs what can be repaired of that.

use super::centroid::Centroid;
use super::{MAX_COMPRESSION, MAX_WEIGHT, TDigest};
use crate::base::{Budget, Footprint, Meter, Relocator};
use crate::format::error::{self as stored, require};
use crate::format::fields::{Persistent, Reader, Writer};
use crate::sketch::encoding::{ENCODING, require_encoding};

/// Weights are saved as doubles, whose rounding can carry their sum a little past the limit.
const MAX_LOADED_WEIGHT: u64 = MAX_WEIGHT + (1 << 12);

fn whole_number(field: f64, max: u64, fault: &'static str) -> stored::Result<u64> {
    let is_whole = (0.0..=max as f64).contains(&field) && field.fract() == 0.0;
    require(is_whole, fault).map(|()| max.min(field as u64))
}

impl Persistent for TDigest {
    const ENCODING: u32 = ENCODING;

    fn save(&self, out: &mut impl Writer) {
        if !self.is_compressed() {
            let mut compressed = self.clone();
            compressed.compress();
            return compressed.save(out);
        }
        for field in [self.compression as f64, self.min, self.max] {
            out.double(field);
        }
        for field in [self.capacity(), self.len as u64, 0, self.compressions] {
            out.unsigned(field);
        }
        out.double(self.weight as f64);
        out.double(0.0);
        (self.centroids().iter()).for_each(|centroid| out.double(centroid.mean));
        (self.centroids().iter()).for_each(|centroid| out.double(centroid.mass()));
    }

    fn load(input: &mut impl Reader, encoding: u32, budget: &dyn Budget) -> stored::Result<Self> {
        require_encoding(encoding)?;
        const BAD_COMPRESSION: &str = "an impossible compression";
        const BAD_WEIGHT: &str = "an impossible weight";
        let compression = whole_number(input.double()?, MAX_COMPRESSION, BAD_COMPRESSION)?;
        require(compression > 0, BAD_COMPRESSION)?;
        let mut digest = Self::empty(compression);
        let (min, max) = (input.double()?, input.double()?);
        require(!min.is_nan() && !max.is_nan(), "a bound that is no number")?;
        digest.min = min.clamp(f64::MIN, f64::MAX);
        digest.max = max.clamp(f64::MIN, f64::MAX);
        let (capacity, merged, unmerged) =
            (input.unsigned()?, input.unsigned()?, input.unsigned()?);
        require(
            capacity == digest.capacity(),
            "a capacity that does not match its compression",
        )?;
        require(
            merged.saturating_add(unmerged) <= capacity,
            "more centroids than its capacity",
        )?;
        budget.admit(0, digest.full_bytes())?;
        digest.compressions = input.unsigned()?.min(i64::MAX as u64);
        // The merged weight is counted anew below, because it includes any lost centroid.
        let (_, unmerged_weight) = (input.double()?, input.double()?);

        // The list grows as fields arrive, so a short value cannot claim much memory.
        let mut centroids = Vec::new();
        for _ in 0..merged {
            let (mean, weight) = (input.double()?, 0);
            centroids.push(Centroid { mean, weight });
        }
        for centroid in &mut centroids {
            centroid.weight = whole_number(input.double()?, MAX_WEIGHT, BAD_WEIGHT)?;
        }
        centroids.retain(|centroid| centroid.weight > 0 && centroid.mean.is_finite());
        if !centroids.is_sorted_by_key(|centroid| centroid.mean) {
            centroids.sort_by(|a, b| a.mean.total_cmp(&b.mean));
        }
        for centroid in &centroids {
            digest.weight = digest.weight.saturating_add(centroid.weight);
            digest.cover(centroid.mean, centroid.mean);
        }
        require(digest.weight <= MAX_LOADED_WEIGHT, BAD_WEIGHT)?;
        if digest.weight > MAX_WEIGHT
            && let Some(heaviest) = centroids.iter_mut().max_by_key(|centroid| centroid.weight)
        {
            heaviest.weight -= digest.weight - MAX_WEIGHT;
            digest.weight = MAX_WEIGHT;
        }
        (digest.len, digest.merged_len) = (centroids.len(), centroids.len());
        (digest.room, digest.merged_weight) = (centroids.into(), digest.weight);
        if unmerged_weight == 1.0 {
            (digest.add(&[digest.min])).or(Err(stored::Error::Corrupt(BAD_WEIGHT)))?;
        }
        Ok(digest)
    }

    fn copy(&self, budget: &dyn Budget) -> stored::Result<Self> {
        budget.admit(0, self.full_bytes())?;
        Ok(self.clone())
    }

    /// Leaves out the centroids. They depend on when the digest was read or saved, which differs
    /// between a primary and its replica.
    fn digest(&self, mut digest: impl FnMut(&[u8])) {
        let fields = [
            self.compression as f64,
            self.weight as f64,
            self.min,
            self.max,
        ];
        digest(fields.map(f64::to_le_bytes).as_flattened());
    }
}

impl Footprint for TDigest {
    fn measure(&self, meter: &mut impl Meter) {
        meter.block(&self.room);
    }

    fn relocate(&mut self, relocator: &mut impl Relocator) {
        relocator.many(&mut self.room);
    }
}
