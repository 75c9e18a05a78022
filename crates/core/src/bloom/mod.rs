//! Bloom filters: a stack of layers that grows as it fills, and its variations.

mod builder;
pub mod counting;
mod kernel;
pub mod layer;
pub mod lines;
mod list;
mod merge;
mod overlap;
pub mod redisbloom;
mod report;
mod sizing;
pub mod sparse;
mod spec;
pub mod stack;
pub mod window;

pub use builder::BloomBuilder;
pub use kernel::kernel_name;
pub use merge::MergeError;
pub use report::{Forecast, LayerReport, Parameters, Totals};
pub use spec::{Kind, MIN_RATE, Spec};
pub use stack::MAX_LAYERS;
pub use window::{Expired, MAX_WINDOW_MS, Window};

use crate::base::{
    Adding, Batch, Budget, Change, Filter, Footprint, Format, Hashed, Hasher, Mask, Meter, Refusal,
    Relocator, Written, edit,
};
use counting::Counting;
use layer::{Layer, Shape};
use lines::{KeyWidth, Lines};
use redisbloom::{RedisBloom, Rules};
use sparse::Sparse;
use stack::{Reach, Stack};
use window::{Timeline, Windowed};

/// A filter to be made.
#[derive(Clone, Copy, Debug)]
pub enum Blueprint {
    Native(Spec),
    RedisBloom {
        rules: Rules,
        capacity: u64,
        rate: f64,
    },
}

#[derive(Debug)]
pub enum BloomFilter {
    Sparse(Sparse),
    Dense(Box<Body>),
}

#[derive(Debug)]
pub enum Body {
    /// A plain filter, which has at least one layer.
    Native(Native),
    Window(Windowed),
    Counting(Counting),
    RedisBloom(RedisBloom),
}

#[derive(Debug)]
pub struct Native {
    pub spec: Spec,
    pub layers: Stack<Lines>,
}

/// Evaluates `$action` with `$layers` bound to a body's layers, whatever their shape.
macro_rules! with_layers {
    ($body:expr, |$layers:ident| $action:expr) => {
        match $body {
            $crate::bloom::Body::Native($crate::bloom::Native {
                layers: $layers, ..
            }) => $action,
            $crate::bloom::Body::Window($crate::bloom::window::Windowed {
                layers: $layers,
                ..
            }) => $action,
            $crate::bloom::Body::Counting($crate::bloom::counting::Counting {
                layers: $layers,
                ..
            }) => $action,
            $crate::bloom::Body::RedisBloom($crate::bloom::redisbloom::RedisBloom {
                layers: $layers,
                ..
            }) => $action,
        }
    };
}
pub(crate) use with_layers;

impl From<Body> for BloomFilter {
    fn from(body: Body) -> Self {
        Self::Dense(Box::new(body))
    }
}

impl BloomFilter {
    /// An empty filter. A native specification must be valid.
    pub fn new(blueprint: Blueprint, budget: &dyn Budget) -> Result<Self, Refusal> {
        let spec = match blueprint {
            Blueprint::Native(spec) => spec,
            Blueprint::RedisBloom {
                rules,
                capacity,
                rate,
            } => {
                let layers = stack::allocate(vec![rules.first_layer(capacity, rate)?], budget)?;
                return Ok(Body::RedisBloom(RedisBloom { rules, layers }).into());
            }
        };
        if let Some(sparse) = Sparse::new(&spec) {
            return Ok(Self::Sparse(sparse));
        }
        let body = match spec.kind {
            Kind::Plain => {
                let layers = stack::allocate(vec![spec.first_layer(KeyWidth::Whole)], budget)?;
                Body::Native(Native { spec, layers })
            }
            Kind::Counting => Body::Counting(Counting {
                spec,
                layers: stack::allocate(vec![Counting::planned_layer(&spec)], budget)?,
                saturated: 0,
                used: false,
            }),
            Kind::Window(window) => Body::Window(Windowed::new(&spec, window)),
        };
        Ok(body.into())
    }

    #[inline]
    pub fn body(&self) -> Option<&Body> {
        match self {
            Self::Sparse(_) => None,
            Self::Dense(dense) => Some(dense),
        }
    }

    /// What a native filter was asked to be.
    #[inline]
    pub fn spec(&self) -> Option<Spec> {
        match self {
            Self::Sparse(sparse) => Some(sparse.spec()),
            Self::Dense(dense) => match &**dense {
                Body::Native(Native { spec, .. }) | Body::Counting(Counting { spec, .. }) => {
                    Some(*spec)
                }
                Body::Window(windowed) => Some(windowed.spec()),
                Body::RedisBloom(_) => None,
            },
        }
    }

    #[inline]
    pub fn kind(&self) -> Kind {
        self.spec().map_or(Kind::Plain, |spec| spec.kind)
    }

