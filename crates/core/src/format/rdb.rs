//! A filter as the fields of an RDB value.
//!
//! A finished filter in RedisBloom's format has RedisBloom's fields. Any other has an envelope that
//! RedisBloom refuses, because it reads a layer count of 0. docs/formats.md has the fields.

use super::codec::{Storable, Version};
use super::error::{Result, require};
use super::fields::{Persistent, Reader, Writer};
use super::stored::Stored;
use crate::base::{Budget, Gaps, overwrite};

/// The encoding version of both data types, as RedisBloom registers them.
pub const ENCODING: u32 = 4;

/// The server compresses each string through a scratch buffer of its size, and loads it whole.
const PIECE_BYTES: usize = 512 << 10;

const REDISBLOOM_FLAG: u64 = 1;
const UNFINISHED_FLAG: u64 = 2;

impl<F: Storable, N: Send + 'static> Persistent for Stored<F, N> {
    const ENCODING: u32 = ENCODING;

    fn save(&self, out: &mut impl Writer) {
        let (filter, gaps) = (self.even_unfinished(), self.gaps());
        let (version, arrays) = (filter.version(), filter.views());
        let is_redisbloom = version == Version::RedisBloom;
        // RedisBloom's fields have each layer in one string.
        let fits = arrays.iter().all(|it| it.len() <= out.longest_string());
        if is_redisbloom && gaps.is_none() && fits {
            return filter.save_redisbloom(out);
        }
        (0..F::ZERO_FIELDS).for_each(|_| out.unsigned(0));
        out.unsigned(version.number().into());
        out.unsigned(
            REDISBLOOM_FLAG * u64::from(is_redisbloom)
                + UNFINISHED_FLAG * u64::from(gaps.is_some()),
        );
        out.string(&filter.description());
        if let Some(gaps) = gaps {
            out.unsigned(gaps.epoch);
            out.unsigned(gaps.ranges().len() as u64);
            for gap in gaps.ranges() {
                out.unsigned(gap.start);
                out.unsigned(gap.end);
            }
        }
        // Even arrays of zeros are written, so that no short value can claim a large filter.
        let pieces = arrays.iter().flat_map(|array| array.pieces(PIECE_BYTES));
        pieces.for_each(|piece| out.string(&piece));
    }

    fn load(input: &mut impl Reader, encoding: u32, budget: &dyn Budget) -> Result<Self> {
        let fault = "an encoding version from a later RedisBloom";
        require(encoding <= ENCODING, fault)?;
        if let Some(filter) = F::load_redisbloom(input, encoding)? {
            return Ok(filter.into());
        }
        let mut version = Version::native(input.unsigned()?)?;
        let flags = input.unsigned()?;
        require(flags <= REDISBLOOM_FLAG | UNFINISHED_FLAG, "unknown flags")?;
        if flags & REDISBLOOM_FLAG != 0 {
            version = Version::RedisBloom;
        }
        let mut filter = F::from_description(version, &input.string()?, budget)?;
        let gaps = (flags & UNFINISHED_FLAG != 0).then(|| load_gaps(input, filter.array_bytes()));
        let gaps = gaps.transpose()?;
        for mut array in filter.arrays_mut() {
            while !array.is_empty() {
                let piece = input.string()?;
                let fault = "a piece that does not fit its array";
                require((1..=array.len()).contains(&piece.len()), fault)?;
                overwrite(array, &piece, budget);
                array = &mut array[piece.len()..];
            }
        }
        Ok(Self::with_gaps(filter, gaps))
    }

    fn copy(&self, budget: &dyn Budget) -> Result<Self> {
        let copy = copy(self.even_unfinished(), budget)?;
        Ok(Self::with_gaps(copy, self.gaps().cloned()))
    }

    fn digest(&self, mut digest: impl FnMut(&[u8])) {
        digest(&self.even_unfinished().description());
        for array in self.even_unfinished().views() {
            digest(&array.whole());
        }
        for gap in self.gaps().into_iter().flat_map(Gaps::ranges) {
            digest(&gap.start.to_le_bytes());
            digest(&gap.end.to_le_bytes());
        }
    }
}

pub fn copy<F: Storable>(filter: &F, budget: &dyn Budget) -> Result<F> {
    let mut copy = F::from_description(filter.version(), &filter.description(), budget)?;
    for (target, source) in copy.arrays_mut().into_iter().zip(filter.views()) {
        source.copy_to(target, budget);
    }
    Ok(copy)
}

fn load_gaps(input: &mut impl Reader, total_bytes: u64) -> Result<Gaps> {
    let epoch = input.unsigned()?;
    let (mut ranges, mut least_start) = (Vec::new(), 0);
    for _ in 0..input.unsigned()? {
        let (start, end) = (input.unsigned()?, input.unsigned()?);
        let is_in_place = least_start <= start && start < end && end <= total_bytes;
        require(is_in_place, "a misplaced gap")?;
        ranges.push(start..end);
        least_start = end + 1;
    }
    require(!ranges.is_empty(), "an unfinished filter without gaps")?;
    Ok(Gaps::new(epoch, ranges))
}
