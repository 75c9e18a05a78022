//! The options of a filter that `add` makes, as a `RESERVE` command or as a filter in memory.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, bail, ensure};
use clap::builder::RangedU64ValueParser;
use clap::{Args, value_parser};
use stackbloom_core::file::{Contents, FilterType, MAX_PARTS};
use stackbloom_core::{BloomFilter, CuckooFilter, Format, Kind, MAX_CAPACITY, Window};

use super::stats::Stats;
use crate::output::note;
use crate::server::Request;

/// A file's filter has no server to take a default from, so both get this one.
const DEFAULT_ERROR_RATE: f64 = 0.01;

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "A new filter")]
pub struct Creation {
    /// How often an absent item may test present, as 0.001 or 0.1% [default: 0.01]
    #[arg(long, value_name = "RATE", value_parser = rate)]
    error: Option<f64>,

    /// How many items it holds before it grows [default: those of the files, and at least 1,000;
    /// from a pipe, 1,000,000]
    #[arg(long, value_name = "N", value_parser = capacity)]
    pub capacity: Option<u64>,

    /// Split it into N filters, KEY:0/N to KEY:(N-1)/N, which a cluster spreads over its nodes
    #[arg(long, value_name = "N")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_PARTS as u64))]
    pub parts: Option<usize>,

    /// Each new layer holds N times the items of the last [default: 2]
    #[arg(long, value_name = "N", conflicts_with_all = ["nonscaling", "counting"])]
    expansion: Option<u16>,

    /// Refuse new items once it is full, and never grow
    #[arg(long, conflicts_with = "window")]
    nonscaling: bool,

    /// RedisBloom reads only the redisbloom format [default: the server's bf-format; for a file,
    /// native]
    #[arg(long, value_parser = ["native", "redisbloom"])]
    format: Option<String>,

    /// The key's time to live
    #[arg(long, value_name = "SECONDS", conflicts_with = "filter")]
    ttl: Option<u64>,

    /// Refuse to make it unless it can grow to N items within the server's limits
    #[arg(long, value_name = "N", conflicts_with = "filter", value_parser = capacity)]
    validatescaleto: Option<u64>,

    /// A hash seed of its own, so that it does not share its false positives with other filters
    #[arg(long, value_name = "TEXT")]
    seed: Option<OsString>,

    /// A counting Bloom filter, which can delete
    #[arg(long, conflicts_with_all = ["window", "cuckoo"])]
    counting: bool,

    /// A sliding window, which forgets an item this long after its latest add
    #[arg(long, value_name = "MILLISECONDS", conflicts_with = "cuckoo")]
    window: Option<u64>,

    /// In a window, adding a present item does not renew it
    #[arg(long, requires = "window")]
    norenew: bool,

    /// A cuckoo filter, which can delete and grow
    #[arg(long)]
    cuckoo: bool,

    /// The slots in a cuckoo filter's bucket
    #[arg(long, value_name = "N", requires = "cuckoo", value_parser = value_parser!(u8).range(1..))]
    bucketsize: Option<u8>,

    /// The most evictions for one add to a cuckoo filter
    #[arg(long, value_name = "N", requires = "cuckoo")]
    maxiterations: Option<u16>,
}

fn rate(word: &str) -> Result<f64, &'static str> {
    let rate = match word.strip_suffix('%') {
        // Dividing by 100 would round a second time, and 0.1% would not quite be 0.001.
        Some(percent) => format!("{}e-2", percent.trim()).parse(),
        None => word.parse(),
    };
    let rate = rate.ok().filter(|&rate: &f64| rate > 0.0 && rate < 1.0);
    rate.ok_or("give a rate between 0 and 1, such as 0.001 or 0.1%")
}

fn capacity(word: &str) -> Result<u64, &'static str> {
    let number = word.replace('_', "").parse::<f64>().ok();
    let number = number.filter(|n| n.fract() == 0.0 && (1.0..=MAX_CAPACITY as f64).contains(n));
    let advice = "give a whole number from 1 to 2^40, such as 5000000, 5_000_000 or 5e6";
    number.map(|number| number as u64).ok_or(advice)
}

impl Creation {
    pub fn contents(&self) -> Contents {
        Contents {
            filter_type: match self.cuckoo {
                true => FilterType::Cuckoo,
                false => FilterType::Bloom,
            },
            parts: self.parts,
        }
    }

    /// What one part needs for its share of so many items. Shares vary by chance, and five standard
    /// deviations leave one part in three million too small.
    fn share(&self, items: u64) -> u64 {
        match self.parts {
            None | Some(1) => items,
            Some(parts) => {
                let mean = items as f64 / parts as f64;
                (mean + 5.0 * mean.sqrt()).ceil() as u64 + 5
            }
        }
    }

