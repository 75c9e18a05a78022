//! `stackbloom migrate verify`: whether two servers hold the same filters and sketches.

use anyhow::Result;
use indicatif::HumanCount;
use stackbloom_core::file::FilterType;

use crate::commands::target::{Pair, shown};
use crate::filter::types::ValueType;
use crate::output::{self, counted, note};
use crate::server::{Scan, Server, reply};
use crate::transfer::listing::{Entry, Listing, type_names};
use crate::transfer::{contents, dump};

#[derive(Default)]
struct Verdicts {
    database: i64,
    same: u64,
    other: u64,
}

impl Verdicts {
    /// Counts a key, and names it if it has a fault.
    fn record(&mut self, key: &[u8], fault: Option<&str>) -> Result<()> {
        let Some(fault) = fault else {
            self.same += 1;
            return Ok(());
        };
        self.other += 1;
        output::print(format!("{fault}: {}\n", shown(self.database, key)))
    }
}

const MISSING: &str = "missing";
const DIFFERENT: &str = "different";

pub fn run(pair: Pair, scan: Scan<'_>) -> Result<bool> {
    let Pair {
        mut source,
        mut target,
        databases,
    } = pair;
    let (from, to) = databases.unzip();
    let mut verdicts = Verdicts::default();
    Scan {
        database: from,
        ..scan
    }
    .run(&mut source, |source, page| {
        verdicts.database = page.database;
        target.select(to.unwrap_or(page.database));
        let listing = Listing::of(source, page.keys)?;
        for group in &listing.small {
            compare_payloads([source, &mut target], group, &mut verdicts)?;
        }
        for (key, filter_type) in &listing.large {
            verdicts.record(
                key,
                compare_chunks([source, &mut target], *filter_type, key)?,
            )?;
        }
        Ok(())
    })?;
    Scan {
        database: to,
        ..scan
    }
    .run(&mut target, |target, page| {
        verdicts.database = page.database;
        source.select(from.unwrap_or(page.database));
        let keys = module_keys(target, page.keys)?;
        for (key, name) in keys.iter().zip(type_names(&mut source, &keys)?) {
            if ValueType::named(&name).is_none() {
                verdicts.record(key, Some("only on the target"))?;
            }
        }
        Ok(())
    })?;
    let Verdicts { same, other, .. } = verdicts;
    let keys = counted(same + other, "key");
    note(format_args!(
        "Compared {keys}: {} the same.",
        HumanCount(same)
    ));
    Ok(other == 0)
}

fn module_keys(server: &mut Server, keys: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
    let names = type_names(server, &keys)?;
    let ours = (keys.into_iter().zip(names)).filter(|(_, name)| ValueType::named(name).is_some());
    Ok(ours.map(|(key, _)| key).collect())
}

fn compare_payloads(
    [source, target]: [&mut Server; 2],
    entries: &[Entry],
    verdicts: &mut Verdicts,
) -> Result<()> {
    let mut comparable = Vec::new();
    for (entry, name) in entries.iter().zip(type_names(target, entries)?) {
        match &*name {
            "none" => verdicts.record(&entry.key, Some(MISSING))?,
            name if name == entry.value_type.name() => comparable.push(entry),
            _ => verdicts.record(&entry.key, Some(DIFFERENT))?,
        }
    }
    let payloads = source.read_each("DUMP", &comparable)?.into_iter();
    let payloads = payloads.zip(target.read_each("DUMP", &comparable)?);
    for (entry, (one, other)) in comparable.into_iter().zip(payloads) {
        let digest = |reply| {
            let payload = reply::parse::<Option<Vec<u8>>>(reply)?;
            anyhow::Ok(payload.map(|payload| contents::of_payload(entry.value_type, &payload)))
        };
        let fault = match (digest(one)?, digest(other)?) {
            // It has gone from the source since the scan.
            (None, _) => continue,
            (_, None) => Some(MISSING),
            (Some(Ok(one)), Some(Ok(other))) => (one != other).then_some(DIFFERENT),
            _ => Some("unreadable"),
        };
        verdicts.record(&entry.key, fault)?;
    }
    Ok(())
}

fn compare_chunks(
    [source, target]: [&mut Server; 2],
    filter_type: FilterType,
    key: &[u8],
) -> Result<Option<&'static str>> {
    let name = type_names(target, &[key])?.remove(0);
    if name != ValueType::Filter(filter_type).name() {
        return Ok(Some(if name == "none" { MISSING } else { DIFFERENT }));
    }
    let digest = |server: &mut Server| {
        let digest = dump::with_retries(|| contents::of_chunks(server, filter_type, key));
        digest.inspect_err(|error| note(format_args!("{}: {error:#}", output::text(key))))
    };
    Ok(match (digest(source), digest(target)) {
        (Ok(one), Ok(other)) => (one != other).then_some(DIFFERENT),
        _ => Some("unreadable"),
    })
}
