//! The `CF.*` commands that are not shared with Bloom filters.

use super::answers::Answers;
use super::effects::{self, key};
use super::error::{Error, NOT_FOUND, Result};
use super::family::Family;
use super::fields::{Field::Count, reply_map};
use super::items::Items;
use super::options::{Options, Verb};
use super::policy::CommandBudget;
use super::{arguments, config, lookup, reserve, stats, warming};
use crate::host::{Arg, Call, Keys, Part, Slot};
use stackbloom_core::base::{Budget, Filter, Format, MAX_CAPACITY, Refusal};
use stackbloom_core::cuckoo::{Blueprint, Cuckoo, MIN_RATE, Settings};

const NATIVE_RATE: f64 = 0.01;
const NATIVE_BUCKET_SIZE: u64 = 4;
const NATIVE_EXPANSION: u64 = 2;

/// `least` is how the error names the lower bound.
fn check_capacity(call: &Call<'_>, options: &Options, least: &str) -> Result {
    let bucket_size = options
        .bucket_size
        .map_or_else(|| config::CF_BUCKET_SIZE.get(), u64::from);
    match options
        .capacity
        .is_none_or(|capacity| (2 * bucket_size..=MAX_CAPACITY).contains(&capacity))
    {
        true => Ok(()),
        // The primary checked it against its own default bucket size.
        false if call.is_replayed() => Ok(()),
        false => Err(Error::made(format!(
            "Capacity must be in the range [{least}, {MAX_CAPACITY}]"
        ))),
    }
}

/// RedisBloom holds a bucket to half of its default capacity, also in a header. So a replica of
/// ours that runs it, with the same defaults, would refuse this filter.
fn check_bucket_size(options: &Options) -> Result {
    let most = config::CF_INITIAL_SIZE.get() / 2;
    match options.bucket_size.map(u64::from) > Some(most) {
        true => Err(Error::made(format!(
            "BUCKETSIZE: value must be in the range [1, {most}]"
        ))),
        false => Ok(()),
    }
}

fn blueprint(options: &Options, format: Format) -> Result<Blueprint> {
    let default = |config: &config::Config, native: u64| match format {
        Format::Native => config.if_changed().unwrap_or(native),
        Format::RedisBloom => config.get(),
    };
    let expansion = options
        .expansion
        .unwrap_or(default(&config::CF_EXPANSION, NATIVE_EXPANSION) as u16);
    let settings = Settings {
        bucket_size: options
            .bucket_size
            .unwrap_or(default(&config::CF_BUCKET_SIZE, NATIVE_BUCKET_SIZE) as u8),
        max_iterations: options
            .max_iterations
            .unwrap_or(config::CF_MAX_ITERATIONS.get() as u16),
        expansion: if expansion == 0 {
            0
        } else {
            expansion.next_power_of_two()
        },
    };
    let rate = match (format, options.rate) {
        (Format::RedisBloom, None) => None,
        (Format::RedisBloom, Some(_)) => {
            return Err(
                c"ERR ERROR needs FORMAT native: RedisBloom's format has no error bound".into(),
            );
        }
        (_, Some(rate)) if rate < MIN_RATE => {
            return Err(Error::rate_below(MIN_RATE));
        }
        (_, rate) => Some(rate.unwrap_or(NATIVE_RATE)),
    };
    let capacity = options.capacity.unwrap_or(config::CF_INITIAL_SIZE.get());
    Ok(Blueprint {
        settings,
        capacity,
        rate,
    })
}

fn make(call: &Call<'_>, blueprint: Blueprint) -> Result<Cuckoo> {
    let policy = CommandBudget::of(call);
    Cuckoo::new(blueprint, &policy).map_err(|refusal| policy.refused_new(refusal))
}

pub fn reserve(call: &Call<'_>, keys: &mut Keys) -> Result {
    let replayed = call.is_replayed();
    let options = arguments::of_reserve(call, Verb::CuckooReserve, replayed)?;
    let format = config::format_for(&options, replayed);
    if format == Format::RedisBloom && !replayed {
        check_bucket_size(&options)?;
    }
    check_capacity(call, &options, "2 * BUCKETSIZE")?;
    let blueprint = blueprint(&options, format)?;
    reserve::run(call, keys, &options, || make(call, blueprint))
}

/// Adds the items, making the filter if need be. `reply` gets those that were added, those that
/// found a filter full that does not grow, which don't stop a batch, and the error that did stop it.
#[inline(always)]
fn add_items(
    call: &Call<'_>,
    keys: &mut Keys,
    options: &Options,
    items: &[Arg],
    only_absent: bool,
    reply: impl FnOnce(&Answers, &Answers, Option<Error>),
) -> Result {
    let (filter, created) = match keys.write::<Cuckoo>(key(call))? {
        Slot::Filled(filter) => (lookup::writable(call, filter)?, false),
        Slot::Vacant(_) if options.no_create => return Err(NOT_FOUND),
        Slot::Vacant(vacant) => {
            let blueprint = blueprint(options, config::format_for(options, call.is_replayed()))?;
            let filter = vacant.fill(make(call, blueprint)?);
            effects::replicate_header(call, filter);
            (filter, true)
        }
    };
    let (policy, made_with) = (CommandBudget::of(call), created.then_some(options));
    let (mut answers, mut full) = (Answers::default(), Answers::default());
    // RedisBloom checks its limit on layers before each command, and not as it grows.
    if filter.format() == Format::RedisBloom
        && let Err(refusal) = policy.admit_cuckoo_layer(filter.layer_count())
    {
        answers.refusal = Some(refusal);
        effects::added::<Cuckoo>(call, keys, made_with, &answers);
        return Err(policy.refused(refusal));
    }
    items.for_each_batch(
        filter.hasher(),
        #[inline(always)]
        |batch| {
            let added = filter.add(batch, only_absent, &policy);
            full.push(added.full, batch.hashes.len());
            full.changed |= added.full != 0;
            answers.record(batch, added.written)
        },
    );

    warming::count(filter, answers.len);
    let error = answers.refusal.map(|refusal| policy.refused(refusal));
    if full.changed {
        stats::REFUSALS.add(1);
        answers.refusal.get_or_insert(Refusal::Full);
    }
    let is_understood =
        filter.format() == Format::Native || options.suit_redisbloom(Verb::CuckooInsert);
    let as_it_came = answers.refusal.is_none() && is_understood;
    if answers.changed && as_it_came {
        call.replicate_verbatim();
    } else if answers.changed {
        let added = answers.bits().iter_ones().map(|i| Part::Arg(&items[i]));
        call.replicate(
            c"CF.INSERT",
            &[Part::Arg(key(call)), Part::Bytes(b"ITEMS")],
            added,
        );
    }
    reply(&answers, &full, error);
    effects::added::<Cuckoo>(call, keys, made_with, &answers);
    Ok(())
}

