//! A native layer behaves as if each of an item's lines and bits were drawn independently, though
//! a line's bits come from one 32-bit pattern, and a first layer may see only 32 bits of the hash.

use fastrand::Rng;

use crate::bloom::key::KeyWidth;
use crate::bloom::layer::Layer;
use crate::bloom::lines::Lines;
use crate::bloom::stack;
use crate::testing::items::random_hash;
use crate::testing::measure::{STANDARD_ERRORS, Tally};
use crate::testing::sized;

const LINE_BITS: usize = 512;

/// The error rate with independent draws. It follows the distributions of a line's items and of its
/// set bits, which is not how sizing computes it.
fn ideal_rate(shape: Lines, items: u64) -> f64 {
    let fill = |set: usize| set as f64 / LINE_BITS as f64;
    let share = 1.0 / shape.rows as f64;
    let mut set_bits = [0.0; LINE_BITS + 1];
    set_bits[0] = 1.0;
    let (mut chance_of_load, mut pass_rate) = ((1.0 - share).powf(items as f64), 0.0);
    for load in 0..items.min(1000) {
        let passes = |(set, chance): (usize, &f64)| chance * fill(set).powi(shape.bits.into());
        pass_rate += chance_of_load * set_bits.iter().enumerate().map(passes).sum::<f64>();
        chance_of_load *= (items - load) as f64 / (load + 1) as f64 * share / (1.0 - share);
        for _ in 0..shape.bits {
            for set in (1..=LINE_BITS).rev() {
                set_bits[set] =
                    set_bits[set] * fill(set) + set_bits[set - 1] * (1.0 - fill(set - 1));
            }
            set_bits[0] = 0.0;
        }
    }
    pass_rate.powi(shape.probes.into())
}

/// Takes `(rows, probes, bits, share of the best load)`.
fn assert_ideal(key: KeyWidth, (rows, probes, bits, load): (u64, u8, u8, f64)) {
    let shape = Lines {
        rows,
        probes,
        bits,
        key,
    };
    let items = (load * rows as f64 * LINE_BITS as f64 * 2f64.ln() / f64::from(bits)) as u64;
    let same_key = items as f64 / 256f64.powi(key as i32);
    let expected = ideal_rate(shape, items) + same_key;
    let filters = sized(1 << 19, 1 << 23) / items;
    let hits = sized(10_000, 150_000).min((sized(3e6, 1e8) * expected) as u64);
    let mut tally = Tally::expecting(hits, expected, filters);
    let mut rng = Rng::with_seed(items + key as u64);
    for _ in 0..filters {
        let mut layers = [Layer::planned(shape, items, expected)];
        layers[0].fill_from((0..items).map(|_| random_hash(&mut rng)));
        tally.probe(&mut rng, |batch| stack::find(&layers, batch));
    }
    let (ratio, error) = (
        tally.rate() / expected,
        tally.standard_error(expected) / expected,
    );
    println!("| {shape:?} | load {load} | {expected:.2e} | {ratio:.4} of ideal | ± {error:.4} |");
    assert!((ratio - 1.0).abs() <= STANDARD_ERRORS * error, "{shape:?}");
}

#[test]
fn a_patterns_bits_are_as_good_as_independent() {
    for bits in 1..=8 {
        assert_ideal(KeyWidth::Whole, (512, 1, bits, 1.0));
    }
    // Patterns that share bits too often would stand out most in a light load.
    assert_ideal(KeyWidth::Whole, (512, 1, 8, 0.6));
}

#[test]
fn short_keys_cost_only_their_collisions() {
    for key in [KeyWidth::Four, KeyWidth::Eight, KeyWidth::Whole] {
        for shape in [
            (2, 1, 7, 1.0),
            (512, 1, 7, 1.0),
            (3, 2, 5, 1.0),
            (300, 4, 2, 1.0),
        ] {
            assert_ideal(key, shape);
        }
    }
}
