//! A Bloom filter of any kind and format, and its work on batches of hashed items.

use std::fmt;

use super::body::{Body, Plain, with_layers};
use super::counting::Counting;
use super::deferred::{Lease, Table};
use super::layer::Layer;
use super::redisbloom::RedisBloomStack;
use super::settings::{Kind, Settings};
use super::shape::Settable;
use super::sparse::Sparse;
use super::window::timeline::Timeline;
use super::window::windowed::{Expired, Windowed};
use super::{planner, stack};
use crate::base::{
    Adding, Batch, Budget, Change, Filter, Footprint, Format, Hashed, Hasher, Mask, Meter, Refusal,
    Relocator, Written, edit,
};

/// A set that takes little memory, and in return may take an absent item for present.
///
/// It never misses an item that was added. When it holds its capacity it grows by another layer,
/// and keeps the error rate that was asked for. [`BloomFilter::builder`] makes one.
pub struct BloomFilter(pub(super) State);

#[derive(Debug)]
pub(super) enum State {
    Sparse(Sparse),
    Dense(Box<Body>),
}

/// A filter's five forms, side by side for matching.
#[derive(Clone, Copy)]
pub enum View<'a> {
    Sparse(&'a Sparse),
    Plain(&'a Plain),
    Window(&'a Windowed),
    Counting(&'a Counting),
    RedisBloom(&'a RedisBloomStack),
}

/// A filter whose layers have no arrays yet.
pub struct Planned(pub BloomFilter);

impl Planned {
    /// A new native filter. The settings must be valid for the kind.
    pub fn native(settings: Settings, kind: Kind) -> Self {
        Self(match kind {
            Kind::Plain => match Sparse::new(&settings) {
                Some(sparse) => BloomFilter::sparse(sparse),
                None => BloomFilter::dense(Body::Plain(Plain {
                    settings,
                    layers: [planner::first_layer(&settings)].into(),
                })),
            },
            Kind::Counting => BloomFilter::dense(Body::Counting(Counting::planned(settings))),
            Kind::Window(window) => {
                BloomFilter::dense(Body::Window(Windowed::new(settings, window)))
            }
        })
    }

    pub fn dense(body: Body) -> Self {
        Self(BloomFilter::dense(body))
    }

    /// Gives the layers arrays of zeros, if the budget admits them all.
    pub fn allocate(mut self, budget: &dyn Budget) -> Result<BloomFilter, Refusal> {
        // A list needs no budget, and neither does a window that has no layers.
        if let Some(body) = self.0.body_mut() {
            with_layers!(body, |layers| stack::allocate(layers, budget))?;
        }
        Ok(self.0)
    }
}

impl BloomFilter {
    pub(crate) fn sparse(sparse: Sparse) -> Self {
        Self(State::Sparse(sparse))
    }

    pub(crate) fn dense(body: Body) -> Self {
        Self(State::Dense(Box::new(body)))
    }

    #[inline(always)]
    pub(crate) fn view(&self) -> View<'_> {
        match &self.0 {
            State::Sparse(sparse) => View::Sparse(sparse),
            State::Dense(body) => match &**body {
                Body::Plain(plain) => View::Plain(plain),
                Body::Window(windowed) => View::Window(windowed),
                Body::Counting(counting) => View::Counting(counting),
                Body::RedisBloom(stack) => View::RedisBloom(stack),
            },
        }
    }

    #[inline]
    pub(crate) fn body(&self) -> Option<&Body> {
        match &self.0 {
            State::Sparse(_) => None,
            State::Dense(body) => Some(body),
        }
    }

    #[inline]
    pub(crate) fn body_mut(&mut self) -> Option<&mut Body> {
        match &mut self.0 {
            State::Sparse(_) => None,
            State::Dense(body) => Some(body),
        }
    }

    /// What a native filter was asked to be.
    #[inline]
    pub(crate) fn settings(&self) -> Option<Settings> {
        match self.view() {
            View::Sparse(sparse) => Some(sparse.settings()),
            View::Plain(Plain { settings, .. })
            | View::Window(Windowed { settings, .. })
            | View::Counting(Counting { settings, .. }) => Some(*settings),
            View::RedisBloom(_) => None,
        }
    }

    /// Whether and how items leave the filter.
    #[inline]
    pub fn kind(&self) -> Kind {
        match self.view() {
            View::Window(windowed) => Kind::Window(windowed.window),
            View::Counting(_) => Kind::Counting,
            _ => Kind::Plain,
        }
    }

    /// Adds the batch's items in order, and answers 1 for those that were absent.
    #[inline(always)]
    pub(crate) fn add(&mut self, batch: Batch<'_>, now_ms: u64, budget: &dyn Budget) -> Written {
        let body = match &mut self.0 {
            State::Dense(body) => body,
            State::Sparse(_) => return self.add_to_list(batch, budget),
        };
        match &mut **body {
            Body::Plain(Plain { settings, layers }) => {
                stack::add(layers, 0, batch, budget, |all| {
                    planner::next_layer(settings, all)
                })
            }
            Body::Window(windowed) => windowed.add(batch, now_ms, budget),
            Body::RedisBloom(RedisBloomStack { rules, layers }) => {
                stack::add(layers, 0, batch, budget, |all| rules.next_layer(all))
            }
            Body::Counting(counting) => counting.add(batch),
        }
    }

    /// Adds to a sparse filter, whose list moves into a layer when it is full.
    fn add_to_list(&mut self, batch: Batch<'_>, budget: &dyn Budget) -> Written {
        let State::Sparse(sparse) = &mut self.0 else {
            unreachable!("only a sparse filter has a list")
        };
        let (added, left) = sparse.insert(batch);
        let mut written = Written::default();
        if !sparse.stays_a_list_at(sparse.items()) {
            let (settings, layers) = (sparse.settings(), [sparse.to_layer()].into());
            *self = Self::dense(Body::Plain(Plain { settings, layers }));
            written = self.add(batch.only(left), 0, budget);
        } else if left != 0 {
            written.stop = Some((left.trailing_zeros() as usize, Refusal::Full));
        }
        written.ones |= added;
        written.change = Change::BitsSet.when(written.ones != 0);
        written
    }

    /// When a window's generations begin and expire. Other filters have no time.
    #[inline]
    pub fn timeline(&self) -> Option<Timeline<'_>> {
        match self.view() {
            View::Window(windowed) => Some(Timeline(windowed)),
            _ => None,
        }
    }

    /// Takes out those generations of a window that have expired at `now_ms`.
    #[inline]
    pub fn expire(&mut self, now_ms: u64) -> Expired {
        match self.body_mut() {
            Some(Body::Window(windowed)) => windowed.expire(now_ms),
            _ => Expired::default(),
        }
    }

    /// Moves a window's items in time by whole generations, to follow a clock that was reset. Tells
    /// whether it did: no item is moved out of the range of times.
    pub fn shift(&mut self, generations: i64) -> bool {
        match self.body_mut() {
            Some(Body::Window(windowed)) => windowed.shift(generations),
            _ => false,
        }
    }

    /// Has later adds leave the pages of a large newest layer alone, for a store whose memory a
    /// child process shares. Answers and stored bytes are the same either way.
    ///
    /// The new bits wait in a table of a sixteenth of the layer's size, if `lease` grants so many
    /// bytes. They stay there until [`Self::settle`] writes them. A counting filter takes no table.
    pub fn defer_writes(&mut self, lease: impl FnOnce(u64) -> Option<Lease>) {
        fn defer<S: Settable>(layers: &mut [Layer<S>], lease: impl FnOnce(u64) -> Option<Lease>) {
            if let Some(newest) = layers.last_mut() {
                newest.array.defer(newest.shape.pattern(), lease);
            }
        }
        match self.body_mut() {
            Some(Body::Plain(Plain { layers, .. }) | Body::Window(Windowed { layers, .. })) => {
                defer(layers, lease);
            }
            Some(Body::RedisBloom(stack)) => defer(&mut stack.layers, lease),
            Some(Body::Counting(_)) | None => {}
        }
    }

    /// Whether some layer has a table from [`Self::defer_writes`].
    pub fn is_deferring(&self) -> bool {
        let Some(body) = self.body() else {
            return false;
        };
        with_layers!(body, |layers| layers.iter().any(|l| l.array.is_deferring()))
    }

    /// Writes the bits that wait for the next `pages` of one layer, of 4 KiB each. After a layer's
    /// last page this returns its table, which if large is worth dropping on another thread.
    pub fn settle(&mut self, pages: usize) -> Option<Table> {
        with_layers!(self.body_mut()?, |layers| {
            let mut arrays = layers.iter_mut().map(|layer| &mut layer.array);
            arrays.find(|array| array.is_deferring())?.settle(pages)
        })
    }

    /// An empty filter with this one's parameters and format, so that the two can be merged.
    pub fn empty_like(&self, budget: &dyn Budget) -> Result<Self, Refusal> {
        let planned = match (self.view(), self.settings()) {
            // Old versions of RedisBloom round a capacity up, so planning it again would not do.
            (View::RedisBloom(RedisBloomStack { rules, layers }), _) => {
                let first = Layer::planned(layers[0].shape, layers[0].capacity, layers[0].rate);
                Planned::dense(Body::RedisBloom(RedisBloomStack::new(*rules, first)))
            }
            (_, settings) => Planned::native(settings.ok_or(Refusal::CannotGrow)?, self.kind()),
        };
        planned.allocate(budget)
    }

    /// Returns the filter to the state it was made in. This needs no new memory.
    pub fn clear(&mut self) -> Change {
        let plain = self.settings().filter(|_| self.kind() == Kind::Plain);
        if let Some(empty) = plain.as_ref().and_then(Sparse::new) {
            let was_empty = matches!(self.view(), View::Sparse(sparse) if sparse.items() == 0);
            *self = Self::sparse(empty);
            return Change::Rewritten.when(!was_empty);
        }
        let kept_layers = usize::from(!self.is_timed());
        let Some(body) = self.body_mut() else {
            return Change::None;
        };
        let mut changed = with_layers!(&mut *body, |layers| {
            let had_more = layers.len() > kept_layers;
            edit(layers, 0, |layers| layers.truncate(kept_layers));
            layers.first_mut().is_some_and(Layer::clear) | had_more
        });
        match body {
            Body::Counting(counting) => {
                changed |= counting.used;
                (counting.saturated, counting.used) = (0, false);
            }
            Body::Window(windowed) => changed |= windowed.small.take().is_some(),
            // A merge may have raised the rate.
            Body::Plain(plain) => plain.layers[0].rate = planner::first_layer(&plain.settings).rate,
            Body::RedisBloom(_) => {}
        }
        Change::Rewritten.when(changed)
    }
}

impl fmt::Debug for BloomFilter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = out.debug_struct("BloomFilter");
        out.field("kind", &self.kind());
        out.field("format", &self.format()).finish_non_exhaustive()
    }
}

