//! The arrays that hold a layer's bits.

use std::fmt::Debug;
use std::ops::{Deref, DerefMut, Range};

use super::memory::{Footprint, Meter, Relocator, Unlimited, zeroed};
use super::pages::overwrite;
use super::refusal::Refusal;

pub const LINE_BYTES: usize = 64;

pub trait Array: DerefMut<Target = [u8]> + Footprint + Default + Debug {
    /// An array of zeros, whose pages have not been touched.
    fn zeroed(bytes: u64) -> Result<Self, Refusal>;
}

impl Array for Box<[u8]> {
    fn zeroed(bytes: u64) -> Result<Self, Refusal> {
        zeroed(bytes)
    }
}

impl Footprint for Box<[u8]> {
    fn measure(&self, meter: &mut impl Meter) {
        meter.block(self);
    }

    fn relocate(&mut self, relocator: &mut impl Relocator) {
        relocator.many(self);
    }
}

/// Whole cache lines that start at the start of one, so that a probe costs one cache miss.
///
/// Asking the allocator for the alignment would make it write the zeros, and a server's allocator
/// can't be asked. jemalloc aligns such sizes by itself, and a padded block would fall into its
/// next size class, so the exact size is tried first. Failing that, the block has 63 bytes more,
/// which its length shows.
#[derive(Debug, Default)]
pub struct AlignedArray(Box<[u8]>);

const PADDING: usize = LINE_BYTES - 1;

impl AlignedArray {
    fn padded(bytes: u64) -> Result<Self, Refusal> {
        zeroed(bytes + PADDING as u64).map(Self)
    }

    /// Where the lines lie in the block.
    #[inline(always)]
    fn range(&self) -> Range<usize> {
        let padding = self.0.len() & PADDING;
        let start = self.0.as_ptr().addr().wrapping_neg() & padding;
        start..start + (self.0.len() - padding)
    }

    fn is_aligned(&self) -> bool {
        self.is_empty() || self.as_ptr().addr().is_multiple_of(LINE_BYTES)
    }
}

impl Array for AlignedArray {
    fn zeroed(bytes: u64) -> Result<Self, Refusal> {
        debug_assert!(bytes.is_multiple_of(LINE_BYTES as u64));
        let exact = Some(Self(zeroed(bytes)?)).filter(Self::is_aligned);
        exact.map_or_else(|| Self::padded(bytes), Ok)
    }
}

impl Footprint for AlignedArray {
    fn measure(&self, meter: &mut impl Meter) {
        meter.block(&self.0);
    }

    fn relocate(&mut self, relocator: &mut impl Relocator) {
        let before = self.range();
        relocator.many(&mut self.0);
        let start = self.range().start;
        if start != before.start {
            self.0.copy_within(before, start);
        } else if !self.is_aligned()
            && let Ok(mut padded) = Self::padded(self.len() as u64)
        {
            overwrite(&mut padded, self, &Unlimited);
            *self = padded;
        }
    }
}

impl Deref for AlignedArray {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.0[self.range()]
    }
}

impl DerefMut for AlignedArray {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        let range = self.range();
        &mut self.0[range]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Keeps the old blocks, so that each move is to a new address.
    struct Mover(Vec<Box<[u8]>>);

    impl Relocator for Mover {
        fn one<T>(&mut self, _: &mut Box<T>) {}

        fn many<T>(&mut self, block: &mut Box<[T]>) {
            let mut old = std::mem::take(block).into_vec();
            let mut moved = Vec::with_capacity(old.len());
            moved.append(&mut old);
            *block = moved.into();
            self.0.push(vec![0; old.capacity()].into());
        }
    }

    #[test]
    fn arrays_stay_aligned_and_keep_their_bytes_when_they_move() {
        let (mut rng, mut mover) = (fastrand::Rng::with_seed(1), Mover(Vec::new()));
        for lines in (1..200).chain([1 << 14]) {
            let bytes = lines * LINE_BYTES as u64;
            for array in [AlignedArray::zeroed(bytes), AlignedArray::padded(bytes)] {
                let mut array = array.unwrap();
                assert_eq!(*array, *vec![0; bytes as usize]);
                rng.fill(&mut array);
                let expected = array.to_vec();
                for _ in 0..4 {
                    assert_eq!(array.as_ptr().addr() % LINE_BYTES, 0);
                    array.relocate(&mut mover);
                    assert_eq!(*array, *expected);
                }
            }
        }
    }
}
