//! Reads the options of every command that has any.

mod values;
mod words;

use xxhash_rust::xxh3::xxh3_64;

pub use values::{RATE_RANGE, format_name, format_named, integer, is};
pub use words::Verb;

use super::error::{Error, Result, quoted};
use stackbloom_core::base::{Format, MAX_CAPACITY};
use stackbloom_core::bloom::MAX_WINDOW_MS;
use values::{capacity, cuckoo_number, expansion, own_number, rate};
use words::{Named, WORDS, Word};

/// About 300 years.
const MAX_TTL_SECONDS: u64 = 10_000_000_000;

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
            Word::Expansion => {
                self.expansion = Some(expansion(verb, value()?)?);
                // To RedisBloom's BF.INSERT, a later EXPANSION does not undo this.
                self.non_scaling |= verb == Verb::Insert && self.expansion == Some(0);
            }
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
