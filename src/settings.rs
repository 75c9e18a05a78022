//! The defaults for new filters, and the limits on them. Load arguments and `CONFIG` set them.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use stackbloom_core::{Format, MAX_EXPANSION, MAX_RATE};

use crate::host::{Config, Loader, parse_double};
use crate::words::{RATE_RANGE, format_named, integer, is, quoted};

/// A filter that nobody reserved should not take more than about a gigabyte.
const MAX_INITIAL_SIZE: u64 = 1 << 30;

/// What a setting's text is, and how its number holds that.
enum Values {
    /// From the first number to the second.
    Count(u64, u64),
    /// A count that may have a unit, as `maxmemory` may.
    Bytes,
    /// Held as the bits of a double.
    Rate,
    /// One of these words, held as its position.
    Choice(&'static [&'static str]),
}

pub struct Setting {
    name: &'static str,
    /// RedisBloom's older name for the load argument.
    alias: Option<&'static str>,
    values: Values,
    default: u64,
    value: AtomicU64,
}

const fn setting(name: &'static str, values: Values, default: u64) -> Setting {
    let (alias, value) = (None, AtomicU64::new(default));
    Setting {
        name,
        alias,
        values,
        default,
        value,
    }
}

const fn count(name: &'static str, least: u64, most: u64, default: u64) -> Setting {
    setting(name, Values::Count(least, most), default)
}

const FORMATS: &[&str] = &["auto", "native", "redisbloom"];

static ERROR_RATE: Setting =
    setting("bf-error-rate", Values::Rate, 0.01f64.to_bits()).or("ERROR_RATE");
pub static INITIAL_SIZE: Setting =
    count("bf-initial-size", 1, MAX_INITIAL_SIZE, 100).or("INITIAL_SIZE");
pub static EXPANSION: Setting = count("bf-expansion-factor", 0, MAX_EXPANSION as u64, 2);
static FORMAT: Setting = setting("bf-format", Values::Choice(FORMATS), 0);
/// 0 for no limit.
pub static MAX_FILTER_BYTES: Setting = setting("bf-max-filter-bytes", Values::Bytes, 0);
pub static HUGE_PAGES: Setting = setting("bf-huge-pages", Values::Choice(&["no", "yes"]), 1);
pub static CF_BUCKET_SIZE: Setting = count("cf-bucket-size", 1, 255, 2);
pub static CF_INITIAL_SIZE: Setting = count("cf-initial-size", 2, MAX_INITIAL_SIZE, 1024);
pub static CF_MAX_ITERATIONS: Setting = count("cf-max-iterations", 1, 65535, 20);
pub static CF_EXPANSION: Setting = count("cf-expansion-factor", 0, MAX_EXPANSION as u64, 1);
pub static CF_MAX_EXPANSIONS: Setting =
    count("cf-max-expansions", 1, 65536, 32).or("CF_MAX_EXPANSIONS");

static ALL: [&Setting; 11] = [
    &ERROR_RATE,
    &INITIAL_SIZE,
    &EXPANSION,
    &FORMAT,
    &MAX_FILTER_BYTES,
    &HUGE_PAGES,
    &CF_BUCKET_SIZE,
    &CF_INITIAL_SIZE,
    &CF_MAX_ITERATIONS,
    &CF_EXPANSION,
    &CF_MAX_EXPANSIONS,
];

pub fn error_rate() -> f64 {
    f64::from_bits(ERROR_RATE.get())
}

/// `bf-format`, unless it is `auto`.
pub fn format() -> Option<Format> {
    format_named(FORMATS[FORMAT.get() as usize].as_bytes())
}

impl Setting {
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

    fn out_of_range(&self, range: &str) -> String {
        format!("Value for `{}` must be in the range {range}", self.name)
    }

    fn parse(&self, text: &[u8]) -> Result<u64, String> {
        let invalid = || format!("Invalid value for `{}`", self.name);
        match self.values {
            Values::Count(least, most) => match integer(text).ok_or_else(invalid)?.try_into() {
                Ok(value) if (least..=most).contains(&value) => Ok(value),
                _ => Err(self.out_of_range(&format!("[{least}, {most}]"))),
            },
            Values::Bytes => bytes(text).ok_or_else(invalid),
            Values::Rate => match parse_double(text).ok_or_else(invalid)? {
                rate if rate > 0.0 && rate < 1.0 => Ok(rate.min(MAX_RATE).to_bits()),
                _ => Err(self.out_of_range(RATE_RANGE)),
            },
            Values::Choice(words) => match words.iter().position(|word| is(text, word)) {
                Some(position) => Ok(position as u64),
                None => Err(format!("{}: use {}", invalid(), words.join(" or "))),
            },
        }
    }
}

/// A number with one of the units of the server's config file.
fn bytes(text: &[u8]) -> Option<u64> {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let (number, unit) = text.split_at(digits);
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
    integer(number)?.checked_mul(unit)?.try_into().ok()
}

impl Config for Setting {
    fn text(&self) -> String {
        match self.values {
            Values::Count(..) | Values::Bytes => self.get().to_string(),
            Values::Rate => format!("{:?}", f64::from_bits(self.get())),
            Values::Choice(words) => words[self.get() as usize].into(),
        }
    }

    fn set(&self, text: &[u8]) -> Result<(), String> {
        self.value.store(self.parse(text)?, Relaxed);
        Ok(())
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
    for setting in ALL {
        setting.value.store(setting.default, Relaxed);
    }
    for pair in loader.args.chunks(2) {
        let word = pair[0].as_ref();
        let named = |it: &&Setting| is(word, it.name) || it.alias.is_some_and(|it| is(word, it));
        let unknown = || format!("unknown load argument {}", quoted(word));
        let lacking = || format!("the load argument {} needs a value", quoted(word));
        let setting = ALL.into_iter().find(named).ok_or_else(unknown)?;
        setting.set(pair.get(1).ok_or_else(lacking)?.as_ref())?;
    }
    for setting in ALL {
        // Servers that put `bf.` before the names of a module's configs get them without `bf-`.
        let suffix = setting.name.strip_prefix("bf-").unwrap_or(setting.name);
        loader.add_setting(setting.name, suffix, setting)?;
    }
    loader.load_settings()?;
    CF_INITIAL_SIZE.check()
}