impl Filter for BloomFilter {
    #[inline]
    fn format(&self) -> Format {
        match self.view() {
            View::RedisBloom(_) => Format::RedisBloom,
            _ => Format::Native,
        }
    }

    #[inline]
    fn is_timed(&self) -> bool {
        matches!(self.view(), View::Window(_))
    }
}

impl Hashed for BloomFilter {
    #[inline]
    fn hasher(&self) -> Hasher {
        match self.view() {
            View::RedisBloom(stack) => stack.rules.hasher(),
            _ => Hasher::Xxh3 {
                seed: self.settings().map_or(0, |settings| settings.seed),
            },
        }
    }

    #[inline(always)]
    fn find(&self, batch: Batch<'_>, now_ms: u64) -> Mask {
        match self.view() {
            View::Sparse(sparse) => sparse.list().find(batch),
            View::Plain(plain) => stack::find(&plain.layers, batch),
            View::Window(windowed) => windowed.find(batch, now_ms),
            View::Counting(counting) => stack::find(&counting.layers, batch),
            View::RedisBloom(redisbloom) => stack::find(&redisbloom.layers, batch),
        }
    }

    #[inline(always)]
    fn add_hashed(&mut self, batch: Batch<'_>, adding: Adding<'_>) -> Written {
        self.add(batch, adding.now_ms, adding.budget)
    }

