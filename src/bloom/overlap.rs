//! The error rate of layers that hold the same items.
//!
//! A renewed item sets the same pattern at the same relative place in each generation of a window,
//! so their layers share false positives, and their rates do not add up.

use super::kernel::Portable;
use super::layer::{Layer, Shape};
use super::lines::Lines;
use crate::base::{Hash, scramble};

/// A window's five first layers have most of its rate. The others count as independent.
pub const MAX_COMPARED: usize = 6;

/// A probe of a full layer passes at least about one hash in 256, so each sees some thirty.
const SAMPLES: u64 = 8192;

/// The chance of each set of layers, with a bit for each layer.
type Chances = [f64; 1 << MAX_COMPARED];

/// The rate of the layers together, over the sum of their own rates.
///
/// Whole false positives are too rare to sample, but single probes pass often and are independent.
pub fn distinct_share(layers: &[&Layer<Lines>]) -> f64 {
    let mut passed: Chances = [0.0; _];
    passed[(1 << layers.len()) - 1] = 1.0;
    let probes = layers.iter().map(|layer| layer.shape.probes()).max();
    for probe in 0..probes.unwrap_or(0) {
        let (before, passing) = (passed, sets_that_pass(layers, probe));
        passed.fill(0.0);
        for (a, before) in before.iter().enumerate() {
            for (b, passing) in passing.iter().enumerate() {
                passed[a & b] += before * passing;
            }
        }
    }
    let each = |(set, chance): (usize, &f64)| f64::from(set.count_ones()) * chance;
    match passed.iter().enumerate().map(each).sum() {
        0.0 => 1.0,
        summed => passed[1..].iter().sum::<f64>() / summed,
    }
}

/// A layer with fewer probes passes those that it does not make.
fn sets_that_pass(layers: &[&Layer<Lines>], probe: u32) -> Chances {
    let mut chances = [0.0; _];
    for sample in 1..=SAMPLES {
        let (lo, hi) = (scramble(sample), scramble(!sample));
        let passes = |Layer { shape, array, .. }: &Layer<Lines>| {
            probe >= shape.probes()
                || shape.test(Portable, array, shape.locate(Hash { lo, hi }, probe))
        };
        let set = layers
            .iter()
            .fold(0, |set, layer| 2 * set + usize::from(passes(layer)));
        chances[set] += 1.0 / SAMPLES as f64;
    }
    chances
}