    /// Adds the batch's items in order, and answers 1 for those that were absent.
    pub fn add(&mut self, batch: Batch<'_>, now_ms: u64, budget: &dyn Budget) -> Written {
        let dense = match self {
            Self::Dense(dense) => dense,
            Self::Sparse(sparse) => {
                let (added, left) = sparse.insert(batch);
                let mut written = Written::default();
                if !sparse.stays_a_list_at(sparse.items()) {
                    self.leave_sparse();
                    written = self.add(batch.only(left), now_ms, budget);
                } else if left != 0 {
                    written.stop = Some((left.trailing_zeros() as usize, Refusal::Full));
                }
                written.ones |= added;
                written.change = Change::BitsSet.when(written.ones != 0);
                return written;
            }
        };
        match &mut **dense {
            Body::Native(Native { spec, layers }) => {
                stack::add(layers, Reach::ALL, batch, budget, |all| {
                    spec.next_layer(all)
                })
            }
            Body::Window(windowed) => windowed.add(batch, now_ms, budget),
            Body::RedisBloom(RedisBloom { rules, layers }) => {
                stack::add(layers, Reach::ALL, batch, budget, |all| {
                    rules.next_layer(all)
                })
            }
            Body::Counting(counting) => counting.add(batch),
        }
    }

    #[inline]
    pub(crate) fn body_mut(&mut self) -> Option<&mut Body> {
        match self {
            Self::Sparse(_) => None,
            Self::Dense(body) => Some(body),
        }
    }

    /// When a window's generations begin and expire. Other filters have no time.
    #[inline]
    pub fn timeline(&self) -> Option<Timeline<'_>> {
        match self.body()? {
            Body::Window(windowed) => Some(Timeline(windowed)),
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

    /// What the filter will come to take at its capacity, if that has not been allocated yet.
    pub fn deferred_bytes(&self) -> Option<u64> {
        match (self, self.spec()?) {
            (Self::Sparse(sparse), _) => Some(sparse.planned_layer().shape.byte_len()),
            (_, spec) if self.is_timed() => {
                Some(window::growth::steady(&spec, spec.capacity).ok()?.bytes)
            }
            _ => None,
        }
    }

    /// Returns the filter to the state it was made in. This needs no new memory.
    pub fn clear(&mut self) -> Change {
        let is_empty_list = matches!(self, Self::Sparse(sparse) if sparse.items() == 0);
        if let Some(sparse) = self.spec().as_ref().and_then(Sparse::new) {
            *self = Self::Sparse(sparse);
        }
        let kept_layers = usize::from(!self.is_timed());
        let mut changed = !is_empty_list;
        if let Self::Dense(dense) = self {
            with_layers!(&mut **dense, |layers| {
                changed = layers.len() > kept_layers;
                edit(layers, 0, |layers| layers.truncate(kept_layers));
                changed |= layers.first_mut().is_some_and(Layer::clear);
            });
            match &mut **dense {
                Body::Counting(counting) => {
                    changed |= counting.used;
                    (counting.saturated, counting.used) = (0, false);
                }
                Body::Window(windowed) => changed |= windowed.small.take().is_some(),
                Body::Native(_) | Body::RedisBloom(_) => {}
            }
        }
        Change::Rewritten.when(changed)
    }

    fn leave_sparse(&mut self) {
        if let Self::Sparse(sparse) = self {
            let (spec, layers) = (sparse.spec(), [sparse.to_layer()].into());
            *self = Body::Native(Native { spec, layers }).into();
        }
    }
}

impl Filter for BloomFilter {
    #[inline]
    fn format(&self) -> Format {
        self.spec().map_or(Format::RedisBloom, |_| Format::Native)
    }

    #[inline]
    fn is_timed(&self) -> bool {
        matches!(self.body(), Some(Body::Window(_)))
    }
}

impl Hashed for BloomFilter {
    #[inline]
    fn hasher(&self) -> Hasher {
        match self.body() {
            Some(Body::RedisBloom(redisbloom)) => redisbloom.rules.hasher(),
            _ => Hasher::Xxh3 {
                seed: self.spec().map_or(0, |spec| spec.seed),
            },
        }
    }

    #[inline]
    fn find(&self, batch: Batch<'_>, now_ms: u64) -> Mask {
        match self {
            Self::Sparse(sparse) => sparse.list().find(batch),
            Self::Dense(dense) => match &**dense {
                Body::Native(native) => stack::find(&native.layers, batch),
                Body::Window(windowed) => windowed.find(batch, now_ms),
                Body::Counting(counting) => stack::find(&counting.layers, batch),
                Body::RedisBloom(redisbloom) => stack::find(&redisbloom.layers, batch),
            },
        }
    }

    #[inline]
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
        let body = match self {
            Self::Sparse(sparse) => return meter.block(&sparse.keys),
            Self::Dense(body) => body,
        };
        meter.block(body);
        if let Body::Window(Windowed {
            small: Some(small), ..
        }) = &**body
        {
            meter.block(small);
            meter.block(&small.bytes);
        }
        with_layers!(&**body, |layers| {
            meter.block(layers);
            layers.iter().for_each(|layer| meter.block(&layer.array));
        });
    }

    fn relocate(&mut self, relocator: &mut impl Relocator) {
        let body = match self {
            Self::Sparse(sparse) => return relocator.many(&mut sparse.keys),
            Self::Dense(body) => body,
        };
        relocator.one(body);
        if let Body::Window(Windowed {
            small: Some(small), ..
        }) = &mut **body
        {
            relocator.one(small);
            relocator.many(&mut small.bytes);
        }
        with_layers!(&mut **body, |layers| {
            relocator.many(layers);
            layers
                .iter_mut()
                .for_each(|layer| relocator.many(&mut layer.array));
        });
    }
}
