//! Packed little-endian fields.

use super::error::{Error, Result, require};

pub trait Field: Sized {
    fn put(self, out: &mut Vec<u8>);
    fn take(input: &mut &[u8]) -> Option<Self>;
}

macro_rules! fields {
    ($($number:ty),*) => {$(
        impl Field for $number {
            #[inline]
            fn put(self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }

            #[inline]
            fn take(input: &mut &[u8]) -> Option<Self> {
                let (bytes, rest) = input.split_first_chunk()?;
                *input = rest;
                Some(Self::from_le_bytes(*bytes))
            }
        }
    )*};
}
fields!(u8, u16, u32, u64, f64);

/// Appends each field to `$out`.
macro_rules! put {
    ($out:expr, $($field:expr),+ $(,)?) => {{
        $($crate::format::wire::Field::put($field, $out);)+
    }};
}
pub(super) use put;

const CUT_SHORT: Error = Error::Corrupt("a description that is cut short");

/// The bytes that are left to read.
pub struct Input<'a>(pub &'a [u8]);

impl Input<'_> {
    #[inline]
    pub fn take<F: Field>(&mut self) -> Result<F> {
        F::take(&mut self.0).ok_or(CUT_SHORT)
    }

    pub fn bytes(&mut self, len: usize) -> Result<&[u8]> {
        self.0.split_off(..len).ok_or(CUT_SHORT)
    }

    pub fn flag(&mut self) -> Result<bool> {
        let byte: u8 = self.take()?;
        require(byte <= 1, "a flag that is not 0 or 1")?;
        Ok(byte == 1)
    }

    pub fn finish(self) -> Result<()> {
        require(self.0.is_empty(), "bytes after the description")
    }
}

/// A number that was stored in a wider field.
pub fn narrow<N: TryFrom<u64>>(wide: u64) -> Result<N> {
    N::try_from(wide).map_err(|_| Error::Corrupt("a number out of range"))
}
