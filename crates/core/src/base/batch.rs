//! Filters work on batches of up to 64 hashed items, and answer with one bit for each.
//!
//! A batch is large enough to keep the memory system busy with prefetches, and to resolve a
//! filter's kind once for many items.

use super::hash::Hash;
use super::refusal::Refusal;

pub const BATCH_ITEMS: usize = Mask::BITS as usize;

/// A set of a batch's positions: bit `i` stands for item `i`.
pub type Mask = u64;

#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub hashes: &'a [Hash],
    /// The positions that hold an item. The others, such as empty lines, answer 0.
    pub items: Mask,
}

impl<'a> Batch<'a> {
    /// A batch in which every position holds an item. Takes 1 to [`BATCH_ITEMS`] hashes.
    #[inline]
    pub fn new(hashes: &'a [Hash]) -> Self {
        let items = Mask::MAX >> (BATCH_ITEMS - hashes.len());
        Self { hashes, items }
    }

    #[inline]
    pub fn only(self, items: Mask) -> Self {
        Self { items, ..self }
    }

    /// The hash of the only item, if there is just one.
    #[inline(always)]
    pub fn single(self) -> Option<Hash> {
        let first = self.items.trailing_zeros() as usize;
        self.items.is_power_of_two().then(|| self.hashes[first])
    }

    /// Each item's position and hash, in order.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = (usize, Hash)> + 'a {
        ones(self.items).map(move |i| (i, self.hashes[i]))
    }

    /// The items that pass `test`, which sees them in order.
    #[inline(always)]
    pub fn select(self, mut test: impl FnMut(Hash) -> bool) -> Mask {
        let mut passed = 0;
        for (i, hash) in self.iter() {
            passed |= Mask::from(test(hash)) << i;
        }
        passed
    }
}

/// The positions in `mask`, lowest first.
#[inline]
pub fn ones(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        (mask != 0).then(|| {
            let position = mask.trailing_zeros() as usize;
            mask &= mask - 1;
            position
        })
    })
}

/// How a write changed a filter's arrays, which decides whether a dump under way survives it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    /// The filter is as it was.
    #[default]
    None,
    /// Every bit that was set is still set, in the same place.
    BitsSet,
    /// Bits have moved or been cleared.
    Rewritten,
}

impl Change {
    /// This change if it `happened`, or else none.
    #[inline]
    pub fn when(self, happened: bool) -> Self {
        if happened { self } else { Self::None }
    }
}

/// What came of writing a batch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Written {
    /// The items that answer 1.
    pub ones: Mask,
    /// The items that found no room in a cuckoo filter that does not grow.
    pub without_room: Mask,
    pub change: Change,
    pub layers_added: u32,
    /// The position of the item that was refused. Those after it were not tried.
    pub stop: Option<(usize, Refusal)>,
}

impl Written {
    /// A write that set bits for the `new` items, and refused none.
    #[inline(always)]
    pub fn setting(new: Mask) -> Self {
        Self {
            ones: new,
            change: Change::BitsSet.when(new != 0),
            ..Self::default()
        }
    }
}
