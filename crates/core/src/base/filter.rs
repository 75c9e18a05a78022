//! What Bloom and cuckoo filters both do: take items in, and tell whether they may hold one.

use super::answers::{Answers, Outcome};
use super::batch::{BATCH_ITEMS, Batch, Mask, Written};
use super::hash::{Hash, Hasher};
use super::memory::Budget;

/// How a filter hashes and is stored. A filter keeps its format for life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// Our own layouts, which are faster and hold their error rate.
    #[default]
    Native,
    /// RedisBloom's hashing, sizing and bytes.
    RedisBloom,
}

/// One position of a batch. Anything that gives bytes is one.
pub trait Item {
    /// The item's bytes, or `None` for a position that holds no item and answers no.
    fn bytes(&self) -> Option<&[u8]>;
}

impl<T: AsRef<[u8]>> Item for T {
    #[inline(always)]
    fn bytes(&self) -> Option<&[u8]> {
        Some(self.as_ref())
    }
}

/// A position of a batch that may hold no item, such as an empty line of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MaybeItem<'a>(pub Option<&'a [u8]>);

impl Item for MaybeItem<'_> {
    #[inline(always)]
    fn bytes(&self) -> Option<&[u8]> {
        self.0
    }
}

/// The circumstances of an add.
#[derive(Clone, Copy)]
pub struct Adding<'a> {
    /// The Unix time in milliseconds, which only a window reads. A time before the window's newest
    /// item counts as that item's.
    pub now_ms: u64,
    /// Whether a cuckoo filter skips the items that test present.
    pub only_absent: bool,
    /// Whether a cuckoo filter that does not grow ends the batch at the first item without room, as
    /// a Bloom filter always does.
    pub stop_when_full: bool,
    /// Decides whether the filter may grow.
    pub budget: &'a dyn Budget,
}

/// A filter's work on items that have been hashed. It stays inside the crate, because a hash from
/// another function than the filter's would lose its item.
pub(crate) trait Hashed {
    /// The hash function that every [`Batch`] given to this filter must come from.
    fn hasher(&self) -> Hasher;

    /// Those of the batch's items that may have been added.
    fn find(&self, batch: Batch<'_>, now_ms: u64) -> Mask;

    fn add_hashed(&mut self, batch: Batch<'_>, adding: Adding<'_>) -> Written;

    fn delete_hashed(&mut self, batch: Batch<'_>) -> Written;
}

/// A Bloom or a cuckoo filter, for programs that work on either and that keep the time and the
/// memory limits themselves.
#[expect(private_bounds, reason = "it keeps hashes out of reach")]
pub trait Filter: Hashed + Send + Sync + Sized + 'static {
    /// How the filter hashes and is stored.
    fn format(&self) -> Format;

    /// Whether answers depend on the time. Other filters ignore every `now_ms`.
    fn is_timed(&self) -> bool;

    /// Looks the items up, and gives `answer` up to 64 answers at a time: a word with a bit for
    /// each, from the lowest, and their number.
    #[inline(always)]
    fn stream_answers(
        &self,
        items: impl IntoIterator<Item: Item>,
        now_ms: u64,
        mut answer: impl FnMut(u64, usize),
    ) {
        for_each_batch(
            items,
            self.hasher(),
            #[inline(always)]
            |batch| {
                answer(self.find(batch, now_ms), batch.hashes.len());
                true
            },
        );
    }

    /// Tells which of the items may be present.
    #[inline]
    fn find_items(&self, items: impl IntoIterator<Item: Item>, now_ms: u64) -> Answers {
        let mut answers = Answers::default();
        self.stream_answers(items, now_ms, |word, len| answers.push(word, len));
        answers
    }

    /// Adds the items in order, until one is refused. A Bloom filter answers yes for those that
    /// were absent, and a cuckoo filter for those that it added.
    #[inline(always)]
    fn add_items(&mut self, items: impl IntoIterator<Item: Item>, adding: Adding<'_>) -> Outcome {
        let mut outcome = Outcome::default();
        for_each_batch(
            items,
            self.hasher(),
            #[inline(always)]
            |batch| outcome.record(batch.hashes.len(), self.add_hashed(batch, adding)),
        );
        outcome
    }

    /// Undoes one add of each item that tests present, and answers yes for those. Of the Bloom
    /// filters, only a counting one can; the others answer no.
    #[inline(always)]
    fn delete_items(&mut self, items: impl IntoIterator<Item: Item>) -> Outcome {
        let mut outcome = Outcome::default();
        for_each_batch(items, self.hasher(), |batch| {
            outcome.record(batch.hashes.len(), self.delete_hashed(batch))
        });
        outcome
    }
}

/// Hashes the items and gives them to `each` in order, until it returns false. Only the last batch
/// has fewer than [`BATCH_ITEMS`] positions.
#[inline(always)]
fn for_each_batch(
    items: impl IntoIterator<Item: Item>,
    hasher: Hasher,
    mut each: impl FnMut(Batch<'_>) -> bool,
) {
    let mut items = items.into_iter();
    // A single item is the commonest call, and should not pay for clearing a whole buffer.
    if items.size_hint() == (1, Some(1))
        && let Some(item) = items.next()
    {
        let hash = item.bytes().map(|bytes| hasher.hash(bytes));
        let hashes = [hash.unwrap_or_default()];
        each(Batch::new(&hashes).only(hash.is_some().into()));
    } else {
        for_each_full_batch(items, hasher, each);
    }
}

fn for_each_full_batch(
    mut items: impl Iterator<Item: Item>,
    hasher: Hasher,
    mut each: impl FnMut(Batch<'_>) -> bool,
) {
    let mut buffer = [Hash::default(); BATCH_ITEMS];
    loop {
        let (mut len, mut blanks): (usize, Mask) = (0, 0);
        while len < BATCH_ITEMS
            && let Some(item) = items.next()
        {
            match item.bytes() {
                Some(bytes) => buffer[len] = hasher.hash(bytes),
                None => blanks |= 1 << len,
            }
            len += 1;
        }
        if len == 0 {
            return;
        }
        let batch = Batch::new(&buffer[..len]);
        if !each(batch.only(batch.items & !blanks)) || len < BATCH_ITEMS {
            return;
        }
    }
}
