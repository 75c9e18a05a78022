//! RedisBloom's hashing and Top-K, written in the plainest way, and streams to feed them.

use fastrand::Rng;
use stackbloom_core::sketch::TopKShape;

pub fn murmur2(item: &[u8], seed: u32) -> u32 {
    const M: u32 = 0x5bd1_e995;
    let mut hash = seed ^ item.len() as u32;
    for chunk in item.chunks(4) {
        let mut word = [0; 4];
        word[..chunk.len()].copy_from_slice(chunk);
        let word = u32::from_le_bytes(word);
        hash = match (chunk.len(), word.wrapping_mul(M)) {
            (4, mixed) => hash.wrapping_mul(M) ^ (mixed ^ (mixed >> 24)).wrapping_mul(M),
            _ => (hash ^ word).wrapping_mul(M),
        };
    }
    hash = (hash ^ (hash >> 13)).wrapping_mul(M);
    hash ^ (hash >> 15)
}

pub fn cells(item: &[u8], width: u32, depth: u32) -> impl Iterator<Item = usize> {
    (0..depth).map(move |row| (row * width + murmur2(item, row) % width) as usize)
}

/// One of about `distinct` items of various lengths, with a chance that falls as one over its rank.
pub fn skewed_item(rng: &mut Rng, distinct: u32) -> Vec<u8> {
    let rank = f64::from(distinct).powf(rng.f64()) as usize;
    format!("{rank}{}", "-".repeat(rank % 11)).into()
}

/// A Top-K that draws once for each unit, and searches its heap from end to end.
pub struct PlainTopK {
    shape: TopKShape,
    rng: Rng,
    /// Fingerprints and counts.
    cells: Vec<(u32, u32)>,
    heap: Vec<(Option<Vec<u8>>, u32)>,
}

impl PlainTopK {
    pub fn new(shape: TopKShape, seed: u64) -> Self {
        Self {
            shape,
            rng: Rng::with_seed(seed),
            cells: vec![(0, 0); (shape.width * shape.depth) as usize],
            heap: vec![(None, 0); shape.k as usize],
        }
    }

    pub fn add(&mut self, item: &[u8], amount: u32) -> Option<Vec<u8>> {
        let (fingerprint, mut estimate) = (murmur2(item, 1919), 0);
        for place in cells(item, self.shape.width, self.shape.depth) {
            let cell = &mut self.cells[place];
            if cell.1 == 0 || cell.0 == fingerprint {
                *cell = (fingerprint, cell.1 + amount);
            } else {
                for left in (1..=amount).rev() {
                    cell.1 -= u32::from(self.rng.f64() < self.shape.decay.powi(cell.1 as i32));
                    if cell.1 == 0 {
                        *cell = (fingerprint, left);
                        break;
                    }
                }
            }
            if cell.0 == fingerprint {
                estimate = estimate.max(cell.1);
            }
        }
        if estimate < self.heap[0].1 {
            return None;
        }
        let found = self.position(item);
        let mut at = found.unwrap_or(0);
        let old = std::mem::replace(&mut self.heap[at], (Some(item.into()), estimate));
        let mut bound = estimate + 1;
        while let Some(child) = (2 * at + 1..self.heap.len().min(2 * at + 3))
            .min_by_key(|&child| self.heap[child].1)
            .filter(|&child| self.heap[child].1 < bound)
        {
            self.heap.swap(at, child);
            (at, bound) = (child, estimate);
        }
        old.0.filter(|_| found.is_none())
    }

    /// The count of the first cell: positive if `item` holds it, and negative if another does.
    pub fn balance(&self, item: &[u8]) -> f64 {
        let (fingerprint, count) = self.cells[0];
        f64::from(count)
            * if fingerprint == murmur2(item, 1919) {
                1.0
            } else {
                -1.0
            }
    }

    pub fn position(&self, item: &[u8]) -> Option<usize> {
        (self.heap.iter()).position(|slot| slot.0.as_deref() == Some(item))
    }

    pub fn list(&self) -> Vec<(&[u8], u32)> {
        let counted = self.heap.iter().filter(|slot| slot.1 > 0);
        let mut list: Vec<_> = counted
            .map(|slot| (slot.0.as_deref().unwrap(), slot.1))
            .collect();
        list.sort_by_key(|&(_, count)| u32::MAX - count);
        list
    }
}
