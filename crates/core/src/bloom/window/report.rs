//! A window's figures, over its layers and its small generations.

use super::overlap::{MAX_COMPARED, distinct_share};
use super::small::{SmallGeneration, SmallGenerations};
use super::windowed::Windowed;
use crate::base::Refusal;
use crate::bloom::figures::{FILTER_BYTES, Forecast, LAYER_BYTES, LayerReport, Totals, either};
use crate::bloom::layer::Layer;
use crate::bloom::lines::Lines;
use crate::bloom::shape::Shape;
use crate::format::v1::limits::{GENERATIONS, MAX_LAYERS, QUARTERS};
use crate::format::v1::window as growth;

/// What a window's size counts for the header that its small generations share.
const SMALL_BYTES: u64 = 32;

impl Windowed {
    fn live_small(
        &self,
        now_ms: u64,
    ) -> impl Iterator<Item = (&SmallGenerations, SmallGeneration<'_>)> {
        let live = self.live(now_ms);
        let small = self.small.iter().map(|small| &**small);
        small.flat_map(move |small| small.generations(live.clone()).map(move |one| (small, one)))
    }

    /// Counts the items of the live generations and the bytes of all. The capacity is per window.
    pub fn totals(&self, now_ms: u64) -> Totals {
        let live = self.live(now_ms);
        let mut totals = Totals {
            capacity: self.settings.capacity,
            bytes: FILTER_BYTES,
            layers: 0,
            items: 0,
        };
        let mut count =
            |items| (totals.layers, totals.items) = (totals.layers + 1, totals.items + items);
        for layer in &self.layers {
            totals.bytes += LAYER_BYTES + layer.shape.byte_len();
            if live.contains(&layer.generation) {
                count(layer.items);
            }
        }
        if let Some(small) = &self.small {
            totals.bytes += SMALL_BYTES + self.small_bytes();
            small
                .generations(live)
                .for_each(|one| count(one.items.into()));
        }
        totals
    }

    /// A figure for each live layer, oldest first. A small generation stands for its main layer.
    fn each_layer<T>(
        &self,
        now_ms: u64,
        of_small: impl Fn(&SmallGenerations, SmallGeneration<'_>) -> T,
        of_layer: impl Fn(&Layer<Lines>) -> T,
    ) -> Vec<T> {
        let generations = self.live_small(now_ms);
        let generations = generations.map(|(small, one)| (one.generation, of_small(small, one)));
        let layers = self.layers_of(self.live(now_ms)).iter();
        let layers = layers.map(|layer| (layer.generation, of_layer(layer)));
        let mut all: Vec<_> = generations.chain(layers).collect();
        all.sort_by_key(|&(generation, _)| generation);
        all.into_iter().map(|(_, figure)| figure).collect()
    }

    pub fn layers(&self, now_ms: u64) -> Vec<LayerReport> {
        let of_small = |small: &SmallGenerations, one: SmallGeneration<'_>| LayerReport {
            capacity: small.layout.capacity.into(),
            items: one.items.into(),
            bytes: one.bytes.len() as u64,
            hashes: small.layout.hashes(one.items),
            probes: small.layout.hashes(one.items),
            key: Some(small.layout.key),
            rate: growth::main_rate(&self.settings),
        };
        self.each_layer(now_ms, of_small, LayerReport::of)
    }

    pub fn layer_error_rates(&self, now_ms: u64) -> Vec<f64> {
        let of_small = |small: &SmallGenerations, one: SmallGeneration<'_>| {
            small.error_rate(one.generation..one.generation + 1)
        };
        self.each_layer(now_ms, of_small, Layer::error_rate)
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
        let (now, layout) = (self.generation(now_ms), self.layout());
        let (own, items) = (self.layers_of(now..now + 1), self.small_items(now));
        let is_small = own.is_empty() && (items > 0 || self.starts_small(now, &layout));
        let next = match layout.grid {
            None if is_small => growth::layer_for_list(&self.settings, &layout),
            Some(grid) if is_small && layout.grid_at(items as u16).is_none() => {
                return grid.byte_len() as u64;
            }
            _ => self.plan(now)(&self.layers),
        };
        next.shape.byte_len()
    }

    /// The most that the filter holds once it has long been taking `items` in each window, evenly.
    pub fn forecast(&self, items: u64) -> Result<Forecast, Refusal> {
        let settings = &self.settings;
        let (layout, most) = (growth::small_layout(settings), items.div_ceil(QUARTERS));
        if most > layout.capacity.into() {
            let plan =
                |own: &[Layer<Lines>]| Ok::<_, Refusal>(growth::next_layer(settings, most, 0, own));
            let one = Forecast::of([plan(&[])?], most, plan)?;
            let hashes = one.hashes.repeat(GENERATIONS as usize);
            let bytes = FILTER_BYTES + GENERATIONS * (one.bytes - FILTER_BYTES);
            let fits = hashes.len() <= MAX_LAYERS;
            return fits
                .then_some(Forecast { bytes, hashes })
                .ok_or(Refusal::CannotGrow);
        }
        let by_end_of = |generation: u64| (generation * items).div_ceil(QUARTERS);
        let counts = (0..GENERATIONS).map(|i| (by_end_of(i + 1) - by_end_of(i)) as u16);
        let counts = counts.filter(|&count| count > 0);
        let bytes: usize = counts.clone().map(|count| layout.byte_len(count)).sum();

        Ok(Forecast {
            bytes: FILTER_BYTES + SMALL_BYTES * items.min(1) + bytes as u64,
            hashes: counts.map(|count| layout.hashes(count)).collect(),
        })
    }
}
