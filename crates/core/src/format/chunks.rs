//! A filter as the chunks of `SCANDUMP` and `LOADCHUNK`, which AOF rewrites and replication use too.
//!
//! The header has iterator 1. A chunk that carries the bytes `start..end` of the arrays laid end to
//! end has iterator `end + 1`. RedisBloom's chunks are bare bytes. Native ones name their dump's
//! epoch and end with a checksum; docs/formats.md has the fields.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::codec::{Storable, Version};
use super::error::{Error, Result, require};
use super::stored::Stored;
use super::wire::{Input, put};
use crate::base::{Budget, Change, Format, Gaps, is_zero, overwrite};
use crate::bloom::deferred::ArrayView;

/// The iterator of a dump's first chunk, the header.
pub const HEADER_ITERATOR: u64 = 1;

/// The length of RedisBloom's cuckoo header. Every native header is longer.
pub const REDISBLOOM_CUCKOO_HEADER_BYTES: usize = 38;

const REDISBLOOM_CHUNK_BYTES: usize = 16 << 20;

/// Framing copies and hashes a chunk, which is quick while it fits in the cache. It also keeps each
/// command under a millisecond.
const NATIVE_CHUNK_BYTES: usize = 1 << 20;

/// Set in a native chunk's item count if the dump's header may be older than the chunk's layer.
const OPTIONAL_FLAG: u64 = 1 << 63;

/// A piece of a dump.
pub struct Chunk<'a> {
    /// Where the dump goes on, which the loader needs too.
    pub iterator: u64,
    /// What the loader takes.
    pub data: Cow<'a, [u8]>,
}

/// Why a chunk was not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChunkError {
    /// It is damaged, or the filter is finished and holds other bytes.
    Bad,
    /// It begins after the last layer.
    PastTheEnd,
    /// It ends in another layer than it begins in.
    CrossesLayers,
    /// It is from another dump than the header.
    OtherEpoch,
}

impl fmt::Display for ChunkError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Bad => "the chunk is damaged, or the filter is finished",
            Self::PastTheEnd => "the chunk lies past the filter's end",
            Self::CrossesLayers => "the chunk crosses the end of a layer",
            Self::OtherEpoch => "the chunk is from another dump than the header",
        })
    }
}

impl std::error::Error for ChunkError {}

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

