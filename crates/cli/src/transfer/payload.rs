//! The payload of `DUMP` and `RESTORE`, for a module's value.
//!
//! ```text
//! 7 | module type id | (opcode, field)... | 0 | RDB version (2) | CRC-64 of all before (8)
//! ```

use crc::{CRC_64_REDIS, Crc, Table};
use stackbloom_core::store::{LoadError, Reader};

const MODULE_VALUE: u8 = 7;
const END: u64 = 0;
const UNSIGNED: u64 = 2;
const DOUBLE: u64 = 4;
const STRING: u64 = 5;

/// The id's low bits are the version of the type's encoding.
const ENCODING_MASK: u64 = 1023;

/// The RDB version of Redis 5 and 6. Every later server takes it.
const PORTABLE_VERSION: u16 = 9;

/// A server refuses a payload from a later RDB version than its own, and Redis and Valkey number
/// theirs apart. But a module's value is written alike in all, so it can carry an early number.
pub fn make_portable(payload: &mut Vec<u8>) {
    static CRC: Crc<u64, Table<16>> = Crc::<u64, Table<16>>::new(&CRC_64_REDIS);
    if payload.first() == Some(&MODULE_VALUE) && payload.len() > 10 {
        payload.truncate(payload.len() - 10);
        payload.extend(PORTABLE_VERSION.to_le_bytes());
        payload.extend(CRC.checksum(payload).to_le_bytes());
    }
}

type Result<T> = std::result::Result<T, LoadError>;

const UNREADABLE: LoadError = LoadError::Corrupt("fields that this release can't read");

/// A payload's fields, as the library's decoders read them.
pub struct Fields<'a>(&'a [u8]);

/// The RDB's variable-length number, or the code of a string's special form.
enum Length {
    Plain(u64),
    Special(u8),
}

impl<'a> Fields<'a> {
    /// The fields, and their encoding version.
    pub fn open(payload: &'a [u8]) -> Result<(Self, u32)> {
        let mut fields = Self(payload.strip_prefix(&[MODULE_VALUE]).ok_or(UNREADABLE)?);
        let encoding = fields.number()? & ENCODING_MASK;
        Ok((fields, encoding as u32))
    }

    pub fn finish(mut self) -> Result<()> {
        self.expect(END)
    }

    fn bytes(&mut self, len: u64) -> Result<&'a [u8]> {
        self.0.split_off(..len as usize).ok_or(UNREADABLE)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.bytes(N as u64)?.try_into().map_err(|_| UNREADABLE)
    }

    fn length(&mut self) -> Result<Length> {
        let [first] = self.array()?;
        Ok(Length::Plain(match first {
            0..0x40 => first.into(),
            0x40..0x80 => u16::from_be_bytes([first & 0x3f, self.array::<1>()?[0]]).into(),
            0x80 => u32::from_be_bytes(self.array()?).into(),
            0x81 => u64::from_be_bytes(self.array()?),
            _ => return Ok(Length::Special(first)),
        }))
    }

    fn number(&mut self) -> Result<u64> {
        match self.length()? {
            Length::Plain(number) => Ok(number),
            Length::Special(_) => Err(UNREADABLE),
        }
    }

    fn expect(&mut self, opcode: u64) -> Result<()> {
        (self.number()? == opcode).then_some(()).ok_or(UNREADABLE)
    }
}

impl Reader for Fields<'_> {
    fn unsigned(&mut self) -> Result<u64> {
        self.expect(UNSIGNED)?;
        self.number()
    }

    fn double(&mut self) -> Result<f64> {
        self.expect(DOUBLE)?;
        self.array().map(f64::from_le_bytes)
    }

    fn string(&mut self) -> Result<Box<[u8]>> {
        /// LZF's longest match takes three bytes, and stands for 264.
        const BEST_COMPRESSION: u64 = 88;
        self.expect(STRING)?;
        let decimal = |number: i32| Ok(number.to_string().into_bytes().into());
        match self.length()? {
            Length::Plain(len) => Ok(self.bytes(len)?.into()),
            Length::Special(0xc0) => decimal(i8::from_le_bytes(self.array()?).into()),
            Length::Special(0xc1) => decimal(i16::from_le_bytes(self.array()?).into()),
            Length::Special(0xc2) => decimal(i32::from_le_bytes(self.array()?)),
            Length::Special(0xc3) => {
                let (packed_len, len) = (self.number()?, self.number()?);
                let packed = self.bytes(packed_len)?;
                let len = len.min(BEST_COMPRESSION * packed_len) as usize;
                Ok(lzf::decompress(packed, len).map_err(|_| UNREADABLE)?.into())
            }
            Length::Special(_) => Err(UNREADABLE),
        }
    }
}
