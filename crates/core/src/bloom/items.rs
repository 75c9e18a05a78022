//! Adding, finding and removing items that are given as bytes.

use super::filter::{BloomFilter, View};
use crate::base::{
    Adding, Answers, BATCH_ITEMS, Batch, Filter, Hashed, Item, LINE_BYTES, Outcome, Refusal,
    Unlimited, ones, prefetch,
};

impl BloomFilter {
    /// Adds an item, and tells whether it was absent. After an error the item has not been added.
    ///
    /// A window needs the time, and takes items only through [`Self::insert_at`].
    #[inline]
    pub fn insert(&mut self, item: impl AsRef<[u8]>) -> Result<bool, Refusal> {
        match self.is_timed() {
            true => Err(Refusal::NeedsTime),
            false => self.insert_at(item, 0),
        }
    }

    /// Whether the item may have been added. A no is certain.
    ///
    /// A window answers as of its latest add. [`Self::contains_at`] takes the time.
    #[inline]
    pub fn contains(&self, item: impl AsRef<[u8]>) -> bool {
        self.contains_at(item, 0)
    }

    /// Adds the items in order until one is refused, and answers yes for those that were absent.
    /// In a large filter this is several times as fast as a loop, because cache misses overlap.
    #[must_use = "the filter may have refused an item"]
    pub fn insert_all(&mut self, items: impl IntoIterator<Item: Item>) -> Outcome {
        match self.is_timed() {
            true => Outcome {
                refusal: Some(Refusal::NeedsTime),
                ..Outcome::default()
            },
            false => self.insert_all_at(items, 0),
        }
    }

    /// [`Self::contains`] for each item, and faster than a loop.
    pub fn contains_all(&self, items: impl IntoIterator<Item: Item>) -> Answers {
        self.find_items(items, 0)
    }

    /// [`Self::insert`] at a time in milliseconds, which only a window reads. It frees what has
    /// expired by then. A time before the window's latest add counts as that add's.
    ///
    /// ```
    /// use stackbloom_core::{BloomFilter, Kind, Window};
    ///
    /// let minute = Window { ms: 60_000, renew: true };
    /// let mut seen = BloomFilter::builder(0.001, 10_000).kind(Kind::Window(minute)).build()?;
    /// seen.insert_at("request 7", 1_000_000)?;
    /// assert!(seen.contains_at("request 7", 1_060_000));
    /// assert!(!seen.contains_at("request 7", 1_075_000));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn insert_at(&mut self, item: impl AsRef<[u8]>, now_ms: u64) -> Result<bool, Refusal> {
        if self.is_timed() {
            self.expire(now_ms);
        }
        let hashes = [self.hasher().hash(item.as_ref())];
        let written = self.add(Batch::new(&hashes), now_ms, &Unlimited);
        if let Some((_, refusal)) = written.stop {
            return Err(refusal);
        }
        Ok(written.ones != 0)
    }

    /// [`Self::contains`] at a time in milliseconds, which only a window reads.
    #[inline]
    pub fn contains_at(&self, item: impl AsRef<[u8]>, now_ms: u64) -> bool {
        self.find(Batch::new(&[self.hasher().hash(item.as_ref())]), now_ms) != 0
    }

    /// [`Self::insert_all`] at a time, as for [`Self::insert_at`].
    #[must_use = "the filter may have refused an item"]
    pub fn insert_all_at(&mut self, items: impl IntoIterator<Item: Item>, now_ms: u64) -> Outcome {
        let expired = self.expire(now_ms).change;
        let adding = Adding {
            now_ms,
            only_absent: false,
            stop_when_full: true,
            budget: &Unlimited,
        };
        let mut outcome = self.add_items(items, adding);
        outcome.change = outcome.change.max(expired);
        outcome
    }

    /// [`Self::contains_all`] at a time in milliseconds, which only a window reads.
    pub fn contains_all_at(&self, items: impl IntoIterator<Item: Item>, now_ms: u64) -> Answers {
        self.find_items(items, now_ms)
    }

    /// Undoes one add of the item in a counting filter, and tells whether it tested present. Other
    /// filters remove nothing, and answer no.
    ///
    /// Remove only what you added: removing a false positive takes counts from other items.
    pub fn remove(&mut self, item: impl AsRef<[u8]>) -> bool {
        self.delete_items([item]).answers.count_yes() == 1
    }

    /// In a counting filter, at least how many times the item was added and not removed, up to 15.
    pub fn count(&self, item: impl AsRef<[u8]>) -> Option<u64> {
        match self.view() {
            View::Counting(counting) => Some(counting.count(self.hasher().hash(item.as_ref()))),
            _ => None,
        }
    }
}

/// Looks the items up in each of several filters, which come with a number and a time.
///
/// `found` gets a filter's number and an item's position wherever that filter may hold that item:
/// filter by filter in the order given, and within one by position. An item is hashed once for all
/// filters that share a hash function.
pub fn find_in_each<'a>(
    filters: impl IntoIterator<Item = (usize, &'a BloomFilter, u64)>,
    items: &[impl AsRef<[u8]>],
    mut found: impl FnMut(usize, usize),
) {
    let filters = filters.into_iter().enumerate();
    let mut filters = Vec::from_iter(filters.map(|(order, it)| (it.1.hasher(), order, it)));
    filters.sort_by_key(|&(hasher, ..)| hasher);
    let (mut hashes, mut hits) = (Vec::new(), Vec::new());
    for alike in filters.chunk_by(|a, b| a.0 == b.0) {
        hashes.clear();
        hashes.extend(items.iter().map(|item| alike[0].0.hash(item.as_ref())));
        for (i, &(_, order, (number, filter, now_ms))) in alike.iter().enumerate() {
            // Small filters are mostly lists, and out of the cache.
            const FILTERS_AHEAD: usize = 8;
            if let Some(View::Sparse(later)) = alike.get(i + FILTERS_AHEAD).map(|it| it.2.1.view())
            {
                (0..later.keys.len())
                    .step_by(LINE_BYTES)
                    .for_each(|at| prefetch(&later.keys, at));
            }
            for (index, batch) in hashes.chunks(BATCH_ITEMS).enumerate() {
                let present = filter.find(Batch::new(batch), now_ms);
                if present != 0 {
                    hits.push((order, number, index * BATCH_ITEMS, present));
                }
            }
        }
    }
    hits.sort_by_key(|&(order, ..)| order);
    for (_, number, first, present) in hits {
        ones(present).for_each(|i| found(number, first + i));
    }
}
