//! The `CMS.*`, `TOPK.*` and `TDIGEST.*` commands.
//!
//! Their error texts are RedisBloom's, and so is the order of their checks: the number of
//! arguments, the key, and then the arguments from left to right.

mod cms;
mod creation;
mod payload;
mod shared;
mod tdigest;
mod tdigest_merge;
mod topk;
mod value;

use stackbloom_core::sketch::{CountMin, TopK};

use crate::host::Loader;
use value::{DigestCell, SketchValue};

pub fn register(loader: &Loader<'_>) -> Result<(), String> {
    for (category, commands) in [
        (c"cms", cms::COMMANDS),
        (c"topk", topk::COMMANDS),
        (c"tdigest", tdigest::COMMANDS),
        (c"tdigest", tdigest_merge::COMMANDS),
    ] {
        commands
            .iter()
            .try_for_each(|command| loader.add_command(category, c"0.2.0", command))?;
    }
    loader.add_data_type::<SketchValue<CountMin>>()?;
    loader.add_data_type::<SketchValue<TopK>>()?;
    loader.add_data_type::<SketchValue<DigestCell>>()
}
