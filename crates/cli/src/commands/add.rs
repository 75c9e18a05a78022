//! `stackbloom add`.

use std::path::Path;

use anyhow::{Context, Error, Result, anyhow, ensure};
use clap::Args;
use indicatif::HumanCount;
use redis::Value;
use stackbloom_core::file::{FilterFile, FilterType};
use stackbloom_core::store::{Storable, Unlimited};
use stackbloom_core::{BloomFilter, CuckooFilter};

use super::target::{Location, Target};
use crate::filter::creation::Creation;
use crate::filter::file::{self, NewFile};
use crate::filter::keys::{Located, keys_in_use, keys_of};
use crate::filter::stats::{Described, Stats};
use crate::filter::types::command;
use crate::input::{Input, InputOptions, Place};
use crate::interrupt;
use crate::output::{counted, note};
use crate::server::reply::Refused;
use crate::server::{Access, ConnectionOptions, Request, Restarted, Server, reply};
use crate::sieve::{Run, count_items, local, remote};

/// A filter costs what it holds until it is about this large, so a smaller one would save nothing.
const LEAST_CAPACITY: u64 = 1000;

/// For input whose size is unknown. Growing from here to a billion items takes ten layers.
const STREAM_CAPACITY: u64 = 1_000_000;

const EXAMPLES: &str = "\
Examples:
  stackbloom add -k seen --error 0.1% urls.txt.gz
  tail -f access.log | cut -d ' ' -f 1 | stackbloom add -k visitors --new
  stackbloom add -k seen --parts 48 --capacity 5e9 crawl/*.zst
  stackbloom add -f blocked.sbf --column email blocked.csv";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Add {
    #[command(flatten)]
    target: Target,

    /// Print the lines that were new. A cuckoo filter then skips the items that it may have
    #[arg(long)]
    new: bool,

    /// Fail if the filter is missing, instead of making it
    #[arg(long)]
    nocreate: bool,

    #[command(flatten)]
    input: InputOptions,

    #[command(flatten)]
    creation: Creation,
}

impl Add {
    pub fn run(self, connection: &ConnectionOptions) -> Result<()> {
        let input = Input::new(self.input.clone())?;
        let mut run = Run::adding(input.clone(), self.new);
        let stats = match self.target.location() {
            Location::Key(key) => {
                let mut server = Server::connect(connection.address()?)?;
                self.add_on_server(&mut run, &input, &mut server, key)?
            }
            Location::File(path) => self.add_in_file(&mut run, &input, path)?,
        };
        // Without --new, a cuckoo filter takes every item, and does not tell which it had.
        let new = match stats.kind == "cuckoo" && !self.new {
            true => String::new(),
            false => format!(": {} new", HumanCount(run.yes)),
        };
        note(format_args!(
            "Added {}{new}.{}",
            run.effort(),
            run.remarks()
        ));
        Ok(())
    }

    /// The capacity of a filter that is to be made. Counting also finds any fault of the input
    /// while nothing has changed yet.
    fn capacity(&self, input: &Input) -> Result<u64> {
        let name = self.target.name();
        ensure!(
            self.input.from_line == 1,
            "there is no filter {name}, and a new one would lack the lines before --from-line. \
             Check the name, or start again from the first line"
        );
        ensure!(
            !self.nocreate,
            "there is no filter {name}, and --nocreate was given"
        );
        let capacity = match (self.creation.capacity, input.bytes()) {
            (Some(capacity), _) => capacity,
            (None, Some(_)) => count_items(input)?.max(LEAST_CAPACITY),
            (None, None) => STREAM_CAPACITY,
        };
        note(format_args!(
            "Making {name} for {}.",
            counted(capacity, "item")
        ));
        Ok(capacity)
    }

    fn add_on_server(
        &self,
        run: &mut Run,
        input: &Input,
        server: &mut Server,
        key: &[u8],
    ) -> Result<Stats> {
        let found = self.find(server, key)?;
        let (existed, name) = (found.is_some(), self.target.name());
        let filter = match found {
            Some(filter) => filter,
            None => self.reserve(input, server, key)?,
        };
        interrupt::defer()?;
        let request = Request::of(
            &command(filter.contents.filter_type, "STATS"),
            &filter.keys[0],
        );
        let stats = Stats::from_reply(server.call(Access::Read, request)?)?;
        if existed {
            self.creation
                .check_against(&name, filter.contents, &stats)?;
        }
        let detours = server.detours();
        let added = remote::add(run, server, &filter, &stats, self.new);
        added.map_err(|error| match &run.stopped_at {
            Some(place) => with_advice(error, &name, place, server.detours() != detours),
            None => error,
        })?;
        Ok(stats)
    }

    /// The filter, or `None` if it is yet to be made, in whole or in part.
    fn find(&self, server: &mut Server, name: &[u8]) -> Result<Option<Located>> {
        let parts = self.creation.parts;
        match Located::find(server, name, parts) {
            Err(_) if parts.is_some() && self.is_half_made(server, name)? => Ok(None),
            // Another run may have made the other parts meanwhile.
            Err(_) if parts.is_some() => Located::find(server, name, parts),
            found => found,
        }
    }

    /// Whether the name stands only for the parts that were asked for, and none has an item yet.
    /// So it is while another run makes them, or after one was interrupted at that.
    fn is_half_made(&self, server: &mut Server, name: &[u8]) -> Result<bool> {
        let contents = self.creation.contents();
        let keys = keys_of(name, contents.parts);
        let in_use = keys_in_use(server, name)?;
        let mut replies = server.read_each(&command(contents.filter_type, "STATS"), &keys)?;
        replies.retain(|reply| !reply::is_error(reply, "not found"));
        let is_partial = (1..keys.len()).contains(&replies.len());
        let is_empty =
            |reply| Stats::from_reply(reply).is_ok_and(|it| it.items == 0 && !it.loading);
        Ok(
            is_partial
                && (in_use.is_empty() || in_use == keys)
                && replies.into_iter().all(is_empty),
        )
    }

    /// Makes all of a filter's keys, or none.
    fn reserve(&self, input: &Input, server: &mut Server, name: &[u8]) -> Result<Located> {
        let contents = self.creation.contents();
        let keys = keys_of(name, contents.parts);
        // RedisBloom would make the filter, and then fail at the first bulk command.
        let probe = Request::of(&command(contents.filter_type, "STATS"), &keys[0]);
        let probed = server.call_all(Access::Read, vec![probe])?.remove(0);
        if !reply::is_gone(&probed) {
            reply::parse::<Value>(probed)?;
        }
        let capacity = self.capacity(input)?;
        let requests = Vec::from_iter(keys.iter().map(|key| self.creation.reserve(key, capacity)));
        let (mut made, mut failure) = (Vec::new(), None);
        for (key, reply) in keys.iter().zip(server.call_all(Access::Write, requests)?) {
            // Another run has made it since this one looked.
            if !reply::is_error(&reply, "item exists") {
                match reply::parse::<Value>(reply) {
                    Ok(_) => made.push(Request::of("UNLINK", key)),
                    Err(error) => failure = Some(error),
                }
            }
        }
        let Some(error) = failure else {
            return Ok(Located { contents, keys });
        };
        server.call_all(Access::RepeatableWrite, made)?;
        Err(error.context("can't make the filter"))
    }

    fn add_in_file(&self, run: &mut Run, input: &Input, path: &Path) -> Result<Stats> {
        let lock = path.exists().then(|| file::lock(path)).transpose()?;
        let reader = lock.as_ref().map(|_| file::open(path)).transpose()?;
        let contents = (reader.as_ref()).map_or(self.creation.contents(), file::Reader::contents);
        let task = FileTask {
            add: self,
            run,
            input,
            path,
            reader,
        };
        match contents.filter_type {
            FilterType::Bloom => task.run(Creation::bloom, |filter: &mut BloomFilter, now_ms| {
                filter.expire(now_ms);
            }),
            FilterType::Cuckoo => task.run(Creation::cuckoo, |_: &mut CuckooFilter, _| {}),
        }
    }
}

/// Adds what to do next to the error that stopped an add on a server.
fn with_advice(error: Error, name: &str, place: &Place, may_have_restarted: bool) -> Error {
    if error.is::<Restarted>() {
        return error;
    }
    if error.is::<remote::Gone>() {
        return anyhow!("{error:#}\nThe earlier lines went with it. Start again from the first.");
    }
    if error.downcast_ref().is_some_and(Refused::is_full) {
        return anyhow!(
            "{error:#}\nStopped at {place}. Start again from the first line, with the new filter."
        );
    }
    let condition = match may_have_restarted {
        true => {
            "If a server has restarted, and no replica took its place, it may have lost lines: \
             start again from the first. Otherwise, the"
        }
        false => "The",
    };
    anyhow!(
        "{error:#}\n{condition} lines before {place} are in {name}. To go on, give that input and \
         any after it, with --nocreate --from-line {}. Some later lines may be there already.",
        place.line
    )
}

/// An add to a filter file, which takes all of the input or none.
struct FileTask<'a> {
    add: &'a Add,
    run: &'a mut Run,
    input: &'a Input,
    path: &'a Path,
    /// The file, if it exists.
    reader: Option<file::Reader>,
}

impl FileTask<'_> {
    fn run<F: Storable + Described>(
        self,
        make: fn(&Creation, u64) -> Result<F>,
        expire: impl Fn(&mut F, u64),
    ) -> Result<Stats> {
        let (creation, name) = (&self.add.creation, self.add.target.name());
        let existed = self.reader.is_some();
        let mut filter = match self.reader {
            Some(reader) => {
                (reader.load(&Unlimited)).with_context(|| file::cannot_read(self.path))?
            }
            None => {
                let capacity = self.add.capacity(self.input)?;
                let make = || make(creation, capacity).context("can't make the filter");
                match creation.parts {
                    Some(parts) => {
                        FilterFile::split(Result::from_iter((0..parts).map(|_| make()))?)
                    }
                    None => FilterFile::whole(make()?),
                }
            }
        };
        let (stats, _) = filter.parts()[0].figures(local::now_ms());
        if existed {
            creation.check_against(&name, filter.contents(), &stats)?;
        }
        interrupt::defer()?;
        let new_file = NewFile::create(self.path, existed)?;
        local::add(self.run, &mut filter, self.add.new, expire).map_err(|error| {
            let place = self
                .run
                .stopped_at
                .as_ref()
                .map(|place| format!(" at {place}"));
            let outcome = if existed {
                "is unchanged"
            } else {
                "was not made"
            };
            anyhow!(
                "{error:#}\nStopped{}. {name} {outcome}.",
                place.unwrap_or_default()
            )
        })?;
        new_file.finish(|out| Ok(filter.write(out).map(drop)?))?;
        Ok(stats)
    }
}
