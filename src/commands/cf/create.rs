//! From options and defaults to a new cuckoo filter.

use stackbloom_core::store::Filter;
use stackbloom_core::{BuildError, CuckooBuilder, CuckooFilter, Format, MAX_CAPACITY};

use crate::budget::CommandBudget;
use crate::commands::creation;
use crate::default_format;
use crate::error::{Error, Result};
use crate::host::Call;
use crate::settings::{self, Setting};
use crate::syntax::Creation;

/// `least` is how the error names the lower bound.
pub fn check_capacity(call: &Call<'_>, asked: &Creation<'_>, least: &str) -> Result {
    let bucket_size = asked
        .bucket_size
        .map_or_else(|| settings::CF_BUCKET_SIZE.get(), u64::from);
    let is_in_range = |capacity| (2 * bucket_size..=MAX_CAPACITY).contains(&capacity);
    // A primary checked it against its own default bucket size.
    match asked.capacity.is_none_or(is_in_range) || call.is_replayed() {
        true => Ok(()),
        false => Err(Error::made(format!(
            "Capacity must be in the range [{least}, {MAX_CAPACITY}]"
        ))),
    }
}

/// RedisBloom holds a bucket to half of its default capacity, also in a header. So a replica of
/// ours that runs it, with the same defaults, would refuse this filter.
pub fn check_redisbloom_bucket_size(asked: &Creation<'_>) -> Result {
    let most = settings::CF_INITIAL_SIZE.get() / 2;
    match asked.bucket_size.map(u64::from) > Some(most) {
        true => Err(Error::made(format!(
            "BUCKETSIZE: value must be in the range [1, {most}]"
        ))),
        false => Ok(()),
    }
}

pub fn format(asked: &Creation<'_>, replayed: bool) -> Format {
    creation::format_for(
        asked,
        asked.rate.is_some() || asked.seed.is_some(),
        replayed,
    )
}

pub fn builder(asked: &Creation<'_>, format: Format) -> CuckooBuilder {
    // A native filter has the library's defaults, unless the setting has been changed.
    let default = |setting: &Setting| match format {
        Format::Native => setting.if_changed(),
        Format::RedisBloom => Some(setting.get()),
    };
    let capacity = asked.capacity.unwrap_or(settings::CF_INITIAL_SIZE.get());
    let iterations = asked
        .max_iterations
        .unwrap_or(settings::CF_MAX_ITERATIONS.get() as u16);
    let mut builder = CuckooFilter::builder(capacity)
        .max_iterations(iterations)
        .format(format);
    if let Some(slots) = asked
        .bucket_size
        .or(default(&settings::CF_BUCKET_SIZE).map(|n| n as u8))
    {
        builder = builder.bucket_size(slots);
    }
    if let Some(factor) = asked
        .expansion
        .or(default(&settings::CF_EXPANSION).map(|n| n as u16))
    {
        builder = builder.expansion(factor);
    }
    if let Some(seed) = asked.seed {
        builder = builder.seed(seed);
    }
    asked.rate.map_or(builder, |rate| builder.error_rate(rate))
}

pub fn build_error(call: &Call<'_>, error: BuildError) -> Error {
    let needs_native = c"ERR ERROR and SEED need FORMAT native: RedisBloom's format has no error bound and no seed";
    creation::build_error(call, error, needs_native.into())
}

pub fn make(call: &Call<'_>, asked: &Creation<'_>, builder: CuckooBuilder) -> Result<CuckooFilter> {
    creation::check_scale(call, asked, |items, budget| {
        let forecast = builder.forecast(items)?;
        budget.admit_cuckoo_layer(forecast.layers as usize - 1)?;
        Ok(forecast.bytes)
    })?;
    let budget = CommandBudget::of(call);
    let filter = builder
        .build_within(&budget)
        .map_err(|error| build_error(call, error))?;
    budget.admit_deferred(false, || filter.deferred_bytes())?;
    default_format::made(filter.format());
    Ok(filter)
}
