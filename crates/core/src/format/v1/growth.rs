//! How a plain filter grows: from a list of keys to a first layer, and on to more layers.

use super::limits::MAX_CAPACITY;
use super::sizing::{self, textbook_bits_per_item};
use crate::base::{LINE_BYTES, layer_share};
use crate::bloom::kernel::LINE_BITS;
use crate::bloom::key::KeyWidth;
use crate::bloom::layer::Layer;
use crate::bloom::lines::Lines;
use crate::bloom::settings::Settings;

/// Memory over the textbook's that a layer may take in order to save a cache miss.
const ALLOWANCE: f64 = 1.035;
/// The same for a filter's only layer, which must stay within 5% of the textbook.
const ONLY_LAYER_ALLOWANCE: f64 = 1.045;
/// The same for a growing filter's first layer, over what RedisBloom takes for it.
const FIRST_LAYER_ALLOWANCE: f64 = 1.014;

/// From this depth on, a new layer adds at least an eighth to the capacity. That keeps lookups
/// logarithmic in the number of items under `EXPANSION 1`.
const FRUGAL_LAYERS: usize = 32;

/// A first layer above this size is allocated at once, so that a refusal comes at reservation and
/// the move from the list never needs one.
const MAX_DEFERRED_BYTES: u64 = 1 << 20;

/// Scanning a longer list would be slower than probing the layer.
const MAX_LIST_BYTES: u64 = 1020;

/// What a stack of one layer takes beside its array. A list moves when it is as large as both.
const STACK_BYTES: u64 = 144;

/// Short keys may collide at up to this share of the first layer's rate. Sizing leaves 1% for it.
const COLLISION_SHARE: f64 = 1.0 / 128.0;

/// If a plain filter starts as a list: the width of its keys, and how many make it full.
pub fn list_limits(settings: &Settings) -> Option<(KeyWidth, u8)> {
    let (items, rate) = (settings.capacity as f64, first_rate(settings));
    let lines = libm::ceil(items * textbook_bits_per_item(rate) / LINE_BITS as f64);
    let layer_bytes = lines as u64 * LINE_BYTES as u64;
    if layer_bytes > MAX_DEFERRED_BYTES {
        return None;
    }
    let width = [KeyWidth::Four, KeyWidth::Eight]
        .into_iter()
        .find(|&width| width.collision_rate(items) <= rate * COLLISION_SHARE)?;
    let limit = (layer_bytes + STACK_BYTES).min(MAX_LIST_BYTES) / width as u64;
    Some((width, limit.min(settings.capacity) as u8))
}

/// How much of a hash a plain filter's first layer uses: no more than its list kept.
pub fn first_key(settings: &Settings) -> KeyWidth {
    list_limits(settings).map_or(KeyWidth::Whole, |(width, _)| width)
}

/// The rate of a plain or counting filter's first layer.
pub fn first_rate(settings: &Settings) -> f64 {
    match settings.expansion {
        0 => settings.rate,
        _ => settings.rate * layer_share(0),
    }
}

pub fn first_layer(settings: &Settings, key: KeyWidth) -> Layer<Lines> {
    let bits_per_item = match settings.expansion {
        0 => textbook_bits_per_item(settings.rate) * ONLY_LAYER_ALLOWANCE,
        _ => textbook_bits_per_item(settings.rate / 2.0) * FIRST_LAYER_ALLOWANCE,
    };
    let rate = first_rate(settings);
    let shape = sizing::plan(settings.capacity, rate, bits_per_item, key);
    Layer::planned(shape, settings.capacity, rate)
}

/// The rate of the layer that comes after `layers`.
pub fn next_rate(settings: &Settings, layers: &[Layer<Lines>]) -> f64 {
    settings.rate * layer_share(layers.len())
}

/// The capacity of the layer that comes after `layers`.
pub fn next_capacity(settings: &Settings, layers: &[Layer<Lines>]) -> u64 {
    let last = layers.last().map_or(1, |layer| layer.capacity);
    let least = match layers.len() {
        ..FRUGAL_LAYERS => 1,
        _ => layers.iter().map(|layer| layer.capacity).sum::<u64>() / 8,
    };
    (last * u64::from(settings.expansion)).max(least)
}

/// A layer that is made while the filter is in use.
pub fn later_layer(capacity: u64, rate: f64) -> Layer<Lines> {
    let capacity = capacity.min(MAX_CAPACITY);
    let bits_per_item = textbook_bits_per_item(rate) * ALLOWANCE;
    let shape = sizing::plan(capacity, rate, bits_per_item, KeyWidth::Whole);
    Layer::planned(shape, capacity, rate)
}
