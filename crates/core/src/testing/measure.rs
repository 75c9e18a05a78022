//! False-positive rates, with their standard errors.

use fastrand::Rng;

use super::items::random_hash;
use crate::base::{BATCH_ITEMS, Batch, Filter, Hash, Mask};

/// How many standard errors a measurement may be off.
pub const STANDARD_ERRORS: f64 = 4.0;

/// The spread of fewer filters is mostly noise, and would only loosen a check.
const FILTERS_FOR_SPREAD: usize = 8;

/// The false positives of one or more filters that were made alike.
#[derive(Clone, Debug)]
pub struct Tally {
    pub lookups_each: u64,
    /// By filter.
    pub hits: Vec<u64>,
}

impl Tally {
    /// For filters that will share enough lookups to give `hits` at `rate`.
    pub fn expecting(hits: u64, rate: f64, filters: u64) -> Self {
        let lookups = (hits as f64 / rate) as u64;
        Self {
            lookups_each: lookups
                .div_ceil(filters)
                .next_multiple_of(BATCH_ITEMS as u64),
            hits: Vec::new(),
        }
    }

    /// Looks up absent items in one filter, for long enough to expect `hits` at `rate`.
    pub fn of(filter: &impl Filter, now_ms: u64, hits: u64, rate: f64) -> Self {
        let mut tally = Self::expecting(hits, rate, 1);
        let mut rng = Rng::with_seed(0x0ab5_e117);
        tally.probe(&mut rng, |batch| filter.find(batch, now_ms));
        tally
    }

    /// Looks up absent items in one more filter.
    pub fn probe(&mut self, rng: &mut Rng, find: impl Fn(Batch<'_>) -> Mask) {
        let mut hashes = [Hash::default(); BATCH_ITEMS];
        let hits = (0..self.lookups_each / BATCH_ITEMS as u64).map(|_| {
            hashes.fill_with(|| random_hash(rng));
            u64::from(find(Batch::new(&hashes)).count_ones())
        });
        self.hits.push(hits.sum());
    }

    pub fn lookups(&self) -> u64 {
        self.lookups_each * self.hits.len() as u64
    }

    pub fn rate(&self) -> f64 {
        self.hits.iter().sum::<u64>() as f64 / self.lookups() as f64
    }

    /// The standard error of [`Self::rate`] if the true rate is `expected`. The spread between
    /// filters includes that of the lookups, which is all that a few filters can show.
    pub fn standard_error(&self, expected: f64) -> f64 {
        let (filters, mean) = (self.hits.len() as f64, self.rate());
        let square = |&hits: &u64| (hits as f64 / self.lookups_each as f64 - mean).powi(2);
        let between = self.hits.iter().map(square).sum::<f64>() / (filters - 1.0).max(1.0);
        let of_lookups = expected * (1.0 - expected) / self.lookups() as f64;
        match self.hits.len() {
            ..FILTERS_FOR_SPREAD => of_lookups.sqrt(),
            _ => (between / filters).max(of_lookups).sqrt(),
        }
    }

    /// The highest measurement that agrees with a true rate of `promised`.
    pub fn limit(&self, promised: f64) -> f64 {
        promised + STANDARD_ERRORS * self.standard_error(promised)
    }

    /// Also fails if the measurement is too rough to tell `promised` from twice that.
    #[track_caller]
    pub fn assert_at_most(&self, promised: f64, what: &dyn std::fmt::Debug) {
        let (rate, limit) = (self.rate(), self.limit(promised));
        assert!(rate <= limit, "{what:?}: {rate:e} is over {limit:e}");
        assert!(limit < 2.0 * promised, "{what:?}: too few lookups");
    }
}
