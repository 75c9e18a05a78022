//! Writes and checks the description of a native Bloom filter. docs/formats.md has its fields.

use super::limits::{LAST_GENERATION, MAX_CAPACITY, MAX_LAYERS};
use crate::bloom::body::{Body, Plain};
use crate::bloom::counting::{Counters, Counting};
use crate::bloom::filter::{BloomFilter, Planned};
use crate::bloom::key::KeyWidth;
use crate::bloom::layer::Layer;
use crate::bloom::lines::Lines;
use crate::bloom::settings::{Kind, Settings, Window};
use crate::bloom::shape::Shape;
use crate::bloom::sparse::Sparse;
use crate::bloom::stack::Stack;
use crate::bloom::window::grid::Grid;
use crate::bloom::window::small::{SmallGenerations, SmallLayout};
use crate::bloom::window::windowed::Windowed;
use crate::format::codec::Version;
use crate::format::error::{Error, Result, require};
use crate::format::wire::{Input, put};

const SPARSE: u8 = 0;
const PLAIN: u8 = 1;
const COUNTING: u8 = 2;
const WINDOW: u8 = 3;

const NO_GRID: Grid = Grid { hashes: 0, span: 0 };

pub fn put_sparse(sparse: &Sparse, out: &mut Vec<u8>) {
    put_settings(out, SPARSE, &sparse.settings());
    put!(out, sparse.width() as u8);
    out.extend_from_slice(&sparse.keys);
}

pub fn put_plain(plain: &Plain, out: &mut Vec<u8>) {
    put_settings(out, PLAIN, &plain.settings);
    put_layers(out, &plain.layers, |lines| lines);
}

pub fn put_counting(counting: &Counting, out: &mut Vec<u8>) {
    put_settings(out, COUNTING, &counting.settings);
    put!(out, counting.saturated, u8::from(counting.used));
    put_layers(out, &counting.layers, |counters| counters.0);
}

pub fn put_window(windowed: &Windowed, out: &mut Vec<u8>) {
    put_settings(out, WINDOW, &windowed.settings);
    put!(out, windowed.window.ms, u8::from(windowed.window.renew));
    put!(out, u8::from(windowed.small.is_some()));
    if let Some(small) = &windowed.small {
        let (layout, grid) = (small.layout, small.layout.grid.unwrap_or(NO_GRID));
        put!(out, layout.key as u8, layout.longest_list, layout.capacity);
        put!(out, grid.hashes, grid.span, small.newest);
        small.items.iter().for_each(|&items| put!(out, items));
        put!(out, small.bytes.len() as u32);
        out.extend_from_slice(&small.bytes);
    }
    put_layers(out, &windowed.layers, |lines| lines);
}

fn put_settings(out: &mut Vec<u8>, tag: u8, settings: &Settings) {
    put!(out, tag, settings.rate, settings.capacity);
    put!(out, settings.expansion, settings.seed);
}

fn put_layers<S: Shape>(out: &mut Vec<u8>, layers: &[Layer<S>], lines: fn(S) -> Lines) {
    put!(out, layers.len() as u16);
    for layer in layers {
        let lines = lines(layer.shape);
        put!(out, layer.capacity, layer.rate);
        put!(out, layer.items, layer.generation);
        put!(out, lines.rows, lines.probes, lines.bits, lines.key as u8);
    }
}

/// Reads a whole description. The filter will grow by the rules of `version`.
pub fn take(mut input: Input<'_>, version: Version) -> Result<Planned> {
    let tag: u8 = input.take()?;
    let settings = Settings {
        rate: input.take()?,
        capacity: input.take()?,
        expansion: input.take()?,
        seed: input.take()?,
        version,
    };
    let kind = match tag {
        SPARSE | PLAIN => Kind::Plain,
        COUNTING => Kind::Counting,
        WINDOW => Kind::Window(Window {
            ms: input.take()?,
            renew: input.flag()?,
        }),
        _ => return Err(Error::Corrupt("an unknown kind of filter")),
    };
    require(settings.is_valid(kind), "parameters out of range")?;
    Ok(Planned::dense(match kind {
        Kind::Plain if tag == SPARSE => return take_sparse(input, &settings).map(Planned),
        Kind::Plain => Body::Plain(Plain {
            settings,
            layers: take_layers(input, &settings, kind, |lines| lines)?,
        }),
        Kind::Window(window) => Body::Window(Windowed {
            settings,
            window,
            small: take_small(&mut input)?,
            layers: take_layers(input, &settings, kind, |lines| lines)?,
        }),
        Kind::Counting => {
            let (saturated, used) = (input.take()?, input.flag()?);
            let layers = take_layers(input, &settings, kind, Counters)?;
            let fits = saturated <= 2 * layers[0].shape.byte_len();
            require(fits, "more saturated counters than counters")?;
            let is_empty = layers[0].items + saturated == 0;
            require(used || is_empty, "items in an unused filter")?;
            Body::Counting(Counting {
                settings,
                layers,
                saturated,
                used,
            })
        }
    }))
}

