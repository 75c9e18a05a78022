//! Chooses a native plain filter's layers, by the rules of its format.
//!
//! Creation, the move out of a list, growth and forecasts all ask here, so they agree.

use super::layer::Layer;
use super::lines::Lines;
use super::settings::Settings;
use crate::base::Refusal;
use crate::format::codec::Version;
use crate::format::v1::growth;
use crate::format::v2;

/// Whether later layers spend the rate that earlier ones leave.
fn carries_rate_over(settings: &Settings) -> bool {
    settings.version == Version::V2 && settings.expansion > 0
}

/// The first layer, without its array.
pub fn first_layer(settings: &Settings) -> Layer<Lines> {
    let layer = growth::first_layer(settings, growth::first_key(settings));
    match carries_rate_over(settings) {
        true => v2::with_real_rate(layer),
        false => layer,
    }
}

/// The layer that comes after `layers`, without its array.
pub fn next_layer(settings: &Settings, layers: &[Layer<Lines>]) -> Result<Layer<Lines>, Refusal> {
    if settings.expansion == 0 {
        return Err(Refusal::Full);
    }
    let capacity = growth::next_capacity(settings, layers);
    Ok(if carries_rate_over(settings) {
        let rate = v2::next_rate(settings, layers, capacity);
        v2::with_real_rate(growth::later_layer(capacity, rate))
    } else {
        growth::later_layer(capacity, growth::next_rate(settings, layers))
    })
}

/// The highest rate that a merge may give the first layer. Where that is above the layer's own
/// rate, the layer must record it, so that later layers make up for it.
pub fn highest_merged_rate(settings: &Settings) -> f64 {
    match carries_rate_over(settings) {
        true => settings.rate * v2::MERGED_SHARE,
        false => growth::first_rate(settings),
    }
}
