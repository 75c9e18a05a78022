//! The error rate of layers that hold the same items.
//!
//! A renewed item sets the same pattern at the same relative place in each generation of a window,
//! so their layers share false positives, and their rates do not add up.

use crate::base::{Hash, splitmix64};
use crate::bloom::kernel::Portable;
use crate::bloom::layer::Layer;
use crate::bloom::lines::Lines;
use crate::bloom::shape::Shape;

/// A window's five first layers have most of its rate. The others count as independent.
pub const MAX_COMPARED: usize = 6;

/// A probe of a full layer passes at least about one hash in 256, so each sees some thirty.
const SAMPLES: u64 = 8192;

/// The chance of each set of layers, with a bit for each layer.
type Chances = [f64; 1 << MAX_COMPARED];

/// The chance that just these layers pass all of `probes` independent probes. `outcomes` gives
/// equally likely sets of the layers that pass one probe.
fn passing<I: Iterator<Item = u8>>(probes: u32, outcomes: impl Fn(u32) -> I) -> Chances {
    let mut passed: Chances = [0.0; _];
    passed[passed.len() - 1] = 1.0;
    for probe in 0..probes {
        let mut counts = [0u32; 1 << MAX_COMPARED];
        outcomes(probe).for_each(|set| counts[usize::from(set)] += 1);
        let total = f64::from(counts.iter().sum::<u32>());
        let before = std::mem::replace(&mut passed, [0.0; _]);
        for (b, &count) in counts.iter().enumerate().filter(|&(_, &count)| count > 0) {
            for (a, before) in before.iter().enumerate() {
                passed[a & b] += before * f64::from(count) / total;
            }
        }
    }
    passed
}

/// The chance that some layer passes all of at least one probe, as for [`passing`].
pub fn chance_of_any<I: Iterator<Item = u8>>(probes: u32, outcomes: impl Fn(u32) -> I) -> f64 {
    passing(probes, outcomes)[1..].iter().sum()
}

/// The rate of the layers together, over the sum of their own rates.
///
/// Whole false positives are too rare to sample, but single probes pass often and are independent.
pub fn distinct_share(layers: &[&Layer<Lines>]) -> f64 {
    let probes = layers.iter().map(|layer| layer.shape.probes()).max();
    let passed = passing(probes.unwrap_or(0), |probe| sampled(layers, probe));
    let each = |(set, chance): (usize, &f64)| f64::from(set.count_ones()) * chance;
    match passed.iter().enumerate().map(each).sum() {
        0.0 => 1.0,
        summed => passed[1..].iter().sum::<f64>() / summed,
    }
}

/// A layer with fewer probes passes those that it does not make.
fn sampled(layers: &[&Layer<Lines>], probe: u32) -> impl Iterator<Item = u8> {
    (1..=SAMPLES).map(move |sample| {
        let (lo, hi) = (splitmix64(sample), splitmix64(!sample));
        let passes = |layer: &Layer<Lines>| {
            probe >= layer.shape.probes()
                || layer.test(Portable, layer.shape.locate(Hash { lo, hi }, probe))
        };
        let layers = layers.iter();
        layers.fold(0, |set, layer| set << 1 | u8::from(passes(layer)))
    })
}