/// The layer that holds byte `offset` of the arrays, and the offset within it.
fn find_layer(arrays: &[ArrayView<'_>], mut offset: u64) -> Option<(usize, usize)> {
    for (layer, array) in arrays.iter().enumerate() {
        match offset.checked_sub(array.len() as u64) {
            Some(rest) => offset = rest,
            None => return Some((layer, offset as usize)),
        }
    }
    None
}

impl<F: Storable, N> Stored<F, N> {
    /// The first chunk of a dump.
    pub fn header(&self, epoch: u64) -> Vec<u8> {
        let filter = self.even_unfinished();
        if filter.format() == Format::RedisBloom {
            return filter.description();
        }
        let (number, has_chunks) = (filter.version().number(), u8::from(self.has_chunks()));
        let mut frame = Vec::with_capacity(256);
        frame.extend(F::MAGIC);
        put!(&mut frame, 0u32, number, has_chunks, epoch);
        filter.describe(&mut frame);
        seal(frame, HEADER_ITERATOR)
    }

    /// Whether a loader waits for chunks after the header.
    fn has_chunks(&self) -> bool {
        !self.even_unfinished().is_blank() || self.gaps().is_some()
    }

    /// How many bytes of the arrays a dump that begins now has. RedisBloom dumps even empty ones.
    pub fn dump_bytes(&self) -> u64 {
        let filter = self.even_unfinished();
        let has_arrays = self.has_chunks() || filter.format() == Format::RedisBloom;
        filter.array_bytes() * u64::from(has_arrays)
    }

    /// Whether `data` looks like a native header of this type of filter.
    pub fn is_native_header(data: &[u8]) -> bool {
        // RedisBloom's cuckoo header begins with a count that can have any value.
        data.starts_with(&F::MAGIC) && data.len() > REDISBLOOM_CUCKOO_HEADER_BYTES
    }

    /// The filter that a header announces. It is unfinished unless the header holds all its items.
    pub fn from_header(header: &[u8], budget: &dyn Budget) -> Result<Self> {
        let (filter, waits, epoch);
        if Self::is_native_header(header) {
            let mut input = unseal(header, HEADER_ITERATOR)?;
            let (_magic, zero): (u64, u32) = (input.take()?, input.take()?);
            let version = Version::native(input.take::<u32>()?.into())?;
            (waits, epoch) = (input.flag()?, input.take()?);
            filter = F::from_description(version, input.0, budget)?;
            let is_whole = waits || filter.is_blank();
            require(zero == 0 && is_whole, "items without chunks")?;
        } else {
            filter = F::from_description(Version::RedisBloom, header, budget)?;
            (waits, epoch) = (!filter.is_blank(), 0);
        }
        let gaps = waits.then(|| Gaps::new(epoch, Some(0..filter.array_bytes())));
        match gaps {
            Some(gaps) if gaps.is_empty() => Err(Error::Corrupt("chunks for a list")),
            gaps => Ok(Self::with_gaps(filter, gaps)),
        }
    }

    /// The chunk that starts at `range.start` and stays within `range`, if the arrays reach that
    /// far. A loader ignores an `optional` native chunk for which its header has no place.
    pub fn chunk(&self, epoch: u64, range: Range<u64>, optional: bool) -> Option<Chunk<'_>> {
        let (filter, arrays) = (self.even_unfinished(), self.even_unfinished().views());
        let (layer, within) = find_layer(&arrays, range.start).filter(|_| !range.is_empty())?;
        let most = match filter.format() {
            Format::Native => NATIVE_CHUNK_BYTES,
            Format::RedisBloom => REDISBLOOM_CHUNK_BYTES,
        };
        let rest = arrays[layer].len() - within;
        let len = (rest.min(most) as u64).min(range.end - range.start);
        let iterator = range.start + len + 1;
        let mut data = arrays[layer].read(within..within + len as usize);
        if filter.format() == Format::Native {
            let items = filter.layer_items(layer) | (OPTIONAL_FLAG * u64::from(optional));
            let mut frame = Vec::with_capacity(data.len() + 24);
            put!(&mut frame, epoch, items);
            frame.extend_from_slice(&data);
            data = Cow::Owned(seal(frame, iterator));
        }
        Some(Chunk { iterator, data })
    }

    /// Where RedisBloom's `CF.SCANDUMP` starts to read for `offset`. It gives a layer that fits in
    /// one chunk whole, wherever in it the iterator points.
    pub fn start_of_small_layer(&self, offset: u64) -> u64 {
        let arrays = self.even_unfinished().views();
        let small = find_layer(&arrays, offset)
            .filter(|&(layer, _)| arrays[layer].len() <= REDISBLOOM_CHUNK_BYTES);
        offset - small.map_or(0, |(_, within)| within as u64)
    }

    /// Gives `emit` the iterator and data of the header and of every chunk that rebuild the filter,
    /// also an unfinished one.
    pub fn for_each_chunk(&self, mut emit: impl FnMut(u64, &[u8])) {
        let epoch = self.gaps().map_or(0, |gaps| gaps.epoch);
        emit(HEADER_ITERATOR, &self.header(epoch));
        // A filter in RedisBloom's format can have bits and count no items.
        let is_empty =
            |array: ArrayView<'_>| array.pieces(NATIVE_CHUNK_BYTES).all(|it| is_zero(&it));
        if !self.has_chunks() && self.even_unfinished().views().into_iter().all(is_empty) {
            return;
        }
        let end = self.dump_bytes();
        let gaps = self.gaps().into_iter().flat_map(Gaps::ranges);
        let mut start = 0;
        for gap in gaps.chain(Some(end..end)) {
            while let Some(chunk) = self.chunk(epoch, start..gap.start, false) {
                emit(chunk.iterator, &chunk.data);
                start = chunk.iterator - 1;
            }
            start = gap.end;
        }
    }

    /// Takes one chunk, and tells whether that changed the filter.
    ///
    /// A `replayed` chunk comes from a primary or an AOF, and is applied whatever the filter's
    /// state: RedisBloom can sync a half-loaded filter as if it were whole.
    pub fn load_chunk(
        &mut self,
        iterator: u64,
        data: &[u8],
        replayed: bool,
        budget: &dyn Budget,
    ) -> std::result::Result<bool, ChunkError> {
        let open = || -> Result<_> {
            let mut input = unseal(data, iterator)?;
            Ok((Some(input.take::<u64>()?), input.take::<u64>()?, input.0))
        };
        let (filter, arrays) = (self.even_unfinished(), self.even_unfinished().views());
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
        let place = find_layer(&arrays, start);
        if items & OPTIONAL_FLAG != 0 && (place.is_none() || self.gaps().is_none()) {
            return Ok(false);
        }
        let (layer, within) = place.ok_or(ChunkError::PastTheEnd)?;
        if within + bytes.len() > arrays[layer].len() {
            return Err(ChunkError::CrossesLayers);
        }
        let held = &*arrays[layer].read(within..within + bytes.len());
        match self.gaps() {
            _ if replayed => {}
            None if held == bytes => return Ok(false),
            // RedisBloom's header can't tell that an empty filter's dump will meet later adds.
            None if epoch.is_none() && filter.is_blank() && is_zero(held) => {}
            None => return Err(ChunkError::Bad),
            Some(gaps) if epoch.is_some_and(|epoch| epoch != gaps.epoch) => {
                return Err(ChunkError::OtherEpoch);
            }
            Some(gaps) if held == bytes && !gaps.overlap(start..iterator - 1) => return Ok(false),
            Some(_) => {}
        }
        self.write(|filter| {
            overwrite(&mut filter.arrays_mut()[layer][within..], bytes, budget);
            filter.raise_layer_items(layer, items & !OPTIONAL_FLAG);
            (Change::Rewritten, ())
        });
        self.fill_gaps(start..iterator - 1);
        Ok(true)
    }
}
