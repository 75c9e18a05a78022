//! Reads the options of every command that has any.

use std::ffi::CStr;

use xxhash_rust::xxh3::xxh3_64;

use super::error::{Error, Result, quoted};
use crate::base::{Format, MAX_CAPACITY, MAX_EXPANSION, MAX_RATE};
use crate::bloom::MAX_WINDOW_MS;

pub(super) const RATE_RANGE: &str = "(0.000000, 1.000000)";

/// About 300 years.
const MAX_TTL_SECONDS: u64 = 10_000_000_000;

/// The commands, as far as their options differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Reserve,
    Insert,
    BulkAdd,
    BulkExists,
    Estimate,
    CuckooReserve,
    CuckooInsert,
}

/// In the order in which `CF.RESERVE` reads them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Word {
    MaxIterations,
    BucketSize,
    Expansion,
    Items,
    Capacity,
    Error,
    NoCreate,
    NonScaling,
    Format,
    Ttl,
    Seed,
    Counting,
    Window,
    NoRenew,
    At,
    Reply,
    Width,
    Lines,
    Trim,
}

/// A word, with its text for error replies.
type Named = (Word, &'static str);

/// Each word's text, and the commands that take it.
const WORDS: [(Word, &str, &[Verb]); 19] = {
    use Verb::*;
    const BLOOM: &[Verb] = &[Reserve, Insert, BulkAdd, Estimate];
    const CREATING: &[Verb] = &[
        Reserve,
        Insert,
        BulkAdd,
        Estimate,
        CuckooReserve,
        CuckooInsert,
    ];
    const BULK: &[Verb] = &[BulkAdd, BulkExists];
    [
        (Word::Items, "ITEMS", &[Insert, Estimate, CuckooInsert]),
        (Word::Capacity, "CAPACITY", &[Insert, BulkAdd, CuckooInsert]),
        (
            Word::Error,
            "ERROR",
            &[Insert, BulkAdd, CuckooReserve, CuckooInsert],
        ),
        (
            Word::Expansion,
            "EXPANSION",
            &[Reserve, Insert, BulkAdd, Estimate, CuckooReserve],
        ),
        (Word::NoCreate, "NOCREATE", &[Insert, BulkAdd, CuckooInsert]),
        (Word::NonScaling, "NONSCALING", BLOOM),
        (Word::BucketSize, "BUCKETSIZE", &[CuckooReserve]),
        (Word::MaxIterations, "MAXITERATIONS", &[CuckooReserve]),
        (Word::Format, "FORMAT", CREATING),
        (Word::Ttl, "TTL", CREATING),
        (Word::Seed, "SEED", BLOOM),
        (Word::Counting, "COUNTING", BLOOM),
        (Word::Window, "WINDOW", BLOOM),
        (Word::NoRenew, "NORENEW", BLOOM),
        (Word::At, "AT", &[Insert, BulkAdd]),
        (Word::Reply, "REPLY", BULK),
        (Word::Width, "WIDTH", BULK),
        (Word::Lines, "LINES", BULK),
        (Word::Trim, "TRIM", BULK),
    ]
};

/// How many of [`WORDS`], from the first, RedisBloom's `INSERT` commands have.
const ABBREVIABLE_WORDS: usize = 6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReplyForm {
    #[default]
    Text,
    Count,
    Bitmap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Width(usize),
    Lines,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub rate: Option<f64>,
    pub capacity: Option<u64>,
    pub expansion: Option<u16>,
    pub non_scaling: bool,
    pub no_create: bool,
    pub bucket_size: Option<u8>,
    pub max_iterations: Option<u16>,
    pub format: Option<Format>,
    pub ttl_seconds: Option<u64>,
    pub seed: Option<u64>,
    pub counting: bool,
    pub window_ms: Option<u64>,
    pub no_renew: bool,
    /// The time of a write to a window.
    pub at_ms: Option<u64>,
    pub reply: ReplyForm,
    pub layout: Option<Layout>,
    pub trim: bool,
    /// `ITEMS n` of `BF.ESTIMATE`.
    pub item_count: Option<u64>,
}

/// A whole number in the one spelling that the server takes.
pub fn integer(text: &[u8]) -> Option<i64> {
    let canonical = matches!(text, [b'0'] | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..]);
    str::from_utf8(text)
        .ok()
        .filter(|_| canonical)?
        .parse()
        .ok()
}

