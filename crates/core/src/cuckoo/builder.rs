//! From a user's options to a new cuckoo filter.

use super::filter::{Body, CuckooFilter};
use super::list::List;
use super::plan::{Planner, Rules, Spec};
use super::redisbloom::{self, RedisBloomStack};
use super::settings::{CuckooSettings, filter_bytes};
use super::stack::Stack;
use super::v1::sizing::{MAX_CAPACITY, RATES};
use crate::base::{Budget, BuildError, Format, MAX_EXPANSION, Refusal, Unlimited, seed_from};

/// The options of a [`CuckooFilter`] that is yet to be made.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct CuckooBuilder {
    capacity: u64,
    rate: Option<f64>,
    settings: CuckooSettings,
    format: Format,
    seed: u64,
    /// Only tests make filters of an earlier format.
    pub(super) rules: Rules,
}

/// What a [`CuckooFilter`] would be with some number of distinct items.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CuckooForecast {
    /// Its size, without the side tables for repeated and colliding items.
    pub bytes: u64,
    /// How many layers it has.
    pub layers: u64,
    /// The width of each layer's fingerprints, oldest first.
    pub fingerprint_bits: Vec<u32>,
}

impl CuckooFilter {
    /// Begins a filter that holds `capacity` items before it first grows.
    pub fn builder(capacity: u64) -> CuckooBuilder {
        let settings = CuckooSettings {
            bucket_size: 4,
            max_iterations: 20,
            expansion: 2,
        };
        CuckooBuilder {
            capacity,
            rate: None,
            settings,
            format: Format::Native,
            seed: 0,
            rules: Rules::V2,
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

    /// Gives a native filter a hash function of its own, so that it does not share its false
    /// positives with other filters.
    pub fn seed(mut self, seed: impl AsRef<[u8]>) -> Self {
        self.seed = seed_from(seed.as_ref());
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

    /// Makes the filter, if `budget` admits its first layer. A small filter allocates that later.
    pub fn build_within(self, budget: &dyn Budget) -> Result<CuckooFilter, BuildError> {
        let body = match self.checked()? {
            (settings, None) => {
                Body::RedisBloom(RedisBloomStack::new(settings, self.capacity, budget)?)
            }
            (_, Some(spec)) => {
                let first = Planner::first(&spec, self.capacity)?;
                match List::new(spec, first) {
                    Some(list) => {
                        budget.admit(0, filter_bytes([first.geometry.byte_len()]))?;
                        Body::List(list)
                    }
                    None => Body::Stack(Stack::new(spec, first, budget)?),
                }
            }
        };
        Ok(CuckooFilter::from_parts(body, 0, 0))
    }

    /// What the filter would be after `items` distinct items. It allocates no layer. A filter in
    /// RedisBloom's format grows when an add happens to fail, so its forecast is an estimate.
    pub fn forecast(self, items: u64) -> Result<CuckooForecast, BuildError> {
        let (bytes, fingerprint_bits) = match self.checked()? {
            (settings, None) => forecast_redisbloom(settings, self.capacity, items)?,
            (_, Some(spec)) => forecast_native(spec, self.capacity, items)?,
        };
        Ok(CuckooForecast {
            bytes,
            layers: fingerprint_bits.len() as u64,
            fingerprint_bits,
        })
    }

    /// The settings as they apply, and the specification if the filter is native.
    fn checked(self) -> Result<(CuckooSettings, Option<Spec>), BuildError> {
        let check = |holds: bool, option| holds.then_some(()).ok_or(BuildError::OutOfRange(option));
        let mut settings = self.settings;
        check((1..=MAX_CAPACITY).contains(&self.capacity), "capacity")?;
        check(settings.bucket_size > 0, "bucket size")?;
        check(settings.max_iterations > 0, "max iterations")?;
        check(settings.expansion <= MAX_EXPANSION, "expansion")?;
        if settings.expansion > 0 {
            settings.expansion = settings.expansion.next_power_of_two();
        }
        if self.format == Format::RedisBloom {
            return match (self.rate, self.seed) {
                (None, 0) => Ok((settings, None)),
                _ => Err(BuildError::NeedsNativeFormat),
            };
        }
        let rate = self.rate.unwrap_or(0.01);
        check(rate > 0.0 && rate < 1.0, "error rate")?;
        if rate < *RATES.start() {
            return Err(BuildError::RateBelow(*RATES.start()));
        }
        let spec = Spec {
            rate: rate.min(*RATES.end()),
            seed: self.seed,
            settings,
            rules: self.rules,
        };
        Ok((settings, Some(spec)))
    }
}

/// The filter's size, and each layer's fingerprint width.
fn forecast_native(spec: Spec, capacity: u64, items: u64) -> Result<(u64, Vec<u32>), Refusal> {
    let first = Planner::first(&spec, capacity)?;
    let (mut planner, mut plans, mut held) =
        (Planner::after(spec, first, []), vec![first], capacity);
    while held < items {
        let plan = planner.grow()?;
        held += plan.capacity;
        plans.push(plan);
    }
    let as_list = List::new(spec, first).and_then(|list| list.bytes_with(items));
    let as_tables = filter_bytes(plans.iter().map(|plan| plan.geometry.byte_len()));
    let bits = plans.iter().map(|plan| plan.geometry.bits.into());
    Ok((as_list.unwrap_or(as_tables), bits.collect()))
}

fn forecast_redisbloom(
    settings: CuckooSettings,
    capacity: u64,
    items: u64,
) -> Result<(u64, Vec<u32>), Refusal> {
    let mut buckets = redisbloom::first_buckets(settings, capacity);
    let (mut layers, mut in_older) = (Vec::new(), 0);
    loop {
        let slots = redisbloom::layer_bytes(settings, buckets)?;
        layers.push(slots);
        if in_older + redisbloom::newest_layer_capacity(settings, slots) >= items {
            let bits = vec![redisbloom::FINGERPRINT_BITS; layers.len()];
            return Ok((filter_bytes(layers), bits));
        }
        in_older += redisbloom::older_layer_capacity(settings, slots);
        buckets = redisbloom::next_buckets(settings, buckets, layers.len())?;
    }
}
