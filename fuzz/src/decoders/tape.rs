//! RDB fields as plain bytes, without the server's framing, so that any bytes read as fields.
//!
//! A number is 8 bytes, and a string is its length in 4 bytes and then its bytes.

use stackbloom_core::store::{LoadError, Reader, Writer};

pub type Result<T> = std::result::Result<T, LoadError>;

const ENDED: LoadError = LoadError::Corrupt("no more fields");

pub struct Tape<'a>(pub &'a [u8]);

impl Tape<'_> {
    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(ENDED)?;
        self.0 = rest;
        Ok(*bytes)
    }
}

impl Reader for Tape<'_> {
    fn unsigned(&mut self) -> Result<u64> {
        self.take().map(u64::from_le_bytes)
    }

    fn double(&mut self) -> Result<f64> {
        self.unsigned().map(f64::from_bits)
    }

    fn string(&mut self) -> Result<Box<[u8]>> {
        let len = u32::from_le_bytes(self.take()?) as usize;
        self.0.split_off(..len).map(Box::from).ok_or(ENDED)
    }
}

#[derive(Default)]
pub struct Recording(pub Vec<u8>);

impl Writer for Recording {
    fn unsigned(&mut self, value: u64) {
        self.0.extend(value.to_le_bytes());
    }

    fn double(&mut self, value: f64) {
        self.unsigned(value.to_bits());
    }

    fn string(&mut self, value: &[u8]) {
        self.0.extend((value.len() as u32).to_le_bytes());
        self.0.extend(value);
    }
}