    fn is_redisbloom(&self) -> bool {
        self.format.as_deref() == Some("redisbloom")
    }

    fn expansion(&self) -> Option<u16> {
        self.expansion.or(self.nonscaling.then_some(0))
    }

    /// Fails if the options ask for a filter that would behave otherwise than the one that exists.
    pub fn check_against(&self, name: &str, contents: Contents, stats: &Stats) -> Result<()> {
        let asked = [
            (self.cuckoo, "cuckoo"),
            (self.counting, "counting"),
            (self.window.is_some(), "window"),
        ];
        let kind = &stats.kind;
        if let Some((_, other)) = asked.iter().find(|(asked, other)| *asked && other != kind) {
            bail!("--{other} was given, but {name} is a {kind} filter");
        }
        ensure!(
            self.window <= stats.window_ms,
            "{name} has a shorter window than --window"
        );
        ensure!(
            self.parts.is_none() || self.parts == contents.parts,
            "{name} is not in that many parts, and their number can't change. Leave out --parts"
        );
        if *self != Self::default() {
            note(format_args!(
                "{name} exists, and keeps the options that it was made with."
            ));
        }
        Ok(())
    }

    /// The command that makes one part of a filter for `capacity` items.
    pub fn reserve(&self, key: &[u8], capacity: u64) -> Request {
        let (mut words, capacity) = (Vec::<Vec<u8>>::new(), self.share(capacity).to_string());
        let mut option = |name: &str, value: Option<String>| {
            words.extend(
                value
                    .into_iter()
                    .flat_map(|value| [name.into(), value.into()]),
            );
        };
        let number = |number: Option<u64>| number.map(|number| number.to_string());
        option("EXPANSION", number(self.expansion().map(u64::from)));
        option("FORMAT", self.format.clone());
        option("TTL", number(self.ttl));
        option(
            "VALIDATESCALETO",
            number(self.validatescaleto.map(|n| self.share(n))),
        );
        option("WINDOW", number(self.window));
        option("BUCKETSIZE", number(self.bucketsize.map(u64::from)));
        option("MAXITERATIONS", number(self.maxiterations.map(u64::from)));
        option(
            "ERROR",
            self.error
                .filter(|_| self.cuckoo)
                .map(|rate| format!("{rate:e}")),
        );
        if let Some(seed) = &self.seed {
            words.extend(["SEED".into(), seed.as_bytes().into()]);
        }
        words.extend(self.counting.then(|| "COUNTING".into()));
        words.extend(self.norenew.then(|| "NORENEW".into()));
        let rate = format!("{:e}", self.error.unwrap_or(DEFAULT_ERROR_RATE));
        match self.cuckoo {
            true => Request::new("CF.RESERVE", key, (capacity, words)),
            false => Request::new("BF.RESERVE", key, (rate, capacity, words)),
        }
    }

    /// One part of a Bloom filter for `capacity` items.
    pub fn bloom(&self, capacity: u64) -> Result<BloomFilter> {
        let rate = self.error.unwrap_or(DEFAULT_ERROR_RATE);
        let mut builder = BloomFilter::builder(rate, self.share(capacity));
        if let Some(factor) = self.expansion() {
            builder = builder.expansion(factor);
        }
        if let Some(seed) = &self.seed {
            builder = builder.seed(seed.as_bytes());
        }
        if self.counting {
            builder = builder.kind(Kind::Counting);
        }
        if let Some(ms) = self.window {
            let renew = !self.norenew;
            builder = builder.kind(Kind::Window(Window { ms, renew }));
        }
        if self.is_redisbloom() {
            builder = builder.format(Format::RedisBloom);
        }
        Ok(builder.build()?)
    }

    /// One part of a cuckoo filter for `capacity` items.
    pub fn cuckoo(&self, capacity: u64) -> Result<CuckooFilter> {
        let mut builder = CuckooFilter::builder(self.share(capacity));
        if self.is_redisbloom() {
            // These are a server's defaults for that format.
            builder = builder
                .format(Format::RedisBloom)
                .bucket_size(2)
                .expansion(1);
        }
        if let Some(rate) = self.error {
            builder = builder.error_rate(rate);
        }
        if let Some(factor) = self.expansion() {
            builder = builder.expansion(factor);
        }
        if let Some(seed) = &self.seed {
            builder = builder.seed(seed.as_bytes());
        }
        if let Some(slots) = self.bucketsize {
            builder = builder.bucket_size(slots);
        }
        if let Some(evictions) = self.maxiterations {
            builder = builder.max_iterations(evictions);
        }
        Ok(builder.build()?)
    }
}
