//! A list of items' keys, which is what a small filter or a small generation of a window holds.

use smallvec::SmallVec;

use super::kernel::with_kernel;
use super::key::KeyWidth;
use crate::base::{Batch, Hash, Mask};

#[derive(Clone, Copy)]
pub struct List<'a> {
    pub width: KeyWidth,
    /// Little-endian, in order of arrival.
    pub keys: &'a [u8],
}

/// What adding a batch to a list comes to.
#[derive(Default)]
pub struct Addition {
    /// The keys to append.
    pub keys: SmallVec<[u8; 64]>,
    /// The items that they stand for.
    pub added: Mask,
    /// The items from the first new one that found no room.
    pub left: Mask,
}

#[inline(always)]
fn whole_key(hash: Hash) -> [u8; 16] {
    (u128::from(hash.hi) << 64 | u128::from(hash.lo)).to_le_bytes()
}

impl List<'_> {
    pub fn hashes(self) -> impl Iterator<Item = Hash> {
        self.keys.chunks_exact(self.width as usize).map(|key| {
            let mut whole = [0; 16];
            whole[..key.len()].copy_from_slice(key);
            let whole = u128::from_le_bytes(whole);
            let (lo, hi) = (whole as u64, (whole >> 64) as u64);
            Hash { lo, hi }
        })
    }

    #[inline]
    pub fn find(self, batch: Batch<'_>) -> Mask {
        with_kernel!(|_kernel| batch.select(
            #[inline(always)]
            |hash| self.contains(hash)
        ))
    }

    /// Compares with every key, without a branch, which the compiler turns into vector code.
    #[inline(always)]
    fn contains(self, hash: Hash) -> bool {
        #[inline(always)]
        fn scan<const N: usize>(keys: &[u8], wanted: [u8; N]) -> bool {
            let keys = keys.as_chunks::<N>().0.iter();
            keys.fold(0, |hits, &key| hits + u32::from(key == wanted)) > 0
        }
        match self.width {
            KeyWidth::Four => scan(self.keys, (hash.lo as u32).to_le_bytes()),
            KeyWidth::Eight => scan(self.keys, hash.lo.to_le_bytes()),
            KeyWidth::Whole => scan(self.keys, whole_key(hash)),
        }
    }

    /// Takes the batch's items in order, until a new one finds that `room` others have come.
    #[inline]
    pub fn addition(self, batch: Batch<'_>, room: usize) -> Addition {
        let (mut new, width) = (Addition::default(), self.width as usize);
        for (i, hash) in batch.only(batch.items & !self.find(batch)).iter() {
            let keys = &new.keys;
            if (List { keys, ..self }).contains(hash) {
                continue;
            }
            if keys.len() == room * width {
                new.left = batch.items >> i << i;
                break;
            }
            new.keys.extend_from_slice(&whole_key(hash)[..width]);
            new.added |= 1 << i;
        }
        new
    }
}
