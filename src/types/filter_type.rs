//! What differs between Bloom and cuckoo filters as the server's data types.

use std::ffi::CStr;

use stackbloom_core::store::{Storable, Timeline};
use stackbloom_core::{BloomFilter, CuckooFilter, Kind, Outcome};

use crate::host::DataType;
use crate::totals::Share;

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
    fn deferred_bytes(&self) -> Option<u64>;

    /// What the filter adds to the sums in `INFO`.
    fn share(&self) -> Share;

    /// Does `add`, and gives the filter's share before and after. Only their difference counts.
    #[inline(always)]
    fn shares_around(&mut self, add: impl FnOnce(&mut Self) -> Outcome) -> (Share, Outcome, Share) {
        (self.share(), add(self), self.share())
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

    #[inline]
    fn share(&self) -> Share {
        let totals = self.totals(0);
        Share {
            bytes: totals.bytes,
            layers: totals.layers,
            items: totals.items,
            capacity: totals.capacity,
            near_full: self.is_near_full().into(),
        }
    }

    /// A plain filter can have many layers, so they are not summed for each add.
    #[inline(always)]
    fn shares_around(&mut self, add: impl FnOnce(&mut Self) -> Outcome) -> (Share, Outcome, Share) {
        /// What `BF.INFO` counts for a layer beside its array.
        const LAYER_BYTES: u64 = 64;
        let is_stack = self.kind() == Kind::Plain && !self.is_sparse();
        let near_full = |filter: &Self| Share {
            near_full: filter.is_near_full().into(),
            ..Share::default()
        };
        let before = if is_stack {
            near_full(self)
        } else {
            self.share()
        };
        let outcome = add(self);
        if !is_stack {
            return (before, outcome, self.share());
        }
        let mut after = Share {
            items: outcome.answers.count_yes() as u64,
            ..near_full(self)
        };
        if outcome.layers_added > 0 {
            for layer in self
                .layers(0)
                .iter()
                .rev()
                .take(outcome.layers_added as usize)
            {
                after.bytes += layer.bytes + LAYER_BYTES;
                after.capacity += layer.capacity;
                after.layers += 1;
            }
        }
        (before, outcome, after)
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

    fn deferred_bytes(&self) -> Option<u64> {
        CuckooFilter::deferred_bytes(self)
    }

    #[inline]
    fn share(&self) -> Share {
        Share {
            near_full: self.is_near_full().into(),
            ..Share::default()
        }
    }
}
