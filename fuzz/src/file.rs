//! The filter file's reader takes any bytes without a panic, and what it accepts can be used, written
//! and read again.

use std::cell::Cell;

use stackbloom_core::file::{ChunkReader, FileError, FilterFile, FilterType};
use stackbloom_core::store::{Budget, Limit, Storable};
use stackbloom_core::{BloomFilter, CuckooFilter, Refusal};
use xxhash_rust::xxh3::xxh3_64_with_seed;

macro_rules! fixtures {
    ($($name:literal),*) => {
        vec![$(include_bytes!(concat!("../../rdb-fixtures/filter-files/", $name, ".sbf")).to_vec()),*]
    };
}

pub fn seeds() -> Vec<Vec<u8>> {
    fixtures!(
        "1-bloom",
        "2-bloom",
        "1-counting",
        "1-window",
        "1-parts",
        "1-cuckoo",
        "2-cuckoo",
        "1-redisbloom-bloom",
        "1-redisbloom-cuckoo"
    )
}

/// The bytes that all parts of a file may still take.
struct Allowance(Cell<u64>);

impl Budget for Allowance {
    fn admit(&self, _held: u64, bytes: u64) -> Result<(), Refusal> {
        let limit = Limit::Server;
        let left = self.0.get().checked_sub(bytes);
        left.map(|left| self.0.set(left))
            .ok_or(Refusal::Memory { bytes, limit })
    }
}

/// Puts the right check after the start and after each record, so that damage gets past them.
pub fn reseal(file: &mut [u8]) -> Option<()> {
    let (mut start, mut end, mut check) = (0, 17, 0);
    loop {
        check = xxh3_64_with_seed(file.get(start..end)?, check);
        (file.get_mut(end..end + 8)?).copy_from_slice(&check.to_le_bytes());
        start = end + 8;
        let len = u32::from_le_bytes(*file.get(start + 8..)?.first_chunk()?);
        end = start + 12 + len as usize;
    }
}

fn round_trip<F: Storable>(reader: ChunkReader<&[u8]>) -> Result<(), FileError> {
    let file = reader.load::<F>(&Allowance(Cell::new(1 << 20)))?;
    let answer = |file: &FilterFile<F>| file.part_for("item:0").find_items(["item:0"], 0);
    let (mut first, mut second) = (Vec::new(), Vec::new());
    let file = file.write(&mut first).expect("memory takes any write");
    let again = FilterFile::<F>::read(&first[..]).expect("a file that was just written");
    assert_eq!(answer(&file), answer(&again));
    again.write(&mut second).expect("memory takes any write");
    assert!(first == second);
    Ok(())
}

fn loads(file: &[u8]) -> bool {
    let loaded = ChunkReader::new(file).and_then(|reader| match reader.contents().filter_type {
        FilterType::Bloom => round_trip::<BloomFilter>(reader),
        FilterType::Cuckoo => round_trip::<CuckooFilter>(reader),
    });
    loaded.is_ok()
}

/// Tells whether the input loads, as it is or with its checks put right.
pub fn check(input: &[u8]) -> bool {
    let mut resealed = input.to_vec();
    reseal(&mut resealed);
    loads(input) | loads(&resealed)
}
