//! How large a window's generations are, and what share of the error rate each layer gets.

use super::growth::{first_key, first_layer, later_layer, next_capacity};
use super::limits::{GENERATIONS, MAX_GRID_BYTES, QUARTERS};
use super::sizing::offered_per_counted;
use crate::bloom::layer::Layer;
use crate::bloom::lines::Lines;
use crate::bloom::settings::Settings;
use crate::bloom::shape::Shape;
use crate::bloom::window::grid::Grid;
use crate::bloom::window::small::SmallLayout;

/// What the choice between layers and grids counts beside their arrays: for the filter, for each
/// layer, and for all small generations together.
const FILTER_BYTES: u64 = 32;
const LAYER_BYTES: u64 = 64;
const SMALL_BYTES: u64 = 32;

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

pub fn main_rate(settings: &Settings) -> f64 {
    settings.rate / GENERATIONS as f64 * MAIN_SHARE
}

/// A generation expects a quarter of the capacity, or as many items as the `previous` one took if
/// that was more than chance explains. It has room for 2% drift and three standard deviations.
fn main_capacity(settings: &Settings, previous: u64) -> u64 {
    let quarter = settings.capacity.div_ceil(QUARTERS);
    let is_usual = previous <= quarter + 2 * quarter.isqrt();
    let expected = if is_usual { quarter } else { previous };
    expected + expected / 50 + 3 * expected.isqrt()
}

fn usual_layer(settings: &Settings) -> Layer<Lines> {
    later_layer(main_capacity(settings, 0), main_rate(settings))
}

/// The layer that takes a full list's items.
pub fn layer_for_list(settings: &Settings, layout: &SmallLayout) -> Layer<Lines> {
    let mut layer = usual_layer(settings);
    layer.shape.key = layout.key;
    layer.items = layout.capacity.into();
    // A stored layout need not be the one that was planned.
    layer.capacity = layer.capacity.max(layer.items);
    layer
}

/// The layer after a generation's `own`, if it has `in_grid` items in a grid and the generation
/// before it took `previous`.
///
/// A burst may be over, and a layer for as much again could be refused or wasted. So a generation
/// that follows one begins with a spare layer of the usual capacity, and its main layer comes second.
pub fn next_layer(
    settings: &Settings,
    previous: u64,
    in_grid: u64,
    own: &[Layer<Lines>],
) -> Layer<Lines> {
    let spare = |capacity, number: usize| {
        // The sum of 1 / (i (i + 1)) from 1 on is 1.
        let share = (1.0 - MAIN_SHARE) / (number * (number + 1)) as f64;
        later_layer(capacity, settings.rate / GENERATIONS as f64 * share)
    };
    let (usual, main) = (
        main_capacity(settings, 0),
        main_capacity(settings, previous),
    );
    match (own.len(), previous > BURST * usual) {
        (0, _) if in_grid > 0 => spare(in_grid * u64::from(settings.expansion), 1),
        (count, _) if in_grid > 0 => spare(next_capacity(settings, own), count + 1),
        (0, false) => later_layer(main, main_rate(settings)),
        (0, true) => spare(usual, 1),
        (1, true) => later_layer(main - usual, main_rate(settings)),
        (count, _) => spare(next_capacity(settings, own), count),
    }
}

/// A window has grids if five main layers would take too much memory. A grid then has as much of
/// a main layer's capacity as that memory allows.
pub fn small_layout(settings: &Settings) -> SmallLayout {
    let key = first_key(settings);
    let plain_bytes = FILTER_BYTES + LAYER_BYTES + first_layer(settings, key).shape.byte_len();
    let allowed = TIMES_PLAIN * plain_bytes - FILTER_BYTES;
    let layer = usual_layer(settings);
    let keys_in = |bytes: u64| bytes.min(MAX_LIST_BYTES) / key as u64;
    if GENERATIONS * (LAYER_BYTES + layer.shape.byte_len()) <= allowed {
        let longest_list = keys_in(layer.shape.byte_len()).min(layer.capacity) as u8;
        return SmallLayout {
            key,
            longest_list,
            capacity: longest_list.into(),
            grid: None,
        };
    }
    let rate = layer.rate - key.collision_rate(layer.capacity as f64);
    let (grid, capacity) = plan_grid(layer.capacity, rate, (allowed - SMALL_BYTES) / GENERATIONS);
    SmallLayout {
        key,
        longest_list: keys_in(grid.byte_len() as u64).min(capacity - 1) as u8,
        capacity: capacity as u16,
        grid: Some(grid),
    }
}

/// The smallest grid that keeps `rate` at `capacity` counted items, or else the largest within
/// `most_bytes`. Also gives the capacity that it has.
fn plan_grid(capacity: u64, rate: f64, most_bytes: u64) -> (Grid, u64) {
    let hashes = libm::round(-libm::log2(rate));
    let log_unset = libm::log1p(-libm::pow(rate, 1.0 / hashes)) / offered_per_counted(rate);
    let wanted = libm::ceil(-1.0 / libm::expm1(log_unset / capacity as f64));
    let most_bits = 8 * most_bytes.min(MAX_GRID_BYTES as u64);
    let grid = Grid {
        hashes: hashes as u8,
        span: wanted.min(most_bits as f64 / hashes) as u16,
    };
    let holds = log_unset / libm::log1p(-1.0 / f64::from(grid.span));
    (grid, holds as u64)
}
