//! What each type of filter gives the stored formats: a description, and arrays.

use super::error::{Error, Result};
use super::fields::{Reader, Writer};
use crate::base::{Budget, Filter, Footprint, Format};
use crate::bloom::deferred::ArrayView;

/// The rules that a filter's bytes follow. A filter keeps them for life, so it grows and is saved
/// as the release that made it would have had it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    RedisBloom,
    /// Native format 1, of release 0.1.0.
    V1,
    /// Native format 2.
    V2,
}

/// The number of the newest native format that this release reads.
pub const NEWEST_FORMAT: u32 = 2;

impl Version {
    /// The format number that is stored. The envelope around RedisBloom's format is format 1's.
    pub fn number(self) -> u32 {
        match self {
            Self::RedisBloom | Self::V1 => 1,
            Self::V2 => 2,
        }
    }

    pub fn native(number: u64) -> Result<Self> {
        match number {
            1 => Ok(Self::V1),
            2 => Ok(Self::V2),
            _ => Err(Error::Version(number)),
        }
    }
}

/// It stays inside the crate, because whoever can write to a filter's arrays can lose its items.
pub(crate) trait Codec: Filter + Footprint {
    /// The first bytes of a native header chunk.
    const MAGIC: [u8; 8];

    /// How many zero fields begin an RDB value that is not RedisBloom's.
    const ZERO_FIELDS: usize;

    fn version(&self) -> Version {
        match self.format() {
            Format::RedisBloom => Version::RedisBloom,
            Format::Native => Version::V1,
        }
    }

    /// Appends the description. In RedisBloom's format, that is its header chunk.
    fn describe(&self, out: &mut Vec<u8>);

    /// The described filter, with arrays of zeros. Nothing is allocated for them until the whole
    /// description has passed its checks and the budget has admitted its size.
    fn from_description(version: Version, description: &[u8], budget: &dyn Budget) -> Result<Self>;

    /// The layers' arrays, oldest first. Panics if a store has had the filter defer its writes.
    fn arrays(&self) -> Vec<&[u8]>;

    /// The layers' arrays, with any bits that wait to be written to them.
    fn views(&self) -> Vec<ArrayView<'_>> {
        self.arrays().into_iter().map(ArrayView::from).collect()
    }

    fn arrays_mut(&mut self) -> Vec<&mut [u8]>;

    /// Whether the filter counts no items in its arrays, so that the description is all of it.
    fn is_blank(&self) -> bool;

    /// Writes RedisBloom's fields, for a filter in its format.
    fn save_redisbloom(&self, out: &mut impl Writer);

    /// Reads RedisBloom's fields, or else the [`Self::ZERO_FIELDS`], which give `None`.
    fn load_redisbloom(input: &mut impl Reader, encoding: u32) -> Result<Option<Self>>;

    /// How many items a layer holds, where that can rise during a dump.
    fn layer_items(&self, _layer: usize) -> u64 {
        0
    }

    /// Raises a layer's count to what its source had when it gave a chunk.
    fn raise_layer_items(&mut self, _layer: usize, _items: u64) {}

    fn description(&self) -> Vec<u8> {
        let mut description = Vec::with_capacity(256);
        self.describe(&mut description);
        description
    }

    /// The total length of [`Self::arrays`].
    fn array_bytes(&self) -> u64 {
        self.views().iter().map(|array| array.len() as u64).sum()
    }
}

/// A filter that can be saved, and moved in chunks: a Bloom or a cuckoo filter.
#[expect(private_bounds, reason = "it keeps the arrays out of reach")]
pub trait Storable: Codec + Filter + Footprint {}

impl<F: Codec> Storable for F {}
