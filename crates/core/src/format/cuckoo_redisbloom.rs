//! RedisBloom's cuckoo filter as RDB fields and as a header chunk.
//!
//! ```text
//! RDB      U layers | U buckets | U items | U deletes | U bucket size | U iterations | U expansion
//!          | for each layer: U buckets | S slots
//!
//! header   u64 items | u64 buckets | u64 deletes | u64 layers
//!          | u16 bucket size | u16 iterations | u16 expansion
//! ```
//!
//! A default filter has 512 buckets of 2, so one layer of 1,024 bytes follows its 38-byte header.

use super::codec::Codec;
use super::error::{Error, Result, require};
use super::fields::{Reader, Writer, skip_zeros};
use super::rdb::ENCODING;
use super::wire::{Input, narrow, put};
use crate::base::{Budget, claim_all};
use crate::cuckoo::redisbloom::{RedisBloom, Slots};
use crate::cuckoo::{Body, CuckooFilter, MAX_LAYERS, Settings};

pub fn describe(filter: &CuckooFilter, out: &mut Vec<u8>) {
    let settings = filter.settings();
    put!(
        out,
        filter.items,
        filter.buckets(),
        filter.deletes,
        filter.layer_count() as u64
    );
    put!(
        out,
        u16::from(settings.bucket_size),
        settings.max_iterations,
        settings.expansion
    );
}

pub fn save(filter: &CuckooFilter, out: &mut impl Writer) {
    let settings = filter.settings();
    out.unsigned(filter.layer_count() as u64);
    out.unsigned(filter.buckets());
    out.unsigned(filter.items);
    out.unsigned(filter.deletes);
    out.unsigned(settings.bucket_size.into());
    out.unsigned(settings.max_iterations.into());
    out.unsigned(settings.expansion.into());
    for array in filter.arrays() {
        out.unsigned(array.len() as u64 / u64::from(settings.bucket_size));
        out.string(array);
    }
}

pub fn from_description(mut input: Input<'_>, budget: &dyn Budget) -> Result<CuckooFilter> {
    let (items, buckets) = (input.take()?, input.take()?);
    let (deletes, count) = (input.take()?, input.take()?);
    let settings = Settings {
        bucket_size: narrow(input.take::<u16>()?.into())?,
        max_iterations: input.take()?,
        expansion: input.take()?,
    };
    input.finish()?;
    let sizes = layer_sizes(settings, buckets, count)?;
    let planned = |&(buckets, _): &_| Slots {
        buckets,
        array: Box::default(),
    };
    let mut layers: Box<[_]> = sizes.iter().map(planned).collect();
    let arrays = layers.iter_mut().map(|layer| &mut layer.array);
    claim_all(budget, arrays.zip(sizes.iter().map(|&(_, bytes)| bytes)))?;
    Ok(CuckooFilter::from_parts(
        Body::RedisBloom(RedisBloom { settings, layers }),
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
        return skip_zeros(input, CuckooFilter::ZERO_FIELDS, &[count]).map(|()| None);
    }
    let (buckets, items, deletes) = (input.unsigned()?, input.unsigned()?, input.unsigned()?);
    let settings = Settings {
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
        Ok(Slots { buckets, array })
    };
    let sizes = layer_sizes(settings, buckets, count)?;
    let layers = sizes.into_iter().map(read).collect::<Result<_>>()?;
    Ok(Some(CuckooFilter::from_parts(
        Body::RedisBloom(RedisBloom { settings, layers }),
        items,
        deletes,
    )))
}

/// Each layer's buckets and bytes.
fn layer_sizes(settings: Settings, mut buckets: u64, count: u64) -> Result<Vec<(u64, u64)>> {
    require(settings.is_valid(), "parameters out of range")?;
    require(
        (1..=MAX_LAYERS as u64).contains(&count),
        "a layer count out of range",
    )?;
    let size = |_| {
        let bytes = RedisBloom::layer_bytes(settings, buckets);
        let size = (
            buckets,
            bytes.ok_or(Error::Corrupt("a bucket count out of range"))?,
        );
        buckets *= u64::from(settings.expansion);
        Ok(size)
    };
    (0..count).map(size).collect()
}
