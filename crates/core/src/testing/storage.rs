//! Takes a filter through the stored formats and back.

use std::collections::VecDeque;

use fastrand::Rng;

use crate::base::Unlimited;
use crate::format::codec::Storable;
use crate::format::error::{Error, Result};
use crate::format::fields::{Persistent, Reader, Writer};
use crate::format::rdb::{self, ENCODING};
use crate::format::stored::Stored;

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
pub fn bytes(filter: &impl Storable) -> Vec<u8> {
    [filter.description(), filter.arrays().concat()].concat()
}

#[track_caller]
pub fn assert_same<F: Storable>(a: &F, b: &F) {
    assert_eq!(
        (a.version(), a.description()),
        (b.version(), b.description())
    );
    assert!(a.arrays() == b.arrays(), "the arrays differ");
}

pub fn copy<F: Storable>(filter: &F) -> F {
    rdb::copy(filter, &Unlimited).expect("a copy")
}

/// The filter's RDB fields, for comparing.
pub fn fields<F: Storable>(filter: &Stored<F>) -> impl PartialEq + use<F> {
    let mut fields = Fields::default();
    filter.save(&mut fields);
    fields.0
}

fn through_rdb<F: Storable>(filter: &Stored<F>) -> Stored<F> {
    let mut fields = Fields::default();
    filter.save(&mut fields);
    let loaded = Stored::load(&mut fields, ENCODING, &Unlimited).expect("what was saved loads");
    assert_eq!(fields.0.front(), None);
    loaded
}

fn through_chunks<F: Storable>(filter: &Stored<F>, rng: &mut Rng) -> F {
    let mut dump = Vec::new();
    filter.for_each_chunk(|iterator, data| dump.push((iterator, data.to_vec())));
    let mut loaded = Stored::<F>::from_header(&dump[0].1, &Unlimited).expect("the header loads");
    rng.shuffle(&mut dump[1..]);
    for (iterator, data) in &dump[1..] {
        assert!(
            loaded.finished().is_none(),
            "finished before its last chunk"
        );
        let taken = loaded.load_chunk(*iterator, data, false, &Unlimited);
        taken.expect("each chunk loads");
    }
    loaded.into_finished().expect("finished by its last chunk")
}

/// Puts in the filter's place what has been copied, and been through RDB fields and shuffled chunks.
#[track_caller]
pub fn reload<F: Storable>(filter: &mut F, rng: &mut Rng) {
    let loaded = through_chunks(&through_rdb(&copy(filter).into()), rng);
    assert_same(filter, &loaded);
    *filter = loaded;
}
