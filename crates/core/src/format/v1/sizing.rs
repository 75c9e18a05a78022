//! Sizes a native layer by inverting the exact error formula of its layout.
//!
//! The calculations use `libm`, which rounds alike on every platform.
//!
//! A probe asks for `k` positions in one of `R` lines. By inclusion and exclusion over the `i` of
//! them that no item has set, after `n` items it passes with probability
//!
//! ```text
//! sum over i of  (-1)^i  *  w(k, i)  *  (1 - q(k, i) / R)^n
//! ```
//!
//! where `w(k, i)` is the expected number of sets of `i` distinct positions in a pattern, and
//! `q(k, i) = 1 - (1 - i/512)^k` is the chance that an item in that line sets one of them.

use std::cell::Cell;

use super::limits::MAX_PROBES;
use crate::base::splitmix64;
use crate::bloom::kernel::{LINE_BITS, MAX_PATTERN_BITS};
use crate::bloom::key::KeyWidth;
use crate::bloom::lines::Lines;

/// The share of its rate that a layer is sized for. The rest covers collisions of short keys.
const MARGIN: f64 = 0.99;

const TERMS: usize = MAX_PATTERN_BITS as usize + 1;

/// `((-1)^i w(k, i), q(k, i))` by `k` and `i`.
const FORMULA: [[(f64, f64); TERMS]; TERMS] = {
    let mut formula = [[(0.0, 0.0); TERMS]; TERMS];
    let mut subsets = [0.0; TERMS];
    subsets[0] = 1.0;
    let mut missed = [1.0; TERMS];
    let mut k = 1;
    while k < TERMS {
        let mut i = TERMS;
        while i > 0 {
            i -= 1;
            let spared = 1.0 - i as f64 / LINE_BITS as f64;
            if i > 0 {
                // The first draw misses a set of i, or hits it and leaves i - 1 to the others.
                let outside = 1.0 - (i - 1) as f64 / LINE_BITS as f64;
                subsets[i] = subsets[i] * spared + subsets[i - 1] * outside;
            }
            missed[i] *= spared;
            let sign = if i.is_multiple_of(2) { 1.0 } else { -1.0 };
            formula[k][i] = (sign * subsets[i], 1.0 - missed[i]);
        }
        k += 1;
    }
    formula
};

/// The textbook bits per item at `rate`.
pub fn textbook_bits_per_item(rate: f64) -> f64 {
    -libm::log(rate) / (std::f64::consts::LN_2 * std::f64::consts::LN_2)
}

/// How many distinct items a layer at `rate` is offered for each that it counts, at most.
///
/// False positives are not counted. The rate rises at least as fast as the load to the power
/// `log2(1/rate) / 2`, which bounds its mean over the filling.
pub fn offered_per_counted(rate: f64) -> f64 {
    1.0 / (1.0 - rate / (1.0 - 0.5 * libm::log2(rate)))
}

/// The chance that one probe passes.
fn pass_rate(items: f64, rows: u64, bits: u8) -> f64 {
    let per_row = 1.0 / rows as f64;
    let terms = FORMULA[usize::from(bits)][1..=bits.into()].iter();
    let terms = terms.map(|(weight, hit)| weight * libm::exp(items * libm::log1p(-hit * per_row)));
    // Two items in one line can also draw the same 32-bit pattern.
    1.0 + terms.sum::<f64>() + items * per_row / 4_294_967_296.0
}

/// The mean error rate of layers of this shape that have been offered `items`.
pub fn expected_rate(shape: Lines, items: f64) -> f64 {
    let of_bits = libm::pow(
        pass_rate(items, shape.rows, shape.bits),
        shape.probes.into(),
    );
    of_bits + shape.key.collision_rate(items)
}

/// The fewest rows, to within 0.05%, for which `passes` holds. The answer is not below `floor`.
fn fewest_rows(floor: u64, passes: impl Fn(u64) -> bool) -> u64 {
    let step = (floor / 16).max(1);
    let (mut low, mut high) = (floor.saturating_sub(1), floor.max(1) + step - 1);
    while !passes(high) {
        (low, high) = (high, high + step);
    }
    while high - low > (high >> 11).max(1) {
        let middle = low.midpoint(high);
        *if passes(middle) { &mut high } else { &mut low } = middle;
    }
    high
}

