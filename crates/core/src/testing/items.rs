//! Distinct items to add and to look up.

use std::ops::Range;

use fastrand::Rng;

use crate::base::{Hash, Hasher};

/// Items from this number on are never added.
pub const ABSENT: u64 = 1 << 32;

/// A family of items, in which each number stands for a different one.
#[derive(Clone, Copy, Debug)]
pub enum Items {
    /// In decimal.
    Numbers,
    /// Version 4, as text.
    Uuids,
    Urls,
    /// 1,024 bytes, of which the first 1,016 are shared.
    Long,
}

impl Items {
    pub fn hashes(self, hasher: Hasher, numbers: Range<u64>) -> Vec<Hash> {
        let mut item = match self {
            Self::Numbers => Vec::new(),
            Self::Uuids => vec![b'-'; 36],
            Self::Urls => b"https://shop.example.com/catalog/".to_vec(),
            Self::Long => (b'a'..=b'z').cycle().take(1016).collect(),
        };
        let (shared, mut decimal) = (item.len(), itoa::Buffer::new());
        let hash = |number: u64| {
            item.truncate(shared);
            match self {
                Self::Numbers => item.extend_from_slice(decimal.format(number).as_bytes()),
                Self::Uuids => write_uuid(&mut item, number),
                Self::Urls => {
                    item.extend_from_slice(decimal.format(number % 1000).as_bytes());
                    item.extend_from_slice(b"/item?id=");
                    item.extend_from_slice(decimal.format(number / 1000).as_bytes());
                }
                Self::Long => item.extend_from_slice(&number.to_be_bytes()),
            }
            hasher.hash(&item)
        };
        numbers.map(hash).collect()
    }
}

fn write_uuid(text: &mut [u8], number: u64) {
    let mut digits = Rng::with_seed(number).u128(..);
    for group in [0..8, 9..13, 14..18, 19..23, 24..36] {
        for character in &mut text[group] {
            *character = b"0123456789abcdef"[digits as usize % 16];
            digits >>= 4;
        }
    }
    text[14] = b'4';
    text[19] = b"89ab"[usize::from(text[19]) % 4];
}

/// What an ideal hash function gives for a new item. It is several times cheaper than an item.
#[inline(always)]
pub fn random_hash(rng: &mut Rng) -> Hash {
    let (lo, hi) = (rng.u64(..), rng.u64(..));
    Hash { lo, hi }
}

pub fn random_hashes(rng: &mut Rng, count: u64) -> Vec<Hash> {
    (0..count).map(|_| random_hash(rng)).collect()
}
