//! Takes the payload of `DUMP` apart into the module's fields, damages them, and puts it together
//! with a valid checksum.

use crc::{CRC_64_REDIS, Crc};
use fastrand::Rng;

use crate::support::mutator::{damage, number};

const UNSIGNED: u8 = 2;
const DOUBLE: u8 = 4;
const STRING: u8 = 5;

#[derive(Clone)]
enum Field {
    Unsigned(u64),
    Double(u64),
    String(Vec<u8>),
}

/// A module's value as `DUMP` gives it without compression.
#[derive(Clone)]
pub struct Payload {
    /// The RDB type, and the data type's name and encoding version.
    head: [u8; 10],
    fields: Vec<Field>,
    rdb_version: [u8; 2],
}

fn take_length(bytes: &mut &[u8]) -> u64 {
    let first = *bytes.split_off_first().unwrap();
    let (high, more) = match first {
        ..0x40 => (first, 0),
        0x40..0x80 => (first & 0x3f, 1),
        0x80 => (0, 4),
        0x81 => (0, 8),
        _ => panic!("an encoded string"),
    };
    let rest = bytes.split_off(..more).unwrap().iter();
    rest.fold(high.into(), |length, &byte| length << 8 | u64::from(byte))
}

impl Payload {
    pub fn parse(dump: &[u8]) -> Self {
        let (&head, mut rest) = dump.split_first_chunk().unwrap();
        let mut fields = Vec::new();
        loop {
            fields.push(match *rest.split_off_first().unwrap() {
                UNSIGNED => Field::Unsigned(take_length(&mut rest)),
                DOUBLE => Field::Double(u64::from_le_bytes(
                    rest.split_off(..8).unwrap().try_into().unwrap(),
                )),
                STRING => {
                    let length = take_length(&mut rest) as usize;
                    Field::String(rest.split_off(..length).unwrap().to_vec())
                }
                _ => break,
            });
        }
        let rdb_version = *rest.first_chunk().unwrap();
        Self {
            head,
            fields,
            rdb_version,
        }
    }

    pub fn damage(&mut self, rng: &mut Rng) {
        let at = rng.usize(..self.fields.len());
        match (rng.u8(..20), &mut self.fields[at]) {
            (0, _) => self.head[9] = rng.u8(..6),
            (1, _) => self.fields.truncate(at + 1),
            (2, field) => {
                let copy = field.clone();
                self.fields.insert(rng.usize(..self.fields.len()), copy);
            }
            (3, _) if at > 0 => drop(self.fields.remove(at)),
            (..12, Field::Unsigned(old) | Field::Double(old)) => *old = number(rng, *old),
            (_, Field::String(bytes)) => damage(rng, bytes),
            // A native value has all its parameters in its first string.
            _ => match self
                .fields
                .iter_mut()
                .find(|field| matches!(field, Field::String(_)))
            {
                Some(Field::String(bytes)) => damage(rng, bytes),
                _ => self.fields.push(Field::String(Vec::new())),
            },
        }
    }

    /// `spoil` can change the encoded fields, and so the server's own framing of them.
    pub fn encode(&self, spoil: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
        let length = |opcode, length: u64| [&[opcode, 0x81][..], &length.to_be_bytes()].concat();
        let mut body = Vec::new();
        for field in &self.fields {
            body.extend(match field {
                Field::Unsigned(value) => length(UNSIGNED, *value),
                Field::Double(bits) => [&[DOUBLE][..], &bits.to_le_bytes()].concat(),
                Field::String(bytes) => [&length(STRING, bytes.len() as u64)[..], bytes].concat(),
            });
        }
        body.push(0);
        spoil(&mut body);
        with_trailer(&[&self.head[..], &body].concat(), self.rdb_version)
    }
}

/// A `DUMP` payload's version and checksum.
pub const TRAILER_BYTES: usize = 10;

/// The value in a `DUMP` payload.
pub fn without_trailer(payload: &[u8]) -> &[u8] {
    &payload[..payload.len() - TRAILER_BYTES]
}

/// The `DUMP` payload of a value.
pub fn with_trailer(value: &[u8], rdb_version: [u8; 2]) -> Vec<u8> {
    static CRC: Crc<u64> = Crc::<u64>::new(&CRC_64_REDIS);
    let mut payload = [value, &rdb_version].concat();
    payload.extend(CRC.checksum(&payload).to_le_bytes());
    payload
}
