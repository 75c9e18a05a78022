//! The defaults for new filters, and the limits on them. Load arguments and `CONFIG` set them.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::error::quoted;
use super::options::{self, Options, RATE_RANGE};
use crate::host::{Loader, Setting, parse_double};
use stackbloom_core::base::{Format, MAX_EXPANSION, MAX_RATE};

/// A filter that nobody reserved should not take more than about a gigabyte.
const MAX_INITIAL_SIZE: u64 = 1 << 30;

enum Kind {
    Count(RangeInclusive<u64>),
    /// A count that may have a unit, as `maxmemory` may.
    Bytes,
    /// Held as the bits of a double.
    Rate,
    /// Held as 1 for RedisBloom's format.
    Format,
}

pub struct Config {
    name: &'static str,
    /// RedisBloom's older name for the load argument.
    alias: Option<&'static str>,
    kind: Kind,
    default: u64,
    value: AtomicU64,
}

const fn config(name: &'static str, kind: Kind, default: u64) -> Config {
    Config {
        name,
        alias: None,
        kind,
        default,
        value: AtomicU64::new(default),
    }
}

const fn count(name: &'static str, least: u64, most: u64, default: u64) -> Config {
    config(name, Kind::Count(least..=most), default)
}

static ERROR_RATE: Config = config("bf-error-rate", Kind::Rate, 0.01f64.to_bits()).or("ERROR_RATE");
pub static INITIAL_SIZE: Config =
    count("bf-initial-size", 1, MAX_INITIAL_SIZE, 100).or("INITIAL_SIZE");
pub static EXPANSION: Config = count("bf-expansion-factor", 0, MAX_EXPANSION as u64, 2);
static FORMAT: Config = config("bf-format", Kind::Format, 0);
/// 0 for no limit.
pub static MAX_FILTER_BYTES: Config = config("bf-max-filter-bytes", Kind::Bytes, 0);
pub static CF_BUCKET_SIZE: Config = count("cf-bucket-size", 1, 255, 2);
pub static CF_INITIAL_SIZE: Config = count("cf-initial-size", 2, MAX_INITIAL_SIZE, 1024);
pub static CF_MAX_ITERATIONS: Config = count("cf-max-iterations", 1, 65535, 20);
pub static CF_EXPANSION: Config = count("cf-expansion-factor", 0, MAX_EXPANSION as u64, 1);
pub static CF_MAX_EXPANSIONS: Config =
    count("cf-max-expansions", 1, 65536, 32).or("CF_MAX_EXPANSIONS");

static ALL: [&Config; 10] = [
    &ERROR_RATE,
    &INITIAL_SIZE,
    &EXPANSION,
    &FORMAT,
    &MAX_FILTER_BYTES,
    &CF_BUCKET_SIZE,
    &CF_INITIAL_SIZE,
    &CF_MAX_ITERATIONS,
    &CF_EXPANSION,
    &CF_MAX_EXPANSIONS,
];

pub fn error_rate() -> f64 {
    f64::from_bits(ERROR_RATE.get())
}

/// The format of a filter that a command makes. Our own filters travel as headers, so a command
/// that is `replayed` and makes one is RedisBloom's.
pub fn format_for(options: &Options, replayed: bool) -> Format {
    match replayed {
        true => Format::RedisBloom,
        false => options.format.unwrap_or_else(format),
    }
}

fn format() -> Format {
    if FORMAT.get() == 0 {
        Format::Native
    } else {
        Format::RedisBloom
    }
}

impl Config {
    const fn or(mut self, alias: &'static str) -> Self {
        self.alias = Some(alias);
        self
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.value.load(Relaxed)
    }

    /// The value, unless it is RedisBloom's default, which suits only RedisBloom's format.
    pub fn if_changed(&self) -> Option<u64> {
        Some(self.get()).filter(|&value| value != self.default)
    }

    /// Its name after `bf.`, on servers that prefix the names of a module's configs.
    fn suffix(&self) -> &'static str {
        self.name.strip_prefix("bf-").unwrap_or(self.name)
    }

    fn out_of_range(&self, range: &str) -> String {
        format!("Value for `{}` must be in the range {range}", self.name)
    }

    fn parse(&self, text: &[u8]) -> Result<u64, String> {
        let invalid = || format!("Invalid value for `{}`", self.name);
        match &self.kind {
            Kind::Count(range) => {
                let value = options::integer(text).ok_or_else(invalid)?;
                let value = u64::try_from(value)
                    .ok()
                    .filter(|value| range.contains(value));
                value.ok_or_else(|| {
                    self.out_of_range(&format!("[{}, {}]", range.start(), range.end()))
                })
            }
            Kind::Bytes => bytes(text).ok_or_else(invalid),
            Kind::Rate => match parse_double(text).ok_or_else(invalid)? {
                rate if rate > 0.0 && rate < 1.0 => Ok(rate.min(MAX_RATE).to_bits()),
                _ => Err(self.out_of_range(RATE_RANGE)),
            },
            Kind::Format => match options::format_named(text) {
                Some(format) => Ok(u64::from(format == Format::RedisBloom)),
                None => Err(invalid() + ": use native or redisbloom"),
            },
        }
    }
}

/// A number with one of the units of the server's config file.
fn bytes(text: &[u8]) -> Option<u64> {
    let (number, unit) =
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let unit = match &*unit.to_ascii_lowercase() {
        b"" | b"b" => 1,
        b"k" => 1_000,
        b"kb" => 1 << 10,
        b"m" => 1_000_000,
        b"mb" => 1 << 20,
        b"g" => 1_000_000_000,
        b"gb" => 1 << 30,
        _ => return None,
    };
    options::integer(number)?.checked_mul(unit)?.try_into().ok()
}

impl Setting for Config {
    fn text(&self) -> String {
        match self.kind {
            Kind::Count(_) | Kind::Bytes => self.get().to_string(),
            Kind::Rate => format!("{:?}", f64::from_bits(self.get())),
            Kind::Format => options::format_name(format()).into(),
        }
    }

    fn set(&self, text: &[u8]) -> Result<(), String> {
        self.parse(text)
            .map(|value| self.value.store(value, Relaxed))
    }

    fn check(&self) -> Result<(), String> {
        let least = 2 * CF_BUCKET_SIZE.get();
        match CF_INITIAL_SIZE.get() >= least {
            true => Ok(()),
            false => Err(CF_INITIAL_SIZE.out_of_range(&format!("[{least}, {MAX_INITIAL_SIZE}]"))),
        }
    }
}

/// Takes the load arguments, and then the config file's values.
pub fn load(loader: &Loader<'_>) -> Result<(), String> {
    // A load that failed may have left values behind, if the system kept the library mapped.
    ALL.iter()
        .for_each(|config| config.value.store(config.default, Relaxed));
    for pair in loader.args.chunks(2) {
        let word = pair[0].as_ref();
        let named = |name: &str| word.eq_ignore_ascii_case(name.as_bytes());
        let config = ALL
            .iter()
            .find(|config| named(config.name) || config.alias.is_some_and(named));
        let config = config.ok_or_else(|| format!("unknown load argument {}", quoted(word)))?;
        let value = pair
            .get(1)
            .ok_or_else(|| format!("the load argument {} needs a value", quoted(word)))?;
        config.set(value.as_ref())?;
    }
    for config in ALL {
        loader.add_setting(config.name, config.suffix(), config)?;
    }
    loader.load_settings()?;
    CF_INITIAL_SIZE.check()
}
