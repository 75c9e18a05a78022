//! Sizes the tables of a native filter, for creation, growth and forecasts alike.

use super::geometry::{Geometry, MAX_FINGERPRINT_BITS, MIN_FINGERPRINT_BITS};
use super::settings::{CuckooSettings, MAX_LAYERS};
use super::v1::sizing::{MAX_CAPACITY, load_percent};
use super::v2;
use crate::base::{Refusal, layer_share};

/// The native format whose rules a filter follows for life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    V1,
    V2,
}

/// What a native filter was asked to be.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    pub rate: f64,
    /// 0 for a filter that has none.
    pub seed: u64,
    pub settings: CuckooSettings,
    pub rules: Rules,
}

/// A table without its contents.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub geometry: Geometry,
    /// The error rate holds up to this many entries.
    pub capacity: u64,
}

impl Plan {
    pub fn first(settings: CuckooSettings, capacity: u64, rows: u64, bits: u8) -> Self {
        let geometry = Geometry {
            rows,
            first_bits: bits,
            bucket_size: settings.bucket_size,
            doublings: 0,
            bits,
        };
        Self { geometry, capacity }
    }

    /// The table after this valid one. It need not be valid itself.
    pub fn next(mut self, expansion: u16, bits: u8) -> Self {
        self.geometry.doublings += expansion.trailing_zeros() as u8;
        self.geometry.bits = bits;
        self.capacity *= u64::from(expansion);
        self
    }

    pub fn is_valid(&self) -> bool {
        self.geometry.is_valid()
            && (1..=MAX_CAPACITY.min(self.geometry.slots())).contains(&self.capacity)
    }

    fn rate_when_full(&self) -> f64 {
        self.geometry.error_rate(self.capacity)
    }
}

/// Follows a filter's tables from the first, and sizes the next.
pub struct Planner {
    spec: Spec,
    newest: Plan,
    tables: usize,
    /// What the tables so far leave of the error rate when they are full.
    rate_left: f64,
    /// The sum of the shares of all tables to come.
    shares_left: f64,
}

impl Planner {
    /// The first table of a filter for `capacity` items.
    pub fn first(spec: &Spec, capacity: u64) -> Result<Plan, Refusal> {
        let settings = spec.settings;
        let percent_per_bucket = u64::from(settings.bucket_size) * load_percent(settings);
        let rows = (100 * capacity).div_ceil(percent_per_bucket);
        let rate = match settings.expansion {
            0 => spec.rate,
            _ => spec.rate * layer_share(0),
        };
        shortest(MIN_FINGERPRINT_BITS, rate, |bits| {
            Plan::first(settings, capacity, rows, bits)
        })
    }

    /// The planner of a filter that has these tables.
    pub fn after(spec: Spec, first: Plan, later: impl IntoIterator<Item = Plan>) -> Self {
        let mut planner = Self {
            spec,
            newest: first,
            tables: 0,
            rate_left: spec.rate,
            shares_left: 1.0,
        };
        planner.record(first);
        later.into_iter().for_each(|plan| planner.record(plan));
        planner
    }

    fn record(&mut self, plan: Plan) {
        self.rate_left -= plan.rate_when_full();
        self.shares_left -= layer_share(self.tables);
        self.tables += 1;
        self.newest = plan;
    }

    /// Sizes one more table.
    pub fn grow(&mut self) -> Result<Plan, Refusal> {
        let (expansion, share) = (self.spec.settings.expansion, layer_share(self.tables));
        let rate = match self.spec.rules {
            _ if expansion == 0 => return Err(Refusal::Full),
            _ if self.tables == MAX_LAYERS => return Err(Refusal::CannotGrow),
            Rules::V1 => self.spec.rate * share,
            Rules::V2 => v2::layer_rate(self.rate_left, share, self.shares_left),
        };
        let plan = shortest(self.newest.geometry.bits, rate, |bits| {
            self.newest.next(expansion, bits)
        })?;
        self.record(plan);
        Ok(plan)
    }
}

/// The table with the shortest fingerprints, from `least_bits`, that keeps to `rate`.
fn shortest(least_bits: u8, rate: f64, plan: impl Fn(u8) -> Plan) -> Result<Plan, Refusal> {
    let plans = (least_bits..=MAX_FINGERPRINT_BITS).map(plan);
    let mut valid = plans.take_while(Plan::is_valid);
    let found = valid.find(|plan| plan.rate_when_full() <= rate);
    found.ok_or(Refusal::CannotGrow)
}
