//! A small filter's first form: a list of its items' short hashes.
//!
//! Most per-user filters hold a few items, and a list costs only what it holds. The first layer
//! derives its bits from the same short hashes, so the list can move into it at any time.

use super::key::KeyWidth;
use super::layer::Layer;
use super::lines::Lines;
use super::list::List;
use super::planner;
use super::settings::Settings;
use crate::base::{Batch, Mask, edit};
use crate::format::codec::Version;
use crate::format::v1::growth;

/// Kept to 40 bytes, because there can be millions.
#[derive(Debug)]
pub struct Sparse {
    rate: f64,
    seed: u64,
    /// Little-endian. A layer of a mebibyte holds under three million items.
    capacity: [u8; 3],
    version: Version,
    expansion: u16,
    /// The list moves into a layer when it has this many keys.
    limit: u8,
    width: KeyWidth,
    /// Little-endian, in order of arrival.
    pub keys: Box<[u8]>,
}

impl Sparse {
    /// An empty list, if a plain filter with these settings starts as one.
    pub fn new(settings: &Settings) -> Option<Self> {
        let (width, limit) = growth::list_limits(settings)?;
        let [low, middle, high, ..] = settings.capacity.to_le_bytes();
        Some(Self {
            rate: settings.rate,
            seed: settings.seed,
            capacity: [low, middle, high],
            version: settings.version,
            expansion: settings.expansion,
            limit,
            width,
            keys: Box::default(),
        })
    }

    #[inline]
    pub fn settings(&self) -> Settings {
        let [low, middle, high] = self.capacity;
        Settings {
            rate: self.rate,
            capacity: u32::from_le_bytes([low, middle, high, 0]).into(),
            expansion: self.expansion,
            seed: self.seed,
            version: self.version,
        }
    }

    pub fn width(&self) -> KeyWidth {
        self.width
    }

    #[inline]
    pub fn items(&self) -> u64 {
        match self.width {
            KeyWidth::Four => self.keys.len() as u64 / 4,
            _ => self.keys.len() as u64 / 8,
        }
    }

    /// Whether the list holds all the capacity of a filter that does not grow, and so never moves.
    #[inline]
    pub fn is_final(&self) -> bool {
        self.expansion == 0 && self.capacity == [self.limit, 0, 0]
    }

    /// Whether the filter is still a list when it has `items`. It moves as soon as the list is
    /// full, unless the list is final.
    #[inline]
    pub fn stays_a_list_at(&self, items: u64) -> bool {
        items < u64::from(self.limit) + u64::from(self.is_final())
    }

    /// This list with stored keys, if it could have come to hold them.
    pub fn with_keys(self, keys: &[u8]) -> Option<Self> {
        let width = self.width as usize;
        let fits =
            keys.len().is_multiple_of(width) && self.stays_a_list_at((keys.len() / width) as u64);
        fits.then(|| Self {
            keys: keys.into(),
            ..self
        })
    }

    pub fn error_rate(&self) -> f64 {
        self.width.collision_rate(self.items() as f64)
    }

    #[inline]
    pub fn list(&self) -> List<'_> {
        let (width, keys) = (self.width, &*self.keys);
        List { width, keys }
    }

    /// Adds the batch's items in order, until a new one finds the list full. Returns those that
    /// were new, and those that are left.
    pub fn insert(&mut self, batch: Batch<'_>) -> (Mask, Mask) {
        let room = u64::from(self.limit).saturating_sub(self.items());
        let new = self.list().addition(batch, room as usize);
        if new.added != 0 {
            edit(&mut self.keys, new.keys.len(), |keys| {
                keys.extend(&new.keys)
            });
        }
        (new.added, new.left)
    }

    /// The shape of [`Self::planned_layer`]. Every format has the same, and it is quicker to get.
    pub fn planned_shape(&self) -> Lines {
        growth::first_layer(&self.settings(), self.width).shape
    }

    pub fn planned_layer(&self) -> Layer<Lines> {
        planner::first_layer(&self.settings())
    }

    /// The first layer, with these items in it.
    pub fn to_layer(&self) -> Layer<Lines> {
        let mut layer = self.planned_layer();
        layer.fill_from(self.list().hashes());
        layer
    }
}
