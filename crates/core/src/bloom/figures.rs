//! The figures that a filter reports about itself.

use super::key::KeyWidth;
use super::layer::{Layer, byte_len};
use super::shape::Shape;
use crate::base::Refusal;
use crate::format::v1::limits::MAX_LAYERS;

/// What a filter's size counts beside its arrays. These are RedisBloom's figures, so that sizes
/// compare across formats and don't depend on the platform.
pub const FILTER_BYTES: u64 = 32;
pub const LAYER_BYTES: u64 = 64;

/// A filter's size and contents.
#[derive(Clone, Copy, Debug)]
pub struct Totals {
    /// How many items it holds before it next grows, or for a window, in each window.
    pub capacity: u64,
    /// Its memory, without the allocator's rounding.
    pub bytes: u64,
    /// How many layers a lookup of an absent item visits.
    pub layers: u64,
    /// How many adds found their item absent. A counting filter has all adds, less removals.
    pub items: u64,
}

impl Totals {
    pub(crate) fn of<S: Shape>(layers: &[Layer<S>]) -> Self {
        let count = layers.len() as u64;
        Self {
            capacity: layers.iter().map(|layer| layer.capacity).sum(),
            bytes: FILTER_BYTES + LAYER_BYTES * count + byte_len(layers),
            layers: count,
            items: layers.iter().map(|layer| layer.items).sum(),
        }
    }
}

/// One layer's size and contents.
#[derive(Clone, Copy, Debug)]
pub struct LayerReport {
    /// How many items it takes.
    pub capacity: u64,
    /// How many it has counted.
    pub items: u64,
    /// The length of its array.
    pub bytes: u64,
    /// How many bits an item sets.
    pub hashes: u32,
    /// How many separate places in memory an item touches.
    pub probes: u32,
    /// How much of an item's hash a native layer uses.
    pub(crate) key: Option<KeyWidth>,
    /// The error rate at capacity.
    pub rate: f64,
}

impl LayerReport {
    pub(crate) fn of<S: Shape>(layer: &Layer<S>) -> Self {
        Self {
            capacity: layer.capacity,
            items: layer.items,
            bytes: layer.shape.byte_len(),
            hashes: layer.shape.hashes(),
            probes: layer.shape.probes(),
            key: layer.shape.key(),
            rate: layer.rate,
        }
    }
}

/// What a filter was made with.
#[derive(Clone, Copy, Debug)]
pub struct Parameters {
    /// The error rate that was asked for.
    pub rate: f64,
    /// The capacity that was asked for.
    pub capacity: u64,
    /// The factor by which layers grow, or `None` for a filter that does not grow.
    pub expansion: Option<u64>,
    /// Whether the filter has a hash function of its own.
    pub seeded: bool,
}

/// What a filter would be with some number of items.
#[derive(Debug)]
pub struct Forecast {
    /// Its memory, as [`Totals::bytes`] counts it.
    pub bytes: u64,
    /// How many bits an item sets in each of its layers.
    pub hashes: Vec<u32>,
}

impl Forecast {
    /// Grows planned `layers` by what `plan` describes, until they hold `items`.
    pub(crate) fn of<S: Shape>(
        layers: impl Into<Vec<Layer<S>>>,
        items: u64,
        plan: impl Fn(&[Layer<S>]) -> Result<Layer<S>, Refusal>,
    ) -> Result<Self, Refusal> {
        let mut layers = layers.into();
        while Totals::of(&layers).capacity < items {
            if layers.len() == MAX_LAYERS {
                return Err(Refusal::CannotGrow);
            }
            layers.push(plan(&layers)?);
        }
        Ok(Self {
            bytes: Totals::of(&layers).bytes,
            hashes: layers.iter().map(|layer| layer.shape.hashes()).collect(),
        })
    }
}

/// The chance of either of two independent errors.
pub fn either(some: f64, other: f64) -> f64 {
    some + other - some * other
}
