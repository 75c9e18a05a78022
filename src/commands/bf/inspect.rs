//! `BF.INFO`, `BF.CARD`, `BF.DEBUG`, `BF.STATS` and `BF.ESTIMATE`.

use stackbloom_core::store::Filter;
use stackbloom_core::{BloomFilter, Kind};

use super::create;
use crate::commands::creation::growth_error;
use crate::commands::fields::Field::{self, Count, Counts, Flag, Real, Text};
use crate::commands::fields::{STATS, optional_word, reply_map, wants_layers};
use crate::commands::lookup::existing;
use crate::commands::table::{Command, PER_LAYER, command};
use crate::error::Result;
use crate::host::{Call, DONT_CACHE, FAST, FAST_ACL, Keys, format_general};
use crate::syntax::elements::*;
use crate::syntax::{self, Element};
use crate::types::FilterValue;
use crate::words::format_name;

type Value = FilterValue<BloomFilter>;

const INFO_FIELDS: &[Element] = &[
    Element::word(c"capacity", c"CAPACITY"),
    Element::word(c"size", c"SIZE"),
    Element::word(c"filters", c"FILTERS"),
    Element::word(c"items", c"ITEMS"),
    Element::word(c"expansion", c"EXPANSION"),
    Element::word(c"error", c"ERROR"),
    Element::word(c"format", c"FORMAT"),
];
#[rustfmt::skip]
const ESTIMATE: &[Element] = &[
    RATE, SIZE, EXPANSION, NONSCALING, FORMAT, TTL.hidden(), SEED, COUNTING, WINDOW, NORENEW,
    ITEM_COUNT,
];

// A window's expiries invalidate clients' caches, but what it will allocate next changes with every
// generation. So only `BF.STATS` must not be cached.
pub const COMMANDS: &[Command] = &[
    command!(c"bf.info", -2, Read, FAST | FAST_ACL => info;
        c"Gives a filter's capacity, size and counts"; PER_LAYER;
        &[KEY, Element::one_of(c"field", INFO_FIELDS).optional()]),
    command!(c"bf.card", 2, Read, FAST | FAST_ACL => card;
        c"Gives the number of items that a filter has counted"; PER_LAYER; &[KEY]),
    command!(c"bf.debug", 2, Read, FAST => debug;
        c"Describes each layer of a filter"; PER_LAYER; &[KEY]),
    command!(c"bf.stats", -2, Read, DONT_CACHE => stats;
        c"Gives a filter's parameters and health"; PER_LAYER; STATS),
    command!(c"bf.estimate", -3, None, FAST | FAST_ACL => estimate;
        c"Gives the size that a filter would have, without making it"; PER_LAYER; ESTIMATE),
];

fn info(call: &Call<'_>, keys: &mut Keys) -> Result {
    /// Some clients fail on a sixth field, so the others are given only by name.
    const PLAIN_FIELDS: usize = 5;
    let word = optional_word(call)?;
    let value: &Value = existing(call, keys)?;
    let filter = value.even_unfinished();
    let (totals, parameters) = (filter.totals(value.now_ms()), filter.parameters());
    let fields = [
        (c"Capacity", Count(totals.capacity)),
        (c"Size", Count(totals.bytes)),
        (c"Number of filters", Count(totals.layers)),
        (c"Number of items inserted", Count(totals.items)),
        (c"Expansion rate", Field::count_if_any(parameters.expansion)),
        (c"Error rate", Real(parameters.rate)),
        (c"Format", Text(format_name(filter.format()))),
    ];
    let Some(word) = word else {
        reply_map(call, &fields[..PLAIN_FIELDS]);
        return Ok(());
    };
    let is_named = |field: &Element| {
        field
            .token
            .is_some_and(|it| it.to_bytes().eq_ignore_ascii_case(word))
    };
    let index = INFO_FIELDS
        .iter()
        .position(is_named)
        .ok_or(c"Invalid information value")?;
    if call.is_resp3() {
        reply_map(call, &fields[index..=index]);
    } else {
        call.reply_array(1);
        fields[index].1.reply(call);
    }
    Ok(())
}

fn card(call: &Call<'_>, keys: &mut Keys) -> Result {
    let value = keys.read::<Value>(call.key())?;
    call.reply_count(value.map_or(0, |value| {
        value.even_unfinished().totals(value.now_ms()).items
    }));
    Ok(())
}

