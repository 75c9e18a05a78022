//! A sliding window, as a stack whose layers expire.
//!
//! Time is cut into generations of a quarter window. Each layer belongs to the generation that made
//! it, and lives until four more have ended. An item therefore lasts more than one window after
//! its add, and at most 1.25 windows.

use super::layer::Layer;
use super::lines::Lines;
use super::spec::{Spec, later_layer};
use super::stack::{self, Reach, Stack};
use crate::base::{Block, Budget, Written, edit};

/// About 8,900 years. Times have the same bound.
pub const MAX_WINDOW_MS: u64 = 1 << 48;

const QUARTERS: u64 = 4;

/// How many generations are alive at once. They share the error rate equally.
pub const GENERATIONS: u64 = QUARTERS + 1;

/// The share of a generation's rate that its first layer gets. At a steady rate of items it is the
/// only one.
const FIRST_SHARE: f64 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    pub ms: u64,
    /// Whether adding a present item starts its window again.
    pub renew: bool,
}

impl Window {
    pub fn is_valid(&self) -> bool {
        (1..=MAX_WINDOW_MS).contains(&self.ms)
    }

    /// The generation at `now_ms`. It never falls below the newest layer's, whatever the clock does.
    fn generation(&self, layers: &[Layer<Lines>], now_ms: u64) -> u64 {
        let newest = layers.last().map_or(0, |layer| layer.generation);
        newest.max(now_ms.min(MAX_WINDOW_MS) * QUARTERS / self.ms)
    }

    /// How many of the oldest layers have expired.
    pub fn expired(&self, layers: &[Layer<Lines>], now_ms: u64) -> usize {
        let now = self.generation(layers, now_ms);
        start_of(layers, now.saturating_sub(QUARTERS))
    }

    /// Frees the layers that have expired, and tells whether there were any.
    pub fn expire(&self, layers: &mut Stack<Lines>, now_ms: u64) -> bool {
        let expired = self.expired(layers, now_ms);
        if expired > 0 {
            edit(layers, 0, |layers| drop(layers.drain(..expired)));
        }
        expired > 0
    }

    pub fn add(
        &self,
        spec: &Spec,
        layers: &mut Stack<Lines>,
        block: Block<'_>,
        now_ms: u64,
        budget: &dyn Budget,
    ) -> Written {
        let now = self.generation(layers, now_ms);
        let (oldest, current) = (self.expired(layers, now_ms), start_of(layers, now));
        // To renew an item is to add it to this generation even though an earlier one has it.
        let first = if self.renew { current } else { oldest };
        let open = current < layers.len();
        let plan = |layers: &[Layer<Lines>]| Ok(next_layer(spec, layers, now));
        let mut written = stack::add(layers, Reach { first, open }, block, budget, plan);
        written.ones &= !stack::find(&layers[oldest..first], block.only(written.ones));
        written
    }

    /// The layer that a write at `now_ms` would add next.
    pub fn next_layer(&self, spec: &Spec, layers: &[Layer<Lines>], now_ms: u64) -> Layer<Lines> {
        next_layer(spec, layers, self.generation(layers, now_ms))
    }
}

/// The position of the first layer of `generation` or later.
fn start_of(layers: &[Layer<Lines>], generation: u64) -> usize {
    layers.partition_point(|layer| layer.generation < generation)
}

fn next_layer(spec: &Spec, layers: &[Layer<Lines>], generation: u64) -> Layer<Lines> {
    let (earlier, own) = layers.split_at(start_of(layers, generation));
    let layer = if own.is_empty() {
        let previous = &earlier[start_of(earlier, generation.saturating_sub(1))..];
        first_layer(spec, previous.iter().map(|layer| layer.items).sum())
    } else {
        // The sum of 1 / (i (i + 1)) from 1 on is 1.
        let share = (1.0 - FIRST_SHARE) / (own.len() * (own.len() + 1)) as f64;
        let rate = spec.rate / GENERATIONS as f64 * share;
        later_layer(spec.next_capacity(own), rate)
    };
    Layer {
        generation,
        ..layer
    }
}

/// A generation's first layer. It expects a quarter of the capacity, or as many items as the
/// `previous` generation took, with room for 2% drift and three standard deviations.
fn first_layer(spec: &Spec, previous: u64) -> Layer<Lines> {
    let expected = previous.max(spec.capacity.div_ceil(QUARTERS));
    let capacity = expected + expected / 50 + 3 * expected.isqrt();
    later_layer(capacity, spec.rate / GENERATIONS as f64 * FIRST_SHARE)
}

/// The layers of a filter that has long been taking `items` per window, evenly.
pub fn steady_layers(spec: &Spec, items: u64) -> Vec<Layer<Lines>> {
    let layer = |_| first_layer(spec, items.div_ceil(QUARTERS));
    (0..GENERATIONS).map(layer).collect()
}
