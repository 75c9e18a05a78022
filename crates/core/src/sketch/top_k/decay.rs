//! The random wearing down of a cell's count by an item that does not hold the cell.
//!
//! Each unit of the item's increment lowers a count `c` by one with probability `base^c`. The number
//! of units until that happens has a geometric distribution, so one draw gives it, and the work
//! goes with the number of decrements and not with the increment. All arithmetic is `libm`'s, which
//! gives the same bits on every platform: a replica must make the same choices as its primary.

use crate::base::splitmix64;

/// The logarithm of a probability that is too small to draw for: 4e-18 for each unit.
const NEVER: f64 = -40.0;

#[derive(Clone, Debug)]
pub(super) struct Decay {
    pub base: f64,
    log_base: f64,
    /// The state of the generator, SplitMix64. Any value will do.
    pub state: u64,
}

impl Decay {
    pub fn new(base: f64, state: u64) -> Self {
        let log_base = libm::log(base);
        Self {
            base,
            log_base,
            state,
        }
    }

    /// Uniform from 0 up to, but not including, 1.
    #[inline(always)]
    fn draw(&mut self) -> f64 {
        self.state = self.state.wrapping_add(1);
        (splitmix64(self.state) >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Spends `units` on lowering `count`, until either is 0. Returns what is left of each.
    #[inline(always)]
    pub fn wear_down(&mut self, count: u32, units: u32) -> (u32, u32) {
        let exponent = f64::from(count) * self.log_base;
        if exponent < NEVER || units == 0 {
            return (count, 0);
        }
        if self.base == 1.0 {
            return (count.saturating_sub(units), units.saturating_sub(count));
        }
        if units == 1 {
            return (count - u32::from(is_below_exp(self.draw(), exponent)), 0);
        }
        self.wear_down_many(count, units, libm::exp(exponent))
    }

    fn wear_down_many(&mut self, mut count: u32, mut units: u32, mut chance: f64) -> (u32, u32) {
        let growth = self.base.recip();
        while count > 0 && units > 0 {
            let draw = self.draw();
            let misses = match draw < chance {
                true => 0,
                false => (libm::log1p(-draw) / libm::log1p(-chance)) as u32,
            };
            if misses >= units {
                return (count, 0);
            }
            (count, units, chance) = (count - 1, units - misses - 1, chance * growth);
        }
        (count, units)
    }
}

/// Whether `draw < e^x`, for `x <= 0`. Two bounds settle most draws without the exponential.
#[inline(always)]
fn is_below_exp(draw: f64, x: f64) -> bool {
    draw < 1.0 + x || (draw * (1.0 - x + 0.5 * x * x) < 1.0 && draw < libm::exp(x))
}
