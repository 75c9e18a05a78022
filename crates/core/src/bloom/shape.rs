//! What a layer's layout must tell: where an item's probes look, and what they look for.

use super::deferred::{ArrayView, Pattern};
use super::kernel::Kernel;
use super::key::KeyWidth;
use super::screen::Region;
use crate::base::{Array, CACHED_BYTES, Hash, prefetch};

/// Where one probe looks: a byte offset, and which bits it wants from there.
#[derive(Clone, Copy, Default)]
pub struct Probe {
    pub offset: usize,
    pub pattern: u32,
}

/// The layout of a layer's array. An item may be present if all its probes pass.
pub trait Shape: Copy {
    type Array: Array;

    /// Whether the first probe turns nearly all absent items away.
    const ONE_PROBE_DECIDES: bool = true;

    fn byte_len(&self) -> u64;

    #[inline(always)]
    fn is_cached(&self) -> bool {
        self.byte_len() <= CACHED_BYTES as u64
    }

    /// How many positions an item occupies.
    fn hashes(&self) -> u32;

    fn probes(&self) -> u32;

    fn key(&self) -> Option<KeyWidth> {
        None
    }

    /// Where an item's probe number `index` looks.
    fn locate(&self, hash: Hash, index: u32) -> Probe;

    #[inline(always)]
    fn prefetch(&self, array: &[u8], probe: Probe) {
        prefetch(array, probe.offset);
    }

    fn test(&self, kernel: impl Kernel, array: &[u8], probe: Probe) -> bool;

    /// The part of `array` that a screen can test items against, if the shape allows that.
    #[inline(always)]
    fn first_region<'a>(&self, _array: &'a [u8]) -> Option<Region<'a>> {
        None
    }

    /// The present error rate of a layer of `items`, estimated from a bounded part of `array`.
    fn error_rate(&self, array: ArrayView<'_>, items: u64) -> f64;
}

/// A layout of plain bits.
pub trait Settable: Shape + PartialEq {
    /// Whether probes with different numbers never share a bit.
    const HAS_REGIONS: bool = false;

    fn pattern(&self) -> Pattern;

    fn set(&self, array: &mut [u8], probe: Probe);

    /// How many distinct items it takes, on average, to set the share `fill` of the bits.
    fn items_at_fill(&self, fill: f64) -> f64;
}