    fn delete_hashed(&mut self, batch: Batch<'_>) -> Written {
        match self.body_mut() {
            Some(Body::Counting(counting)) => counting.delete(batch),
            _ => Written::default(),
        }
    }
}

impl Footprint for BloomFilter {
    fn measure(&self, meter: &mut impl Meter) {
        let body = match &self.0 {
            State::Sparse(sparse) => return meter.block(&sparse.keys),
            State::Dense(body) => body,
        };
        meter.block(body);
        if let Body::Window(windowed) = &**body
            && let Some(small) = &windowed.small
        {
            meter.block(small);
            meter.block(&small.bytes);
        }
        with_layers!(&**body, |layers| {
            meter.block(layers);
            layers.iter().for_each(|layer| layer.array.measure(meter));
        });
    }

    fn relocate(&mut self, relocator: &mut impl Relocator) {
        let body = match &mut self.0 {
            State::Sparse(sparse) => return relocator.many(&mut sparse.keys),
            State::Dense(body) => body,
        };
        relocator.one(body);
        if let Body::Window(windowed) = &mut **body
            && let Some(small) = &mut windowed.small
        {
            relocator.one(small);
            relocator.many(&mut small.bytes);
        }
        with_layers!(&mut **body, |layers| {
            relocator.many(layers);
            for layer in layers {
                layer.array.relocate(relocator);
            }
        });
    }
}