pub fn add<const ONLY_ABSENT: bool>(call: &Call<'_>, keys: &mut Keys) -> Result {
    let (options, item) = (&Options::default(), &call.args[2..3]);
    add_items(
        call,
        keys,
        options,
        item,
        ONLY_ABSENT,
        |added, full, error| match error {
            Some(error) => error.reply(call),
            None if full.changed => call.reply_error(c"Filter is full"),
            None => added.reply_each(call),
        },
    )
}

pub fn insert<const ONLY_ABSENT: bool>(call: &Call<'_>, keys: &mut Keys) -> Result {
    let (options, items) = arguments::of_insert(call, Verb::CuckooInsert)?;
    check_capacity(call, &options, "cf-bucket-size * 2")?;
    add_items(
        call,
        keys,
        &options,
        items,
        ONLY_ABSENT,
        |added, full, error| {
            call.reply_array(added.len + error.iter().len());
            // CF.INSERT has booleans on RESP3. Elsewhere an item that found no room answers -1.
            if ONLY_ABSENT || (full.changed && !call.is_resp3()) {
                for (added, full) in added.iter().zip(full.iter()) {
                    call.reply_integer(i64::from(added) - i64::from(full));
                }
            } else {
                added.reply_each(call);
            }
            error.inspect(|error| error.reply(call));
        },
    )
}

pub fn count(call: &Call<'_>, keys: &mut Keys) -> Result {
    let count = |filter: &Cuckoo| filter.count(filter.hasher().hash(call.args[2].as_ref()));
    call.reply_count(lookup::if_any(call, keys)?.map_or(0, count));
    Ok(())
}

/// Passes on and announces what `change` does to the filter, if it tells that it did anything.
fn edit(
    call: &Call<'_>,
    keys: &mut Keys,
    (missing, event): (&'static std::ffi::CStr, &std::ffi::CStr),
    change: impl FnOnce(&mut Cuckoo) -> bool,
) -> Result<bool> {
    let changed = match keys.write(key(call)) {
        Ok(Slot::Filled(filter)) => change(lookup::writable(call, filter)?),
        _ => return Err(missing.into()),
    };
    if changed {
        call.replicate_verbatim();
        effects::changed(call, keys, event);
    }
    Ok(changed)
}

pub fn del(call: &Call<'_>, keys: &mut Keys) -> Result {
    let delete = |filter: &mut Cuckoo| filter.delete(filter.hasher().hash(call.args[2].as_ref()));
    call.reply_bool(edit(
        call,
        keys,
        (c"Not found", Cuckoo::EVENTS.delete),
        delete,
    )?);
    Ok(())
}

pub fn compact(call: &Call<'_>, keys: &mut Keys) -> Result {
    edit(
        call,
        keys,
        (c"Cuckoo filter was not found", c"cuckoo.compact"),
        Cuckoo::compact,
    )?;
    call.reply_status(c"OK");
    Ok(())
}

pub fn info(call: &Call<'_>, keys: &mut Keys) -> Result {
    let filter: &Cuckoo = lookup::existing(call, keys)?;
    let settings = filter.settings();
    let fields = [
        (c"Size", Count(filter.bytes())),
        (c"Number of buckets", Count(filter.buckets())),
        (c"Number of filters", Count(filter.layer_count() as u64)),
        (c"Number of items inserted", Count(filter.items)),
        (c"Number of items deleted", Count(filter.deletes)),
        (c"Bucket size", Count(settings.bucket_size.into())),
        (c"Expansion rate", Count(settings.expansion.into())),
        (c"Max iterations", Count(settings.max_iterations.into())),
    ];
    reply_map(call, &fields);
    Ok(())
}

pub fn debug(call: &Call<'_>, keys: &mut Keys) -> Result {
    let filter: &Cuckoo = lookup::existing(call, keys)?;
    let Settings {
        bucket_size,
        max_iterations,
        expansion,
    } = filter.settings();
    let (buckets, layers) = (filter.buckets(), filter.layer_count());
    let Cuckoo { items, deletes, .. } = filter;
    let mut text = format!(
        "bktsize:{bucket_size} buckets:{buckets} items:{items} deletes:{deletes} filters:{layers} max_iterations:{max_iterations} expansion:{expansion}"
    );
    if let stackbloom_core::cuckoo::Body::Native(native) = &filter.body {
        text += &format!(" format:native error_rate:{:?}", native.rate);
    }
    call.reply_bytes(text.as_bytes());
    Ok(())
}
