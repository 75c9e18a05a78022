//! Bloom and cuckoo filters as the server's data types, and the names in which they differ.

use std::ffi::CStr;
use std::ops::{Deref, DerefMut};

use stackbloom_core::store::{Adding, Change, Storable, Stored, Timeline};
use stackbloom_core::{BloomFilter, CuckooFilter, Item, Outcome};

use super::loading;
use crate::error::{Result, UNFINISHED};
use crate::host::{Arg, Call, DataType, Io, Value};
use crate::windows::{Now, WindowClock, schedule};

/// The names of a type's keyspace events.
pub struct Events {
    pub reserve: &'static CStr,
    pub add: &'static CStr,
    pub grow: &'static CStr,
    pub full: &'static CStr,
    pub delete: &'static CStr,
    pub clear: &'static CStr,
}

pub trait FilterType: Storable {
    const LOAD_CHUNK: &CStr;
    /// A cheap command that only reads, which stands for a write that changed nothing.
    const MARKER: &CStr;
    const EVENTS: Events;

    fn data_type() -> &'static DataType;

    /// What the filter will come to take at its capacity, if that has not been allocated yet.
    fn deferred_bytes(&self) -> Option<u64> {
        None
    }

    /// A window's place in time.
    #[inline(always)]
    fn timeline(&self) -> Option<Timeline<'_>> {
        None
    }
}

impl FilterType for BloomFilter {
    const LOAD_CHUNK: &CStr = c"BF.LOADCHUNK";
    const MARKER: &CStr = c"BF.CARD";
    const EVENTS: Events = Events {
        reserve: c"bloom.reserve",
        add: c"bloom.add",
        grow: c"bloom.grow",
        full: c"bloom.full",
        delete: c"bloom.del",
        clear: c"bloom.clear",
    };

    #[inline(always)]
    fn data_type() -> &'static DataType {
        static TYPE: DataType = DataType::new(c"MBbloom--");
        &TYPE
    }

    fn deferred_bytes(&self) -> Option<u64> {
        BloomFilter::deferred_bytes(self)
    }

    #[inline(always)]
    fn timeline(&self) -> Option<Timeline<'_>> {
        BloomFilter::timeline(self)
    }
}

impl FilterType for CuckooFilter {
    const LOAD_CHUNK: &CStr = c"CF.LOADCHUNK";
    const MARKER: &CStr = c"CF.INFO";
    const EVENTS: Events = Events {
        reserve: c"cuckoo.reserve",
        add: c"cuckoo.add",
        grow: c"cuckoo.grow",
        full: c"cuckoo.full",
        delete: c"cuckoo.del",
        clear: c"cuckoo.clear",
    };

    #[inline(always)]
    fn data_type() -> &'static DataType {
        static TYPE: DataType = DataType::new(c"MBbloomCF");
        &TYPE
    }
}

/// A filter in the keyspace. A window that holds items has a clock.
pub struct FilterValue<F: FilterType>(Stored<F, WindowClock>);

impl<F: FilterType> FilterValue<F> {
    /// An empty filter.
    pub fn new(filter: F) -> Self {
        Self(filter.into())
    }

    /// A filter that comes with its items, and will have the `name`.
    pub fn arrived(mut stored: Stored<F, WindowClock>, name: impl FnOnce() -> Box<[u8]>) -> Self {
        let timeline = stored.even_unfinished().timeline();
        if let Some(timeline) = timeline.filter(|timeline| timeline.newest_ms().is_some()) {
            let clock = WindowClock::of_arrival(timeline, name(), Now::read());
            stored.set_note(Some(clock));
        }
        Self(stored)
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
        self.0.write(edit)
    }

    #[inline(always)]
    pub fn add(&mut self, items: impl IntoIterator<Item: Item>, adding: Adding<'_>) -> Outcome {
        self.0.write(
            #[inline(always)]
            |filter| {
                let outcome = filter.add_items(items, adding);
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
        let copy = Self::arrived(loading::copy(&self.0)?, || name.as_ref().into());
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
        assert_eq!(size_of::<super::FilterValue<super::BloomFilter>>(), 40);
    }
}
