//! Figures about a filter, and about one that has not been made.

use super::counting::Counting;
use super::layer::{Layer, Shape, byte_len};
use super::lines::KeyWidth;
use super::redisbloom::RedisBloom;
use super::sparse::Sparse;
use super::{BloomFilter, Blueprint, Body, Kind, MAX_LAYERS, Native, Spec, window, with_layers};
use crate::base::{Hashed, Hasher, Refusal};

/// What a filter's size counts beside its arrays. These are RedisBloom's figures, so that sizes
/// compare across formats and don't depend on the platform. Windows are sized by them, which makes
/// them part of the stored format.
pub(super) const FILTER_BYTES: u64 = 32;
pub(super) const LAYER_BYTES: u64 = 64;

/// The same for a window's small generations, which share one header.
pub(super) const SMALL_BYTES: u64 = 32;

#[derive(Clone, Copy, Debug)]
pub struct Totals {
    pub capacity: u64,
    pub bytes: u64,
    pub layers: u64,
    pub items: u64,
}

impl Totals {
    pub(super) fn of<S: Shape>(layers: &[Layer<S>]) -> Self {
        let count = layers.len() as u64;
        Self {
            capacity: layers.iter().map(|layer| layer.capacity).sum(),
            bytes: FILTER_BYTES + LAYER_BYTES * count + byte_len(layers),
            layers: count,
            items: layers.iter().map(|layer| layer.items).sum(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct LayerReport {
    pub capacity: u64,
    pub items: u64,
    pub bytes: u64,
    pub hashes: u32,
    /// How many separate places in memory an item touches.
    pub probes: u32,
    /// How much of an item's hash a native layer uses.
    pub key: Option<KeyWidth>,
    /// The error rate at capacity.
    pub rate: f64,
}

impl LayerReport {
    pub(super) fn of<S: Shape>(layer: &Layer<S>) -> Self {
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

    fn of_list(sparse: &Sparse) -> Self {
        Self {
            capacity: sparse.spec().capacity,
            items: sparse.items(),
            bytes: sparse.keys.len() as u64,
            hashes: 1,
            probes: 1,
            key: Some(sparse.width()),
            rate: sparse.spec().first_rate(),
        }
    }
}

/// The chance of either of two independent errors.
pub(super) fn either(some: f64, other: f64) -> f64 {
    some + other - some * other
}

impl BloomFilter {
    pub fn totals(&self, now_ms: u64) -> Totals {
        match self {
            Self::Sparse(sparse) => Totals {
                capacity: sparse.spec().capacity,
                bytes: FILTER_BYTES + sparse.keys.len() as u64,
                layers: 1,
                items: sparse.items(),
            },
            Self::Dense(dense) => match &**dense {
                Body::Window(windowed) => windowed.totals(now_ms),
                body => with_layers!(body, |layers| Totals::of(layers)),
            },
        }
    }

    /// The live layers, oldest first. A sparse filter's list stands for its first layer.
    pub fn layers(&self, now_ms: u64) -> Vec<LayerReport> {
        match self {
            Self::Sparse(sparse) => vec![LayerReport::of_list(sparse)],
            Self::Dense(dense) => match &**dense {
                Body::Window(windowed) => windowed.layers(now_ms),
                body => with_layers!(body, |layers| layers.iter().map(LayerReport::of).collect()),
            },
        }
    }

    /// The present error rate of each of [`Self::layers`], estimated from its bits.
    pub fn layer_error_rates(&self, now_ms: u64) -> Vec<f64> {
        match self {
            Self::Sparse(sparse) => vec![sparse.error_rate()],
            Self::Dense(dense) => match &**dense {
                Body::Window(windowed) => windowed.layer_error_rates(now_ms),
                body => with_layers!(body, |layers| layers
                    .iter()
                    .map(Layer::error_rate)
                    .collect()),
            },
        }
    }

    /// The present error rate of the whole filter, estimated from its bits.
    pub fn error_rate(&self, now_ms: u64) -> f64 {
        if let Some(Body::Window(windowed)) = self.body() {
            return windowed.error_rate(now_ms);
        }
        self.layer_error_rates(now_ms).into_iter().fold(0.0, either)
    }

    /// The size of the array that the filter would allocate next, if it can grow.
    pub fn next_layer_bytes(&self, now_ms: u64) -> Option<u64> {
        match self.body() {
            None if matches!(self, Self::Sparse(list) if list.is_final()) => None,
            None => self.deferred_bytes(),
            Some(Body::Counting(_)) => None,
            Some(Body::Window(windowed)) => Some(windowed.next_layer_bytes(now_ms)),
            Some(Body::RedisBloom(RedisBloom { rules, layers })) => {
                Some(rules.next_layer(layers).ok()?.shape.byte_len())
            }
            Some(Body::Native(Native { spec, layers })) => {
                Some(spec.next_layer(layers).ok()?.shape.byte_len())
            }
        }
    }

    /// Whether the filter is still a short list of hashes.
    pub fn is_sparse(&self) -> bool {
        matches!(self, Self::Sparse(_))
    }

    /// How many bits of an item's hash decide its place in `layer`, one of [`Self::layers`].
    pub fn hash_bits(&self, layer: &LayerReport) -> u32 {
        match (layer.key, self.hasher()) {
            (Some(key), _) => 8 * key as u32,
            (None, Hasher::Xxh3 { .. }) => 128,
            (None, Hasher::MurmurPair32) => 32,
            (None, _) => 64,
        }
    }

    pub fn parameters(&self) -> Parameters {
        let of_spec = |spec: Spec| Parameters {
            rate: spec.rate,
            capacity: spec.capacity,
            seeded: spec.seed != 0,
            expansion: (spec.expansion > 0).then_some(spec.expansion.into()),
        };
        match self {
            Self::Sparse(sparse) => of_spec(sparse.spec()),
            Self::Dense(dense) => match &**dense {
                Body::Native(Native { spec, .. }) | Body::Counting(Counting { spec, .. }) => {
                    of_spec(*spec)
                }
                Body::Window(windowed) => of_spec(windowed.spec()),
                Body::RedisBloom(redisbloom) => Parameters {
                    rate: redisbloom.requested_rate(),
                    seeded: false,
                    capacity: redisbloom.layers[0].capacity,
                    expansion: redisbloom
                        .rules
                        .grows()
                        .then_some(redisbloom.rules.expansion.into()),
                },
            },
        }
    }
}

/// What a filter of either format was made with.
#[derive(Clone, Copy, Debug)]
pub struct Parameters {
    pub rate: f64,
    pub capacity: u64,
    /// `None` for a filter that does not grow.
    pub expansion: Option<u64>,
    pub seeded: bool,
}

/// What a filter would be with some number of items.
#[derive(Debug)]
pub struct Forecast {
    pub bytes: u64,
    /// The hash count of each layer.
    pub hashes: Vec<u32>,
}

impl Blueprint {
    /// The filter after `items` adds that answered 1, or for a window, that many in each window.
    pub fn forecast(&self, items: u64) -> Result<Forecast, Refusal> {
        let spec = match *self {
            Self::Native(spec) => spec,
            Self::RedisBloom {
                rules,
                capacity,
                rate,
            } => {
                let first = rules.first_layer(capacity, rate)?;
                return grown(first, items, |layers| rules.next_layer(layers));
            }
        };
        let first = match (spec.kind, Sparse::new(&spec)) {
            (Kind::Window(_), _) => return window::growth::steady(&spec, items),
            (Kind::Counting, _) => {
                return grown(Counting::planned_layer(&spec), items, |_| {
                    Err(Refusal::Full)
                });
            }
            (_, Some(sparse)) if sparse.stays_a_list_at(items) => {
                let bytes = FILTER_BYTES + items * sparse.width() as u64;
                let hashes = vec![LayerReport::of_list(&sparse).hashes];
                return Ok(Forecast { bytes, hashes });
            }
            (_, Some(sparse)) => sparse.planned_layer(),
            (_, None) => spec.first_layer(KeyWidth::Whole),
        };
        grown(first, items, |layers| spec.next_layer(layers))
    }
}

pub(super) fn grown<S: Shape>(
    first: Layer<S>,
    items: u64,
    plan: impl Fn(&[Layer<S>]) -> Result<Layer<S>, Refusal>,
) -> Result<Forecast, Refusal> {
    let mut layers = vec![first];
    while Totals::of(&layers).capacity < items {
        if layers.len() == MAX_LAYERS {
            return Err(Refusal::CannotGrow);
        }
        layers.push(plan(&layers)?);
    }
    Ok(Forecast {
        bytes: Totals::of(&layers).bytes,
        hashes: layers.iter().map(|layer| layer.shape.hashes()).collect(),
    })
}
