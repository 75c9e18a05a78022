//! A module's value as the payload of `RESTORE`. The module API has no call that makes one, except
//! by running `DUMP` on a key, which an AOF rewrite can do only for database 0.
//!
//! ```text
//! 07   81 type id   fields   00   RDB version (u16)   CRC-64 of all that (u64)
//!
//! field:   02 81 number  |  04 double  |  05 81 length bytes
//! ```
//!
//! `81` announces a big-endian u64. The doubles and the last two numbers are little-endian.

use std::ffi::CStr;

use crc::{CRC_64_REDIS, Crc, Table};
use stackbloom_core::store::{Persistent, Writer};

const MODULE_VALUE: u8 = 7;
const END: u8 = 0;
const UNSIGNED: u8 = 2;
const DOUBLE: u8 = 4;
const STRING: u8 = 5;
const EIGHT_BYTES: u8 = 0x81;

/// That of Redis 6.2, which every later server reads.
const RDB_VERSION: u16 = 9;

/// The fields of a value, as the server encodes them.
pub struct Fields(Vec<u8>);

impl Fields {
    pub fn of(value: &impl Persistent) -> Self {
        let mut fields = Self(Vec::new());
        value.save(&mut fields);
        fields
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn into_payload(self, type_name: &CStr, encoding: u32) -> Vec<u8> {
        static CRC: Crc<u64, Table<16>> = Crc::<u64, Table<16>>::new(&CRC_64_REDIS);
        let mut payload = self.0;
        payload.splice(..0, numbered(MODULE_VALUE, type_id(type_name, encoding)));
        payload.push(END);
        payload.extend(RDB_VERSION.to_le_bytes());
        payload.extend(CRC.checksum(&payload).to_le_bytes());
        payload
    }
}

impl Writer for Fields {
    fn unsigned(&mut self, value: u64) {
        self.0.extend(numbered(UNSIGNED, value));
    }

    fn double(&mut self, value: f64) {
        self.0.push(DOUBLE);
        self.0.extend(value.to_le_bytes());
    }

    fn string(&mut self, value: &[u8]) {
        self.0.extend(numbered(STRING, value.len() as u64));
        self.0.extend(value);
    }
}

fn numbered(opcode: u8, number: u64) -> impl Iterator<Item = u8> {
    [opcode, EIGHT_BYTES]
        .into_iter()
        .chain(number.to_be_bytes())
}

/// Six bits for each of the name's nine characters, and ten for the encoding version.
fn type_id(name: &CStr, encoding: u32) -> u64 {
    const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    let digits = name
        .to_bytes()
        .iter()
        .filter_map(|&byte| memchr::memchr(byte, ALPHABET));
    digits.fold(0, |id, digit| id << 6 | digit as u64) << 10 | u64::from(encoding)
}
