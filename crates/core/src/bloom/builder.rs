//! From a user's options to a new Bloom filter.

use super::body::Body;
use super::figures::{FILTER_BYTES, Forecast};
use super::filter::{BloomFilter, Planned, State};
use super::planner;
use super::redisbloom::{RedisBloomStack, Rules};
use super::settings::{Kind, Settings};
use crate::base::{
    Budget, BuildError, Format, MAX_CAPACITY, MAX_EXPANSION, MAX_RATE, Refusal, Unlimited,
    seed_from,
};
use crate::format::codec::Version;
use crate::format::v1::limits::{self, MIN_RATE};

// Whatever the builder makes must load again.
const _: () = assert!(
    MAX_RATE <= limits::MAX_RATE
        && MAX_CAPACITY <= limits::MAX_CAPACITY
        && MAX_EXPANSION <= limits::MAX_EXPANSION
);

/// The options of a [`BloomFilter`] that is yet to be made.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct BloomBuilder {
    pub(super) settings: Settings,
    kind: Kind,
    grows: bool,
    format: Format,
}

impl BloomFilter {
    /// Begins a filter that takes an absent item for present at most at `error_rate`, and that
    /// holds `capacity` items before it first grows. A rate above 0.25 becomes 0.25.
    pub fn builder(error_rate: f64, capacity: u64) -> BloomBuilder {
        let settings = Settings {
            rate: error_rate,
            capacity,
            expansion: 2,
            seed: 0,
            version: Version::V2,
        };
        BloomBuilder {
            settings,
            kind: Kind::Plain,
            grows: true,
            format: Format::Native,
        }
    }
}

impl BloomBuilder {
    /// Each new layer holds `factor` times the items of the last. The default is 2, and with 0 the
    /// filter does not grow.
    pub fn expansion(mut self, factor: u16) -> Self {
        self.settings.expansion = factor;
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
        self.settings.seed = seed_from(seed.as_ref());
        self
    }

    /// A counting filter or a window, in place of a plain filter. A counting filter never grows,
    /// and a window must.
    pub fn kind(mut self, kind: Kind) -> Self {
        self.kind = kind;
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
        Ok(self.plan()?.allocate(budget)?)
    }

    /// What the filter would be after `items` new items, or for a window, that many in each window.
    /// It allocates no layer.
    pub fn forecast(self, items: u64) -> Result<Forecast, BuildError> {
        Ok(match self.plan()?.0.0 {
            State::Sparse(list) if list.stays_a_list_at(items) => Forecast {
                bytes: FILTER_BYTES + items * list.width() as u64,
                hashes: vec![1],
            },
            State::Sparse(list) => {
                let next = |layers: &_| planner::next_layer(&list.settings(), layers);
                Forecast::of([list.planned_layer()], items, next)?
            }
            State::Dense(body) => match *body {
                Body::Plain(plain) => {
                    let next = |layers: &_| planner::next_layer(&plain.settings, layers);
                    Forecast::of(plain.layers, items, next)?
                }
                Body::RedisBloom(RedisBloomStack { rules, layers }) => {
                    Forecast::of(layers, items, |layers| rules.next_layer(layers))?
                }
                Body::Counting(only) => Forecast::of(only.layers, items, |_| Err(Refusal::Full))?,
                Body::Window(windowed) => windowed.forecast(items)?,
            },
        })
    }

    /// Checks the options, and chooses the first layer.
    fn plan(self) -> Result<Planned, BuildError> {
        let check = |holds: bool, option| holds.then_some(()).ok_or(BuildError::OutOfRange(option));
        let mut settings = self.settings;
        check(settings.rate > 0.0 && settings.rate < 1.0, "error rate")?;
        check((1..=MAX_CAPACITY).contains(&settings.capacity), "capacity")?;
        check(settings.expansion <= MAX_EXPANSION, "expansion")?;
        settings.rate = settings.rate.min(MAX_RATE);
        let grows = self.grows && settings.expansion > 0 && self.kind != Kind::Counting;
        if self.format == Format::RedisBloom {
            if self.kind != Kind::Plain || settings.seed != 0 {
                return Err(BuildError::NeedsNativeFormat);
            }
            let rules = Rules::new(settings.expansion, grows);
            let stack =
                RedisBloomStack::new(rules, rules.first_layer(settings.capacity, settings.rate)?);
            return Ok(Planned::dense(Body::RedisBloom(stack)));
        }
        if settings.rate < MIN_RATE {
            return Err(BuildError::RateBelow(MIN_RATE));
        }
        if let Kind::Window(window) = self.kind {
            check(window.is_valid(), "window")?;
            check(grows, "a window's expansion")?;
        }
        settings.expansion *= u16::from(grows);
        Ok(Planned::native(settings, self.kind))
    }
}
