//! From a user's options to a new Bloom filter.

use super::redisbloom::Rules;
use super::{BloomFilter, Blueprint, Forecast, Kind, MIN_RATE, Spec};
use crate::base::{
    Budget, BuildError, Format, MAX_CAPACITY, MAX_EXPANSION, MAX_RATE, Unlimited, seed_from,
};

/// The options of a [`BloomFilter`] that is yet to be made.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct BloomBuilder {
    spec: Spec,
    grows: bool,
    format: Format,
}

impl BloomFilter {
    /// Begins a filter that takes an absent item for present at most at `error_rate`, and that
    /// holds `capacity` items before it first grows. A rate above 0.25 becomes 0.25.
    pub fn builder(error_rate: f64, capacity: u64) -> BloomBuilder {
        let spec = Spec {
            rate: error_rate,
            capacity,
            expansion: 2,
            seed: 0,
            kind: Kind::Plain,
        };
        BloomBuilder {
            spec,
            grows: true,
            format: Format::Native,
        }
    }
}

impl BloomBuilder {
    /// Each new layer holds `factor` times the items of the last. The default is 2, and with 0 the
    /// filter does not grow.
    pub fn expansion(mut self, factor: u16) -> Self {
        self.spec.expansion = factor;
        self
    }

    /// The filter keeps to one layer, and refuses new items when that is full.
    pub fn non_scaling(mut self) -> Self {
        self.grows = false;
        self
    }

    /// Gives the filter a hash function of its own, so that it does not share its false positives
    /// with other filters.
    pub fn seed(mut self, seed: impl AsRef<[u8]>) -> Self {
        self.spec.seed = seed_from(seed.as_ref());
        self
    }

    /// A counting filter or a window, in place of a plain filter. A counting filter never grows,
    /// and a window must.
    pub fn kind(mut self, kind: Kind) -> Self {
        self.spec.kind = kind;
        self
    }

    /// RedisBloom's format in place of the native one. It has only plain filters without a seed.
    pub fn format(mut self, format: Format) -> Self {
        self.format = format;
        self
    }

    /// Makes the filter.
    pub fn build(self) -> Result<BloomFilter, BuildError> {
        self.build_within(&Unlimited)
    }

    /// Makes the filter, if `budget` admits what it allocates now.
    pub fn build_within(self, budget: &dyn Budget) -> Result<BloomFilter, BuildError> {
        Ok(BloomFilter::new(self.blueprint()?, budget)?)
    }

    /// What the filter would be after `items` new items, or for a window, that many in each window.
    /// It allocates no layer.
    pub fn forecast(self, items: u64) -> Result<Forecast, BuildError> {
        Ok(self.blueprint()?.forecast(items)?)
    }

    fn blueprint(self) -> Result<Blueprint, BuildError> {
        let check = |holds: bool, option| holds.then_some(()).ok_or(BuildError::OutOfRange(option));
        let mut spec = self.spec;
        check(spec.rate > 0.0 && spec.rate < 1.0, "error rate")?;
        check((1..=MAX_CAPACITY).contains(&spec.capacity), "capacity")?;
        check(spec.expansion <= MAX_EXPANSION, "expansion")?;
        spec.rate = spec.rate.min(MAX_RATE);
        let grows = self.grows && spec.expansion > 0 && spec.kind != Kind::Counting;
        if self.format == Format::RedisBloom {
            if spec.kind != Kind::Plain || spec.seed != 0 {
                return Err(BuildError::NeedsNativeFormat);
            }
            return Ok(Blueprint::RedisBloom {
                rules: Rules::new(spec.expansion, grows),
                capacity: spec.capacity,
                rate: spec.rate,
            });
        }
        if spec.rate < MIN_RATE {
            return Err(BuildError::RateBelow(MIN_RATE));
        }
        if let Kind::Window(window) = spec.kind {
            check(window.is_valid(), "window")?;
            check(grows, "a window's expansion")?;
        }
        spec.expansion *= u16::from(grows);
        Ok(Blueprint::Native(spec))
    }
}