fn debug(call: &Call<'_>, keys: &mut Keys) -> Result {
    let value: &Value = existing(call, keys)?;
    let filter = value.even_unfinished();
    let layers = filter.layers(value.now_ms());
    call.reply_array(1 + layers.len());
    let items: u64 = layers.iter().map(|layer| layer.items).sum();
    call.reply_bytes(format!("size:{items}").as_bytes());
    for layer in layers {
        let (bytes, bits, ratio) = (layer.bytes, 8 * layer.bytes, format_general(layer.rate));
        let (hashes, capacity, items) = (layer.hashes, layer.capacity, layer.items);
        let hash_bits = filter.hash_bits(&layer);
        let line = format!(
            "bytes:{bytes} bits:{bits} hashes:{hashes} hashwidth:{hash_bits} capacity:{capacity} size:{items} ratio:{ratio}"
        );
        call.reply_bytes(line.as_bytes());
    }
    Ok(())
}

fn stats(call: &Call<'_>, keys: &mut Keys) -> Result {
    let wants_layers = wants_layers(call)?;
    let value: &Value = existing(call, keys)?;
    match wants_layers {
        true => reply_layers(call, value),
        false => reply_stats(call, value),
    }
    Ok(())
}

fn reply_stats(call: &Call<'_>, value: &Value) {
    let filter = value.even_unfinished();
    let now_ms = value.now_ms();
    let (totals, parameters) = (filter.totals(now_ms), filter.parameters());
    let (kind, window) = match filter.kind() {
        Kind::Plain => ("plain", None),
        Kind::Counting => ("counting", None),
        Kind::Window(window) => ("window", Some(window)),
    };
    let error_rate = filter.error_rate(now_ms);
    let fields = [
        (c"format", Text(format_name(filter.format()))),
        (c"kind", Text(kind)),
        (c"error_rate", Real(parameters.rate)),
        (c"initial_capacity", Count(parameters.capacity)),
        (c"expansion", Count(parameters.expansion.unwrap_or(0))),
        (
            c"window",
            Field::count_if_any(window.map(|window| window.ms)),
        ),
        (
            c"renew",
            window.map_or(Field::Absent, |window| Flag(window.renew)),
        ),
        (c"seeded", Flag(parameters.seeded)),
        (c"estimated_error_rate", Real(error_rate)),
        (c"items", Count(totals.items)),
        (c"capacity", Count(totals.capacity)),
        (c"layers", Count(totals.layers)),
        (c"sparse", Flag(filter.is_sparse())),
        (c"bytes", Count(totals.bytes)),
        (
            c"bits_per_item",
            Field::bits_per_item(totals.bytes, totals.items),
        ),
        (
            c"next_layer_bytes",
            Field::count_if_any(filter.next_layer_bytes(now_ms)),
        ),
        (c"loading", Flag(value.finished().is_none())),
    ];
    reply_map(call, &fields);
}

fn reply_layers(call: &Call<'_>, value: &Value) {
    let filter = value.even_unfinished();
    let now_ms = value.now_ms();
    let layers = filter.layers(now_ms);
    call.reply_array(layers.len());
    for (layer, error_rate) in layers.iter().zip(filter.layer_error_rates(now_ms)) {
        let fields = [
            (c"capacity", Count(layer.capacity)),
            (c"items", Count(layer.items)),
            (c"bytes", Count(layer.bytes)),
            (c"hashes", Count(layer.hashes.into())),
            (c"probes", Count(layer.probes.into())),
            (c"error_rate", Real(layer.rate)),
            (c"estimated_error_rate", Real(error_rate)),
        ];
        reply_map(call, &fields);
    }
}

fn estimate(call: &Call<'_>, _: &mut Keys) -> Result {
    let (options, _) = syntax::parse(ESTIMATE, &call.args[1..])?;
    let (asked, format) = (&options.creation, create::format(&options.creation, false));
    create::check_scaling(asked, format)?;
    let items = options.item_count.or(asked.capacity).unwrap_or(0);
    let forecast = create::builder(asked, format)?
        .forecast(items)
        .map_err(|error| growth_error(error).unwrap_or_else(|| create::build_error(call, error)))?;
    let fields = [
        (c"bytes", Count(forecast.bytes)),
        (c"layers", Count(forecast.hashes.len() as u64)),
        (c"hashes", Counts(&forecast.hashes)),
    ];
    reply_map(call, &fields);
    Ok(())
}
