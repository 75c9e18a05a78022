//! From a user's options to a new cuckoo filter.

use super::{Blueprint, CuckooFilter, MIN_RATE, Settings};
use crate::base::{Budget, BuildError, Format, MAX_CAPACITY, MAX_EXPANSION, MAX_RATE, Unlimited};

/// The options of a [`CuckooFilter`] that is yet to be made.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct CuckooBuilder {
    capacity: u64,
    rate: Option<f64>,
    settings: Settings,
    format: Format,
}

impl CuckooFilter {
    /// Begins a filter that holds `capacity` items before it first grows.
    pub fn builder(capacity: u64) -> CuckooBuilder {
        let settings = Settings {
            bucket_size: 4,
            max_iterations: 20,
            expansion: 2,
        };
        CuckooBuilder {
            capacity,
            rate: None,
            settings,
            format: Format::Native,
        }
    }
}

impl CuckooBuilder {
    /// How often at most an absent item tests present. The default is 0.01, and a rate above 0.25
    /// becomes 0.25.
    pub fn error_rate(mut self, rate: f64) -> Self {
        self.rate = Some(rate);
        self
    }

    /// The slots in a bucket. The default is 4.
    pub fn bucket_size(mut self, slots: u8) -> Self {
        self.settings.bucket_size = slots;
        self
    }

    /// The most evictions for one add. The default is 20.
    pub fn max_iterations(mut self, evictions: u16) -> Self {
        self.settings.max_iterations = evictions;
        self
    }

    /// Each new layer holds `factor` times the items of the last, rounded up to a power of two. The
    /// default is 2, and with 0 the filter does not grow.
    pub fn expansion(mut self, factor: u16) -> Self {
        self.settings.expansion = factor;
        self
    }

    /// RedisBloom's format in place of the native one. It has no bound on its error rate.
    pub fn format(mut self, format: Format) -> Self {
        self.format = format;
        self
    }

    /// Makes the filter.
    pub fn build(self) -> Result<CuckooFilter, BuildError> {
        self.build_within(&Unlimited)
    }

    /// Makes the filter, if `budget` admits what it allocates now.
    pub fn build_within(self, budget: &dyn Budget) -> Result<CuckooFilter, BuildError> {
        Ok(CuckooFilter::new(self.blueprint()?, budget)?)
    }

    fn blueprint(self) -> Result<Blueprint, BuildError> {
        let check = |holds: bool, option| holds.then_some(()).ok_or(BuildError::OutOfRange(option));
        let (mut settings, capacity) = (self.settings, self.capacity);
        check((1..=MAX_CAPACITY).contains(&capacity), "capacity")?;
        check(settings.bucket_size > 0, "bucket size")?;
        check(settings.max_iterations > 0, "max iterations")?;
        check(settings.expansion <= MAX_EXPANSION, "expansion")?;
        if settings.expansion > 0 {
            settings.expansion = settings.expansion.next_power_of_two();
        }
        let rate = match (self.format, self.rate) {
            (Format::RedisBloom, None) => None,
            (Format::RedisBloom, Some(_)) => return Err(BuildError::NeedsNativeFormat),
            (Format::Native, rate) => {
                let rate = rate.unwrap_or(0.01);
                check(rate > 0.0 && rate < 1.0, "error rate")?;
                if rate < MIN_RATE {
                    return Err(BuildError::RateBelow(MIN_RATE));
                }
                Some(rate.min(MAX_RATE))
            }
        };
        Ok(Blueprint {
            settings,
            capacity,
            rate,
        })
    }
}