pub fn double(text: &[u8]) -> Option<f64> {
    str::from_utf8(text)
        .ok()?
        .parse()
        .ok()
        .filter(|number: &f64| !number.is_nan())
}

pub fn format_name(format: Format) -> &'static str {
    match format {
        Format::Native => "native",
        Format::Classic => "redisbloom",
    }
}

pub fn format_named(text: &[u8]) -> Option<Format> {
    let named = |&format: &Format| is(text, format_name(format));
    [Format::Native, Format::Classic].into_iter().find(named)
}

pub fn is(text: &[u8], word: &str) -> bool {
    text.eq_ignore_ascii_case(word.as_bytes())
}

impl Verb {
    fn is_insert(self) -> bool {
        matches!(self, Self::Insert | Self::CuckooInsert)
    }

    fn word(self, text: &[u8]) -> Option<Named> {
        let abbreviates = (self.is_insert() || self == Self::BulkAdd) && text.len() >= 3;
        let (_, &(word, name, _)) =
            WORDS
                .iter()
                .enumerate()
                .find(|&(index, (word, name, verbs))| {
                    // RedisBloom's CF.INSERT has no ERROR to abbreviate.
                    let shared = index < ABBREVIABLE_WORDS
                        && (*word, self) != (Word::Error, Self::CuckooInsert);
                    let short = abbreviates
                        && shared
                        && name.get(..text.len()).is_some_and(|start| is(text, start));
                    (is(text, name) || short) && verbs.contains(&self)
                })?;
        Some((word, name))
    }

    /// The option that RedisBloom's `INSERT` takes `text` for, by its first letters.
    fn word_by_initials(self, text: &[u8]) -> Option<Named> {
        let letter = |at: usize| text.get(at).map(u8::to_ascii_lowercase);
        let name = match (letter(0)?, self) {
            (b'i', _) => "ITEMS",
            (b'c', _) => "CAPACITY",
            (b'n', Self::CuckooInsert) => "NOCREATE",
            (b'n', _) if letter(2) == Some(b'c') => "NOCREATE",
            (b'n', _) => "NONSCALING",
            (b'e', Self::Insert) if letter(1) == Some(b'r') => "ERROR",
            (b'e', Self::Insert) => "EXPANSION",
            _ => return None,
        };
        self.word(name.as_bytes())
    }
}

/// A whole number from `least` to `most`.
fn ranged<N: TryFrom<u64>>(
    text: &[u8],
    (least, most): (u64, u64),
    not_a_number: Option<&'static CStr>,
    out_of_range: impl FnOnce(String) -> String,
) -> Result<N> {
    let number = integer(text);
    if let (None, Some(error)) = (number, not_a_number) {
        return Err(error.into());
    }
    let number = number.and_then(|number| u64::try_from(number).ok());
    let number = number.filter(|number| (least..=most).contains(number));
    let number = number.and_then(|number| N::try_from(number).ok());
    number.ok_or_else(|| Error::made(out_of_range(format!("[{least}, {most}]"))))
}

/// The value of an option that RedisBloom does not have.
fn own_number<N: TryFrom<u64>>(name: &str, text: &[u8], range: (u64, u64)) -> Result<N> {
    ranged(text, range, None, |range| {
        format!("ERR {name} must be a whole number in the range {range}")
    })
}

/// The value of an option of `CF.RESERVE`.
fn cuckoo_number<N: TryFrom<u64>>(name: &str, text: &[u8], range: (u64, u64)) -> Result<N> {
    integer(text).ok_or_else(|| Error::made(format!("Couldn't parse {name}")))?;
    ranged(text, range, None, |range| {
        format!("{name}: value must be in the range {range}")
    })
}

fn rate(verb: Verb, text: &[u8]) -> Result<f64> {
    match (double(text), verb) {
        (Some(rate), _) if rate > 0.0 && rate < 1.0 => Ok(rate.min(MAX_RATE)),
        (_, Verb::Insert | Verb::BulkAdd) => Err(c"Bad error rate".into()),
        (None, _) => Err(c"ERR bad error rate".into()),
        _ => Err(Error::made(format!(
            "ERR error rate must be in the range {RATE_RANGE}"
        ))),
    }
}

