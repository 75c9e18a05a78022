//! The count-min sketch, Top-K and t-digest as the server's data types.

use std::cell::RefCell;
use std::ffi::CStr;

use stackbloom_core::Format;
use stackbloom_core::sketch::{CountMin, TDigest, TopK};
use stackbloom_core::store::{
    Budget, Footprint, LoadError, Meter, Persistent, Reader, Relocator, Writer,
};

use super::payload::Fields;
use crate::host::{self, Arg, DataType, Io, Value};
use crate::types::loading;

pub trait SketchType: Persistent {
    /// The name of the data type.
    const NAME: &CStr;
    /// What the log calls it.
    const NOUN: &str;
    /// The command that makes one.
    const CREATE: &CStr;
    /// RedisBloom's error for a missing key.
    const MISSING: &CStr;

    fn data_type() -> &'static DataType;
}

impl SketchType for CountMin {
    const NAME: &CStr = c"CMSk-TYPE";
    const NOUN: &str = "count-min sketch";
    const CREATE: &CStr = c"CMS.INITBYDIM";
    const MISSING: &CStr = c"CMS: key does not exist";

    #[inline(always)]
    fn data_type() -> &'static DataType {
        static TYPE: DataType = DataType::new(CountMin::NAME);
        &TYPE
    }
}

impl SketchType for TopK {
    const NAME: &CStr = c"TopK-TYPE";
    const NOUN: &str = "Top-K";
    const CREATE: &CStr = c"TOPK.RESERVE";
    const MISSING: &CStr = c"TopK: key does not exist";

    #[inline(always)]
    fn data_type() -> &'static DataType {
        static TYPE: DataType = DataType::new(TopK::NAME);
        &TYPE
    }
}

impl SketchType for DigestCell {
    const NAME: &CStr = c"TDIS-TYPE";
    const NOUN: &str = "t-digest";
    const CREATE: &CStr = c"TDIGEST.CREATE";
    const MISSING: &CStr = c"ERR T-Digest: key does not exist";

    #[inline(always)]
    fn data_type() -> &'static DataType {
        static TYPE: DataType = DataType::new(DigestCell::NAME);
        &TYPE
    }
}

/// A sketch in the keyspace.
pub struct SketchValue<S>(pub S);

impl<S: SketchType> Value for SketchValue<S> {
    type Data = S;

    #[inline(always)]
    fn data_type() -> &'static DataType {
        S::data_type()
    }

    fn data(&self) -> &S {
        &self.0
    }

    fn data_mut(&mut self) -> &mut S {
        &mut self.0
    }

    fn load(io: &mut Io, encoding: u32) -> Option<Self> {
        loading::load(io, encoding, S::NOUN, |_| Format::RedisBloom).map(Self)
    }

    fn copy(&self, _name: &Arg) -> Option<Self> {
        loading::copy(&self.0, Format::RedisBloom).map(Self)
    }

    /// No sketch command can rebuild a value, and `RESTORE` is the one way that RedisBloom reads
    /// too. If `rename-command` has taken it away, the fields go in a form of the creating command
    /// that only a replay takes: `CMS.INITBYDIM key 0 fields`, and so on.
    fn rewrite(&self, io: &mut Io, key: &Arg) {
        let fields = Fields::of(&self.0);
        match host::has_restore() {
            true => io.emit_chunk(
                c"RESTORE",
                key,
                0,
                &fields.into_payload(S::NAME, S::ENCODING),
            ),
            false => io.emit_chunk(S::CREATE, key, 0, fields.as_bytes()),
        }
    }
}

/// A t-digest, which reads and saves compress. That is no write: it is not replicated, and `WATCH`
/// does not hear of it.
pub struct DigestCell(pub RefCell<TDigest>);

impl From<TDigest> for DigestCell {
    fn from(digest: TDigest) -> Self {
        Self(digest.into())
    }
}

impl Persistent for DigestCell {
    const ENCODING: u32 = TDigest::ENCODING;

    fn save(&self, out: &mut impl Writer) {
        self.0.borrow_mut().compress();
        self.0.borrow().save(out);
    }

    fn load(
        input: &mut impl Reader,
        encoding: u32,
        budget: &dyn Budget,
    ) -> Result<Self, LoadError> {
        TDigest::load(input, encoding, budget).map(Self::from)
    }

    fn copy(&self, budget: &dyn Budget) -> Result<Self, LoadError> {
        self.0.borrow().copy(budget).map(Self::from)
    }

    fn digest(&self, digest: impl FnMut(&[u8])) {
        self.0.borrow().digest(digest);
    }
}

impl Footprint for DigestCell {
    fn measure(&self, meter: &mut impl Meter) {
        self.0.borrow().measure(meter);
    }

    fn relocate(&mut self, relocator: &mut impl Relocator) {
        self.0.get_mut().relocate(relocator);
    }
}
