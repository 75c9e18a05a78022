//! A window's figures, over its layers and its small generations.

use super::small::Part;
use super::{Small, Windowed, growth};
use crate::bloom::layer::{Layer, Shape};
use crate::bloom::lines::Lines;
use crate::bloom::overlap::{MAX_COMPARED, distinct_share};
use crate::bloom::report::{LayerReport, SMALL_BYTES, Totals, either};

impl Windowed {
    fn live_parts(&self, now_ms: u64) -> impl Iterator<Item = (&Small, Part<'_>)> {
        let live = self.live(now_ms);
        let small = self.small.iter().map(|small| &**small);
        small.flat_map(move |small| small.parts(live.clone()).map(move |part| (small, part)))
    }

    /// Counts the items of the live generations and the bytes of all. The capacity is per window.
    pub fn totals(&self, now_ms: u64) -> Totals {
        let of_small = self.small.as_ref().map_or(0, |_| SMALL_BYTES) + self.small_bytes();
        let mut totals = Totals {
            capacity: self.capacity,
            bytes: Totals::of(&self.layers).bytes + of_small,
            ..Totals::of(self.layers_of(self.live(now_ms)))
        };
        for (_, part) in self.live_parts(now_ms) {
            totals.layers += 1;
            totals.items += u64::from(part.items);
        }
        totals
    }

    /// A figure for each live layer, oldest first. A small generation stands for its main layer.
    fn each_layer<T>(
        &self,
        now_ms: u64,
        of_part: impl Fn(&Small, Part<'_>) -> T,
        of_layer: impl Fn(&Layer<Lines>) -> T,
    ) -> Vec<T> {
        let parts = self.live_parts(now_ms);
        let parts = parts.map(|(small, part)| (part.generation, of_part(small, part)));
        let layers = self.layers_of(self.live(now_ms)).iter();
        let layers = layers.map(|layer| (layer.generation, of_layer(layer)));
        let mut all: Vec<_> = parts.chain(layers).collect();
        all.sort_by_key(|&(generation, _)| generation);
        all.into_iter().map(|(_, figure)| figure).collect()
    }

    pub fn layers(&self, now_ms: u64) -> Vec<LayerReport> {
        let of_part = |small: &Small, part: Part<'_>| LayerReport {
            capacity: small.form.capacity.into(),
            items: part.items.into(),
            bytes: part.bytes.len() as u64,
            hashes: small.form.hashes(part.items),
            probes: small.form.hashes(part.items),
            key: Some(small.form.key),
            rate: growth::main_rate(&self.spec()),
        };
        self.each_layer(now_ms, of_part, LayerReport::of)
    }

    pub fn layer_error_rates(&self, now_ms: u64) -> Vec<f64> {
        let of_part =
            |small: &Small, part: Part<'_>| small.error_rate(part.generation..part.generation + 1);
        self.each_layer(now_ms, of_part, Layer::error_rate)
    }

    pub fn error_rate(&self, now_ms: u64) -> f64 {
        let live = self.live(now_ms);
        let layers = self.layers_of(live.clone()).iter();
        let mut ranked: Vec<_> = layers.map(|layer| (layer.error_rate(), layer)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (rates, layers): (Vec<_>, Vec<_>) = ranked.into_iter().unzip();
        // Only renewal puts an item in more than one layer.
        let compared = rates.len().min(MAX_COMPARED) * usize::from(self.window.renew);
        let (highest, others) = rates.split_at(compared);
        let together = highest.iter().sum::<f64>() * distinct_share(&layers[..compared]);
        let of_small = self.small.as_ref().map(|small| small.error_rate(live));
        let rates = others.iter().copied().chain(of_small);
        rates.chain([together]).fold(0.0, either)
    }

    /// The size of the grid or the layer that writes at `now_ms` would come to allocate next.
    pub fn next_layer_bytes(&self, now_ms: u64) -> u64 {
        let (now, form) = (self.generation(now_ms), self.form());
        let (own, items) = (self.layers_of(now..now + 1), self.small_items(now));
        let is_small = own.is_empty() && (items > 0 || self.starts_small(now, &form));
        let next = match form.grid {
            None if is_small => growth::layer_for_list(&self.spec(), &form),
            Some(grid) if is_small && form.grid_at(items as u16).is_none() => {
                return grid.byte_len() as u64;
            }
            _ => self.plan(now)(&self.layers),
        };
        next.shape.byte_len()
    }
}
