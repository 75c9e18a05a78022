//! How large a window's generations are, and what share of the error rate each part gets.

use super::grid::Grid;
use super::small::Form;
use super::{GENERATIONS, QUARTERS};
use crate::base::Refusal;
use crate::bloom::MAX_LAYERS;
use crate::bloom::layer::{Layer, Shape};
use crate::bloom::lines::{KeyWidth, Lines};
use crate::bloom::report::{FILTER_BYTES, Forecast, LAYER_BYTES, SMALL_BYTES, grown};
use crate::bloom::sparse::Sparse;
use crate::bloom::spec::{Kind, Spec, later_layer};

/// The share of a generation's rate that its main layer or its grid gets. At a steady rate of
/// items it has no other. With less, a window at a rate of 0.25 would pass [`TIMES_PLAIN`].
const MAIN_SHARE: f64 = 0.95;

/// At a steady rate of new items, a window takes at most this many times a plain filter's memory.
const TIMES_PLAIN: u64 = 2;

/// A generation with over this many times the usual items was a burst. Constant renewal gives four
/// times, and above this a spare layer of the usual capacity adds under a tenth to the memory.
const BURST: u64 = 8;

/// Four such lists hold more than a plain filter's, and five are still quick to scan.
const MAX_LIST_BYTES: u64 = 320;

pub fn main_rate(spec: &Spec) -> f64 {
    spec.rate / GENERATIONS as f64 * MAIN_SHARE
}

/// A generation expects a quarter of the capacity, or as many items as the `previous` one took if
/// that was more than chance explains. It has room for 2% drift and three standard deviations.
fn main_capacity(spec: &Spec, previous: u64) -> u64 {
    let quarter = spec.capacity.div_ceil(QUARTERS);
    let is_usual = previous <= quarter + 2 * quarter.isqrt();
    let expected = if is_usual { quarter } else { previous };
    expected + expected / 50 + 3 * expected.isqrt()
}

fn usual_layer(spec: &Spec) -> Layer<Lines> {
    later_layer(main_capacity(spec, 0), main_rate(spec))
}

/// The layer that takes a full list's items.
pub fn layer_for_list(spec: &Spec, form: &Form) -> Layer<Lines> {
    let mut layer = usual_layer(spec);
    layer.shape.key = form.key;
    layer.items = form.capacity.into();
    // A stored form need not be the one that was planned.
    layer.capacity = layer.capacity.max(layer.items);
    layer
}

/// The layer after a generation's `own`, if it has `in_grid` items in a grid and the generation
/// before it took `previous`.
///
/// A burst may be over, and a layer for as much again could be refused or wasted. So a generation
/// that follows one begins with a spare layer of the usual capacity, and its main layer comes second.
pub fn next_layer(spec: &Spec, previous: u64, in_grid: u64, own: &[Layer<Lines>]) -> Layer<Lines> {
    let spare = |capacity, number: usize| {
        // The sum of 1 / (i (i + 1)) from 1 on is 1.
        let share = (1.0 - MAIN_SHARE) / (number * (number + 1)) as f64;
        later_layer(capacity, spec.rate / GENERATIONS as f64 * share)
    };
    let (usual, main) = (main_capacity(spec, 0), main_capacity(spec, previous));
    match (own.len(), previous > BURST * usual) {
        (0, _) if in_grid > 0 => spare(in_grid * u64::from(spec.expansion), 1),
        (count, _) if in_grid > 0 => spare(spec.next_capacity(own), count + 1),
        (0, false) => later_layer(main, main_rate(spec)),
        (0, true) => spare(usual, 1),
        (1, true) => later_layer(main - usual, main_rate(spec)),
        (count, _) => spare(spec.next_capacity(own), count),
    }
}

/// A window has grids if five main layers would take too much memory. A grid then has as much of
/// a main layer's capacity as that memory allows.
pub fn small_form(spec: &Spec) -> Form {
    let plain = Spec {
        kind: Kind::Plain,
        ..*spec
    };
    let key = Sparse::new(&plain).map_or(KeyWidth::Whole, |list| list.width());
    let plain_bytes = FILTER_BYTES + LAYER_BYTES + plain.first_layer(key).shape.byte_len();
    let allowed = TIMES_PLAIN * plain_bytes - FILTER_BYTES;
    let layer = usual_layer(spec);
    let keys_in = |bytes: u64| bytes.min(MAX_LIST_BYTES) / key as u64;
    if GENERATIONS * (LAYER_BYTES + layer.shape.byte_len()) <= allowed {
        let longest_list = keys_in(layer.shape.byte_len()).min(layer.capacity) as u8;
        return Form {
            key,
            longest_list,
            capacity: longest_list.into(),
            grid: None,
        };
    }
    let rate = layer.rate - key.collision_rate(layer.capacity as f64);
    let (grid, capacity) = Grid::plan(layer.capacity, rate, (allowed - SMALL_BYTES) / GENERATIONS);
    Form {
        key,
        longest_list: keys_in(grid.byte_len() as u64).min(capacity - 1) as u8,
        capacity: capacity as u16,
        grid: Some(grid),
    }
}

/// A window that has long been taking `items` in each window, evenly, when it holds the most.
pub fn steady(spec: &Spec, items: u64) -> Result<Forecast, Refusal> {
    let (form, most) = (small_form(spec), items.div_ceil(QUARTERS));
    if most > form.capacity.into() {
        let plan = |own: &[Layer<Lines>]| Ok(next_layer(spec, most, 0, own));
        let one = grown(next_layer(spec, most, 0, &[]), most, plan)?;
        let hashes = one.hashes.repeat(GENERATIONS as usize);
        let bytes = FILTER_BYTES + GENERATIONS * (one.bytes - FILTER_BYTES);
        let fits = hashes.len() <= MAX_LAYERS;
        return fits
            .then_some(Forecast { bytes, hashes })
            .ok_or(Refusal::CannotGrow);
    }
    let by_end_of = |generation: u64| (generation * items).div_ceil(QUARTERS);
    let counts = (0..GENERATIONS).map(|i| (by_end_of(i + 1) - by_end_of(i)) as u16);
    let counts = counts.filter(|&count| count > 0);
    let bytes: usize = counts.clone().map(|count| form.byte_len(count)).sum();

    Ok(Forecast {
        bytes: FILTER_BYTES + SMALL_BYTES * items.min(1) + bytes as u64,
        hashes: counts.map(|count| form.hashes(count)).collect(),
    })
}
