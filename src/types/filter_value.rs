//! A Bloom or a cuckoo filter as a value in the keyspace.

use std::ops::{Deref, DerefMut};

use stackbloom_core::store::{Adding, Change, Stored};
use stackbloom_core::{Item, Outcome};

use super::filter_type::FilterType;
use super::loading;
use crate::error::{Result, UNFINISHED};
use crate::host::{Arg, Call, DataType, Io, Value};
use crate::totals::{self, Share};
use crate::windows::{Now, WindowClock, schedule};

/// A filter in the keyspace. A window that holds items has a clock.
pub struct FilterValue<F: FilterType>(Stored<F, WindowClock>);

impl<F: FilterType> FilterValue<F> {
    /// An empty filter.
    pub fn new(filter: F) -> Self {
        Self::counted(filter.into())
    }

    fn counted(stored: Stored<F, WindowClock>) -> Self {
        totals::change(Share::default(), stored.even_unfinished().share());
        Self(stored)
    }

    /// A filter that comes with its items, and will have the `name`.
    pub fn arrived(mut stored: Stored<F, WindowClock>, name: impl FnOnce() -> Box<[u8]>) -> Self {
        let timeline = stored.even_unfinished().timeline();
        if let Some(timeline) = timeline.filter(|timeline| timeline.newest_ms().is_some()) {
            let clock = WindowClock::of_arrival(timeline, name(), Now::read());
            stored.set_note(Some(clock));
        }
        Self::counted(stored)
    }

    /// The filter, for lookups. An unfinished one would answer 0 for items that it has.
    #[inline(always)]
    pub fn readable(&self) -> Result<&F> {
        self.finished().ok_or(UNFINISHED)
    }

    /// Only a primary or an AOF may write to an unfinished filter.
    #[inline(always)]
    pub fn writable(&mut self, call: &Call<'_>) -> Result<&mut Self> {
        match self.finished().is_some() || call.is_replayed() {
            true => Ok(self),
            false => Err(UNFINISHED),
        }
    }

    /// Lets `edit` change the filter, and report how.
    #[inline(always)]
    pub fn edit<R>(&mut self, edit: impl FnOnce(&mut F) -> (Change, R)) -> R {
        self.update(|stored| stored.write(edit))
    }

    /// Lets `update` change the stored filter, and keeps the sums in `INFO` up to date.
    #[inline(always)]
    pub fn update<R>(&mut self, update: impl FnOnce(&mut Stored<F, WindowClock>) -> R) -> R {
        let before = self.even_unfinished().share();
        let result = update(&mut self.0);
        totals::change(before, self.even_unfinished().share());
        result
    }

    #[inline(always)]
    pub fn add(&mut self, items: impl IntoIterator<Item: Item>, adding: Adding<'_>) -> Outcome {
        self.0.write(
            #[inline(always)]
            |filter| {
                let (before, outcome, after) = filter.shares_around(
                    #[inline(always)]
                    |filter| filter.add_items(items, adding),
                );
                totals::change(before, after);
                (outcome.change, outcome)
            },
        )
    }

    /// The time for a lookup. Only a window that holds items needs one.
    #[inline(always)]
    pub fn now_ms(&self) -> u64 {
        self.note().map_or(0, |clock| clock.time(Now::read()))
    }
}

impl<F: FilterType> Drop for FilterValue<F> {
    fn drop(&mut self) {
        totals::free(self.even_unfinished().share());
    }
}

impl<F: FilterType> Deref for FilterValue<F> {
    type Target = Stored<F, WindowClock>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<F: FilterType> DerefMut for FilterValue<F> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<F: FilterType> Value for FilterValue<F> {
    type Data = Stored<F, WindowClock>;

    #[inline(always)]
    fn data_type() -> &'static DataType {
        F::data_type()
    }

    fn data(&self) -> &Self::Data {
        &self.0
    }

    fn data_mut(&mut self) -> &mut Self::Data {
        &mut self.0
    }

    fn load(io: &mut Io, encoding: u32) -> Option<Self> {
        let format = |stored: &Self::Data| stored.even_unfinished().format();
        let stored = loading::load(io, encoding, "filter", format)?;
        Some(Self::arrived(stored, || io.key_name()))
    }

    fn copy(&self, name: &Arg) -> Option<Self> {
        let stored = loading::copy(&self.0, self.even_unfinished().format())?;
        let copy = Self::arrived(stored, || name.as_ref().into());
        if let (Some(clock), Some(original)) = (copy.note(), self.note()) {
            clock.follow(original);
        }
        Some(copy)
    }

    fn bytes_elsewhere(&self) -> usize {
        self.note().map_or(0, |_| schedule::ENTRY_BYTES)
    }

    fn rewrite(&self, io: &mut Io, key: &Arg) {
        self.for_each_chunk(|iterator, data| io.emit_chunk(F::LOAD_CHUNK, key, iterator, data));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_small_bloom_filter_takes_40_bytes_beside_its_list() {
        assert_eq!(
            size_of::<super::FilterValue<stackbloom_core::BloomFilter>>(),
            40
        );
    }
}
