//! Takes a filter through the stored formats and back.

use std::collections::VecDeque;

use fastrand::Rng;
use stackbloom_core::base::Unlimited;
use stackbloom_core::format::rdb::{self, Reader, Writer};
use stackbloom_core::format::{Error, Result, Stored, chunks};

#[derive(Debug, PartialEq)]
enum Field {
    Unsigned(u64),
    Double(f64),
    String(Box<[u8]>),
}

#[derive(Default)]
struct Fields(VecDeque<Field>);

impl Writer for Fields {
    fn unsigned(&mut self, value: u64) {
        self.0.push_back(Field::Unsigned(value));
    }

    fn double(&mut self, value: f64) {
        self.0.push_back(Field::Double(value));
    }

    fn string(&mut self, value: &[u8]) {
        self.0.push_back(Field::String(value.into()));
    }
}

macro_rules! take {
    ($fields:expr, $kind:path) => {
        match $fields.0.pop_front() {
            Some($kind(value)) => Ok(value),
            _ => Err(Error::Corrupt("another field than was saved")),
        }
    };
}

impl Reader for Fields {
    fn unsigned(&mut self) -> Result<u64> {
        take!(self, Field::Unsigned)
    }

    fn double(&mut self) -> Result<f64> {
        take!(self, Field::Double)
    }

    fn string(&mut self) -> Result<Box<[u8]>> {
        take!(self, Field::String)
    }
}

/// The description and the arrays, end to end.
pub fn bytes(filter: &impl Stored) -> Vec<u8> {
    let mut bytes = Vec::new();
    filter.digest(|part| bytes.extend_from_slice(part));
    bytes
}

#[track_caller]
pub fn assert_same<F: Stored>(a: &F, b: &F) {
    assert_eq!(a.description(), b.description());
    assert!(bytes(a) == bytes(b), "the arrays differ");
}

pub fn copy<F: Stored>(filter: &F) -> F {
    filter.copy(&Unlimited).expect("a copy")
}

fn through_rdb<F: Stored>(filter: &F) -> F {
    let mut fields = Fields::default();
    rdb::save(filter, &mut fields);
    let loaded = rdb::load(&mut fields, rdb::ENCODING, &Unlimited).expect("what was saved loads");
    assert_eq!(fields.0.front(), None);
    loaded
}

fn through_chunks<F: Stored>(filter: &F, rng: &mut Rng) -> F {
    let mut dump = Vec::new();
    chunks::for_each(filter, |iterator, data| {
        dump.push((iterator, data.to_vec()))
    });
    let mut loaded: F = chunks::from_header(&dump[0].1, &Unlimited).expect("the header loads");
    rng.shuffle(&mut dump[1..]);
    for (iterator, data) in &dump[1..] {
        assert!(loaded.gaps().is_some(), "finished before its last chunk");
        chunks::apply(&mut loaded, *iterator, data, false).expect("each chunk loads");
    }
    loaded
}

/// Puts in the filter's place what has been through RDB fields and then shuffled chunks.
#[track_caller]
pub fn reload<F: Stored>(filter: &mut F, rng: &mut Rng) {
    let loaded = through_chunks(&through_rdb(filter), rng);
    assert_same(filter, &loaded);
    *filter = loaded;
}
