//! A filter as the fields of an RDB value.
//!
//! A finished filter in RedisBloom's format has RedisBloom's fields. Any other has an envelope that
//! RedisBloom refuses, because it reads a layer count of 0 (U is an unsigned field, S a string):
//!
//! ```text
//! U 0 (four times for Bloom, three for cuckoo)   U version   U flags   S description
//! if unfinished:   U epoch   U gap count   (U start, U end) for each gap
//! S piece ...      each array in turn, in pieces
//! ```
//!
//! A sparse filter has no arrays, so `BF.ADD k x` saves as `0 0 0 0 1 0` and one 33-byte string.

use super::{Result, Stored, require, require_version};
use crate::base::{Budget, Format, Gaps, overwrite};

/// The encoding version of both data types, as RedisBloom registers them.
pub const ENCODING: u32 = 4;

/// The server compresses each string through a scratch buffer of its size, and loads it whole.
const PIECE_BYTES: usize = 512 << 10;

const REDISBLOOM_FLAG: u64 = 1;
const UNFINISHED_FLAG: u64 = 2;

pub trait Writer {
    fn unsigned(&mut self, value: u64);
    fn double(&mut self, value: f64);
    fn string(&mut self, value: &[u8]);
}

/// Each method fails if the next field is missing or of another type.
pub trait Reader {
    fn unsigned(&mut self) -> Result<u64>;
    fn double(&mut self) -> Result<f64>;
    fn string(&mut self) -> Result<Box<[u8]>>;
}

pub fn save<F: Stored>(filter: &F, out: &mut impl Writer) {
    let (redisbloom, gaps) = (filter.format() == Format::RedisBloom, filter.gaps());
    if redisbloom && gaps.is_none() {
        return filter.save_redisbloom(out);
    }
    (0..F::ZERO_FIELDS).for_each(|_| out.unsigned(0));
    out.unsigned(super::VERSION.into());
    out.unsigned(
        REDISBLOOM_FLAG * u64::from(redisbloom) + UNFINISHED_FLAG * u64::from(gaps.is_some()),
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
    for array in filter.arrays() {
        array
            .chunks(PIECE_BYTES)
            .for_each(|piece| out.string(piece));
    }
}

pub fn load<F: Stored>(input: &mut impl Reader, encoding: u32, budget: &dyn Budget) -> Result<F> {
    require(
        encoding <= ENCODING,
        "an encoding version from a later RedisBloom",
    )?;
    if let Some(filter) = F::load_redisbloom(input, encoding)? {
        return Ok(filter);
    }
    require_version(input.unsigned()?)?;
    let flags = input.unsigned()?;
    require(flags <= REDISBLOOM_FLAG | UNFINISHED_FLAG, "unknown flags")?;
    let format = if flags & REDISBLOOM_FLAG == 0 {
        Format::Native
    } else {
        Format::RedisBloom
    };
    let mut filter = F::from_description(format, &input.string()?, budget)?;
    if flags & UNFINISHED_FLAG != 0 {
        let gaps = load_gaps(input, filter.array_bytes())?;
        if let Some(transfer) = filter.transfer_mut() {
            transfer.expect(gaps);
        }
    }
    for array in filter.arrays_mut() {
        let mut start = 0;
        while start < array.len() {
            let piece = input.string()?;
            require(
                (1..=array.len() - start).contains(&piece.len()),
                "a piece that does not fit its array",
            )?;
            overwrite(array, start, &piece);
            start += piece.len();
        }
    }
    Ok(filter)
}

/// Reads the rest of the zero fields, of which `seen` have been read.
pub(super) fn skip_zeros<F: Stored>(input: &mut impl Reader, seen: &[u64]) -> Result<Option<F>> {
    let mut all_zero = seen.iter().all(|&field| field == 0);
    for _ in seen.len()..F::ZERO_FIELDS {
        all_zero &= input.unsigned()? == 0;
    }
    require(all_zero, "no layers").map(|()| None)
}

fn load_gaps(input: &mut impl Reader, total_bytes: u64) -> Result<Gaps> {
    let epoch = input.unsigned()?;
    let (mut ranges, mut least_start) = (Vec::new(), 0);
    for _ in 0..input.unsigned()? {
        let (start, end) = (input.unsigned()?, input.unsigned()?);
        require(
            least_start <= start && start < end && end <= total_bytes,
            "a misplaced gap",
        )?;
        ranges.push(start..end);
        least_start = end + 1;
    }
    require(!ranges.is_empty(), "an unfinished filter without gaps")?;
    Ok(Gaps::new(epoch, ranges))
}
