//! What a native filter was asked to be, and the layers that follow from it.

use super::layer::Layer;
use super::lines::{KeyWidth, Lines};
use super::sizing::{self, textbook_bits_per_item};
use super::window::Window;
use crate::base::{MAX_CAPACITY, MAX_EXPANSION, MAX_RATE, Refusal, layer_share};

/// The lowest rate of a native filter. The deepest layer's rate is then still a thousand times
/// the chance that one of 2^40 items shares a 128-bit hash.
pub const MIN_RATE: f64 = 1e-18;

/// Memory over the textbook's that a layer may take in order to save a cache miss.
const ALLOWANCE: f64 = 1.035;
/// The same for a filter's only layer, which must stay within 5% of the textbook.
const ONLY_LAYER_ALLOWANCE: f64 = 1.045;
/// The same for a growing filter's first layer, over what RedisBloom takes for it.
const FIRST_LAYER_ALLOWANCE: f64 = 1.014;

/// From this depth on, a new layer adds at least an eighth to the capacity. That keeps lookups
/// logarithmic in the number of items under `EXPANSION 1`.
const FRUGAL_LAYERS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Plain,
    Counting,
    Window(Window),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spec {
    pub rate: f64,
    pub capacity: u64,
    /// 0 for a filter that does not grow.
    pub expansion: u16,
    pub seed: u64,
    pub kind: Kind,
}

impl Spec {
    pub fn is_valid(&self) -> bool {
        let fits_kind = match self.kind {
            Kind::Plain => true,
            Kind::Counting => self.expansion == 0,
            Kind::Window(window) => self.expansion > 0 && window.is_valid(),
        };
        fits_kind
            && (MIN_RATE..=MAX_RATE).contains(&self.rate)
            && (1..=MAX_CAPACITY).contains(&self.capacity)
            && self.expansion <= MAX_EXPANSION
    }

    /// The rate of a plain or counting filter's first layer.
    pub fn first_rate(&self) -> f64 {
        match self.expansion {
            0 => self.rate,
            _ => self.rate * layer_share(0),
        }
    }

    pub fn first_layer(&self, key: KeyWidth) -> Layer<Lines> {
        let bits_per_item = match self.expansion {
            0 => textbook_bits_per_item(self.rate) * ONLY_LAYER_ALLOWANCE,
            _ => textbook_bits_per_item(self.rate / 2.0) * FIRST_LAYER_ALLOWANCE,
        };
        let rate = self.first_rate();
        let shape = sizing::plan(self.capacity, rate, bits_per_item, key);
        Layer::planned(shape, self.capacity, rate)
    }

    /// The layer after `layers` in a plain filter.
    pub fn next_layer(&self, layers: &[Layer<Lines>]) -> Result<Layer<Lines>, Refusal> {
        if self.expansion == 0 {
            return Err(Refusal::Full);
        }
        let rate = self.rate * layer_share(layers.len());
        Ok(later_layer(self.next_capacity(layers), rate))
    }

    pub(super) fn next_capacity(&self, layers: &[Layer<Lines>]) -> u64 {
        let last = layers.last().map_or(1, |layer| layer.capacity);
        let least = match layers.len() {
            ..FRUGAL_LAYERS => 1,
            _ => layers.iter().map(|layer| layer.capacity).sum::<u64>() / 8,
        };
        (last * u64::from(self.expansion)).max(least)
    }
}

/// A layer that is made while the filter is in use.
pub(super) fn later_layer(capacity: u64, rate: f64) -> Layer<Lines> {
    let capacity = capacity.min(MAX_CAPACITY);
    let bits_per_item = textbook_bits_per_item(rate) * ALLOWANCE;
    let shape = sizing::plan(capacity, rate, bits_per_item, KeyWidth::Whole);
    Layer::planned(shape, capacity, rate)
}
