//! A filter's parameters and fill, from a server's `STATS` or from a filter in memory.

use anyhow::Result;
use redis::Value;
use stackbloom_core::store::Filter;
use stackbloom_core::{BloomFilter, CuckooFilter, Format, Kind};

use crate::server::reply::{self, Fields};

#[derive(Clone)]
pub struct Stats {
    pub format: String,
    /// `plain`, `counting`, `window` or `cuckoo`.
    pub kind: String,
    /// The rate that was asked for. RedisBloom's cuckoo filters have none.
    pub error_rate: Option<f64>,
    pub estimated_error_rate: f64,
    pub initial_capacity: u64,
    /// 0 for a filter that does not grow.
    pub expansion: u64,
    pub window_ms: Option<u64>,
    pub seeded: bool,
    pub items: u64,
    pub capacity: u64,
    pub bytes: u64,
    pub next_layer_bytes: Option<u64>,
    pub loading: bool,
}

pub struct Layer {
    pub capacity: u64,
    pub items: u64,
    pub bytes: u64,
}

impl Stats {
    pub fn from_reply(reply: Value) -> Result<Self> {
        let fields = Fields::new(reply)?;
        Ok(Self {
            format: fields.get("format")?,
            kind: (fields.get::<Option<_>>("kind")?).unwrap_or("cuckoo".into()),
            error_rate: fields.get("error_rate")?,
            estimated_error_rate: fields.get("estimated_error_rate")?,
            initial_capacity: fields.get("initial_capacity")?,
            expansion: fields.get("expansion")?,
            window_ms: fields.get("window")?,
            seeded: fields.get("seeded")?,
            items: fields.get("items")?,
            capacity: fields.get("capacity")?,
            bytes: fields.get("bytes")?,
            next_layer_bytes: fields.get("next_layer_bytes")?,
            loading: fields.get("loading")?,
        })
    }

    /// The share of its present capacity that the filter holds.
    pub fn fill(&self) -> f64 {
        self.items as f64 / self.capacity.max(1) as f64
    }

    /// Whether every add of an item counts, so that one must not be sent twice.
    pub fn counts_adds(&self) -> bool {
        matches!(&*self.kind, "counting" | "cuckoo")
    }

    /// The figures of one filter in these parts, which are at least one.
    pub fn sum(parts: &[Self]) -> Self {
        let sum = |field: fn(&Self) -> u64| parts.iter().map(field).sum();
        let rates = parts.iter().map(|part| part.estimated_error_rate);
        Self {
            // An item meets one part, and each as often as any other.
            estimated_error_rate: rates.sum::<f64>() / parts.len() as f64,
            initial_capacity: sum(|part| part.initial_capacity),
            items: sum(|part| part.items),
            capacity: sum(|part| part.capacity),
            bytes: sum(|part| part.bytes),
            next_layer_bytes: parts.iter().map(|part| part.next_layer_bytes).sum(),
            loading: parts.iter().any(|part| part.loading),
            ..parts[0].clone()
        }
    }
}

impl Layer {
    /// Reads the reply to `STATS key LAYERS`.
    pub fn from_reply(reply: Value) -> Result<Vec<Self>> {
        let layer = |reply| {
            let fields = Fields::new(reply)?;
            Ok(Self {
                capacity: fields.get("capacity")?,
                items: fields.get("items")?,
                bytes: fields.get("bytes")?,
            })
        };
        (reply::parse::<Vec<Value>>(reply)?.into_iter())
            .map(layer)
            .collect()
    }
}

/// A filter in memory, which gives the figures that a server gives for it.
pub trait Described {
    fn figures(&self, now_ms: u64) -> (Stats, Vec<Layer>);
}

fn format_name(format: Format) -> String {
    match format {
        Format::Native => "native".into(),
        Format::RedisBloom => "redisbloom".into(),
    }
}

impl Described for BloomFilter {
    fn figures(&self, now_ms: u64) -> (Stats, Vec<Layer>) {
        let (totals, parameters) = (self.totals(now_ms), self.parameters());
        let (kind, window_ms) = match self.kind() {
            Kind::Plain => ("plain", None),
            Kind::Counting => ("counting", None),
            Kind::Window(window) => ("window", Some(window.ms)),
        };
        let stats = Stats {
            format: format_name(self.format()),
            kind: kind.into(),
            error_rate: Some(parameters.rate),
            estimated_error_rate: self.error_rate(now_ms),
            initial_capacity: parameters.capacity,
            expansion: parameters.expansion.unwrap_or(0),
            window_ms,
            seeded: parameters.seeded,
            items: totals.items,
            capacity: totals.capacity,
            bytes: totals.bytes,
            next_layer_bytes: self.next_layer_bytes(now_ms),
            loading: false,
        };
        let layers = self.layers(now_ms).into_iter().map(|layer| Layer {
            capacity: layer.capacity,
            items: layer.items,
            bytes: layer.bytes,
        });
        (stats, layers.collect())
    }
}

impl Described for CuckooFilter {
    fn figures(&self, _now_ms: u64) -> (Stats, Vec<Layer>) {
        let figures = self.stats();
        let stats = Stats {
            format: format_name(self.format()),
            kind: "cuckoo".into(),
            error_rate: self.requested_rate(),
            estimated_error_rate: figures.estimated_error_rate,
            initial_capacity: figures.initial_capacity,
            expansion: self.settings().expansion.into(),
            window_ms: None,
            seeded: figures.seeded,
            items: figures.items,
            capacity: figures.capacity,
            bytes: figures.bytes,
            next_layer_bytes: figures.next_layer_bytes,
            loading: false,
        };
        let layers = self.layer_stats().into_iter().map(|layer| Layer {
            capacity: layer.capacity,
            items: layer.items,
            bytes: layer.bytes,
        });
        (stats, layers.collect())
    }
}
