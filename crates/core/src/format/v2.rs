//! Where native format 2 of the Bloom filter differs from format 1. Like that, it may not change.
//!
//! A layer is whole cache lines, so a small one is far better than its share of the error rate
//! asks. Format 1 lets the difference go unused, and pays for it in its large layers. Here a
//! growing filter's layer records the rate that it really has when full, and the layers after it
//! spend the rest. A default filter's large layers then take 17.3 bits an item, and not 22.

use super::v1::{growth, sizing};
use crate::base::layer_share;
use crate::bloom::layer::Layer;
use crate::bloom::lines::Lines;
use crate::bloom::settings::Settings;

/// The unused rate is spread evenly over the layers up to this capacity, which is about 600 MB at
/// 1%. Each layer beyond takes half of what is then left, and so they return to format 1's rates.
const LAST_EVEN_CAPACITY: f64 = (1 << 28) as f64;

/// Under `EXPANSION 1`, deep layers grow by this factor.
const LEAST_GROWTH: f64 = 1.125;

/// The share of a growing filter's rate that a merge may put into its first layer, whose own share
/// is 0.59. The later layers then get less.
pub const MERGED_SHARE: f64 = 0.75;

/// No layer gets less than this of its rate in format 1, whatever a stored filter claims to have
/// spent. A merge leaves them at least 0.25 of 0.41.
const LEAST_SCALE: f64 = 0.5;

/// The planned layer, with the rate that it will have in place of the one that it was allowed.
pub fn with_real_rate(mut layer: Layer<Lines>) -> Layer<Lines> {
    let offered = layer.capacity as f64 * sizing::offered_per_counted(layer.rate);
    layer.rate = sizing::expected_rate(layer.shape, offered).min(layer.rate);
    layer
}

/// The rate that the layer after `layers` is allowed, if it is for `capacity` items.
pub fn next_rate(settings: &Settings, layers: &[Layer<Lines>], capacity: u64) -> f64 {
    let left = settings.rate - layers.iter().map(|layer| layer.rate).sum::<f64>();
    let shares_left = 1.0 - (0..layers.len()).map(layer_share).sum::<f64>();
    let reserved = settings.rate * shares_left;
    let own = growth::next_rate(settings, layers);
    if left < reserved {
        return own * (left / reserved).max(LEAST_SCALE);
    }
    let growth = f64::from(settings.expansion).max(LEAST_GROWTH);
    let layers_to_come = libm::log(LAST_EVEN_CAPACITY / capacity as f64) / libm::log(growth);
    own + (left - reserved) / (layers_to_come.max(0.0) + 2.0)
}
