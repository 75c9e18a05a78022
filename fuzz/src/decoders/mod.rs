//! The decoders of RDB values, descriptions, headers and chunks.
//!
//! An input is `data type (1) | route (1) | variant (1) | fields`, with fields as [`tape`] has them.
//! Checksums are added here, so that the fuzzer gets past them.

mod subject;
mod tape;

use stackbloom_core::store::{
    Change, HEADER_ITERATOR, NEWEST_FORMAT, Persistent, Reader, Stored, Unlimited, Writer,
};
use stackbloom_core::{BloomFilter, CuckooFilter, Format};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use subject::{Small, Subject};
use tape::{Recording, Result, Tape};

/// An RDB value. The variant is its encoding version.
const VALUE: u8 = 0;
/// A description, and bytes that are repeated to fill the arrays. The variant is the native format's
/// number, or 0 for RedisBloom's.
const DESCRIPTION: u8 = 1;
/// A header, and then iterators with their chunks. The variant's bits say which are replayed.
const CHUNKS: u8 = 2;

const CHECKSUM_BYTES: usize = 8;

/// Where a native header has its format number, and a RedisBloom header its Bloom options.
const FORMAT_AT: usize = 12;

/// Cutting a filter into chunks takes time quadratic in its layers.
const MOST_LAYERS_TO_CHUNK: usize = 100;

/// Every kind of filter, empty, used and half loaded, by every route.
pub fn seeds() -> Vec<Vec<u8>> {
    let mut blooms = Vec::new();
    for filter in BloomFilter::specimens().into_iter().map(Stored::from) {
        blooms.extend([earlier_twin(&filter), filter]);
    }
    let cuckoos = CuckooFilter::specimens().into_iter().map(Stored::from);
    [seeds_of(0, blooms), seeds_of(1, cuckoos.collect())].concat()
}

/// The same layers under the rules of native format 1, or under the options of RedisBloom 1.0.
fn earlier_twin(filter: &Stored<BloomFilter>) -> Stored<BloomFilter> {
    let mut fields = chunk_fields(filter);
    fields[size_of::<u32>() + FORMAT_AT] = is_native(filter).into();
    from_chunks(0, Tape(&fields)).expect("a filter in an earlier format")
}

fn seeds_of<F: Subject>(data_type: u8, filters: Vec<Stored<F>>) -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for filter in filters {
        let header = filter.header(7);
        for filter in [&filter, &Stored::from_header(&header, &Small).unwrap()] {
            let mut value = Recording(vec![data_type, VALUE, Stored::<F>::ENCODING as u8]);
            filter.save(&mut value);
            seeds.push(value.0);
        }
        let number = header[FORMAT_AT] * u8::from(is_native(&filter));
        let mut described = Recording(vec![data_type, DESCRIPTION, number]);
        described.string(&contents(&filter)[0]);
        described.0.extend(filter.arrays().concat());
        let chunked = [vec![data_type, CHUNKS, 0], chunk_fields(&filter)].concat();
        seeds.extend([described.0, chunked]);
    }
    seeds
}

fn chunk_fields<F: Subject>(filter: &Stored<F>) -> Vec<u8> {
    let checksum_bytes = CHECKSUM_BYTES * usize::from(is_native(filter));
    let mut fields = Recording::default();
    filter.for_each_chunk(|iterator, data| {
        if iterator != HEADER_ITERATOR {
            fields.unsigned(iterator);
        }
        fields.string(&data[..data.len() - checksum_bytes]);
    });
    fields.0
}

/// Panics on a fault. Tells whether the input was a filter.
pub fn check(input: &[u8]) -> bool {
    let [data_type, route, variant, fields @ ..] = input else {
        return false;
    };
    match data_type % 2 {
        0 => check_type::<BloomFilter>(route % 3, *variant, Tape(fields)).is_ok(),
        _ => check_type::<CuckooFilter>(route % 3, *variant, Tape(fields)).is_ok(),
    }
}

fn check_type<F: Subject>(route: u8, variant: u8, mut tape: Tape<'_>) -> Result<()> {
    let mut stored: Stored<F> = match route {
        VALUE => Stored::load(&mut tape, variant.into(), &Small)?,
        DESCRIPTION => from_description(variant, tape)?,
        _ => from_chunks(variant, tape)?,
    };
    check_stores(&stored);
    // A primary's writes reach even an unfinished filter.
    F::exercise(&mut |step| {
        stored.write(|filter| (Change::Rewritten, step(filter)));
        check_stores(&stored);
    });
    Ok(())
}

fn is_native<F: Subject>(filter: &Stored<F>) -> bool {
    filter.even_unfinished().format() == Format::Native
}

fn sealed(native: bool, iterator: u64, data: &[u8]) -> Vec<u8> {
    match native {
        true => [data, &xxh3_64_with_seed(data, iterator).to_le_bytes()].concat(),
        false => data.to_vec(),
    }
}

