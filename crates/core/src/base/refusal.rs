//! Why a filter turns an item down, or cannot be made.

use std::fmt;

/// Why an item, or a new filter, was turned down. A refusal changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The filter holds its capacity and does not grow.
    Full,
    /// The next layer's size or rate is past what the format can express.
    CannotGrow,
    /// The filter has as many layers as it may.
    TooManyLayers,
    /// The filter is a window, and was given an item without a time.
    NeedsTime,
    /// The filter would take too much memory.
    Memory {
        /// What the whole filter would take.
        bytes: u64,
        /// The bound that this is past.
        limit: Limit,
    },
}

/// A bound on a filter's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// What one filter may take.
    PerFilter,
    /// What the whole program may take.
    Server,
    /// What the allocator or the machine can give.
    Machine,
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full => write!(out, "the filter is full, and does not grow"),
            Self::CannotGrow => write!(out, "the filter would be larger than its format allows"),
            Self::TooManyLayers => write!(out, "the filter has as many layers as it may"),
            Self::NeedsTime => write!(out, "a window takes items only with a time"),
            Self::Memory { bytes, .. } => {
                write!(out, "there is no room for a filter of {bytes} bytes")
            }
        }
    }
}

impl std::error::Error for Refusal {}

/// Why a builder made no filter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BuildError {
    /// The error rate is below this one, the lowest that such a filter can keep.
    RateBelow(f64),
    /// This option is out of its range.
    OutOfRange(&'static str),
    /// An option was given that RedisBloom's format can't hold.
    NeedsNativeFormat,
    /// The filter is too large.
    Refused(Refusal),
}

impl From<Refusal> for BuildError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RateBelow(least) => write!(out, "error rate must be at least {least:e}"),
            Self::OutOfRange(option) => write!(out, "{option} is out of range"),
            Self::NeedsNativeFormat => write!(out, "these options need the native format"),
            Self::Refused(refusal) => refusal.fmt(out),
        }
    }
}

impl std::error::Error for BuildError {}
