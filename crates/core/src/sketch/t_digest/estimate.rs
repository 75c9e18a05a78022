//! Quantiles, ranks and means from a digest's centroids.
//!
//! Half of a centroid's weight is taken to lie on each side of its mean, spread evenly towards the
//! neighbouring means. A centroid of weight 1 is an exact value, and is not spread.

use super::TDigest;
use super::centroid::{Centroid, between, real};

/// A centroid, and the weight of those before it.
#[derive(Clone, Copy)]
struct Placed {
    centroid: Centroid,
    before: u64,
}

impl Placed {
    /// The weight below its mean.
    #[inline(always)]
    fn centre(self) -> f64 {
        real(self.before) + self.centroid.mass() / 2.0
    }

    /// The weight on each side of its mean that is not spread.
    fn exact_half(self) -> f64 {
        if self.centroid.weight == 1 { 0.5 } else { 0.0 }
    }
}

impl TDigest {
    /// Compresses, and finds the last centroid that `is_before` and the first that is not.
    #[inline(always)]
    fn seek(&mut self, is_before: impl Fn(Placed) -> bool) -> (Option<Placed>, Option<Placed>) {
        self.compress();
        let ((mut at, mut before), centroids) = (self.cursor, self.centroids());
        let following = |at: usize, before| {
            let centroid = *centroids.get(at)?;
            Some(Placed { centroid, before })
        };
        let preceding = |at: usize, after: u64| {
            let centroid = centroids[at.checked_sub(1)?];
            let before = after - centroid.weight;
            Some(Placed { centroid, before })
        };
        while let Some(placed) = preceding(at, before).filter(|&placed| !is_before(placed)) {
            (at, before) = (at - 1, placed.before);
        }
        while let Some(placed) = following(at, before).filter(|&placed| is_before(placed)) {
            (at, before) = (at + 1, before + placed.centroid.weight);
        }
        let found = (preceding(at, before), following(at, before));
        self.cursor = (at, before);
        found
    }

    /// The value below which the given `fraction` of all values lie. A fraction of 0 or less gives
    /// the least value, and one of 1 or more the greatest.
    pub fn quantile(&mut self, fraction: f64) -> Option<f64> {
        let (min, max, total) = (self.min()?, self.max, real(self.weight));
        let target = fraction * total;
        let (low, high) = match self.seek(|placed| placed.centre() <= target) {
            _ if self.len == 1 => return Some(self.room[0].mean),
            _ if target < 1.0 => return Some(min),
            (None, _) => return Some(min),
            (Some(low), Some(high)) if target <= total - 1.0 => (low, high),
            _ => return Some(max),
        };
        let (left, right) = (low.centroid.mean, high.centroid.mean);
        let (from_left, to_right) = (target - low.centre(), high.centre() - target);
        if from_left < low.exact_half() {
            return Some(left);
        }
        if to_right <= high.exact_half() {
            return Some(right);
        }
        let (from_left, to_right) = (from_left - low.exact_half(), to_right - high.exact_half());
        let value = (left * to_right + right * from_left) / (to_right + from_left);
        Some(match value.is_finite() {
            true => value.min(right).max(left),
            false => between(left, right, from_left / (to_right + from_left)),
        })
    }

    /// The fraction of all values that are below `value`, with half of those that equal it.
    pub fn cdf(&mut self, value: f64) -> Option<f64> {
        self.min()?;
        let total = real(self.weight);
        let (low, high) = match self.seek(|placed| placed.centroid.mean < value) {
            (_, None) => return Some(1.0),
            (_, Some(first)) if first.centroid.mean == value => {
                return Some(match &self.centroids()[self.cursor.0..] {
                    _ if self.len == 1 => 0.5,
                    [_] => 1.0 - 0.5 / total,
                    rest => {
                        let equal = rest.iter().take_while(|centroid| centroid.mean == value);
                        let equal: u64 = equal.map(|centroid| centroid.weight).sum();
                        (first.before as f64 + equal as f64 / 2.0) / total
                    }
                });
            }
            (None, _) => return Some(0.0),
            (Some(low), Some(high)) => (low, high),
        };
        let (left, right) = (low.centroid.mean, high.centroid.mean);
        let spread = high.centre() - low.centre() - low.exact_half() - high.exact_half();
        let mut passed = spread * (value - left) / (right - left);
        if !(passed.is_finite() && (right - left).is_finite()) {
            passed = spread * ((value / 2.0 - left / 2.0) / (right / 2.0 - left / 2.0));
        }
        Some((low.centre() + low.exact_half() + passed) / total)
    }

    /// How many values are below `value`, with half of those that equal it. It is -1 if `value` is
    /// below them all.
    pub fn rank(&mut self, value: f64) -> Option<i64> {
        Some(if value < self.min()? {
            -1
        } else if value > self.max {
            self.count() as i64
        } else {
            let below = self.cdf(value)? * real(self.weight);
            let round_up = below - below.floor() > 0.5;
            below as i64 + i64::from(round_up)
        })
    }

    /// How many values are above `value`, with half of those that equal it. It is -1 if `value` is
    /// above them all.
    pub fn reverse_rank(&mut self, value: f64) -> Option<i64> {
        Some(if value < self.min()? {
            self.count() as i64
        } else if value > self.max {
            -1
        } else {
            let total = real(self.weight);
            (total - (self.cdf(value)? * total).round()) as i64
        })
    }

    /// The value that has `rank` values below it, or infinity if there are too few.
    pub fn value_at_rank(&mut self, rank: u64) -> Option<f64> {
        let min = self.min()?;
        match rank {
            0 => Some(min),
            _ if rank >= self.weight => Some(f64::INFINITY),
            _ => self.quantile(rank as f64 / real(self.weight)),
        }
    }

    /// The value that has `rank` values above it, or minus infinity if there are too few.
    pub fn value_at_reverse_rank(&mut self, rank: u64) -> Option<f64> {
        let max = self.max()?;
        match rank {
            0 => Some(max),
            _ if rank >= self.weight => Some(f64::NEG_INFINITY),
            _ => self.quantile((self.weight - rank - 1) as f64 / real(self.weight)),
        }
    }

    /// The mean of the values between the quantiles `low` and `high`, or `None` if there are none.
    pub fn trimmed_mean(&mut self, low: f64, high: f64) -> Option<f64> {
        self.compress();
        if let [only] = self.centroids() {
            return Some(only.mean);
        }
        let total = real(self.weight);
        let (start, end) = ((total * low) as u64, (total * high).ceil() as u64);
        let shares = self
            .centroids()
            .iter()
            .scan(0, |before: &mut u64, centroid| {
                let to_end = end.checked_sub(*before)?;
                let from_start = centroid
                    .weight
                    .saturating_sub(start.saturating_sub(*before));
                *before += centroid.weight;
                Some((centroid.mean, real(to_end.min(from_start))))
            });
        let (sum, weight) = (shares.clone()).fold((0.0, 0.0), |(sum, weight), (mean, share)| {
            (sum + mean * share, weight + share)
        });
        (weight > 0.0).then(|| match sum / weight {
            mean if mean.is_finite() => mean,
            _ => {
                let mean: f64 = shares.map(|(mean, share)| mean * (share / weight)).sum();
                mean.max(self.min).min(self.max)
            }
        })
    }
}