/// Wraps the description in a header, and the bytes in a replayed chunk for each array.
fn from_description<F: Subject>(variant: u8, mut tape: Tape<'_>) -> Result<Stored<F>> {
    let (number, description) = (u32::from(variant) % (NEWEST_FORMAT + 1), tape.string()?);
    let native = number > 0;
    let announced = |chunks_follow: u8| {
        let fields = [
            &[0; 4],
            &number.to_le_bytes()[..],
            &[chunks_follow],
            &[0; 8],
        ]
        .concat();
        let header = [F::HEADER_START, &fields[..], &description].concat();
        Stored::from_header(&sealed(true, HEADER_ITERATOR, &header), &Small)
    };
    let mut filter = match native {
        true => announced(1).or_else(|_| announced(0))?,
        false => Stored::from_header(&description, &Small)?,
    };
    let lengths = Vec::from_iter(filter.arrays().iter().map(|array| array.len()));
    let mut bytes = tape.0.iter().copied().cycle().chain(std::iter::repeat(0));
    let mut iterator = HEADER_ITERATOR;
    for len in lengths {
        // A native chunk begins with an epoch and a count of items.
        let mut data = vec![0; 16 * usize::from(native)];
        data.extend(bytes.by_ref().take(len));
        iterator += len as u64;
        _ = filter.load_chunk(iterator, &sealed(native, iterator, &data), true, &Small);
    }
    Ok(filter)
}

fn from_chunks<F: Subject>(mut replayed: u8, mut tape: Tape<'_>) -> Result<Stored<F>> {
    let header = tape.string()?;
    let header = sealed(
        header.starts_with(F::HEADER_START),
        HEADER_ITERATOR,
        &header,
    );
    let mut filter = Stored::from_header(&header, &Small)?;
    while let (Ok(iterator), Ok(data)) = (tape.unsigned(), tape.string()) {
        // The commands read a signed number.
        let iterator = iterator & i64::MAX as u64;
        let data = sealed(is_native(&filter), iterator, &data);
        let before = contents(&filter);
        if filter.load_chunk(iterator, &data, replayed & 1 == 1, &Small) != Ok(true) {
            assert!(contents(&filter) == before, "changed by a refused chunk");
        }
        replayed = replayed.rotate_right(1);
    }
    Ok(filter)
}

/// The description, each array, and then the start and the end of each range that has not arrived.
fn contents<F: Subject>(filter: &Stored<F>) -> Vec<Vec<u8>> {
    let mut parts = Vec::new();
    filter.digest(|bytes| parts.push(bytes.to_vec()));
    parts
}

/// A filter that was accepted comes back the same from a snapshot, a copy and an AOF rewrite.
fn check_stores<F: Subject>(filter: &Stored<F>) {
    let expected = contents(filter);
    let mut saved = Recording::default();
    filter.save(&mut saved);
    let mut tape = Tape(&saved.0);
    let loaded = Stored::<F>::load(&mut tape, Stored::<F>::ENCODING, &Unlimited);
    let loaded = loaded.expect("its own RDB value");
    assert!(tape.0.is_empty(), "fields were left unread");
    assert!(contents(&loaded) == expected, "changed by a save");
    let copy = filter.copy(&Unlimited).expect("a copy");
    assert!(contents(&copy) == expected, "changed by a copy");

    if filter.arrays().len() > MOST_LAYERS_TO_CHUNK {
        return;
    }
    let mut rebuilt = Stored::<F>::from_header(&filter.header(0), &Unlimited).expect("its header");
    let is_blank = rebuilt.finished().is_some();
    filter.for_each_chunk(|iterator, data| match iterator {
        HEADER_ITERATOR => rebuilt = Stored::from_header(data, &Unlimited).expect("its header"),
        _ => _ = (rebuilt.load_chunk(iterator, data, true, &Unlimited)).expect("its own chunk"),
    });
    if !has_undeclared_bytes(filter, is_blank) {
        assert!(contents(&rebuilt) == expected, "changed by chunks");
    }
}

/// Chunks leave out what a filter says is blank or has not arrived, even if it has bits there.
fn has_undeclared_bytes<F: Subject>(filter: &Stored<F>, is_blank: bool) -> bool {
    let (bytes, contents) = (filter.arrays().concat(), contents(filter));
    let has_bits = |bytes: &[u8]| bytes.iter().any(|&byte| byte != 0);
    if is_blank {
        return filter.finished().is_none() || has_bits(&bytes);
    }
    let offset = |field: &[u8]| u64::from_le_bytes(field.try_into().expect("an offset")) as usize;
    let mut gaps = contents[1 + filter.arrays().len()..].chunks(2);
    gaps.any(|gap| has_bits(&bytes[offset(&gap[0])..offset(&gap[1])]))
}
