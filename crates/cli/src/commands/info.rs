//! `stackbloom info`.

use std::path::Path;

use anyhow::{Context, Result};
use clap::Args;
use indicatif::HumanCount;
use serde_json::json;
use stackbloom_core::file::{Contents, FilterType};
use stackbloom_core::store::{Storable, Unlimited};
use stackbloom_core::{BloomFilter, CuckooFilter};

use super::target::{Location, Target};
use crate::filter::file;
use crate::filter::keys::Located;
use crate::filter::stats::{Described, Layer, Stats};
use crate::filter::types::{command, label};
use crate::output::{self, percent, size};
use crate::server::{Access, ConnectionOptions, Request, Server};
use crate::sieve::local::now_ms;

const BAR_WIDTH: usize = 24;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  stackbloom info -k seen\n  stackbloom info -f seen.sbf --json"
)]
pub struct Info {
    #[command(flatten)]
    target: Target,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

struct Description {
    contents: Contents,
    /// Each part's figures, and each part's layers.
    parts: (Vec<Stats>, Vec<Vec<Layer>>),
}

impl Info {
    pub fn run(self, connection: &ConnectionOptions) -> Result<()> {
        let description = match self.target.location() {
            Location::Key(key) => on_server(&mut Server::connect(connection.address()?)?, key)?,
            Location::File(path) => {
                let reader = file::open(path)?;
                match reader.contents().filter_type {
                    FilterType::Bloom => in_file::<BloomFilter>(reader, path)?,
                    FilterType::Cuckoo => in_file::<CuckooFilter>(reader, path)?,
                }
            }
        };
        match self.json {
            true => output::print(format!("{:#}\n", description.to_json())),
            false => description.print(&self.target.name()),
        }
    }
}

fn on_server(server: &mut Server, key: &[u8]) -> Result<Description> {
    let Located { contents, keys } = Located::existing(server, key)?;
    let name = command(contents.filter_type, "STATS");
    let stats = server
        .read_each(&name, &keys)?
        .into_iter()
        .map(Stats::from_reply);
    let requests = Vec::from_iter(keys.iter().map(|key| Request::new(&name, key, "LAYERS")));
    let layers = (server.call_all(Access::Read, requests)?.into_iter()).map(Layer::from_reply);
    let parts = (Result::from_iter(stats)?, Result::from_iter(layers)?);
    Ok(Description { contents, parts })
}

fn in_file<F: Storable + Described>(reader: file::Reader, path: &Path) -> Result<Description> {
    let filter = (reader.load::<F>(&Unlimited)).with_context(|| file::cannot_read(path))?;
    Ok(Description {
        contents: filter.contents(),
        parts: filter
            .parts()
            .iter()
            .map(|part| part.figures(now_ms()))
            .unzip(),
    })
}

fn bar(items: u64, capacity: u64) -> String {
    let fill = items as f64 / capacity.max(1) as f64;
    let filled = ((fill * BAR_WIDTH as f64).round() as usize).min(BAR_WIDTH);
    let (full, empty) = ("█".repeat(filled), "░".repeat(BAR_WIDTH - filled));
    format!("{full}{empty} {:3.0}%", 100.0 * fill)
}

impl Description {
    /// Each layer, with the number of its part.
    fn layers(&self) -> impl Iterator<Item = (usize, usize, &Layer)> {
        let parts = self.parts.1.iter().enumerate();
        parts.flat_map(|(part, layers)| (1..).zip(layers).map(move |(n, layer)| (part, n, layer)))
    }

    fn to_json(&self) -> serde_json::Value {
        let stats = Stats::sum(&self.parts.0);
        let layers = self.layers().map(|(part, _, layer)| {
            let part = self.contents.parts.map(|_| part);
            json!({"part": part, "items": layer.items, "capacity": layer.capacity, "bytes": layer.bytes})
        });
        json!({
            "type": label(self.contents.filter_type),
            "kind": stats.kind,
            "format": stats.format,
            "parts": self.contents.parts,
            "error_rate": stats.error_rate,
            "estimated_error_rate": stats.estimated_error_rate,
            "initial_capacity": stats.initial_capacity,
            "expansion": stats.expansion,
            "window": stats.window_ms,
            "seeded": stats.seeded,
            "items": stats.items,
            "capacity": stats.capacity,
            "bytes": stats.bytes,
            "next_layer_bytes": stats.next_layer_bytes,
            "loading": stats.loading,
            "layers": Vec::from_iter(layers),
        })
    }

    fn print(&self, name: &str) -> Result<()> {
        let stats = Stats::sum(&self.parts.0);
        let mut traits = vec![match &*stats.kind {
            "plain" => "Bloom filter".into(),
            "cuckoo" => "cuckoo filter".into(),
            kind => format!("{kind} Bloom filter"),
        }];
        traits.push(format!("{} format", stats.format));
        traits.extend(stats.window_ms.map(|ms| format!("{} ms", HumanCount(ms))));
        traits.extend(stats.seeded.then(|| "seeded".into()));
        traits.extend(self.contents.parts.map(|parts| format!("in {parts} parts")));
        traits.extend(stats.loading.then(|| "STILL BEING LOADED".into()));
        let bits = match stats.items {
            0 => String::new(),
            items => format!(
                ", {:.1} bits an item",
                8.0 * stats.bytes as f64 / items as f64
            ),
        };
        let growth = match (stats.expansion, stats.next_layer_bytes) {
            (0, _) | (_, None) => "none".into(),
            (factor, Some(bytes)) => format!("{factor} times; next by {}", size(bytes)),
        };
        let bound =
            (stats.error_rate).map_or("no bound".into(), |r| format!("at most {}", percent(r)));
        output::print_table(&[
            format!("{name}\t{}", traits.join(", ")),
            format!(
                "Items\t{} of {}",
                HumanCount(stats.items),
                HumanCount(stats.capacity)
            ),
            format!(
                "Error rate\t{} now, {bound}",
                percent(stats.estimated_error_rate)
            ),
            format!("Size\t{}{bits}", size(stats.bytes)),
            format!("Growth\t{growth}"),
        ])?;
        let layers = self.layers().map(|(part, number, layer)| {
            let name = match self.contents.parts {
                Some(_) => format!("Part {part}, layer {number}"),
                None => format!("Layer {number}"),
            };
            let (items, capacity) = (HumanCount(layer.items), HumanCount(layer.capacity));
            let bar = bar(layer.items, layer.capacity);
            format!(
                "{name:10}\t{bar}\t{items} of {capacity}\t{}",
                size(layer.bytes)
            )
        });
        output::print_table(&Vec::from_iter(layers))
    }
}
