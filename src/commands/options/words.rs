//! The option words, and which commands take them.

use super::values::is;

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
pub enum Word {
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
pub type Named = (Word, &'static str);

/// Each word's text, and the commands that take it.
pub const WORDS: [(Word, &str, &[Verb]); 19] = {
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

impl Verb {
    pub(super) fn is_insert(self) -> bool {
        matches!(self, Self::Insert | Self::CuckooInsert)
    }

    pub(super) fn word(self, text: &[u8]) -> Option<Named> {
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
    pub(super) fn word_by_initials(self, text: &[u8]) -> Option<Named> {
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
