//! What a filter tells of a batch of items.

use smallvec::SmallVec;

use super::batch::{BATCH_ITEMS, Change, Mask, Written, ones};
use super::refusal::Refusal;

/// A yes or a no for each item of a batch, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answers {
    words: SmallVec<[Mask; 2]>,
    len: usize,
}

impl Answers {
    /// Appends up to 64 answers. Only the last call may bring fewer.
    #[inline(always)]
    pub(crate) fn push(&mut self, word: Mask, len: usize) {
        debug_assert!(len == BATCH_ITEMS || word >> len == 0);
        self.words.push(word);
        self.len += len;
    }

    /// How many items were answered.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether no item was answered.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// How many answers are yes.
    #[inline]
    pub fn count_yes(&self) -> usize {
        self.words
            .iter()
            .map(|word| word.count_ones() as usize)
            .sum()
    }

    /// Each answer in turn.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = bool> {
        (0..self.len).map(|i| self.words[i / BATCH_ITEMS] >> (i % BATCH_ITEMS) & 1 == 1)
    }

    /// The answers, 64 to a word, from the lowest bit. The rest of the last word is 0.
    #[inline]
    pub fn words(&self) -> &[u64] {
        &self.words
    }
}

/// What came of adding or deleting a batch of items.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// An answer for each item before the one that was refused.
    pub answers: Answers,
    /// Why an item was refused. The items after it were not tried.
    pub refusal: Option<Refusal>,
    /// The positions of the items that found no room in a cuckoo filter that does not grow. They
    /// answer no, and don't end the batch.
    pub without_room: Vec<usize>,
    /// How the filter's bytes changed.
    pub change: Change,
    /// How many layers the filter grew by.
    pub layers_added: u32,
}

impl Outcome {
    /// Takes what came of the next `len` items, and tells whether the batch goes on.
    #[inline(always)]
    pub(crate) fn record(&mut self, len: usize, written: Written) -> bool {
        if written.without_room != 0 {
            self.record_without_room(written.without_room);
        }
        let answered = written.stop.map_or(len, |(at, _)| at);
        self.answers.push(written.ones, answered);
        self.change = self.change.max(written.change);
        self.layers_added += written.layers_added;
        self.refusal = written.stop.map(|(_, refusal)| refusal);
        self.refusal.is_none()
    }

    #[cold]
    fn record_without_room(&mut self, items: Mask) {
        let start = self.answers.len;
        self.without_room.extend(ones(items).map(|i| start + i));
    }
}
