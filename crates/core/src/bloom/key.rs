//! An item's key, which is the part of its hash that a layer uses, and the words mixed from it.

use crate::base::{Hash, mul_fold, splitmix64};

/// How many independent words a hash can be mixed into: one for each bit of the lowest rate.
pub const MAX_MIXES: usize = 64;

/// What each probe XORs into the hash's halves. They are part of the stored format.
const SALTS: [Hash; MAX_MIXES] = {
    let mut salts = [Hash { lo: 0, hi: 0 }; MAX_MIXES];
    let mut probe = 0;
    while probe < salts.len() {
        salts[probe].lo = splitmix64(2 * probe as u64 + 101);
        salts[probe].hi = splitmix64(2 * probe as u64 + 102) | 1;
        probe += 1;
    }
    salts
};

/// How many of the hash's low bytes a layer uses. A layer that begins as a list of short hashes
/// must derive its bits from those alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum KeyWidth {
    Four = 4,
    Eight = 8,
    Whole = 16,
}

impl KeyWidth {
    pub fn from_bytes(bytes: u8) -> Option<Self> {
        let all = [Self::Four, Self::Eight, Self::Whole];
        all.into_iter().find(|&width| width as u8 == bytes)
    }

    /// The chance that a new item's key equals one of `items` others.
    pub fn collision_rate(self, items: f64) -> f64 {
        libm::scalbn(items, -8 * self as i32)
    }

    /// The word from which a probe takes its positions.
    #[inline(always)]
    pub fn mix(self, hash: Hash, probe: u32) -> u64 {
        let (salt, mask) = (SALTS[probe as usize % MAX_MIXES], self.mask());
        mul_fold(hash.lo & mask.lo ^ salt.lo, hash.hi & mask.hi ^ salt.hi)
    }

    #[inline(always)]
    fn mask(self) -> Hash {
        let keep = |wide: bool| u64::from(wide).wrapping_neg();
        Hash {
            lo: keep(self != Self::Four) | u64::from(u32::MAX),
            hi: keep(self == Self::Whole),
        }
    }
}