fn capacity(verb: Verb, text: &[u8]) -> Result<u64> {
    let range = (1, MAX_CAPACITY);
    match verb {
        // The range depends on the bucket size, so it is checked later.
        Verb::CuckooReserve | Verb::CuckooInsert => Ok(integer(text)
            .ok_or(c"Bad capacity")?
            .try_into()
            .unwrap_or(0)),
        Verb::Insert | Verb::BulkAdd => ranged(text, range, None, |_| "Bad capacity".into()),
        _ => ranged(text, range, Some(c"ERR bad capacity"), |range| {
            format!("ERR capacity must be in the range {range}")
        }),
    }
}

fn expansion(verb: Verb, text: &[u8]) -> Result<u16> {
    let range = (0, MAX_EXPANSION.into());
    match verb {
        Verb::CuckooReserve => cuckoo_number("EXPANSION", text, range),
        Verb::Insert | Verb::BulkAdd => ranged(text, range, None, |_| "Bad expansion".into()),
        _ => ranged(text, range, Some(c"ERR bad expansion"), |range| {
            format!("ERR expansion must be in the range {range}")
        }),
    }
}

impl Options {
    /// Reads the arguments after the key, if the command has one. Returns the options, and what
    /// follows `ITEMS` in an `INSERT`.
    pub fn parse<A: AsRef<[u8]>>(verb: Verb, args: &[A]) -> Result<(Self, &[A])> {
        let (options, rest) = Self::positional(verb, args)?;
        if verb != Verb::CuckooReserve {
            return options.read_words(verb, rest, Verb::word);
        }
        // RedisBloom reads these in a fixed order, and only the first of each.
        let mut pairs: Vec<&[A]> = rest.chunks(2).collect();
        pairs.sort_by_cached_key(|pair| verb.word(pair[0].as_ref()));
        pairs.dedup_by_key(|pair| verb.word(pair[0].as_ref()));
        let read = |options: Self, pair| {
            let read = options.read_words(verb, pair, Verb::word);
            read.map(|(options, _)| options)
        };
        Ok((pairs.into_iter().try_fold(options, read)?, &[]))
    }

    /// Reads the arguments of a `RESERVE` or an `INSERT` that RedisBloom ran, as it read them. They
    /// begin with the key.
    pub fn parse_as_redisbloom<A: AsRef<[u8]>>(verb: Verb, args: &[A]) -> Result<(Self, &[A])> {
        let (mut options, rest) = Self::positional(verb, args.get(1..).ok_or(Error::Arity)?)?;
        if verb.is_insert() {
            return options.read_words(verb, rest, Verb::word_by_initials);
        }
        // It finds the first of each of its words anywhere, the key included.
        for (word, name, verbs) in WORDS {
            let known = matches!(
                word,
                Word::Expansion | Word::NonScaling | Word::BucketSize | Word::MaxIterations
            );
            let position = args.iter().position(|arg| is(arg.as_ref(), name));
            if let Some(position) = position.filter(|_| known && verbs.contains(&verb)) {
                options.set(verb, word, name, &mut &args[position + 1..])?;
            }
        }
        Ok((options, &[]))
    }

    /// Whether an `INSERT` with these options would be one of RedisBloom's `verb`.
    pub fn suit_redisbloom(&self, verb: Verb) -> bool {
        // It checks the capacity even if the filter exists, and a cuckoo filter's against twice its
        // own default bucket size, which we can't know.
        let capacities = if verb == Verb::Insert { 1 } else { 2 * 255 }..=1 << 30;
        let own_values = [self.ttl_seconds, self.seed, self.window_ms, self.at_ms];
        own_values == [None; 4]
            && (self.capacity).is_none_or(|capacity| capacities.contains(&capacity))
            && self.format.is_none()
            && !(self.counting || self.no_renew)
            && (verb == Verb::Insert || self.rate.is_none())
    }

