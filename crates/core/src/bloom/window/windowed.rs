//! A sliding window, as a stack whose layers expire.
//!
//! Time is cut into generations of a quarter window. Each layer belongs to the generation that made
//! it, and lives until four more have ended. An item therefore lasts more than one window after
//! its add, and at most 1.25 windows. A generation with few items needs no layer: see `small.rs`.

use std::ops::Range;

use super::small::{SmallGenerations, SmallLayout};
use crate::base::{Batch, Budget, Change, Mask, Refusal, Written, edit};
use crate::bloom::layer::{Layer, byte_len};
use crate::bloom::lines::Lines;
use crate::bloom::settings::{Settings, Window};
use crate::bloom::stack::{self, Stack};
use crate::format::v1::limits::{LAST_GENERATION, MAX_WINDOW_MS, QUARTERS};
use crate::format::v1::window as growth;

#[derive(Debug)]
pub struct Windowed {
    pub settings: Settings,
    pub window: Window,
    pub layers: Stack<Lines>,
    /// The generations that have no layer, if there are any.
    pub small: Option<Box<SmallGenerations>>,
}

/// The generations that were taken out of a window. Dropping this frees them, which for large ones
/// is slow enough to be worth another thread.
#[derive(Debug, Default)]
pub struct Expired {
    /// What their going did to the filter.
    pub change: Change,
    layers: Vec<Layer<Lines>>,
}

impl Expired {
    /// The memory that dropping this gives back.
    pub fn bytes(&self) -> u64 {
        byte_len(&self.layers)
    }
}

/// The budget for layers, in a filter that holds other bytes beside them.
struct BudgetBeside<'a>(u64, &'a dyn Budget);

impl Budget for BudgetBeside<'_> {
    fn admit(&self, held: u64, extra: u64) -> Result<(), Refusal> {
        self.1.admit(held + self.0, extra)
    }
}

impl Windowed {
    pub fn new(settings: Settings, window: Window) -> Self {
        Self {
            settings,
            window,
            layers: Stack::default(),
            small: None,
        }
    }

    /// The generations that have items, some more than once.
    pub fn generations(&self) -> impl Iterator<Item = u64> {
        let of_layers = self.layers.iter().map(|layer| layer.generation);
        let small = self
            .small
            .iter()
            .flat_map(|small| small.generations(0..u64::MAX));
        of_layers.chain(small.map(|small| small.generation))
    }

    /// Renumbers the generations, unless that would take one out of range.
    pub fn shift(&mut self, steps: i64) -> bool {
        let fits = self.generations().all(|generation| {
            let shifted = generation.checked_add_signed(steps);
            shifted.is_some_and(|shifted| shifted <= LAST_GENERATION)
        });
        if fits {
            let of_layers = self.layers.iter_mut().map(|layer| &mut layer.generation);
            let of_small = self.small.iter_mut().map(|small| &mut small.newest);
            for generation in of_layers.chain(of_small) {
                *generation = generation.wrapping_add_signed(steps);
            }
        }
        fits
    }

    #[inline]
    pub(super) fn newest_generation(&self) -> Option<u64> {
        let of_layers = self.layers.last().map(|layer| layer.generation);
        of_layers.max(self.small.as_ref().map(|small| small.newest))
    }

    /// The generation at `now_ms`. It never falls below the newest item's, whatever the clock does.
    #[inline]
    pub(super) fn generation(&self, now_ms: u64) -> u64 {
        let of_clock = now_ms.min(MAX_WINDOW_MS) * QUARTERS / self.window.ms;
        of_clock.max(self.newest_generation().unwrap_or(0))
    }

    /// The generations that have not expired.
    #[inline]
    pub(super) fn live(&self, now_ms: u64) -> Range<u64> {
        let now = self.generation(now_ms);
        now.saturating_sub(QUARTERS)..now + 1
    }

    #[inline]
    pub(super) fn layers_of(&self, generations: Range<u64>) -> &[Layer<Lines>] {
        let [start, end] =
            [generations.start, generations.end].map(|it| start_of(&self.layers, it));
        &self.layers[start..end]
    }

    #[inline]
    pub(super) fn small_items(&self, generation: u64) -> u64 {
        let small = self.small.as_ref();
        small.map_or(0, |small| small.items_of(generation).into())
    }

    pub(super) fn small_bytes(&self) -> u64 {
        self.small.as_ref().map_or(0, |s| s.bytes.len() as u64)
    }

    /// How many items the generation before this one has outside layers.
    #[inline]
    fn small_items_before(&self, generation: u64) -> u64 {
        generation
            .checked_sub(1)
            .map_or(0, |previous| self.small_items(previous))
    }

    #[inline]
    pub fn find(&self, batch: Batch<'_>, now_ms: u64) -> Mask {
        self.find_in(self.live(now_ms), batch)
    }

    fn find_in(&self, generations: Range<u64>, batch: Batch<'_>) -> Mask {
        let in_layers = match self.layers_of(generations.clone()) {
            [] => 0,
            layers => stack::find(layers, batch),
        };
        let rest = batch.only(batch.items & !in_layers);
        let small = self.small.as_ref();
        in_layers | small.map_or(0, |small| small.find(generations, rest))
    }

