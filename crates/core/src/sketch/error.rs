//! Why a sketch could not be made or changed.

use std::fmt;

use crate::base::Refusal;

/// Why a sketch could not be made or changed. The sketch is as it was before the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SketchError {
    /// The named parameter is outside its range.
    OutOfRange(&'static str),
    /// Count-min sketches of different widths or depths cannot be merged.
    DifferentDimensions,
    /// A count or a total weight would leave its range.
    Overflow,
    /// The budget or the allocator refused the memory.
    Refused(Refusal),
}

impl fmt::Display for SketchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfRange(name) => write!(f, "the {name} is out of range"),
            Self::DifferentDimensions => f.write_str("the sketches differ in width or depth"),
            Self::Overflow => f.write_str("a count would be out of range"),
            Self::Refused(refusal) => refusal.fmt(f),
        }
    }
}

impl std::error::Error for SketchError {}

impl From<Refusal> for SketchError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

pub(super) fn in_range(holds: bool, name: &'static str) -> Result<(), SketchError> {
    holds.then_some(()).ok_or(SketchError::OutOfRange(name))
}
