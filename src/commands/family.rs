//! Bloom and cuckoo filters as the server's data types, and the names in which they differ.

use std::ffi::CStr;

use super::error::Error;
use super::policy::{CommandBudget, LoadBudget};
use crate::host::{self, Allocations, Arg, DataType, Io, Value};
use stackbloom_core::base::{AllocationVisitor, PAGE_BYTES};
use stackbloom_core::bloom::Bloom;
use stackbloom_core::cuckoo::Cuckoo;
use stackbloom_core::format::rdb::{self, Reader, Writer};
use stackbloom_core::format::{self, Stored, chunks};

pub struct Events {
    pub reserve: &'static CStr,
    pub add: &'static CStr,
    pub grow: &'static CStr,
    pub full: &'static CStr,
    pub delete: &'static CStr,
}

pub trait Family: Stored {
    const LOAD_CHUNK: &CStr;
    const EVENTS: Events;

    fn registered() -> &'static DataType;
}

impl Family for Bloom {
    const LOAD_CHUNK: &CStr = c"BF.LOADCHUNK";
    const EVENTS: Events = Events {
        reserve: c"bloom.reserve",
        add: c"bloom.add",
        grow: c"bloom.grow",
        full: c"bloom.full",
        delete: c"bloom.del",
    };

    #[inline(always)]
    fn registered() -> &'static DataType {
        static TYPE: DataType = DataType::new(c"MBbloom--");
        &TYPE
    }
}

impl Family for Cuckoo {
    const LOAD_CHUNK: &CStr = c"CF.LOADCHUNK";
    const EVENTS: Events = Events {
        reserve: c"cuckoo.reserve",
        add: c"cuckoo.add",
        grow: c"cuckoo.grow",
        full: c"cuckoo.full",
        delete: c"cuckoo.del",
    };

    #[inline(always)]
    fn registered() -> &'static DataType {
        static TYPE: DataType = DataType::new(c"MBbloomCF");
        &TYPE
    }
}

/// Why stored bytes did not load, for a log line or an error reply.
pub fn reason(error: format::Error) -> String {
    match error {
        format::Error::Corrupt(fault) => format!("it has {fault}"),
        format::Error::Version(version) => {
            format!(
                "it has format {version}, and this release reads format {}",
                format::VERSION
            )
        }
        format::Error::Refused(refusal) => Error::from(refusal).text().replacen("ERR ", "", 1),
    }
}

impl<F: Family> Value for F {
    #[inline(always)]
    fn data_type() -> &'static DataType {
        F::registered()
    }

    fn load(io: &mut Io, encoding: u32) -> Option<Self> {
        let warn = |&error: &format::Error| {
            host::warn(&format!("cannot load a filter: {}", reason(error)))
        };
        rdb::load(io, encoding, &LoadBudget).inspect_err(warn).ok()
    }

    fn save(&self, io: &mut Io) {
        rdb::save(self, io);
    }

    fn rewrite(&self, io: &mut Io, key: &Arg) {
        chunks::for_each(self, |iterator, data| {
            io.emit_chunk(F::LOAD_CHUNK, key, iterator, data)
        });
    }

    fn digest(&self, add: impl FnMut(&[u8])) {
        Stored::digest(self, add);
    }

    fn copy(&self) -> Option<Self> {
        let policy = CommandBudget::without_call();
        match Stored::copy(self, &policy) {
            Err(format::Error::Refused(refusal)) => {
                policy.refused(refusal);
                None
            }
            copy => copy.ok(),
        }
    }

    fn visit(&mut self, blocks: &mut Allocations) {
        stackbloom_core::base::Filter::visit(self, blocks);
    }

    /// The work of freeing is in giving pages back.
    fn free_effort(&self) -> usize {
        1 + self.array_bytes() as usize / PAGE_BYTES
    }
}

impl AllocationVisitor for Allocations {
    fn one<T>(&mut self, block: &mut Box<T>) {
        Self::one(self, block);
    }

    fn many<T>(&mut self, block: &mut Box<[T]>) {
        Self::many(self, block);
    }

    fn opaque(&mut self, bytes: u64) {
        Self::opaque(self, bytes as usize);
    }
}

impl Writer for Io {
    fn unsigned(&mut self, value: u64) {
        self.save_unsigned(value);
    }

    fn double(&mut self, value: f64) {
        self.save_double(value);
    }

    fn string(&mut self, value: &[u8]) {
        self.save_bytes(value);
    }
}

const MISSING_FIELD: format::Error = format::Error::Corrupt("a field that is missing or damaged");

impl Reader for Io {
    fn unsigned(&mut self) -> format::Result<u64> {
        self.load_unsigned().ok_or(MISSING_FIELD)
    }

    fn double(&mut self) -> format::Result<f64> {
        self.load_double().ok_or(MISSING_FIELD)
    }

    fn string(&mut self) -> format::Result<Box<[u8]>> {
        self.load_bytes().ok_or(MISSING_FIELD)
    }
}