    /// Takes out the generations that have expired.
    #[inline]
    pub fn expire(&mut self, now_ms: u64) -> Expired {
        let oldest = self.live(now_ms).start;
        let (count, mut layers) = (start_of(&self.layers, oldest), Vec::new());
        if count > 0 {
            edit(&mut self.layers, 0, |all| layers.extend(all.drain(..count)));
        }
        let small = self.small.as_mut().is_some_and(|s| s.expire(oldest));
        self.small.take_if(|small| small.bytes.is_empty());
        // Small generations are part of the description, so their going moves no array.
        let change = Change::Rewritten
            .when(count > 0)
            .max(Change::BitsSet.when(small));
        Expired { change, layers }
    }

    pub fn add(&mut self, batch: Batch<'_>, now_ms: u64, budget: &dyn Budget) -> Written {
        let now = self.generation(now_ms);
        let earlier = now.saturating_sub(QUARTERS)..now;
        // To renew an item is to add it to this generation even though an earlier one has it.
        if self.window.renew {
            let mut written = self.add_to(now, batch, budget);
            written.ones &= !self.find_in(earlier, batch.only(written.ones));
            return written;
        }
        let absent = batch.items & !self.find_in(earlier, batch);
        self.add_to(now, batch.only(absent), budget)
    }

    /// Adds the items that the newest generation, `now`, lacks.
    fn add_to(&mut self, now: u64, mut batch: Batch<'_>, budget: &dyn Budget) -> Written {
        let mut written = Written::default();
        let first = start_of(&self.layers, now);
        if first == self.layers.len()
            && batch.items != 0
            && let Err(refusal) = self.add_to_small(now, &mut batch, &mut written, budget)
        {
            written.stop = Some((batch.items.trailing_zeros() as usize, refusal));
            return written;
        }
        if batch.items == 0 {
            return written;
        }
        if let Some(small) = &self.small {
            batch.items &= !small.find(now..now + 1, batch);
        }
        let (plan, budget) = (self.plan(now), BudgetBeside(self.small_bytes(), budget));
        let plan = |layers: &[Layer<Lines>]| Ok(plan(layers));
        let rest = stack::add(&mut self.layers, first, batch, &budget, plan);
        Written {
            ones: written.ones | rest.ones,
            change: written.change.max(rest.change),
            layers_added: written.layers_added + rest.layers_added,
            ..rest
        }
    }

    /// Takes from the batch what a generation without layers has room for.
    fn add_to_small(
        &mut self,
        now: u64,
        batch: &mut Batch<'_>,
        written: &mut Written,
        budget: &dyn Budget,
    ) -> Result<(), Refusal> {
        let layout = self.layout();
        if self.small_items(now) == 0 {
            if !self.starts_small(now, &layout) {
                return Ok(());
            }
            let held = byte_len(&self.layers) + self.small_bytes();
            budget.admit(held, layout.byte_len(layout.capacity) as u64)?;
        }
        let small = self
            .small
            .get_or_insert_with(|| Box::new(SmallGenerations::new(layout)));
        (written.ones, batch.items) = small.insert(now, *batch);
        written.change = Change::BitsSet.when(written.ones != 0);
        if batch.items == 0 || layout.grid.is_some() {
            return Ok(());
        }
        let others = small.bytes.len() - layout.byte_len(layout.capacity);
        let planned = Layer {
            generation: now,
            ..growth::layer_for_list(&self.settings, &layout)
        };
        let layer = stack::push(
            &mut self.layers,
            planned,
            &BudgetBeside(others as u64, budget),
        )?;
        small.move_newest(|hash| layer.set(hash));
        self.small.take_if(|small| small.bytes.is_empty());
        (written.change, written.layers_added) = (Change::BitsSet, 1);
        Ok(())
    }

    pub(super) fn layout(&self) -> SmallLayout {
        let small = self.small.as_ref();
        small.map_or_else(
            || growth::small_layout(&self.settings),
            |small| small.layout,
        )
    }

    /// A generation that follows a larger one goes straight to a layer.
    pub(super) fn starts_small(&self, generation: u64, layout: &SmallLayout) -> bool {
        let previous = self.small_items_before(generation) + items_before(&self.layers, generation);
        previous <= layout.capacity.into()
    }

    /// Describes the layer of `generation`, the newest, that comes after the given ones.
    pub(super) fn plan(&self, generation: u64) -> impl Fn(&[Layer<Lines>]) -> Layer<Lines> + use<> {
        let (settings, in_grid) = (self.settings, self.small_items(generation));
        let previous_small = self.small_items_before(generation);
        move |layers| {
            let previous = previous_small + items_before(layers, generation);
            let own = &layers[start_of(layers, generation)..];
            Layer {
                generation,
                ..growth::next_layer(&settings, previous, in_grid, own)
            }
        }
    }
}

/// The position of the first layer of `generation` or later.
#[inline]
fn start_of(layers: &[Layer<Lines>], generation: u64) -> usize {
    layers.partition_point(|layer| layer.generation < generation)
}

/// How many items the generation before this one has in layers.
fn items_before(layers: &[Layer<Lines>], generation: u64) -> u64 {
    let previous = layers
        .iter()
        .filter(|layer| layer.generation + 1 == generation);
    previous.map(|layer| layer.items).sum()
}