    fn positional<A: AsRef<[u8]>>(verb: Verb, args: &[A]) -> Result<(Self, &[A])> {
        let mut options = Self::default();
        let rest = match (verb, args) {
            (Verb::Reserve | Verb::Estimate, [first, second, rest @ ..]) => {
                options.rate = Some(rate(verb, first.as_ref())?);
                options.capacity = Some(capacity(verb, second.as_ref())?);
                rest
            }
            (Verb::CuckooReserve, [first, rest @ ..]) if rest.len() % 2 == 0 => {
                options.capacity = Some(capacity(verb, first.as_ref())?);
                rest
            }
            (Verb::Reserve | Verb::Estimate | Verb::CuckooReserve, _) => return Err(Error::Arity),
            _ => args,
        };
        Ok((options, rest))
    }

    fn read_words<A: AsRef<[u8]>>(
        mut self,
        verb: Verb,
        mut args: &[A],
        recognise: fn(Verb, &[u8]) -> Option<Named>,
    ) -> Result<(Self, &[A])> {
        while let Some(text) = args.split_off_first() {
            match recognise(verb, text.as_ref()) {
                Some((Word::Items, _)) if verb.is_insert() => break,
                Some((word, name)) => self.set(verb, word, name, &mut args)?,
                None if verb.is_insert() => return Err(c"Unknown argument received".into()),
                None => {
                    return Err(Error::made(format!(
                        "ERR unknown option {}",
                        quoted(text.as_ref())
                    )));
                }
            }
        }
        match verb.is_insert() && args.is_empty() {
            true => Err(Error::Arity),
            false => Ok((self, args)),
        }
    }

    /// Takes the option's value from `args`, if it has one.
    fn set<A: AsRef<[u8]>>(
        &mut self,
        verb: Verb,
        word: Word,
        name: &str,
        args: &mut &[A],
    ) -> Result {
        let mut value = || match args.split_off_first() {
            Some(value) => Ok(value.as_ref()),
            None if verb.is_insert() => Err(Error::Arity),
            None if word == Word::Expansion => Err(c"ERR no expansion".into()),
            None => Err(Error::made(format!("ERR {name} needs a value"))),
        };
        match word {
            Word::Width | Word::Lines if self.layout.is_some() => {
                return Err(c"ERR give only one of WIDTH and LINES".into());
            }
            Word::NoCreate => self.no_create = true,
            Word::NonScaling => self.non_scaling = true,
            Word::Counting => self.counting = true,
            Word::Trim => self.trim = true,
            Word::NoRenew => self.no_renew = true,
            Word::Lines => self.layout = Some(Layout::Lines),
            Word::Capacity => self.capacity = Some(capacity(verb, value()?)?),
            Word::Error => self.rate = Some(rate(verb, value()?)?),
            Word::Expansion => self.expansion = Some(expansion(verb, value()?)?),
            Word::BucketSize => self.bucket_size = Some(cuckoo_number(name, value()?, (1, 255))?),
            Word::MaxIterations => {
                self.max_iterations = Some(cuckoo_number(name, value()?, (1, 65535))?)
            }
            Word::Ttl => self.ttl_seconds = Some(own_number(name, value()?, (1, MAX_TTL_SECONDS))?),
            Word::Window => self.window_ms = Some(own_number(name, value()?, (1, MAX_WINDOW_MS))?),
            Word::At => self.at_ms = Some(own_number(name, value()?, (0, MAX_WINDOW_MS))?),
            Word::Items => self.item_count = Some(own_number(name, value()?, (0, MAX_CAPACITY))?),
            Word::Width => {
                self.layout = Some(Layout::Width(own_number(
                    name,
                    value()?,
                    (1, u32::MAX.into()),
                )?));
            }
            // 0 is the seed of a filter that has none.
            Word::Seed => self.seed = Some(xxh3_64(value()?).max(1)),
            Word::Format => {
                let format = format_named(value()?);
                self.format = Some(format.ok_or(c"ERR FORMAT must be native or redisbloom")?);
            }
            Word::Reply => {
                self.reply = match value()? {
                    form if is(form, "COUNT") => ReplyForm::Count,
                    form if is(form, "BITMAP") => ReplyForm::Bitmap,
                    _ => return Err(c"ERR REPLY must be COUNT or BITMAP".into()),
                }
            }
        }
        Ok(())
    }
}
