//! A filter as the chunks of `SCANDUMP` and `LOADCHUNK`, which AOF rewrites and replication use too.
//!
//! The header has iterator 1. A chunk that carries the bytes `start..end` of the arrays laid end to
//! end has iterator `end + 1`. RedisBloom's chunks are bare, and native ones are framed:
//!
//! ```text
//! header:  magic (8) | 0 (4) | version (4) | chunks follow (1) | epoch (8) | description | check (8)
//! chunk:   epoch (8) | the layer's items (8) | bytes | check (8)
//! ```
//!
//! The check is XXH3-64 of all before it, seeded with the iterator. So the 192 bytes of a default
//! filter's first layer travel as 216 bytes with iterator 193.

use std::borrow::Cow;
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::wire::{Input, put};
use super::{Error, Result, Stored, cuckoo_redisbloom, require, require_version};
use crate::base::{Budget, Format, Gaps, is_zero, overwrite};

pub const HEADER_ITERATOR: u64 = 1;

const REDISBLOOM_CHUNK_BYTES: usize = 16 << 20;

/// Framing copies and hashes a chunk, which is quick while it fits in the cache. It also keeps each
/// command under a millisecond.
const NATIVE_CHUNK_BYTES: usize = 1 << 20;

pub struct Chunk<'a> {
    pub iterator: u64,
    pub data: Cow<'a, [u8]>,
}

/// Why a chunk was not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChunkError {
    /// It is damaged, or the filter is finished and holds other bytes.
    Bad,
    PastTheEnd,
    CrossesLayers,
    /// It is from another dump than the header.
    OtherEpoch,
}

fn seal(mut frame: Vec<u8>, iterator: u64) -> Vec<u8> {
    let check = xxh3_64_with_seed(&frame, iterator);
    put!(&mut frame, check);
    frame
}

fn unseal(frame: &[u8], iterator: u64) -> Result<Input<'_>> {
    let (body, check) = frame.split_last_chunk().unwrap_or((&[], &[0; 8]));
    let intact = xxh3_64_with_seed(body, iterator) == u64::from_le_bytes(*check);
    require(intact, "a wrong checksum").map(|()| Input(body))
}

pub fn header<F: Stored>(filter: &F, epoch: u64) -> Vec<u8> {
    if filter.format() == Format::RedisBloom {
        return filter.description();
    }
    let mut frame = Vec::with_capacity(256);
    frame.extend(F::MAGIC);
    put!(
        &mut frame,
        0u32,
        super::VERSION,
        u8::from(has_chunks(filter)),
        epoch
    );
    filter.describe(&mut frame);
    seal(frame, HEADER_ITERATOR)
}

/// Whether a loader waits for chunks after the header.
fn has_chunks<F: Stored>(filter: &F) -> bool {
    !filter.is_blank() || filter.gaps().is_some()
}

/// The filter that a header announces. It is unfinished unless it is empty or sparse.
pub fn from_header<F: Stored>(header: &[u8], budget: &dyn Budget) -> Result<F> {
    let (mut filter, waits, epoch);
    // RedisBloom's cuckoo header begins with a count that can have any value.
    if header.starts_with(&F::MAGIC) && header.len() > cuckoo_redisbloom::HEADER_BYTES {
        let mut input = unseal(header, HEADER_ITERATOR)?;
        let (_magic, zero): (u64, u32) = (input.take()?, input.take()?);
        require_version(input.take::<u32>()?.into())?;
        (waits, epoch) = (input.flag()?, input.take()?);
        filter = F::from_description(Format::Native, input.0, budget)?;
        require(
            zero == 0 && (waits || filter.is_blank()),
            "items without chunks",
        )?;
    } else {
        filter = F::from_description(Format::RedisBloom, header, budget)?;
        (waits, epoch) = (!filter.is_blank(), 0);
    }
    if waits {
        let gaps = Gaps::new(epoch, Some(0..filter.array_bytes()));
        let transfer = filter.transfer_mut();
        transfer
            .ok_or(Error::Corrupt("chunks for a list"))?
            .expect(gaps);
    }
    Ok(filter)
}

/// The layer that holds byte `offset` of the arrays, and the offset within it.
fn find_layer(arrays: &[&[u8]], mut offset: u64) -> Option<(usize, usize)> {
    for (layer, array) in arrays.iter().enumerate() {
        match offset.checked_sub(array.len() as u64) {
            Some(rest) => offset = rest,
            None => return Some((layer, offset as usize)),
        }
    }
    None
}

