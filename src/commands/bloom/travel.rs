//! How an add reaches replicas and the AOF when it can't go as it came.

use std::ffi::CStr;

use smallvec::{SmallVec, smallvec};

use crate::commands::answers::Answers;
use crate::commands::effects::key;
use crate::commands::items::{Bulk, Items};
use crate::commands::options::Layout;
use crate::host::{Arg, Call, Part, Word};
use stackbloom_core::base::{Filter, Format};
use stackbloom_core::bloom::Bloom;

static AT: Word = Word::new("AT");
static ITEMS: Word = Word::new("ITEMS");

/// Items that can be passed on.
pub trait Travelling: Items {
    /// Whether RedisBloom has a command for items in this form.
    const KNOWN_TO_REDISBLOOM: bool;

    /// An upper bound on the number of items.
    fn at_most(self) -> usize;

    /// Passes on the items that were answered. A write to a window has a time.
    fn replicate(self, call: &Call<'_>, answers: &Answers, format: Format, at_ms: Option<u64>);
}

/// Whether sending the whole filter takes less than sending its new items as arguments, which the
/// server keeps until the command ends.
pub fn is_lighter_whole<I: Travelling>(filter: &Bloom, answers: &Answers) -> bool {
    /// What the server holds for a short argument.
    const ARGUMENT_BYTES: u64 = 56;
    /// Fewer items take a few megabytes at most, and leave a replica's key in place.
    const MANY_ITEMS: usize = 1 << 16;
    !I::KNOWN_TO_REDISBLOOM
        && answers.len >= MANY_ITEMS
        && filter.format() == Format::RedisBloom
        && answers.bits().count_ones() as u64 * ARGUMENT_BYTES > filter.array_bytes()
}

/// Passes on `command head items`, in as many commands as the items need.
#[inline]
fn replicate_items<'a>(
    call: &Call<'a>,
    command: &CStr,
    head: &[Part<'a>],
    items: impl Iterator<Item = Part<'a>>,
) {
    /// Well within the number of arguments that any server takes from its primary.
    const ITEMS_PER_COMMAND: usize = 1024;
    let mut items = items.peekable();
    while items.peek().is_some() {
        call.replicate(command, head, items.by_ref().take(ITEMS_PER_COMMAND));
    }
}

impl Travelling for &[Arg] {
    const KNOWN_TO_REDISBLOOM: bool = true;

    #[inline]
    fn at_most(self) -> usize {
        self.len()
    }

    fn replicate(self, call: &Call<'_>, answers: &Answers, format: Format, at_ms: Option<u64>) {
        let (key, items) = (
            Part::Arg(key(call)),
            self[..answers.len].iter().map(Part::Arg),
        );
        if answers.len == 0 {
            // A window has dropped generations, and only bulk data can be empty.
            let nothing = Bulk {
                layout: Layout::Lines,
                data: b"",
            };
            nothing.replicate(call, answers, format, at_ms);
        } else if let Some(at_ms) = at_ms {
            let head = [
                key,
                Part::Word(&AT),
                Part::Number(at_ms),
                Part::Word(&ITEMS),
            ];
            replicate_items(call, c"BF.INSERT", &head, items);
        } else {
            replicate_items(call, c"BF.MADD", &[key], items);
        }
    }
}

impl Travelling for Bulk<'_> {
    const KNOWN_TO_REDISBLOOM: bool = false;

    fn at_most(self) -> usize {
        self.data.len()
    }

    fn replicate(self, call: &Call<'_>, answers: &Answers, format: Format, at_ms: Option<u64>) {
        let mut head: SmallVec<[_; 5]> = smallvec![Part::Arg(key(call))];
        if format == Format::RedisBloom {
            let added = self.iter().zip(answers.iter()).filter(|&(_, added)| added);
            let added = added.filter_map(|(item, _)| item.map(Part::Bytes));
            return replicate_items(call, c"BF.MADD", &head, added);
        }
        if let Some(at_ms) = at_ms {
            head.extend([Part::Word(&AT), Part::Number(at_ms)]);
        }
        match self.layout {
            Layout::Width(width) => {
                head.extend([Part::Bytes(b"WIDTH"), Part::Number(width as u64)])
            }
            Layout::Lines => head.push(Part::Bytes(b"LINES")),
        }
        let taken = match answers.refusal {
            Some(_) => self.first(answers.len),
            None => self,
        };
        call.replicate(c"BF.BULKADD", &head, [Part::Bytes(taken.data)]);
    }
}