/// The layout that keeps `rate` at `capacity` counted items.
///
/// Fewer probes mean fewer cache misses, but more uneven lines and so more memory. This takes the
/// fewest probes that stay within `bits_per_item`, or else the smallest layout.
pub fn plan(capacity: u64, rate: f64, bits_per_item: f64, key: KeyWidth) -> Lines {
    // A search takes about 2 microseconds, and users make a million filters of the same few sizes.
    type Question = (u64, f64, f64, KeyWidth);
    const REMEMBERED: usize = 32;
    thread_local! {
        static ANSWERS: [Cell<Option<(Question, Lines)>>; REMEMBERED] =
            const { [const { Cell::new(None) }; REMEMBERED] };
    }
    let question = (capacity, rate, bits_per_item, key);
    ANSWERS.with(|answers| {
        let place = &answers[splitmix64(capacity ^ rate.to_bits()) as usize % REMEMBERED];
        let known = place.get().filter(|(asked, _)| *asked == question);
        let lines = known.map_or_else(
            || search(capacity, rate, bits_per_item, key),
            |(_, lines)| lines,
        );
        place.set(Some((question, lines)));
        lines
    })
}

fn search(capacity: u64, rate: f64, bits_per_item: f64, key: KeyWidth) -> Lines {
    let items = capacity as f64 * offered_per_counted(rate);
    let lines_for = |bits_per_item: f64| bits_per_item * capacity as f64 / LINE_BITS as f64;
    let textbook_lines = lines_for(textbook_bits_per_item(rate));
    let allowed_lines = libm::ceil(lines_for(bits_per_item)) as u64;
    let hashes = -libm::log2(rate);

    let smallest_with = |probes: u8| {
        let probe_rate = libm::pow(rate * MARGIN, 1.0 / f64::from(probes));
        let floor = libm::ceil(textbook_lines / f64::from(probes)) as u64;
        // Uneven lines favour slightly fewer bits than the textbook number.
        let fewer = ((0.95 * hashes / f64::from(probes)) as u8).clamp(1, MAX_PATTERN_BITS - 1);
        let [fewer, more] = [fewer, fewer + 1].map(|bits| Lines {
            rows: fewest_rows(floor, |rows| pass_rate(items, rows, bits) <= probe_rate),
            probes,
            bits,
            key,
        });
        std::cmp::min_by_key(fewer, more, Lines::count)
    };

    // Above 9 hashes a line the layout is far too large, and below 3 it gains nothing.
    let fewest_probes = (libm::ceil(hashes / 9.0) as u8).clamp(1, MAX_PROBES);
    let most_probes = ((hashes / 3.0) as u8).min(MAX_PROBES);
    let mut best = smallest_with(fewest_probes);
    for probes in fewest_probes + 1..=most_probes {
        if best.count() <= allowed_lines.max(probes.into()) {
            break;
        }
        best = std::cmp::min_by_key(best, smallest_with(probes), Lines::count);
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pass rate of a single line, by following the distribution of its set bits.
    fn pass_rate_by_counting(items: u32, bits: u8) -> f64 {
        let mut chances = vec![0.0; LINE_BITS + 1];
        chances[0] = 1.0;
        let fill = |set: usize| set as f64 / LINE_BITS as f64;
        for _ in 0..items * u32::from(bits) {
            for set in (1..=LINE_BITS).rev() {
                chances[set] = chances[set] * fill(set) + chances[set - 1] * (1.0 - fill(set - 1));
            }
            chances[0] = 0.0;
        }
        let passes = |(set, chance): (usize, &f64)| chance * fill(set).powi(bits.into());
        chances.iter().enumerate().map(passes).sum()
    }

    #[test]
    fn formula_matches_counting() {
        for bits in 1..=MAX_PATTERN_BITS {
            for items in [30, 50, 200] {
                let ratio = pass_rate(items.into(), 1, bits) / pass_rate_by_counting(items, bits);
                assert!(
                    (ratio - 1.0).abs() < 1e-4,
                    "{bits} bits, {items} items: {ratio}"
                );
            }
        }
    }
}