/// The chunk that starts at `range.start` and stays within `range`, if the arrays reach that far.
pub fn chunk<F: Stored>(filter: &F, epoch: u64, range: Range<u64>) -> Option<Chunk<'_>> {
    let native = filter.format() == Format::Native;
    if range.is_empty() || (native && !has_chunks(filter)) {
        return None;
    }
    let arrays = filter.arrays();
    let (layer, within) = find_layer(&arrays, range.start)?;
    let most = if native {
        NATIVE_CHUNK_BYTES
    } else {
        REDISBLOOM_CHUNK_BYTES
    };
    let rest = &arrays[layer][within..];
    let len = (rest.len().min(most) as u64).min(range.end - range.start);
    let (bytes, iterator) = (&rest[..len as usize], range.start + len + 1);
    let mut data = Cow::Borrowed(bytes);
    if native {
        let mut frame = Vec::with_capacity(bytes.len() + 24);
        put!(&mut frame, epoch, filter.layer_items(layer));
        frame.extend_from_slice(bytes);
        data = Cow::Owned(seal(frame, iterator));
    }
    Some(Chunk { iterator, data })
}

/// Where `SCANDUMP` with this iterator starts to read. RedisBloom gives a cuckoo layer that fits
/// in one chunk whole, wherever in it the iterator points.
pub fn layer_start_if_small<F: Stored>(filter: &F, offset: u64) -> u64 {
    let arrays = filter.arrays();
    match find_layer(&arrays, offset) {
        Some((layer, within)) if arrays[layer].len() <= REDISBLOOM_CHUNK_BYTES => {
            offset - within as u64
        }
        _ => offset,
    }
}

/// Gives `emit` the header and every chunk that rebuild the filter, also an unfinished one.
pub fn for_each<F: Stored>(filter: &F, mut emit: impl FnMut(u64, &[u8])) {
    let epoch = filter.gaps().map_or(0, |gaps| gaps.epoch);
    emit(HEADER_ITERATOR, &header(filter, epoch));
    // RedisBloom can hand over a filter that has bits and counts no items.
    if !has_chunks(filter) && filter.arrays().into_iter().all(is_zero) {
        return;
    }
    let gaps = filter.gaps().into_iter().flat_map(Gaps::ranges);
    let mut start = 0;
    for gap in gaps.chain(Some(u64::MAX..u64::MAX)) {
        while let Some(chunk) = chunk(filter, epoch, start..gap.start) {
            emit(chunk.iterator, &chunk.data);
            start = chunk.iterator - 1;
        }
        start = gap.end;
    }
}

/// Takes one chunk, and tells whether that changed the filter.
///
/// A `replayed` chunk comes from a primary or an AOF, and is applied whatever the filter's state:
/// RedisBloom can sync a half-loaded filter as if it were whole.
pub fn apply<F: Stored>(
    filter: &mut F,
    iterator: u64,
    data: &[u8],
    replayed: bool,
) -> std::result::Result<bool, ChunkError> {
    let open = || -> Result<_> {
        let mut input = unseal(data, iterator)?;
        Ok((Some(input.take::<u64>()?), input.take()?, input.0))
    };
    let arrays = filter.arrays();
    let (epoch, items, bytes) = match filter.format() {
        Format::RedisBloom => (None, 0, data),
        Format::Native => match open() {
            Ok(opened) => opened,
            Err(_) if iterator > filter.array_bytes() + 1 + data.len() as u64 => {
                return Err(ChunkError::PastTheEnd);
            }
            Err(_) => return Err(ChunkError::Bad),
        },
    };
    let start = iterator.checked_sub(bytes.len() as u64 + 1);
    let start = start.ok_or(ChunkError::Bad)?;
    let (layer, within) = find_layer(&arrays, start).ok_or(ChunkError::PastTheEnd)?;
    let held = arrays[layer].get(within..within + bytes.len());
    let held = held.ok_or(ChunkError::CrossesLayers)?;
    match filter.gaps() {
        _ if replayed => {}
        None if held == bytes => return Ok(false),
        None => return Err(ChunkError::Bad),
        Some(gaps) if epoch.is_some_and(|epoch| epoch != gaps.epoch) => {
            return Err(ChunkError::OtherEpoch);
        }
        Some(gaps) if held == bytes && !gaps.overlap(start..iterator - 1) => return Ok(false),
        Some(_) => {}
    }
    overwrite(filter.arrays_mut()[layer], within, bytes);
    filter.raise_layer_items(layer, items);
    if let Some(transfer) = filter.transfer_mut() {
        transfer.receive(start..iterator - 1);
        transfer.disturb_if(true);
    }
    Ok(true)
}
