//! A filter's statistics. Only a window reads their `now_ms`, the time in milliseconds.

use super::body::with_layers;
use super::figures::{FILTER_BYTES, LayerReport, Parameters, Totals, either};
use super::filter::{BloomFilter, State, View};
use super::layer::Layer;
use super::planner;
use super::settings::Settings;
use super::shape::Shape;
use crate::base::{Hashed, Hasher};
use crate::format::v1::growth;

/// Evaluates one of three expressions: for a list, for a window, and for any other's layers.
macro_rules! by_form {
    ($filter:expr, $sparse:pat => $a:expr, $windowed:pat => $b:expr, $layers:ident => $c:expr) => {
        match (&$filter.0, $filter.view()) {
            (State::Sparse($sparse), _) => $a,
            (_, View::Window($windowed)) => $b,
            (State::Dense(body), _) => with_layers!(&**body, |$layers| $c),
        }
    };
}

impl BloomFilter {
    /// The filter's size and contents. Only a window reads `now_ms`, here and in other statistics.
    pub fn totals(&self, now_ms: u64) -> Totals {
        by_form!(self,
            sparse => Totals {
                capacity: sparse.settings().capacity,
                bytes: FILTER_BYTES + sparse.keys.len() as u64,
                layers: 1,
                items: sparse.items(),
            },
            windowed => windowed.totals(now_ms),
            layers => Totals::of(layers)
        )
    }

    /// The live layers, oldest first. A sparse filter's list stands for its first layer.
    pub fn layers(&self, now_ms: u64) -> Vec<LayerReport> {
        by_form!(self,
            sparse => vec![LayerReport {
                capacity: sparse.settings().capacity,
                items: sparse.items(),
                bytes: sparse.keys.len() as u64,
                hashes: 1,
                probes: 1,
                key: Some(sparse.width()),
                rate: growth::first_rate(&sparse.settings()),
            }],
            windowed => windowed.layers(now_ms),
            layers => layers.iter().map(LayerReport::of).collect()
        )
    }

    /// The present error rate of each of [`Self::layers`], estimated from its bits.
    pub fn layer_error_rates(&self, now_ms: u64) -> Vec<f64> {
        by_form!(self,
            sparse => vec![sparse.error_rate()],
            windowed => windowed.layer_error_rates(now_ms),
            layers => layers.iter().map(Layer::error_rate).collect()
        )
    }

    /// The present error rate of the whole filter, estimated from its bits.
    pub fn error_rate(&self, now_ms: u64) -> f64 {
        match self.view() {
            View::Window(windowed) => windowed.error_rate(now_ms),
            _ => self.layer_error_rates(now_ms).into_iter().fold(0.0, either),
        }
    }

    /// The size of the array that the filter would allocate next, if it can grow.
    pub fn next_layer_bytes(&self, now_ms: u64) -> Option<u64> {
        Some(match self.view() {
            View::Sparse(sparse) if !sparse.is_final() => sparse.planned_shape().byte_len(),
            View::Sparse(_) | View::Counting(_) => return None,
            View::Window(windowed) => windowed.next_layer_bytes(now_ms),
            View::RedisBloom(stack) => stack.rules.next_layer(&stack.layers).ok()?.shape.byte_len(),
            View::Plain(plain) => {
                let next = planner::next_layer(&plain.settings, &plain.layers);
                next.ok()?.shape.byte_len()
            }
        })
    }

    /// What the filter will come to take at its capacity, if that has not been allocated yet.
    pub fn deferred_bytes(&self) -> Option<u64> {
        match self.view() {
            View::Sparse(sparse) => Some(sparse.planned_shape().byte_len()),
            View::Window(window) => Some(window.forecast(window.settings.capacity).ok()?.bytes),
            _ => None,
        }
    }

    /// Whether the filter does not grow and is at least 90% full, so that it will soon refuse items.
    #[inline]
    pub fn is_near_full(&self) -> bool {
        let (used, capacity) = match self.view() {
            View::Sparse(sparse) if sparse.settings().expansion == 0 => {
                (sparse.items(), sparse.settings().capacity)
            }
            View::Plain(plain) if plain.settings.expansion == 0 => {
                (plain.layers[0].items, plain.layers[0].capacity)
            }
            View::Counting(counting) => (counting.room_used(), counting.layers[0].capacity),
            View::RedisBloom(stack) if !stack.rules.grows() => {
                let newest = &stack.layers[stack.layers.len() - 1];
                (newest.items, newest.capacity)
            }
            _ => return false,
        };
        10 * used >= 9 * capacity
    }

    /// Whether the filter is still a short list of hashes.
    pub fn is_sparse(&self) -> bool {
        self.body().is_none()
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

    /// What the filter was made with.
    pub fn parameters(&self) -> Parameters {
        let native = |settings: Settings| Parameters {
            rate: settings.rate,
            capacity: settings.capacity,
            seeded: settings.seed != 0,
            expansion: (settings.expansion > 0).then_some(settings.expansion.into()),
        };
        match self.view() {
            View::Sparse(sparse) => native(sparse.settings()),
            View::Plain(plain) => native(plain.settings),
            View::Counting(counting) => native(counting.settings),
            View::Window(windowed) => native(windowed.settings),
            View::RedisBloom(stack) => Parameters {
                rate: stack.requested_rate(),
                capacity: stack.layers[0].capacity,
                seeded: false,
                expansion: stack.rules.grows().then_some(stack.rules.expansion.into()),
            },
        }
    }
}
