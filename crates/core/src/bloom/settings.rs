//! What a native filter was asked to be.

use crate::format::codec::Version;
use crate::format::v1::limits::{MAX_CAPACITY, MAX_EXPANSION, MAX_RATE, MAX_WINDOW_MS, MIN_RATE};

/// Whether and how items leave a Bloom filter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Items stay for good.
    Plain,
    /// Items can be removed. The filter takes four times the memory, and does not grow.
    Counting,
    /// Items are forgotten some time after they were added.
    Window(Window),
}

/// How long a filter remembers an item.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    /// An item is found for this many milliseconds after its add, and is gone by a quarter more.
    pub ms: u64,
    /// Whether adding a present item starts its window again.
    pub renew: bool,
}

impl Window {
    /// Whether the length is from 1 to [`MAX_WINDOW_MS`].
    pub fn is_valid(&self) -> bool {
        (1..=MAX_WINDOW_MS).contains(&self.ms)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub rate: f64,
    pub capacity: u64,
    /// 0 for a filter that does not grow.
    pub expansion: u16,
    pub seed: u64,
    /// The native format whose rules the filter follows for life.
    pub version: Version,
}

impl Settings {
    /// Whether a stored filter of this kind can have these settings.
    pub fn is_valid(&self, kind: Kind) -> bool {
        let fits_kind = match kind {
            Kind::Plain => true,
            Kind::Counting => self.expansion == 0,
            Kind::Window(window) => self.expansion > 0 && window.is_valid(),
        };
        fits_kind
            && (MIN_RATE..=MAX_RATE).contains(&self.rate)
            && (1..=MAX_CAPACITY).contains(&self.capacity)
            && self.expansion <= MAX_EXPANSION
    }
}
