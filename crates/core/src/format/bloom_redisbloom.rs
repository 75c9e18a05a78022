//! RedisBloom's Bloom filter as RDB fields and as a header chunk. docs/formats.md has the fields.

use super::error::{Error, Result, require};
use super::fields::{Reader, Writer, skip_zeros};
use super::v1::limits::MAX_LAYERS;
use super::wire::{Input, narrow, put};
use crate::bloom::body::Body;
use crate::bloom::filter::{BloomFilter, Planned};
use crate::bloom::layer::Layer;
use crate::bloom::redisbloom::{Bits, KNOWN_OPTIONS, MAX_COUNT, RedisBloomStack, Rules};
use crate::bloom::shape::Shape;

/// RedisBloom's first four fields. A native value has zeros in their place.
pub const LEADING_FIELDS: usize = 4;

fn items(layers: &[Layer<Bits>]) -> u64 {
    layers.iter().map(|layer| layer.items).sum()
}

pub fn describe(RedisBloomStack { rules, layers }: &RedisBloomStack, out: &mut Vec<u8>) {
    put!(out, items(layers), layers.len() as u32);
    put!(out, rules.options, rules.expansion);
    for layer in layers {
        let shape = layer.shape;
        put!(out, shape.byte_len(), shape.bits, layer.items, layer.rate);
        put!(out, shape.bits_per_item, shape.hashes);
        put!(out, layer.capacity, shape.exponent);
    }
}

pub fn save(RedisBloomStack { rules, layers }: &RedisBloomStack, out: &mut impl Writer) {
    out.unsigned(items(layers));
    out.unsigned(layers.len() as u64);
    out.unsigned(rules.options.into());
    out.unsigned(rules.expansion.into());
    for layer in layers {
        out.unsigned(layer.capacity);
        out.double(layer.rate);
        out.unsigned(layer.shape.hashes.into());
        out.double(layer.shape.bits_per_item);
        out.unsigned(layer.shape.bits);
        out.unsigned(layer.shape.exponent.into());
        out.string(&layer.array.view().whole());
        out.unsigned(layer.items);
    }
}

pub fn from_description(mut input: Input<'_>) -> Result<Planned> {
    let (total, count): (u64, u32) = (input.take()?, input.take()?);
    let rules = Rules {
        options: input.take()?,
        expansion: input.take()?,
    };
    let body = read_layers(rules, count.into(), total, || {
        let (bytes, bits, items, rate) =
            (input.take()?, input.take()?, input.take()?, input.take()?);
        let (bits_per_item, hashes) = (input.take()?, input.take()?);
        let (capacity, exponent) = (input.take()?, input.take()?);
        let shape = shape(bits, exponent, hashes, bits_per_item)?;
        let mut layer = Layer::planned(shape, capacity, rate);
        layer.items = items;
        Ok((layer, bytes))
    })?;
    input.finish()?;
    Ok(Planned::dense(body))
}

/// The arrays are the strings that the reader gives, so nothing is allocated on a field's word.
pub fn load(input: &mut impl Reader, encoding: u32) -> Result<Option<BloomFilter>> {
    require(encoding > 0, "a filter from before RedisBloom 1.0")?;
    let (total, count) = (input.unsigned()?, input.unsigned()?);
    if count == 0 {
        return skip_zeros(input, LEADING_FIELDS, &[total, count]).map(|()| None);
    }
    let mut since = |first: u32, default: u32| match encoding >= first {
        true => narrow(input.unsigned()?),
        false => Ok(default),
    };
    let rules = Rules {
        options: since(2, 0)?,
        expansion: since(4, 2)?,
    };
    let body = read_layers(rules, count, total, || {
        let (capacity, rate) = (input.unsigned()?, input.double()?);
        let (hashes, bits_per_item) = (narrow(input.unsigned()?)?, input.double()?);
        let (bits, exponent) = (input.unsigned()?, narrow(input.unsigned()?)?);
        let shape = shape(bits, exponent, hashes, bits_per_item)?;
        let mut layer = Layer::planned(shape, capacity, rate);
        (layer.array, layer.items) = (input.string()?.into(), input.unsigned()?);
        let bytes = layer.array.view().len() as u64;
        Ok((layer, bytes))
    })?;
    Ok(Some(BloomFilter::dense(body)))
}

fn shape(mut bits: u64, exponent: u8, hashes: u32, bits_per_item: f64) -> Result<Bits> {
    if bits == 0 && exponent > 0 {
        // RedisBloom 2.0 and earlier stored only the exponent.
        bits = 1u64.checked_shl(exponent.into()).unwrap_or(0);
    }
    let shape = Bits::new(bits, exponent, hashes, bits_per_item);
    shape.ok_or(Error::Corrupt("a layer's geometry out of range"))
}

/// Checks each layer that `next` gives, with the length that it claims for its array.
fn read_layers(
    rules: Rules,
    count: u64,
    total_items: u64,
    mut next: impl FnMut() -> Result<(Layer<Bits>, u64)>,
) -> Result<Body> {
    require(
        (1..=MAX_LAYERS as u64).contains(&count),
        "a layer count out of range",
    )?;
    require(rules.options & !KNOWN_OPTIONS == 0, "unknown options")?;
    let mut layers = Vec::with_capacity(count as usize);
    for _ in 0..count {
        let (layer, bytes) = next()?;
        require(
            layer.shape.byte_len() == bytes,
            "a bit array of the wrong length",
        )?;
        require(
            layer.rate > 0.0 && layer.rate < 1.0,
            "a layer's rate out of range",
        )?;
        require(
            layer.capacity.max(layer.items) < MAX_COUNT,
            "a layer's counts out of range",
        )?;
        layers.push(layer);
    }
    require(
        items(&layers) == total_items,
        "items that are not the layers' sum",
    )?;
    let layers = layers.into();
    Ok(Body::RedisBloom(RedisBloomStack { rules, layers }))
}
