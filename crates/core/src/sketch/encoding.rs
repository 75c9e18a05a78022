//! The encoding version of the sketches' stored fields.

use crate::format::error::{Result, require};

/// RedisBloom has had this one for all three types, from their first releases up to its 8.8.
pub(super) const ENCODING: u32 = 0;

pub(super) fn require_encoding(encoding: u32) -> Result<()> {
    require(
        encoding == ENCODING,
        "an encoding version from a later RedisBloom",
    )
}
