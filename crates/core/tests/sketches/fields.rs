//! RDB fields as a list that a test can read and damage.

use std::collections::VecDeque;

use stackbloom_core::store::{LoadError, Persistent, Reader, Unlimited, Writer};

#[derive(Clone, Debug, PartialEq)]
pub enum Field {
    U(u64),
    D(f64),
    S(Vec<u8>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fields(pub VecDeque<Field>);

impl Fields {
    pub fn of(value: &impl Persistent) -> Self {
        let mut fields = Self::default();
        value.save(&mut fields);
        fields
    }

    pub fn with(mut self, position: usize, field: Field) -> Self {
        self.0[position] = field;
        self
    }

    pub fn load<T: Persistent>(mut self) -> Result<T, LoadError> {
        T::load(&mut self, T::ENCODING, &Unlimited)
    }

    pub fn bytes(&mut self, position: usize) -> &mut Vec<u8> {
        match &mut self.0[position] {
            Field::S(bytes) => bytes,
            other => panic!("{other:?} is no string"),
        }
    }
}

pub fn reloaded<T: Persistent>(value: &T) -> T {
    Fields::of(value).load().unwrap()
}

pub fn digest(value: &impl Persistent) -> Vec<u8> {
    let mut all = Vec::new();
    value.digest(|bytes| all.extend(bytes));
    all
}

impl Writer for Fields {
    fn unsigned(&mut self, value: u64) {
        self.0.push_back(Field::U(value));
    }

    fn double(&mut self, value: f64) {
        self.0.push_back(Field::D(value));
    }

    fn string(&mut self, value: &[u8]) {
        self.0.push_back(Field::S(value.into()));
    }
}

const MISSING: LoadError = LoadError::Corrupt("a missing field");

impl Reader for Fields {
    fn unsigned(&mut self) -> Result<u64, LoadError> {
        let Some(Field::U(value)) = self.0.pop_front() else {
            return Err(MISSING);
        };
        Ok(value)
    }

    fn double(&mut self) -> Result<f64, LoadError> {
        let Some(Field::D(value)) = self.0.pop_front() else {
            return Err(MISSING);
        };
        Ok(value)
    }

    fn string(&mut self) -> Result<Box<[u8]>, LoadError> {
        let Some(Field::S(value)) = self.0.pop_front() else {
            return Err(MISSING);
        };
        Ok(value.into())
    }
}
