//! `stackbloom copy`.

use std::collections::hash_map::{self, HashMap};

use anyhow::{Context, Error, Result, anyhow, ensure};
use clap::Args;
use indicatif::ProgressBar;
use redis::Value;
use stackbloom_core::file::FilterType;

use super::target::{Destination, Matching, Pair, shown};
use crate::interrupt;
use crate::output::{self, counted, note, size, text};
use crate::server::{Access, ConnectionOptions, Request, Scan, Server, reply};
use crate::transfer::listing::{Entry, Listing};
use crate::transfer::namesakes::Namesakes;
use crate::transfer::staging::Staging;
use crate::transfer::{dump, payload};

const EXAMPLES: &str = "\
Examples:
  stackbloom copy -u redis://old-host --to redis://new-host
  stackbloom copy -u redis://old-host/3 --to redis://cluster-node --match 'ads:*' --replace";

const EXISTS: &str = "it exists on the target. Give --replace to overwrite it";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Copy {
    #[command(flatten)]
    destination: Destination,

    #[command(flatten)]
    matching: Matching,

    /// Overwrite keys that exist on the target
    #[arg(long)]
    replace: bool,
}

/// A copy under way. A key that fails is named, and the rest go on.
struct Copying {
    target: Server,
    replace: bool,
    database: i64,
    bar: ProgressBar,
    copied: u64,
    failed: u64,
}

impl Copy {
    pub fn run(self, connection: &ConnectionOptions) -> Result<()> {
        let Pair {
            mut source,
            target,
            databases,
        } = self.destination.connect(connection)?;
        interrupt::defer()?;
        let mut copying = Copying {
            target,
            replace: self.replace,
            database: 0,
            bar: output::progress(None),
            copied: 0,
            failed: 0,
        };
        let scan = Scan {
            database: databases.map(|(from, _)| from),
            ..self.matching.scan()
        };
        let mut namesakes = HashMap::new();
        let scanned = scan.run(&mut source, |source, page| {
            let listing = Listing::of(source, page.keys)?;
            copying.database = page.database;
            if listing.small.is_empty() && listing.large.is_empty() {
                return Ok(());
            }
            let into = databases.map_or(page.database, |(_, to)| to);
            copying.select(into)?;
            let namesakes = match namesakes.entry(into) {
                hash_map::Entry::Occupied(known) => known.into_mut(),
                hash_map::Entry::Vacant(new) => {
                    new.insert(Namesakes::new(&mut copying.target, into)?)
                }
            };
            copying.copy_page(source, listing, namesakes)
        });
        let (copied, bytes) = (counted(copying.copied, "key"), size(copying.bar.position()));
        copying.bar.finish_and_clear();
        note(format_args!("Copied {copied}: {bytes}."));
        scanned?;
        ensure!(
            copying.failed == 0,
            "could not copy {}",
            counted(copying.failed, "key")
        );
        Ok(())
    }
}

/// A reply of `PTTL` as a time to live. A key at its last moment keeps one, and so does one that
/// has just expired.
fn time_to_live(reply: Value) -> Result<Option<u64>> {
    let ms: i64 = reply::parse(reply)?;
    Ok((ms != -1).then_some(ms.max(1) as u64))
}

impl Copying {
    fn select(&mut self, into: i64) -> Result<()> {
        self.target.select(into);
        self.target.info(0, "server").with_context(|| {
            format!(
                "can't use database {into} of the target. To copy one database into another, \
                 name both in the URLs, as in redis://host/{}",
                self.database
            )
        })?;
        Ok(())
    }

    fn copy_page(
        &mut self,
        source: &mut Server,
        mut listing: Listing,
        namesakes: &mut Namesakes,
    ) -> Result<()> {
        let small = listing.small.iter().flatten().map(|entry| &entry.key);
        let large = listing.large.iter().map(|(key, _)| key);
        namesakes.find(source, &mut self.target, small.chain(large))?;
        for group in &mut listing.small {
            group.retain(|entry| self.admit(&entry.key, namesakes));
        }
        listing.large.retain(|(key, _)| self.admit(key, namesakes));
        for group in &listing.small {
            interrupt::check()?;
            self.copy_payloads(source, group, namesakes)?;
        }
        for (key, filter_type) in &listing.large {
            let outcome = dump::with_retries(|| self.copy_chunks(source, *filter_type, key));
            interrupt::check()?;
            let outcome = outcome.and_then(|()| namesakes.replace(&mut self.target, key));
            self.record(key, outcome);
        }
        Ok(())
    }

    /// Whether to copy the key. If not, it is recorded as a failure.
    fn admit(&mut self, key: &[u8], namesakes: &Namesakes) -> bool {
        let Some(other) = namesakes.of(key).filter(|_| !self.replace) else {
            return true;
        };
        let error = anyhow!(
            "the target has a filter of the same name, in {}. Give --replace to delete that one",
            text(other)
        );
        self.record(key, Err(error));
        false
    }

    fn record(&mut self, key: &[u8], outcome: Result<(), Error>) {
        match outcome {
            Ok(()) => self.copied += 1,
            Err(error) => {
                self.failed += 1;
                let key = shown(self.database, key);
                self.bar
                    .suspend(|| note(format_args!("Not copied: {key}: {error:#}")));
            }
        }
    }

    fn copy_payloads(
        &mut self,
        source: &mut Server,
        entries: &[Entry],
        namesakes: &mut Namesakes,
    ) -> Result<()> {
        let payloads = source.read_each("DUMP", entries)?;
        let ttls = source.read_each("PTTL", entries)?;
        let (mut keys, mut requests) = (Vec::new(), Vec::new());
        for ((Entry { key, .. }, payload), ttl) in entries.iter().zip(payloads).zip(ttls) {
            // A key that has gone since the scan has no payload.
            let Some(mut payload) = reply::parse::<Option<Vec<u8>>>(payload)? else {
                continue;
            };
            payload::make_portable(&mut payload);
            self.bar.inc(payload.len() as u64);
            let (ttl, replace) = (time_to_live(ttl)?, self.replace.then_some("REPLACE"));
            requests.push(Request::new(
                "RESTORE",
                key,
                (ttl.unwrap_or(0), payload, replace),
            ));
            keys.push(key);
        }
        let access = match self.replace {
            true => Access::RepeatableWrite,
            false => Access::Write,
        };
        for (key, reply) in keys
            .into_iter()
            .zip(self.target.call_all(access, requests)?)
        {
            let outcome = match reply::is_error(&reply, "BUSYKEY") {
                true => Err(anyhow!(EXISTS)),
                false => reply::parse::<Value>(reply).map(drop),
            };
            let outcome = outcome.and_then(|()| namesakes.replace(&mut self.target, key));
            self.record(key, outcome);
        }
        Ok(())
    }

    fn copy_chunks(&mut self, source: &mut Server, of: FilterType, key: &[u8]) -> Result<()> {
        let exists: bool = self.target.call(Access::Read, Request::of("EXISTS", key))?;
        ensure!(self.replace || !exists, EXISTS);
        let mut staging = Staging::new(&mut self.target, of);
        dump::for_each_chunk(source, of, key, |iterator, data| {
            self.bar.inc(data.len() as u64);
            staging.load(key, iterator, data)
        })?;
        let ttl = time_to_live(source.call(Access::Read, Request::of("PTTL", key))?)?;
        staging.finish(ttl, self.replace)
    }
}
