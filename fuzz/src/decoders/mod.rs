//! The decoders of RDB values, descriptions, headers and chunks.
//!
//! An input is `family (1) | route (1) | variant (1) | fields`, with fields as [`tape`] has them.
//! Checksums are added here, so that the fuzzer gets past them.

mod subject;
mod tape;

use stackbloom_core::base::{Format, Unlimited, is_zero};
use stackbloom_core::bloom::BloomFilter;
use stackbloom_core::cuckoo::CuckooFilter;
use stackbloom_core::format::chunks::{self, HEADER_ITERATOR};
use stackbloom_core::format::rdb::{self, ENCODING, Reader, Writer};
use stackbloom_core::format::{Result, Stored};
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

use subject::{Small, Subject};
use tape::{Recording, Tape};

/// An RDB value. The variant is its encoding version.
const VALUE: u8 = 0;
/// A description, and bytes that are repeated to fill the arrays. The variant is the format.
const DESCRIPTION: u8 = 1;
/// A header, and then iterators with their chunks. The variant's bits say which are replayed.
const CHUNKS: u8 = 2;

const CHECKSUM_BYTES: usize = 8;

/// Cutting a filter into chunks takes time quadratic in its layers.
const MOST_LAYERS_TO_CHUNK: usize = 100;

/// Every kind of filter, empty, used and half loaded, by every route.
pub fn seeds() -> Vec<Vec<u8>> {
    [seeds_of::<BloomFilter>(0), seeds_of::<CuckooFilter>(1)].concat()
}

fn seeds_of<F: Subject>(family: u8) -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for filter in F::specimens() {
        let redisbloom = filter.format() == Format::RedisBloom;
        let unfinished = chunks::from_header(&chunks::header(&filter, 7), &Small).unwrap();
        for filter in [&filter, &unfinished] {
            let mut value = Recording(vec![family, VALUE, ENCODING as u8]);
            rdb::save(filter, &mut value);
            seeds.push(value.0);
        }
        let mut described = Recording(vec![family, DESCRIPTION, redisbloom.into()]);
        described.string(&filter.description());
        described.0.extend(filter.arrays().concat());
        let mut chunked = Recording(vec![family, CHUNKS, 0]);
        chunks::for_each(&filter, |iterator, data| {
            if iterator != HEADER_ITERATOR {
                chunked.unsigned(iterator);
            }
            chunked.string(&data[..data.len() - if redisbloom { 0 } else { CHECKSUM_BYTES }]);
        });
        seeds.extend([described.0, chunked.0]);
    }
    seeds
}

/// Panics on a fault. Tells whether the input was a filter.
pub fn check(input: &[u8]) -> bool {
    let [family, route, variant, fields @ ..] = input else {
        return false;
    };
    match family % 2 {
        0 => check_family::<BloomFilter>(route % 3, *variant, Tape(fields)).is_ok(),
        _ => check_family::<CuckooFilter>(route % 3, *variant, Tape(fields)).is_ok(),
    }
}

fn check_family<F: Subject>(route: u8, variant: u8, mut tape: Tape<'_>) -> Result<()> {
    let mut filter: F = match route {
        VALUE => rdb::load(&mut tape, variant.into(), &Small)?,
        DESCRIPTION => from_description(variant, tape)?,
        _ => from_chunks(variant, tape)?,
    };
    check_stores(&filter);
    // A primary's writes reach even an unfinished filter.
    filter.exercise(check_stores);
    Ok(())
}

fn from_description<F: Stored>(variant: u8, mut tape: Tape<'_>) -> Result<F> {
    let format = [Format::Native, Format::RedisBloom][usize::from(variant % 2)];
    let mut filter = F::from_description(format, &tape.string()?, &Small)?;
    let targets = filter.arrays_mut().into_iter().flatten();
    for (target, byte) in targets.zip(tape.0.iter().cycle()) {
        *target = *byte;
    }
    Ok(filter)
}

fn from_chunks<F: Stored>(mut trust: u8, mut tape: Tape<'_>) -> Result<F> {
    let sealed = |native: bool, iterator: u64, data: &[u8]| match native {
        true => [data, &xxh3_64_with_seed(data, iterator).to_le_bytes()].concat(),
        false => data.to_vec(),
    };
    let header = tape.string()?;
    let header = sealed(header.starts_with(&F::MAGIC), HEADER_ITERATOR, &header);
    let mut filter: F = chunks::from_header(&header, &Small)?;
    let native = filter.format() == Format::Native;
    while let (Ok(iterator), Ok(data)) = (tape.unsigned(), tape.string()) {
        // The commands read a signed number.
        let iterator = iterator & i64::MAX as u64;
        let (data, before) = (sealed(native, iterator, &data), digest(&filter));
        if chunks::apply(&mut filter, iterator, &data, trust & 1 == 1) != Ok(true) {
            assert_eq!(
                digest(&filter),
                before,
                "a refused chunk changed the filter"
            );
        }
        trust = trust.rotate_right(1);
    }
    Ok(filter)
}

fn digest(filter: &impl Stored) -> u64 {
    let mut hasher = Xxh3::new();
    filter.digest(|bytes| hasher.update(bytes));
    hasher.digest()
}

/// A filter that was accepted comes back the same from a snapshot, a copy and an AOF rewrite.
fn check_stores<F: Stored>(filter: &F) {
    let expected = digest(filter);
    let mut saved = Recording::default();
    rdb::save(filter, &mut saved);
    let mut tape = Tape(&saved.0);
    let loaded: F = rdb::load(&mut tape, ENCODING, &Unlimited).expect("its own RDB value");
    assert!(tape.0.is_empty(), "fields were left unread");
    assert_eq!(digest(&loaded), expected, "changed by a save");
    let copy = filter.copy(&Unlimited).expect("a copy");
    assert_eq!(digest(&copy), expected, "changed by a copy");

    if filter.arrays().len() > MOST_LAYERS_TO_CHUNK {
        return;
    }
    let mut rebuilt: Option<F> = None;
    chunks::for_each(filter, |iterator, data| match &mut rebuilt {
        None => rebuilt = Some(chunks::from_header(data, &Unlimited).expect("its own header")),
        Some(rebuilt) => _ = chunks::apply(rebuilt, iterator, data, true).expect("its own chunk"),
    });
    if !has_undeclared_bytes(filter) {
        assert_eq!(
            rebuilt.as_ref().map(digest),
            Some(expected),
            "changed by chunks"
        );
    }
}

/// Chunks leave out what a filter says is blank or has not arrived, even if it has bits there.
fn has_undeclared_bytes(filter: &impl Stored) -> bool {
    let bytes = filter.arrays().concat();
    let Some(gaps) = filter.gaps() else {
        return filter.is_blank() && !is_zero(&bytes);
    };
    let mut gaps = gaps
        .ranges()
        .map(|gap| bytes.get(gap.start as usize..gap.end as usize));
    filter.is_blank() || gaps.any(|gap| !is_zero(gap.expect("a gap within the arrays")))
}
