//! The description of a native Bloom filter. Fields are packed and little-endian.
//!
//! ```text
//! u8 form | f64 rate | u64 capacity | u16 expansion | u64 seed | then, by form:
//!
//! 0 sparse     u8 key width | the keys
//! 1 plain      layers
//! 2 counting   u64 saturated counters | u8 used | layers
//! 3 window     u64 milliseconds | u8 renew | small | layers
//!
//! small  = u8 present | if so: u8 key width | u8 longest list | u16 capacity | u8 grid's hashes
//!          | u16 grid's span | u64 newest generation | 5 u16 items, newest first | u32 length | bytes
//! layers = u16 count | for each: u64 capacity | f64 rate | u64 items | u64 generation
//!                                | u64 rows | u8 probes | u8 bits | u8 key width
//! ```
//!
//! An empty default filter is `00 7b14ae47e17a843f 6400000000000000 0200 0000000000000000 04`.

use super::bloom_redisbloom;
use super::codec::{Codec, Version};
use super::error::{Error, Result, require};
use super::fields::{Reader, Writer};
use super::wire::{Input, put};
use crate::base::{Budget, MAX_CAPACITY};
use crate::bloom::counting::{Counters, Counting};
use crate::bloom::layer::{Layer, Shape};
use crate::bloom::lines::{KeyWidth, Lines};
use crate::bloom::sparse::Sparse;
use crate::bloom::window::{Form, Grid, LAST_GENERATION, Small, Windowed};
use crate::bloom::{BloomFilter, Body, Kind, MAX_LAYERS, Native, Spec, Window, stack, with_layers};

const SPARSE: u8 = 0;
const PLAIN: u8 = 1;
const COUNTING: u8 = 2;
const WINDOW: u8 = 3;

const NO_GRID: Grid = Grid { hashes: 0, span: 0 };

impl Codec for BloomFilter {
    const MAGIC: [u8; 8] = *b"stackb\xffB";
    const ZERO_FIELDS: usize = 4;

    fn describe(&self, out: &mut Vec<u8>) {
        let body = match self {
            Self::Sparse(sparse) => {
                put_spec(out, SPARSE, &sparse.spec());
                put!(out, sparse.width() as u8);
                return out.extend_from_slice(&sparse.keys);
            }
            Self::Dense(dense) => &**dense,
        };
        match body {
            Body::RedisBloom(redisbloom) => bloom_redisbloom::describe(redisbloom, out),
            Body::Counting(counting) => {
                put_spec(out, COUNTING, &counting.spec);
                put!(out, counting.saturated, u8::from(counting.used));
                put_layers(out, &counting.layers, |counters| counters.0);
            }
            Body::Native(Native { spec, layers }) => {
                put_spec(out, PLAIN, spec);
                put_layers(out, layers, |lines| lines);
            }
            Body::Window(windowed) => {
                put_spec(out, WINDOW, &windowed.spec());
                put!(out, windowed.window.ms, u8::from(windowed.window.renew));
                put_small(out, windowed.small.as_deref());
                put_layers(out, &windowed.layers, |lines| lines);
            }
        }
    }

    fn from_description(version: Version, description: &[u8], budget: &dyn Budget) -> Result<Self> {
        match version {
            Version::V2 => Err(Error::Version(2)),
            Version::V1 => from_description(Input(description), budget),
            Version::RedisBloom => bloom_redisbloom::from_description(Input(description), budget),
        }
    }

    fn arrays(&self) -> Vec<&[u8]> {
        self.body().map_or_else(Vec::new, |body| {
            with_layers!(body, |layers| layers
                .iter()
                .map(|layer| &*layer.array)
                .collect())
        })
    }

    fn arrays_mut(&mut self) -> Vec<&mut [u8]> {
        self.body_mut().map_or_else(Vec::new, |body| {
            with_layers!(body, |layers| layers
                .iter_mut()
                .map(|layer| &mut *layer.array)
                .collect())
        })
    }

    fn is_blank(&self) -> bool {
        match self.body() {
            None => true,
            Some(Body::Counting(counting)) => !counting.used,
            Some(body) => with_layers!(body, |layers| layers.iter().all(|layer| layer.items == 0)),
        }
    }

    fn save_redisbloom(&self, out: &mut impl Writer) {
        if let Some(Body::RedisBloom(redisbloom)) = self.body() {
            bloom_redisbloom::save(redisbloom, out);
        }
    }

    fn load_redisbloom(input: &mut impl Reader, encoding: u32) -> Result<Option<Self>> {
        bloom_redisbloom::load(input, encoding)
    }

    fn layer_items(&self, layer: usize) -> u64 {
        match self.body() {
            Some(Body::Native(Native { layers, .. }) | Body::Window(Windowed { layers, .. })) => {
                layers[layer].items
            }
            _ => 0,
        }
    }