fn take_sparse(mut input: Input<'_>, settings: &Settings) -> Result<BloomFilter> {
    let width = KeyWidth::from_bytes(input.take()?);
    let sparse = Sparse::new(settings).filter(|sparse| Some(sparse.width()) == width);
    let sparse = sparse.and_then(|sparse| sparse.with_keys(input.0));
    let fault = Error::Corrupt("a list that does not suit its parameters");
    sparse.map(BloomFilter::sparse).ok_or(fault)
}

fn take_key_width(input: &mut Input<'_>) -> Result<KeyWidth> {
    KeyWidth::from_bytes(input.take()?).ok_or(Error::Corrupt("an unknown key width"))
}

fn take_small(input: &mut Input<'_>) -> Result<Option<Box<SmallGenerations>>> {
    if !input.flag()? {
        return Ok(None);
    }
    let mut small = SmallGenerations::new(SmallLayout {
        key: take_key_width(input)?,
        longest_list: input.take()?,
        capacity: input.take()?,
        grid: Some(Grid {
            hashes: input.take()?,
            span: input.take()?,
        })
        .filter(|&grid| grid != NO_GRID),
    });
    small.newest = input.take()?;
    for items in &mut small.items {
        *items = input.take()?;
    }
    let len: u32 = input.take()?;
    small.bytes = input.bytes(len as usize)?.into();
    require(
        small.newest <= LAST_GENERATION && small.is_valid(),
        "small generations that do not suit their form",
    )?;
    Ok(Some(Box::new(small)))
}

/// Reads the rest of the description. Only a window can come back without a layer.
fn take_layers<S: Shape>(
    mut input: Input<'_>,
    settings: &Settings,
    kind: Kind,
    shape: fn(Lines) -> S,
) -> Result<Stack<S>> {
    let count = usize::from(input.take::<u16>()?);
    let (counts, last_generation) = match kind {
        Kind::Window(_) => (0..=MAX_LAYERS, LAST_GENERATION),
        _ if settings.expansion == 0 => (1..=1, 0),
        _ => (1..=MAX_LAYERS, 0),
    };
    require(counts.contains(&count), "a layer count out of range")?;
    let mut layers = Vec::with_capacity(count);
    let mut least_generation = 0;
    for _ in 0..count {
        let (capacity, rate) = (input.take()?, input.take()?);
        let (items, generation) = (input.take()?, input.take()?);
        let lines = Lines {
            rows: input.take()?,
            probes: input.take()?,
            bits: input.take()?,
            key: take_key_width(&mut input)?,
        };
        require(lines.is_valid(), "a layer's geometry out of range")?;
        // Each item sets a bit. This also keeps a small layer from calling for a huge next one.
        let most_items = MAX_CAPACITY.min(8 * lines.byte_len());
        require(
            (1..=most_items).contains(&capacity),
            "a layer's capacity out of range",
        )?;
        require(items <= capacity, "more items than capacity")?;
        require(
            rate > 0.0 && rate <= settings.rate,
            "a layer's rate out of range",
        )?;
        let generations = least_generation..=last_generation;
        require(
            generations.contains(&generation),
            "generations out of order",
        )?;
        least_generation = generation;
        let layer = Layer::planned(shape(lines), capacity, rate);
        layers.push(Layer {
            items,
            generation,
            ..layer
        });
    }
    input.finish().map(|()| layers.into())
}
