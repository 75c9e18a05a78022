//! Why stored bytes did not load.

use std::fmt;

use crate::base::Refusal;

/// No machine has this much memory, so a description that asks for it is corrupt.
const IMPOSSIBLE_BYTES: u64 = 1 << 50;

/// Why stored bytes did not load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// Says what is wrong with them.
    Corrupt(&'static str),
    /// They come from a later release, with this format number.
    Version(u64),
    /// There is no room for what they hold.
    Refused(Refusal),
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Memory { bytes, .. } if bytes > IMPOSSIBLE_BYTES => {
                Self::Corrupt("an impossible size")
            }
            refusal => Self::Refused(refusal),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Corrupt(fault) => write!(out, "it has {fault}"),
            Self::Version(number) => {
                write!(
                    out,
                    "it has format {number}, which only a later release reads"
                )
            }
            Self::Refused(refusal) => refusal.fmt(out),
        }
    }
}

impl std::error::Error for Error {}

pub type Result<T> = std::result::Result<T, Error>;

pub fn require(holds: bool, fault: &'static str) -> Result<()> {
    holds.then_some(()).ok_or(Error::Corrupt(fault))
}