    fn raise_layer_items(&mut self, layer: usize, items: u64) {
        if let Self::Dense(dense) = self
            && let Body::Native(Native { layers, .. }) | Body::Window(Windowed { layers, .. }) =
                &mut **dense
        {
            let layer = &mut layers[layer];
            layer.items = items.clamp(layer.items, layer.capacity);
        }
    }
}

fn put_spec(out: &mut Vec<u8>, form: u8, spec: &Spec) {
    put!(
        out,
        form,
        spec.rate,
        spec.capacity,
        spec.expansion,
        spec.seed
    );
}

fn put_small(out: &mut Vec<u8>, small: Option<&Small>) {
    put!(out, u8::from(small.is_some()));
    if let Some(Small {
        form,
        newest,
        items,
        bytes,
    }) = small
    {
        let grid = form.grid.unwrap_or(NO_GRID);
        put!(out, form.key as u8, form.longest_list, form.capacity);
        put!(out, grid.hashes, grid.span, *newest);
        items.iter().for_each(|&items| put!(out, items));
        put!(out, bytes.len() as u32);
        out.extend_from_slice(bytes);
    }
}

fn put_layers<S: Shape>(out: &mut Vec<u8>, layers: &[Layer<S>], lines: fn(S) -> Lines) {
    put!(out, layers.len() as u16);
    for layer in layers {
        let Lines {
            rows,
            probes,
            bits,
            key,
        } = lines(layer.shape);
        put!(
            out,
            layer.capacity,
            layer.rate,
            layer.items,
            layer.generation
        );
        put!(out, rows, probes, bits, key as u8);
    }
}

fn from_description(mut input: Input<'_>, budget: &dyn Budget) -> Result<BloomFilter> {
    let form: u8 = input.take()?;
    let spec = Spec {
        rate: input.take()?,
        capacity: input.take()?,
        expansion: input.take()?,
        seed: input.take()?,
        kind: match form {
            SPARSE | PLAIN => Kind::Plain,
            COUNTING => Kind::Counting,
            WINDOW => Kind::Window(Window {
                ms: input.take()?,
                renew: input.flag()?,
            }),
            _ => return Err(Error::Corrupt("an unknown kind of filter")),
        },
    };
    require(spec.is_valid(), "parameters out of range")?;
    let body = match spec.kind {
        Kind::Plain if form == SPARSE => return take_sparse(input, &spec),
        Kind::Window(window) => {
            let mut windowed = Windowed::new(&spec, window);
            windowed.small = take_small(&mut input)?;
            windowed.layers = stack::allocate(take_layers(input, &spec, |lines| lines)?, budget)?;
            Body::Window(windowed)
        }
        Kind::Counting => {
            let (saturated, used) = (input.take()?, input.flag()?);
            let layers = take_layers(input, &spec, Counters)?;
            let counters = 2 * layers[0].shape.byte_len();
            require(
                saturated <= counters,
                "more saturated counters than counters",
            )?;
            require(
                used || layers[0].items + saturated == 0,
                "items in an unused filter",
            )?;
            let layers = stack::allocate(layers, budget)?;
            Body::Counting(Counting {
                spec,
                layers,
                saturated,
                used,
            })
        }
        Kind::Plain => {
            let layers = stack::allocate(take_layers(input, &spec, |lines| lines)?, budget)?;
            Body::Native(Native { spec, layers })
        }
    };
    Ok(body.into())
}

fn take_sparse(mut input: Input<'_>, spec: &Spec) -> Result<BloomFilter> {
    let width = KeyWidth::from_bytes(input.take()?);
    let sparse = Sparse::new(spec).filter(|sparse| Some(sparse.width()) == width);
    let sparse = sparse.and_then(|sparse| sparse.with_keys(input.0));
    let fault = Error::Corrupt("a list that does not suit its parameters");
    sparse.map(BloomFilter::Sparse).ok_or(fault)
}

fn take_key_width(input: &mut Input<'_>) -> Result<KeyWidth> {
    KeyWidth::from_bytes(input.take()?).ok_or(Error::Corrupt("an unknown key width"))
}

fn take_small(input: &mut Input<'_>) -> Result<Option<Box<Small>>> {
    if !input.flag()? {
        return Ok(None);
    }
    let mut small = Small::new(Form {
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
    spec: &Spec,
    shape: fn(Lines) -> S,
) -> Result<Vec<Layer<S>>> {
    let count = usize::from(input.take::<u16>()?);
    let (counts, last_generation) = match spec.kind {
        Kind::Window(_) => (0..=MAX_LAYERS, LAST_GENERATION),
        _ if spec.expansion == 0 => (1..=1, 0),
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
            rate > 0.0 && rate <= spec.rate,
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
    input.finish().map(|()| layers)
}
