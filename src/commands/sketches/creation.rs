//! Making a sketch: within the memory limits, or from the fields that an AOF rewrite left.

use std::ffi::CStr;

use stackbloom_core::sketch::SketchError;
use stackbloom_core::store::{Budget, Limit};
use stackbloom_core::{Format, Refusal};

use super::shared::commit_ok;
use super::value::{SketchType, SketchValue};
use crate::budget::CommandBudget;
use crate::default_format;
use crate::error::{Error, Result};
use crate::host::{self, Call, Io, Keys};
use crate::words::quoted;

/// A command's budget, which also refuses a sketch whose cells this server could not save. They are
/// one string, where a filter's arrays can be cut into pieces.
struct SketchBudget<'a>(CommandBudget<'a>);

impl Budget for SketchBudget<'_> {
    fn admit(&self, held: u64, extra: u64) -> std::result::Result<(), Refusal> {
        self.0.admit(held, extra)?;
        match extra <= Io::longest_saved_string() as u64 {
            true => Ok(()),
            false => Err(Refusal::Memory {
                bytes: extra,
                limit: Limit::Machine,
            }),
        }
    }
}

/// Makes a sketch within the memory limits. `no_memory` is RedisBloom's error for a size that can't
/// be allocated, and `out_of_range` its error for one that can't even be expressed.
pub fn allocate<S>(
    call: &Call<'_>,
    no_memory: &'static CStr,
    out_of_range: &'static CStr,
    make: impl FnOnce(&dyn Budget) -> std::result::Result<S, SketchError>,
) -> Result<SketchValue<S>> {
    if call.is_replayed() {
        default_format::inherit(Format::RedisBloom);
    }
    let budget = SketchBudget(CommandBudget::of(call));
    make(&budget).map(SketchValue).map_err(|error| {
        let SketchError::Refused(refusal) = error else {
            return out_of_range.into();
        };
        match (budget.0.refused(refusal), refusal) {
            (
                _,
                Refusal::Memory {
                    limit: Limit::Machine,
                    ..
                },
            ) => no_memory.into(),
            (error, _) => Error::made(error.text().replacen("the filter", "the sketch", 1)),
        }
    })
}

/// Whether the call is `command key 0 fields`, which stands for `RESTORE` in a rewritten AOF.
pub fn is_rewritten(call: &Call<'_>) -> bool {
    matches!(call.args, [_, _, zero, _] if zero.as_ref() == b"0") && call.is_replayed()
}

pub fn load_rewritten<S: SketchType>(call: &Call<'_>, keys: &mut Keys) -> Result {
    if !keys.restore::<SketchValue<S>>(call.key(), &call.args[3]) {
        // The server would only log an error, and go on without the key.
        let (noun, key) = (S::NOUN, quoted(call.key().as_ref()));
        host::stop_server(&format!(
            "stopping, because the {noun} {key} of the AOF can't be loaded"
        ));
    }
    commit_ok(call, keys)
}
