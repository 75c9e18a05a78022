//! Filters to and from RDB fields and chunks. All validation of outside bytes is here.
//!
//! Every filter is a **description** (parameters, geometry and counts) and its layers' **arrays**.
//! Each type and format has one codec for its description. Saving, chunking, copying and digesting
//! are written once over that. docs/formats.md has the bytes.

mod bloom;
mod bloom_redisbloom;
pub mod chunks;
mod cuckoo;
mod cuckoo_redisbloom;
pub mod rdb;
mod wire;

use crate::base::{Budget, Filter, Format, Refusal, overwrite};
pub use cuckoo_redisbloom::HEADER_BYTES as REDISBLOOM_CUCKOO_HEADER_BYTES;
use rdb::{Reader, Writer};

/// The version of the native format, which every native value and header chunk carries.
pub const VERSION: u32 = 1;

/// No machine has this much memory, so a description that asks for it is corrupt.
const IMPOSSIBLE_BYTES: u64 = 1 << 50;

/// Why stored bytes did not load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// Says what is wrong with them.
    Corrupt(&'static str),
    /// They come from a release with a later format.
    Version(u64),
    Refused(Refusal),
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Memory { bytes, .. } if bytes > IMPOSSIBLE_BYTES => {
                Self::Corrupt("an impossible size")
            }
            refusal => Self::Refused(refusal),
        }
    }
}

pub type Result<T> = std::result::Result<T, Error>;

fn require(holds: bool, fault: &'static str) -> Result<()> {
    holds.then_some(()).ok_or(Error::Corrupt(fault))
}

fn require_version(version: u64) -> Result<()> {
    match version == u64::from(VERSION) {
        true => Ok(()),
        false => Err(Error::Version(version)),
    }
}

/// A filter type that can be stored.
pub trait Stored: Filter {
    /// The first bytes of a native header chunk.
    const MAGIC: [u8; 8];

    /// How many zero fields begin a value that is not RedisBloom's.
    const ZERO_FIELDS: usize;

    /// Appends the description. In RedisBloom's format, that is its header chunk.
    fn describe(&self, out: &mut Vec<u8>);

    /// The described filter, with arrays of zeros. Nothing is allocated for them until the whole
    /// description has passed its checks and the budget has admitted its size.
    fn from_description(format: Format, description: &[u8], budget: &dyn Budget) -> Result<Self>;

    /// Whether the arrays are all zeros, so that the description is the whole filter.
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

    fn copy(&self, budget: &dyn Budget) -> Result<Self> {
        let mut copy = Self::from_description(self.format(), &self.description(), budget)?;
        for (target, source) in copy.arrays_mut().into_iter().zip(self.arrays()) {
            overwrite(target, 0, source);
        }
        if let (Some(transfer), Some(gaps)) = (copy.transfer_mut(), self.gaps()) {
            transfer.expect(gaps.clone());
        }
        Ok(copy)
    }

    /// Shows `digest` everything that two equal filters have in common.
    fn digest(&self, mut digest: impl FnMut(&[u8])) {
        digest(&self.description());
        self.arrays().into_iter().for_each(&mut digest);
        for gap in self.gaps().into_iter().flat_map(|gaps| gaps.ranges()) {
            digest(&gap.start.to_le_bytes());
            digest(&gap.end.to_le_bytes());
        }
    }
}
