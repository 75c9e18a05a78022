//! The commands that describe a cuckoo filter.

use stackbloom_core::CuckooFilter;
use stackbloom_core::store::Filter;

use super::create;
use crate::commands::creation::growth_error;
use crate::commands::fields::Field::{self, Count, Counts, Flag, Real, Text};
use crate::commands::fields::{STATS, reply_map, wants_layers};
use crate::commands::lookup::existing;
use crate::commands::table::{CONSTANT, Command, NO_FLAGS, PER_LAYER, command};
use crate::error::Result;
use crate::host::{Call, FAST, FAST_ACL, Keys};
use crate::syntax::elements::*;
use crate::syntax::{self, Element};
use crate::words::format_name;

#[rustfmt::skip]
const ESTIMATE: &[Element] = &[
    CUCKOO_SIZE, MAXITERATIONS, BUCKETSIZE, CUCKOO_EXPANSION, CUCKOO_ERROR, FORMAT, TTL.hidden(),
    SEED, ITEM_COUNT,
];

pub const COMMANDS: &[Command] = &[
    command!(c"cf.info", 2, Read, FAST | FAST_ACL => info;
        c"Gives a filter's size, counts and parameters"; PER_LAYER; &[KEY]),
    command!(c"cf.debug", 2, Read, FAST => debug;
        c"Describes a filter in one line"; CONSTANT; &[KEY]),
    command!(c"cf.stats", -2, Read, NO_FLAGS => stats;
        c"Gives a filter's parameters and health"; PER_LAYER; STATS),
    command!(c"cf.estimate", -2, None, FAST | FAST_ACL => estimate;
        c"Gives the size that a filter would have, without making it"; PER_LAYER; ESTIMATE),
];

fn info(call: &Call<'_>, keys: &mut Keys) -> Result {
    let filter: &CuckooFilter = existing(call, keys)?.even_unfinished();
    let settings = filter.settings();
    let fields = [
        (c"Size", Count(filter.bytes())),
        (c"Number of buckets", Count(filter.buckets())),
        (c"Number of filters", Count(filter.layer_count() as u64)),
        (c"Number of items inserted", Count(filter.items())),
        (c"Number of items deleted", Count(filter.deletes())),
        (c"Bucket size", Count(settings.bucket_size.into())),
        (c"Expansion rate", Count(settings.expansion.into())),
        (c"Max iterations", Count(settings.max_iterations.into())),
    ];
    reply_map(call, &fields);
    Ok(())
}

fn debug(call: &Call<'_>, keys: &mut Keys) -> Result {
    let filter: &CuckooFilter = existing(call, keys)?.even_unfinished();
    let (settings, buckets, layers) = (filter.settings(), filter.buckets(), filter.layer_count());
    let (items, deletes) = (filter.items(), filter.deletes());
    let mut text = format!(
        "bktsize:{} buckets:{buckets} items:{items} deletes:{deletes} filters:{layers} max_iterations:{} expansion:{}",
        settings.bucket_size, settings.max_iterations, settings.expansion
    );
    if let Some(rate) = filter.requested_rate() {
        text += &format!(" format:native error_rate:{rate:?}");
    }
    call.reply_bytes(text.as_bytes());
    Ok(())
}

fn stats(call: &Call<'_>, keys: &mut Keys) -> Result {
    let wants_layers = wants_layers(call)?;
    let value = existing::<CuckooFilter>(call, keys)?;
    let filter = value.even_unfinished();
    if wants_layers {
        reply_layers(call, filter);
        return Ok(());
    }
    let (stats, settings) = (filter.stats(), filter.settings());
    let fields = [
        (c"format", Text(format_name(filter.format()))),
        (c"kind", Text("cuckoo")),
        (
            c"error_rate",
            filter.requested_rate().map_or(Field::Absent, Real),
        ),
        (c"initial_capacity", Count(stats.initial_capacity)),
        (c"expansion", Count(settings.expansion.into())),
        (c"bucket_size", Count(settings.bucket_size.into())),
        (c"max_iterations", Count(settings.max_iterations.into())),
        (c"seeded", Flag(stats.seeded)),
        (c"estimated_error_rate", Real(stats.estimated_error_rate)),
        (c"items", Count(stats.items)),
        (c"capacity", Count(stats.capacity)),
        (c"layers", Count(stats.layers)),
        (c"sparse", Flag(stats.sparse)),
        (c"bytes", Count(stats.bytes)),
        (
            c"bits_per_item",
            Field::bits_per_item(stats.bytes, stats.items),
        ),
        (
            c"next_layer_bytes",
            Field::count_if_any(stats.next_layer_bytes),
        ),
        (c"stashed", Count(stats.stashed)),
        (c"repeated", Count(stats.repeated)),
        (c"loading", Flag(value.finished().is_none())),
    ];
    reply_map(call, &fields);
    Ok(())
}

fn reply_layers(call: &Call<'_>, filter: &CuckooFilter) {
    let layers = filter.layer_stats();
    call.reply_array(layers.len());
    for layer in layers {
        let fields = [
            (c"capacity", Count(layer.capacity)),
            (c"items", Count(layer.items)),
            (c"bytes", Count(layer.bytes)),
            (c"fingerprint_bits", Count(layer.fingerprint_bits.into())),
            (c"estimated_error_rate", Real(layer.estimated_error_rate)),
        ];
        reply_map(call, &fields);
    }
}

fn estimate(call: &Call<'_>, _: &mut Keys) -> Result {
    let (options, _) = syntax::parse(ESTIMATE, &call.args[1..])?;
    let asked = &options.creation;
    create::check_capacity(call, asked, "2 * BUCKETSIZE")?;
    let items = options.item_count.or(asked.capacity).unwrap_or(0);
    let forecast = create::builder(asked, create::format(asked, false)).forecast(items);
    let forecast = forecast
        .map_err(|error| growth_error(error).unwrap_or_else(|| create::build_error(call, error)))?;
    let fields = [
        (c"bytes", Count(forecast.bytes)),
        (c"layers", Count(forecast.layers)),
        (c"fingerprint_bits", Counts(&forecast.fingerprint_bits)),
    ];
    reply_map(call, &fields);
    Ok(())
}
