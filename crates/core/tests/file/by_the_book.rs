//! A second reader of plain Bloom filters, written from docs/filter-file.md and docs/formats.md.

use xxhash_rust::xxh3::xxh3_128_with_seed;

const PAGE: &str = include_str!("../../../../docs/filter-file.md");

fn take(bytes: &mut &[u8], len: usize) -> u64 {
    let field = bytes.split_off(..len).unwrap();
    (field.iter()).rfold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn range(word: u64, n: u64) -> u64 {
    ((u128::from(word) * u128::from(n)) >> 64) as u64
}

fn splitmix(n: u64) -> u64 {
    let z = n.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}

/// Whether a file with a plain filter of format 1, in layers and not in parts, may have the item.
pub fn contains(file: &[u8], item: &str) -> bool {
    let (mut rest, mut chunks) = (&file[25..], Vec::new());
    while take(&mut rest, 8) != 0 {
        let len = take(&mut rest, 4) as usize;
        chunks.push(&rest.split_off(..len + 8).unwrap()[..len - 8]);
    }
    let arrays = Vec::from_iter(chunks[1..].iter().flat_map(|chunk| &chunk[16..]));
    let mut description = &chunks[0][25 + 19..];
    let hash = xxh3_128_with_seed(item.as_bytes(), take(&mut description, 8));
    let factors = PAGE
        .lines()
        .find_map(|line| line.strip_prefix("FACTORS = "));
    let factors = (factors.unwrap().split(' ')).map(|hex| u32::from_str_radix(hex, 16).unwrap());
    let mut start = 0;
    (0..take(&mut description, 2)).any(|_| {
        description = &description[32..];
        let [rows, probes, bits, width] = [8, 1, 1, 1].map(|len| take(&mut description, len));
        let key = hash & u128::MAX >> (128 - 8 * width);
        let layer = &arrays[start..];
        start += (64 * rows * probes) as usize;
        (0..probes).all(|t| {
            let a = key as u64 ^ splitmix(2 * t + 101);
            let b = (key >> 64) as u64 ^ (splitmix(2 * t + 102) | 1);
            let word = range(a, b) ^ a.wrapping_mul(b);
            factors.clone().take(bits as usize).all(|factor| {
                let within = (word as u32).wrapping_mul(factor) >> 23;
                let bit = 512 * (t * rows + range(word, rows)) + u64::from(within);
                layer[bit as usize / 8] >> (bit % 8) & 1 == 1
            })
        })
    })
}
