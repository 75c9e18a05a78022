//! The filter file: its fixtures, its documented bytes, and what damage does to it.

mod by_the_book;
#[path = "../../../../fuzz/src/file.rs"]
mod fuzz;

use std::{env, fs};

use stackbloom_core::file::{ChunkWriter, Contents, FileError, FilterFile, FilterType, part_of};
use stackbloom_core::store::{Filter, LoadError, Storable};
use stackbloom_core::{BloomFilter, CuckooFilter};

const FIXTURES: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../rdb-fixtures/filter-files"
);

fn fixture(name: &str) -> Vec<u8> {
    fs::read(format!("{FIXTURES}/{name}.sbf")).unwrap()
}

fn read(bytes: &[u8]) -> Result<FilterFile<BloomFilter>, FileError> {
    FilterFile::read(bytes)
}

/// Checks that the file has its items and is written as it was. Gives its false positives.
fn false_positives<F: Storable>(bytes: &[u8]) -> String {
    let file = FilterFile::<F>::read(bytes).unwrap();
    let has = |item: String| file.part_for(&item).find_items([&item], 0).count_yes() == 1;
    assert!((0..300).all(|n| has(format!("item:{n}"))));
    let found = (0..1000).filter(|n| has(format!("absent:{n}")));
    let found = String::from_iter(found.map(|n| format!(" {n}")));
    let mut written = Vec::new();
    file.write(&mut written).unwrap();
    assert!(written == bytes);
    found
}

#[test]
fn every_fixture_gives_the_answers_that_it_gave_when_it_was_made() {
    let answers = fs::read_to_string(format!("{FIXTURES}/false-positives.txt")).unwrap();
    for line in answers.lines() {
        let (name, expected) = line.split_once(':').unwrap();
        let found = match name.contains("cuckoo") {
            true => false_positives::<CuckooFilter>(&fixture(name)),
            false => false_positives::<BloomFilter>(&fixture(name)),
        };
        assert_eq!(found, expected, "{name}");
    }
    let is_fixture = |entry: &fs::DirEntry| entry.path().extension().is_some_and(|e| e == "sbf");
    let files = fs::read_dir(FIXTURES).unwrap().flatten().filter(is_fixture);
    assert_eq!(files.count(), answers.lines().count());
}

#[test]
fn the_documented_example_is_a_file_with_its_item() {
    let page = include_str!("../../../../docs/filter-file.md");
    let (_, rest) = page.split_once("```hex\n").unwrap();
    let lines = rest.split_once("```").unwrap().0.lines();
    let digits = String::from_iter(lines.map(|line| line.split("  ").next().unwrap()));
    let file = read(&hex::decode(digits.replace(' ', "")).unwrap()).unwrap();
    let answers = file.parts()[0].find_items(["alice", "bob"], 0);
    assert_eq!(Vec::from_iter(answers.iter()), [true, false]);
    // The check value of CRC-32 is 0xcbf43926.
    assert_eq!(part_of(b"123456789", 1000), 0xcbf4_3926 % 1000);
}

#[test]
fn every_cut_and_every_flipped_bit_is_noticed() {
    let good = fixture("1-parts");
    for at in 0..good.len() {
        assert!(
            matches!(read(&good[..at]), Err(FileError::CutShort)),
            "{at}"
        );
        for bit in 0..8 {
            let mut bad = good.clone();
            bad[at] ^= 1 << bit;
            assert!(read(&bad).is_err(), "{at}");
        }
    }
    assert!(read(&[&good[..], b"\n"].concat()).is_err());
}

#[test]
fn each_refusal_names_its_cause() {
    assert!(matches!(
        read(b"alice\nbob\n"),
        Err(FileError::NotAFilterFile)
    ));
    let cuckoo = read(&fixture("1-cuckoo"));
    assert!(matches!(
        cuckoo,
        Err(FileError::OtherType(FilterType::Cuckoo))
    ));
    let mut later = fixture("1-bloom");
    later[8] = 2;
    assert!(matches!(
        read(&later),
        Err(FileError::Load(LoadError::Version(2)))
    ));

    // These have the right checks. The first lacks all chunks after its header, the second that too.
    let good = fixture("1-redisbloom-bloom");
    let header_len = u32::from_le_bytes(good[33..37].try_into().unwrap()) as usize;
    let header = &good[37..37 + header_len];
    for (chunks, fault) in [
        (vec![header], "too few chunks"),
        (vec![], "a misplaced header"),
    ] {
        let (mut bytes, filter_type) = (Vec::new(), FilterType::Bloom);
        let mut writer = ChunkWriter::new(
            &mut bytes,
            Contents {
                filter_type,
                parts: None,
            },
        )
        .unwrap();
        chunks
            .iter()
            .for_each(|chunk| writer.write(1, chunk).unwrap());
        writer.end_part().unwrap();
        assert!(read(&bytes).unwrap_err().to_string().ends_with(fault));
    }
}

#[test]
fn the_fuzz_target_takes_its_seeds_and_survives_mutations() {
    let seeds = fuzz::seeds();
    assert!(seeds.iter().all(|seed| fuzz::check(seed)));
    let is_full = env::var("STACKBLOOM_FULL").is_ok_and(|value| value == "1");
    let (mut random, count) = (
        fastrand::Rng::with_seed(1),
        if is_full { 2_000_000 } else { 20_000 },
    );
    let mut accepted = 0;
    for seed in seeds.iter().cycle().take(count) {
        let mut input = seed.clone();
        for _ in 0..random.u8(1..=3) {
            // Most fields that the checks guard are near the start.
            let within = if random.bool() { 200 } else { input.len() };
            input[random.usize(..within)] = *random.choice(&[0, 1, 2, 0x80, 0xff]).unwrap();
        }
        accepted += usize::from(fuzz::check(&input));
    }
    assert!((count / 100..count).contains(&accepted), "{accepted}");
}

#[test]
fn a_reader_written_from_the_docs_gives_the_same_answers() {
    let file = fixture("1-bloom");
    assert!((0..300).all(|n| by_the_book::contains(&file, &format!("item:{n}"))));
    let found = (0..1000).filter(|n| by_the_book::contains(&file, &format!("absent:{n}")));
    let found = String::from_iter(found.map(|n| format!(" {n}")));
    assert_eq!(found, false_positives::<BloomFilter>(&file));
}
