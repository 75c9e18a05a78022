//! RedisBloom's cuckoo filter as RDB fields and as a header chunk.
//! docs/cuckoo-format.md has the fields.
//!
//! A default filter has 512 buckets of 2, so one layer of 1,024 bytes follows its 38-byte header.

use super::error::{Error, Result, require};
use super::fields::{Reader, Writer, skip_zeros};
use super::rdb::ENCODING;
use super::wire::{Input, narrow, put};
use crate::base::{Array, Budget};
use crate::cuckoo::filter::{Body, CuckooFilter};
use crate::cuckoo::redisbloom::{ByteTable, RedisBloomStack, layer_bytes};
use crate::cuckoo::settings::{CuckooSettings, MAX_LAYERS, filter_bytes};

/// How many zero fields begin a value that is not RedisBloom's.
pub const ZERO_FIELDS: usize = 3;

pub fn describe(filter: &CuckooFilter, out: &mut Vec<u8>) {
    let settings = filter.settings();
    put!(
        out,
        filter.items(),
        filter.buckets(),
        filter.deletes(),
        filter.layer_count() as u64
    );
    put!(
        out,
        u16::from(settings.bucket_size),
        settings.max_iterations,
        settings.expansion
    );
}

pub fn save(filter: &CuckooFilter, stack: &RedisBloomStack, out: &mut impl Writer) {
    let settings = filter.settings();
    out.unsigned(filter.layer_count() as u64);
    out.unsigned(filter.buckets());
    out.unsigned(filter.items());
    out.unsigned(filter.deletes());
    out.unsigned(settings.bucket_size.into());
    out.unsigned(settings.max_iterations.into());
    out.unsigned(settings.expansion.into());
    for layer in &stack.layers {
        out.unsigned(layer.buckets);
        out.string(&layer.array);
    }
}

pub fn from_description(mut input: Input<'_>, budget: &dyn Budget) -> Result<CuckooFilter> {
    let (items, buckets) = (input.take()?, input.take()?);
    let (deletes, count) = (input.take()?, input.take()?);
    let settings = CuckooSettings {
        bucket_size: narrow(input.take::<u16>()?.into())?,
        max_iterations: input.take()?,
        expansion: input.take()?,
    };
    input.finish()?;
    let sizes = layer_sizes(settings, buckets, count)?;
    budget.admit(0, filter_bytes(sizes.iter().map(|&(_, bytes)| bytes)))?;
    let allocate = |(buckets, bytes)| {
        let array = Array::zeroed(bytes)?;
        Ok(ByteTable { buckets, array })
    };
    let layers = sizes.into_iter().map(allocate).collect::<Result<_>>()?;
    Ok(CuckooFilter::from_parts(
        Body::RedisBloom(RedisBloomStack { settings, layers }),
        items,
        deletes,
    ))
}

/// The arrays are the strings that the reader gives, so nothing is allocated on a field's word.
pub fn load(input: &mut impl Reader, encoding: u32) -> Result<Option<CuckooFilter>> {
    let fault = "a cuckoo filter from RedisBloom 2.0 or earlier, which hashed items differently";
    require(encoding == ENCODING, fault)?;
    let count = input.unsigned()?;
    if count == 0 {
        return skip_zeros(input, ZERO_FIELDS, &[count]).map(|()| None);
    }
    let (buckets, items, deletes) = (input.unsigned()?, input.unsigned()?, input.unsigned()?);
    let settings = CuckooSettings {
        bucket_size: narrow(input.unsigned()?)?,
        max_iterations: narrow(input.unsigned()?)?,
        expansion: narrow(input.unsigned()?)?,
    };
    let read = |(buckets, bytes)| {
        require(
            input.unsigned()? == buckets,
            "a layer that does not follow from the first",
        )?;
        let array = input.string()?;
        require(array.len() as u64 == bytes, "slots of the wrong length")?;
        Ok(ByteTable { buckets, array })
    };
    let sizes = layer_sizes(settings, buckets, count)?;
    let layers = sizes.into_iter().map(read).collect::<Result<_>>()?;
    Ok(Some(CuckooFilter::from_parts(
        Body::RedisBloom(RedisBloomStack { settings, layers }),
        items,
        deletes,
    )))
}

/// Each layer's buckets and bytes.
fn layer_sizes(settings: CuckooSettings, mut buckets: u64, count: u64) -> Result<Vec<(u64, u64)>> {
    require(settings.is_valid(), "parameters out of range")?;
    require(
        (1..=MAX_LAYERS as u64).contains(&count),
        "a layer count out of range",
    )?;
    let size = |_| {
        let bytes = layer_bytes(settings, buckets);
        let size = (
            buckets,
            bytes.or(Err(Error::Corrupt("a bucket count out of range")))?,
        );
        buckets *= u64::from(settings.expansion);
        Ok(size)
    };
    (0..count).map(size).collect()
}
