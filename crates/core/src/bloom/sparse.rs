//! A small filter's first form: a list of its items' short hashes.
//!
//! Most per-user filters hold a few items, and a list costs only what it holds. The first layer
//! derives its bits from the same short hashes, so the list can move into it at any time.

use super::kernel::{LINE_BITS, LINE_BYTES};
use super::layer::{Layer, Shape};
use super::lines::{KeyWidth, Lines};
use super::list::List;
use super::sizing::textbook_bits_per_item;
use super::spec::{Kind, Spec};
use crate::base::{Batch, Mask, edit};

/// A first layer above this size is allocated at once, so that a refusal comes at reservation and
/// the move from the list never needs one.
const MAX_DEFERRED_BYTES: u64 = 1 << 20;

/// Scanning a longer list would be slower than probing the layer.
const MAX_LIST_BYTES: u64 = 1020;

/// What a stack of one layer takes beside its array.
const STACK_BYTES: u64 = 144;

/// Short hashes may collide at up to this share of the first layer's rate. Sizing leaves 1% for it.
const COLLISION_SHARE: f64 = 1.0 / 128.0;

/// Kept to 40 bytes, because there can be millions.
#[derive(Debug)]
pub struct Sparse {
    rate: f64,
    seed: u64,
    capacity: u32,
    expansion: u16,
    /// The list moves into a layer when it has this many keys.
    limit: u8,
    width: KeyWidth,
    /// Little-endian, in order of arrival.
    pub keys: Box<[u8]>,
}

impl Sparse {
    /// An empty list, if a filter of this specification starts as one.
    pub fn new(spec: &Spec) -> Option<Self> {
        let (items, rate) = (spec.capacity as f64, spec.first_rate());
        let lines = libm::ceil(items * textbook_bits_per_item(rate) / LINE_BITS as f64);
        let layer_bytes = lines as u64 * LINE_BYTES as u64;
        if spec.kind != Kind::Plain || layer_bytes > MAX_DEFERRED_BYTES {
            return None;
        }
        let width = [KeyWidth::Four, KeyWidth::Eight]
            .into_iter()
            .find(|&width| width.collision_rate(items) <= rate * COLLISION_SHARE)?;
        let limit = (layer_bytes + STACK_BYTES).min(MAX_LIST_BYTES) / width as u64;
        Some(Self {
            rate: spec.rate,
            seed: spec.seed,
            capacity: spec.capacity.try_into().ok()?,
            expansion: spec.expansion,
            limit: limit.min(spec.capacity).try_into().ok()?,
            width,
            keys: Box::default(),
        })
    }

    #[inline]
    pub fn spec(&self) -> Spec {
        Spec {
            rate: self.rate,
            capacity: self.capacity.into(),
            expansion: self.expansion,
            seed: self.seed,
            kind: Kind::Plain,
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

    /// How many more keys the list takes.
    #[inline]
    pub fn room(&self) -> u64 {
        u64::from(self.limit).saturating_sub(self.items())
    }

    /// Whether the list holds all the capacity of a filter that does not grow, and so never moves.
    #[inline]
    pub fn is_final(&self) -> bool {
        self.expansion == 0 && self.capacity == self.limit.into()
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
        let new = self.list().addition(batch, self.room() as usize);
        if new.added != 0 {
            edit(&mut self.keys, new.keys.len(), |keys| {
                keys.extend(&new.keys)
            });
        }
        (new.added, new.left)
    }

    pub fn planned_layer(&self) -> Layer<Lines> {
        self.spec().first_layer(self.width)
    }

    /// The first layer, with these items in it.
    pub fn to_layer(&self) -> Layer<Lines> {
        let mut layer = self.planned_layer();
        layer.array = vec![0; layer.shape.byte_len() as usize].into();
        layer.items = self.items();
        self.list().hashes().for_each(|hash| layer.set(hash));
        layer
    }
}
