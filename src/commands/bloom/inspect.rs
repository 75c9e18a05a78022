//! `BF.INFO`, `BF.CARD`, `BF.DEBUG`, `BF.STATS` and `BF.ESTIMATE`.

use super::create;
use crate::commands::config;
use crate::commands::effects::key;
use crate::commands::error::{Error, Result, quoted};
use crate::commands::fields::Field::{self, Count, Counts, Flag, Real, Text};
use crate::commands::fields::reply_map;
use crate::commands::lookup::{existing, now_for};
use crate::commands::options::{Options, Verb, format_name, is};
use crate::host::{Call, Keys, format_general};
use stackbloom_core::base::{Filter, Hasher, Refusal};
use stackbloom_core::bloom::{Bloom, Kind};

/// The one word that may follow the key.
fn optional_word<'a>(call: &Call<'a>) -> Result<Option<&'a [u8]>> {
    match &call.args[2..] {
        [] => Ok(None),
        [word] => Ok(Some(word.as_ref())),
        _ => Err(Error::Arity),
    }
}

pub fn info(call: &Call<'_>, keys: &mut Keys) -> Result {
    /// Some clients fail on a sixth field, so the others are given only by name.
    const PLAIN_FIELDS: usize = 5;
    const WORDS: [&str; 7] = [
        "CAPACITY",
        "SIZE",
        "FILTERS",
        "ITEMS",
        "EXPANSION",
        "ERROR",
        "FORMAT",
    ];
    let word = optional_word(call)?;
    let filter: &Bloom = existing(call, keys)?;
    let (totals, parameters) = (filter.totals(now_for(filter)), filter.parameters());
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
    let index = WORDS
        .iter()
        .position(|name| is(word, name))
        .ok_or(c"Invalid information value")?;
    if call.is_resp3() {
        reply_map(call, &fields[index..=index]);
    } else {
        call.reply_array(1);
        fields[index].1.reply(call);
    }
    Ok(())
}

pub fn card(call: &Call<'_>, keys: &mut Keys) -> Result {
    let filter = keys.read::<Bloom>(key(call))?;
    call.reply_count(filter.map_or(0, |filter| filter.totals(now_for(filter)).items));
    Ok(())
}

pub fn debug(call: &Call<'_>, keys: &mut Keys) -> Result {
    let filter: &Bloom = existing(call, keys)?;
    let layers = filter.layers(now_for(filter));
    let whole_hash_bits = match filter.hasher() {
        Hasher::Xxh3 { .. } => 128,
        Hasher::MurmurPair32 => 32,
        _ => 64,
    };
    call.reply_array(1 + layers.len());
    let items: u64 = layers.iter().map(|layer| layer.items).sum();
    call.reply_bytes(format!("size:{items}").as_bytes());
    for layer in layers {
        let (bytes, bits, ratio) = (layer.bytes, 8 * layer.bytes, format_general(layer.rate));
        let (hashes, capacity, items) = (layer.hashes, layer.capacity, layer.items);
        let hash_bits = layer.key.map_or(whole_hash_bits, |key| 8 * key as u32);
        let line = format!(
            "bytes:{bytes} bits:{bits} hashes:{hashes} hashwidth:{hash_bits} capacity:{capacity} size:{items} ratio:{ratio}"
        );
        call.reply_bytes(line.as_bytes());
    }
    Ok(())
}

pub fn stats(call: &Call<'_>, keys: &mut Keys) -> Result {
    let word = optional_word(call)?;
    if let Some(word) = word.filter(|word| !is(word, "LAYERS")) {
        return Err(Error::made(format!("ERR unknown option {}", quoted(word))));
    }
    let filter: &Bloom = existing(call, keys)?;
    match word {
        Some(_) => reply_layers(call, filter),
        None => reply_stats(call, filter),
    }
    Ok(())
}

fn reply_stats(call: &Call<'_>, filter: &Bloom) {
    let now_ms = now_for(filter);
    let (totals, parameters) = (filter.totals(now_ms), filter.parameters());
    let (kind, window) = match filter.kind() {
        Kind::Plain => ("plain", None),
        Kind::Counting => ("counting", None),
        Kind::Window(window) => ("window", Some(window)),
    };
    let error_rate = filter.error_rate(now_ms);
    let bits_per_item = (totals.items > 0).then(|| 8.0 * totals.bytes as f64 / totals.items as f64);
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
        (
            c"seeded",
            Flag(filter.spec().is_some_and(|spec| spec.seed != 0)),
        ),
        (c"estimated_error_rate", Real(error_rate)),
        (c"items", Count(totals.items)),
        (c"capacity", Count(totals.capacity)),
        (c"layers", Count(totals.layers)),
        (c"sparse", Flag(filter.body().is_none())),
        (c"bytes", Count(totals.bytes)),
        (c"bits_per_item", bits_per_item.map_or(Field::Absent, Real)),
        (
            c"next_layer_bytes",
            Field::count_if_any(filter.next_layer_bytes(now_ms)),
        ),
        (c"loading", Flag(filter.gaps().is_some())),
    ];
    reply_map(call, &fields);
}

fn reply_layers(call: &Call<'_>, filter: &Bloom) {
    let now_ms = now_for(filter);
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

pub fn estimate(call: &Call<'_>, _: &mut Keys) -> Result {
    let (options, _) = Options::parse(Verb::Estimate, &call.args[1..])?;
    let format = config::format_for(&options, false);
    create::check_scaling(&options, format)?;
    let blueprint = create::blueprint(&options, format)?;
    let items = options.item_count.or(options.capacity).unwrap_or(0);
    let forecast = blueprint.forecast(items).map_err(|refusal| match refusal {
        Refusal::Full => c"ERR such a filter does not grow, so ITEMS can't pass its capacity",
        _ => c"ERR such a filter can't grow to that many ITEMS",
    })?;
    let fields = [
        (c"bytes", Count(forecast.bytes)),
        (c"layers", Count(forecast.hashes.len() as u64)),
        (c"hashes", Counts(&forecast.hashes)),
    ];
    reply_map(call, &fields);
    Ok(())
}
