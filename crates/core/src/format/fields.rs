//! Values as a row of typed fields, which is how a Redis snapshot (RDB) holds them.

use super::error::{Result, require};
use crate::base::{Budget, Footprint};

/// Takes a value's fields.
pub trait Writer {
    /// Writes a whole number.
    fn unsigned(&mut self, value: u64);
    /// Writes a real number.
    fn double(&mut self, value: f64);
    /// Writes bytes.
    fn string(&mut self, value: &[u8]);

    /// The longest string that is sure to be read back.
    fn longest_string(&self) -> usize {
        usize::MAX
    }
}

/// Gives a value's fields. Each method fails if the next field is missing or of another type.
pub trait Reader {
    /// Reads a whole number.
    fn unsigned(&mut self) -> Result<u64>;
    /// Reads a real number.
    fn double(&mut self) -> Result<f64>;
    /// Reads bytes.
    fn string(&mut self) -> Result<Box<[u8]>>;
}

/// A filter or a sketch that a store can save, load, copy and compare.
pub trait Persistent: Footprint + Send + Sized + 'static {
    /// The encoding version of the fields that [`Self::save`] writes.
    const ENCODING: u32;

    /// Writes the value's fields.
    fn save(&self, out: &mut impl Writer);

    /// Reads and checks fields of the given encoding version.
    fn load(input: &mut impl Reader, encoding: u32, budget: &dyn Budget) -> Result<Self>;

    /// An equal value, if the budget admits it.
    fn copy(&self, budget: &dyn Budget) -> Result<Self>;

    /// Shows `digest` everything that two equal values have in common.
    fn digest(&self, digest: impl FnMut(&[u8]));
}

/// Reads the rest of the `count` zero fields that begin a native value, of which `seen` are read.
pub fn skip_zeros(input: &mut impl Reader, count: usize, seen: &[u64]) -> Result<()> {
    let mut all_zero = seen.iter().all(|&field| field == 0);
    for _ in seen.len()..count {
        all_zero &= input.unsigned()? == 0;
    }
    require(all_zero, "no layers")
}
