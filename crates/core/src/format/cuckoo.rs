//! The description of a native cuckoo filter. Fields are packed and little-endian.
//!
//! ```text
//! f64 rate | u64 items | u64 deletes | u8 bucket size | u16 iterations | u16 expansion
//! | u64 first capacity | u64 first buckets | u16 tables
//! | for each: u8 fingerprint bits | u64 entries | stash | repeats
//!
//! stash, repeats = u64 count | for each, ascending: u64 bucket | u64 fingerprint | u64 times
//! ```
//!
//! Each table has `expansion` times the capacity and buckets of the one before it. An empty default
//! filter has capacity 1024, 305 buckets and 11 bits, and a description of 72 bytes.

use super::codec::{Codec, Version};
use super::cuckoo_redisbloom;
use super::error::{Error, Result, require};
use super::fields::{Reader, Writer};
use super::wire::{Input, put};
use crate::base::{Budget, MAX_CAPACITY, MAX_RATE, claim_all};
use crate::cuckoo::geometry::Geometry;
use crate::cuckoo::native::Native;
use crate::cuckoo::table::{Overflow, Table};
use crate::cuckoo::{Body, CuckooFilter, MIN_RATE, Settings};

impl Codec for CuckooFilter {
    const MAGIC: [u8; 8] = *b"stackb\xffC";
    const ZERO_FIELDS: usize = 3;

    fn describe(&self, out: &mut Vec<u8>) {
        let Body::Native(Native {
            settings,
            rate,
            tables,
        }) = &self.body
        else {
            return cuckoo_redisbloom::describe(self, out);
        };
        put!(out, *rate, self.items, self.deletes);
        put!(
            out,
            settings.bucket_size,
            settings.max_iterations,
            settings.expansion
        );
        put!(out, tables[0].capacity, self.buckets(), tables.len() as u16);
        for table in tables {
            put!(out, table.geometry.bits, table.entries);
            for side in [&table.stash, &table.repeats] {
                put!(out, side.len() as u64);
                for (&(bucket, fingerprint), &times) in side {
                    put!(out, bucket, fingerprint, times);
                }
            }
        }
    }

    fn from_description(version: Version, description: &[u8], budget: &dyn Budget) -> Result<Self> {
        match version {
            Version::V2 => Err(Error::Version(2)),
            Version::V1 => from_description(Input(description), budget),
            Version::RedisBloom => cuckoo_redisbloom::from_description(Input(description), budget),
        }
    }

    fn arrays(&self) -> Vec<&[u8]> {
        match &self.body {
            Body::Native(native) => native.tables.iter().map(|t| &*t.array).collect(),
            Body::RedisBloom(filter) => filter.layers.iter().map(|l| &*l.array).collect(),
        }
    }

    fn arrays_mut(&mut self) -> Vec<&mut [u8]> {
        match &mut self.body {
            Body::Native(native) => native.tables.iter_mut().map(|t| &mut *t.array).collect(),
            Body::RedisBloom(filter) => filter.layers.iter_mut().map(|l| &mut *l.array).collect(),
        }
    }

    fn is_blank(&self) -> bool {
        match &self.body {
            Body::Native(native) => native.tables.iter().all(|table| table.entries == 0),
            Body::RedisBloom(_) => self.items == 0,
        }
    }

    fn save_redisbloom(&self, out: &mut impl Writer) {
        cuckoo_redisbloom::save(self, out);
    }

    fn load_redisbloom(input: &mut impl Reader, encoding: u32) -> Result<Option<Self>> {
        cuckoo_redisbloom::load(input, encoding)
    }
}

fn from_description(mut input: Input<'_>, budget: &dyn Budget) -> Result<CuckooFilter> {
    let (rate, items, deletes) = (input.take()?, input.take()?, input.take()?);
    let settings = Settings {
        bucket_size: input.take()?,
        max_iterations: input.take()?,
        expansion: input.take()?,
    };
    let (mut capacity, rows, count): (u64, u64, u16) =
        (input.take()?, input.take()?, input.take()?);
    let valid = settings.is_valid() && (MIN_RATE..=MAX_RATE).contains(&rate);
    require(valid, "parameters out of range")?;
    require(
        count == 1 || (count > 1 && settings.expansion > 0),
        "a layer count out of range",
    )?;

    let mut tables: Vec<Table> = Vec::new();
    for _ in 0..count {
        let bits = input.take()?;
        let mut geometry = Geometry {
            rows,
            first_bits: bits,
            bucket_size: settings.bucket_size,
            doublings: 0,
            bits,
        };
        if let Some(last) = tables.last() {
            require(bits >= last.geometry.bits, "fingerprints that get shorter")?;
            (geometry, capacity) = last.followed_by(settings.expansion, bits);
        }
        require(geometry.is_valid(), "a layer's geometry out of range")?;
        let capacities = 1..=MAX_CAPACITY.min(geometry.slots());
        require(
            capacities.contains(&capacity),
            "a layer's capacity out of range",
        )?;
        let mut table = Table::planned(geometry, capacity);
        table.entries = input.take()?;
        table.stash = take_side_table(&mut input, &geometry)?;
        table.repeats = take_side_table(&mut input, &geometry)?;
        require(table.entries <= capacity, "more entries than capacity")?;
        tables.push(table);
    }
    input.finish()?;

    claim_all(
        budget,
        tables
            .iter_mut()
            .map(|table| (&mut table.array, table.geometry.byte_len())),
    )?;
    let tables = tables.into();
    let body = Body::Native(Native {
        settings,
        rate,
        tables,
    });
    Ok(CuckooFilter::from_parts(body, items, deletes))
}

fn take_side_table(input: &mut Input<'_>, geometry: &Geometry) -> Result<Overflow> {
    let mut side = Overflow::new();
    for _ in 0..input.take::<u64>()? {
        let (class, times) = ((input.take()?, input.take()?), input.take()?);
        let ascending = side.last_key_value().is_none_or(|(last, _)| *last < class);
        require(
            ascending && times > 0 && geometry.has_class(class),
            "a bad side table",
        )?;
        side.insert(class, times);
    }
    Ok(side)
}
