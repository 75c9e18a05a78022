//! When a window's generations expire, for a program that keeps the time.

use super::windowed::Windowed;
use crate::format::v1::limits::{GENERATIONS, QUARTERS};

/// A window's place in time. All times are Unix times in milliseconds.
#[derive(Clone, Copy)]
pub struct Timeline<'a>(pub(crate) &'a Windowed);

impl Timeline<'_> {
    /// The start of the newest generation that has items. The window takes any earlier time for
    /// this one.
    #[inline]
    pub fn newest_ms(self) -> Option<u64> {
        Some(self.start_ms(self.0.newest_generation()?))
    }

    /// Whether an add at `now_ms` goes into the generation that is the newest already.
    #[inline]
    pub fn is_in_newest(self, now_ms: u64) -> bool {
        self.0.newest_generation() == Some(self.0.generation(now_ms))
    }

    /// The first time after `after_ms` at which a generation that has items expires.
    pub fn next_expiry_ms(self, after_ms: u64) -> Option<u64> {
        let generations = self.0.generations();
        let expiries = generations.map(|generation| self.start_ms(generation + GENERATIONS));
        expiries.filter(|&expiry| expiry > after_ms).min()
    }

    /// The fewest generations that last at least `ms`, which may be negative.
    pub fn generations_in(self, ms: i64) -> i64 {
        -(-ms * QUARTERS as i64).div_euclid(self.0.window.ms as i64)
    }

    /// How long that many generations last, rounded up.
    pub fn duration_ms(self, generations: i64) -> i64 {
        let quarters = generations.saturating_mul(self.0.window.ms as i64);
        -quarters.saturating_neg().div_euclid(QUARTERS as i64)
    }

    #[inline]
    fn start_ms(self, generation: u64) -> u64 {
        generation
            .saturating_mul(self.0.window.ms)
            .div_ceil(QUARTERS)
    }
}
