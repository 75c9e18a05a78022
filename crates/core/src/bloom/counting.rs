//! A counting filter: one native layer with a 4-bit counter in place of each bit.

use super::deferred::ArrayView;
use super::kernel::{Kernel, LINE_BITS, Portable, positions};
use super::key::KeyWidth;
use super::layer::Layer;
use super::lines::Lines;
use super::settings::Settings;
use super::shape::{Probe, Shape};
use super::stack::Stack;
use crate::base::{AlignedArray, Batch, Change, Hash, LINE_BYTES, Refusal, Written, prefetch};
use crate::format::v1::growth;

/// A counter that reaches this value no longer knows its count, and stays put.
const SATURATED: u8 = 15;

/// The counters that stand for one line: two to a byte, the even one in the low half.
const GROUP_BYTES: usize = LINE_BITS / 2;

#[derive(Clone, Copy, Debug)]
pub struct Counters(pub Lines);

impl Counters {
    /// The byte offset and the shift of each counter of one probe.
    #[inline(always)]
    fn of_probe(self, probe: Probe) -> impl Iterator<Item = (usize, usize)> {
        positions(probe.pattern, self.0.bits).map(move |at| (probe.offset + at / 2, at % 2 * 4))
    }

    #[inline(always)]
    fn of_item(self, hash: Hash) -> impl Iterator<Item = (usize, usize)> {
        (0..self.probes()).flat_map(move |index| self.of_probe(self.locate(hash, index)))
    }
}

impl Shape for Counters {
    type Array = AlignedArray;

    #[inline(always)]
    fn byte_len(&self) -> u64 {
        self.0.count() * GROUP_BYTES as u64
    }

    fn hashes(&self) -> u32 {
        self.0.hashes()
    }

    #[inline(always)]
    fn probes(&self) -> u32 {
        self.0.probes()
    }

    #[inline(always)]
    fn locate(&self, hash: Hash, index: u32) -> Probe {
        let probe = self.0.locate(hash, index);
        let offset = probe.offset * (GROUP_BYTES / LINE_BYTES);
        Probe { offset, ..probe }
    }

    #[inline(always)]
    fn prefetch(&self, array: &[u8], probe: Probe) {
        for offset in (0..GROUP_BYTES).step_by(LINE_BYTES) {
            prefetch(array, probe.offset + offset);
        }
    }

    #[inline(always)]
    fn test(&self, _: impl Kernel, array: &[u8], probe: Probe) -> bool {
        let counts = self
            .of_probe(probe)
            .map(|(at, shift)| array[at] >> shift & SATURATED);
        counts.fold(true, |all, count| all & (count > 0))
    }

    fn error_rate(&self, array: ArrayView<'_>, _items: u64) -> f64 {
        self.0.sampled_rate(array, |group: &[u8; GROUP_BYTES]| {
            let used = |&pair: &u8| u32::from(pair & SATURATED > 0) + u32::from(pair > SATURATED);
            group.iter().map(used).sum()
        })
    }
}

#[derive(Debug)]
pub struct Counting {
    pub settings: Settings,
    /// Exactly one. Its `items` is adds less deletes.
    pub layers: Stack<Counters>,
    /// How many counters are saturated.
    pub saturated: u64,
    /// Whether any counter may be above zero.
    pub used: bool,
}

impl Counting {
    /// An empty filter whose layer has no array yet.
    pub fn planned(settings: Settings) -> Self {
        let layer = growth::first_layer(&settings, KeyWidth::Whole);
        Self {
            settings,
            layers: [Layer::planned(
                Counters(layer.shape),
                layer.capacity,
                layer.rate,
            )]
            .into(),
            saturated: 0,
            used: false,
        }
    }

    /// The least of an item's counters.
    pub fn count(&self, hash: Hash) -> u64 {
        let (shape, array) = (self.layers[0].shape, self.layers[0].array.view().whole());
        let counts = shape
            .of_item(hash)
            .map(|(at, shift)| array[at] >> shift & SATURATED);
        counts.min().map_or(0, u64::from)
    }

    /// How much of the capacity a new item finds taken.
    #[inline]
    pub fn room_used(&self) -> u64 {
        self.layers[0].items + room_lost(&self.layers[0], self.saturated)
    }

    /// Counts every item, and answers 1 for those that were absent.
    pub fn add(&mut self, batch: Batch<'_>) -> Written {
        let layer = &mut self.layers[0];
        let mut written = Written::default();
        layer.prefetch(batch);
        for (i, hash) in batch.iter() {
            let absent = !layer.may_contain(Portable, hash);
            let lost = room_lost(layer, if absent { self.saturated } else { 0 });
            if layer.items + lost >= layer.capacity {
                written.stop = Some((i, Refusal::Full));
                break;
            }
            let array = layer.array.bytes_mut();
            layer.shape.of_item(hash).for_each(|(at, shift)| {
                let count = array[at] >> shift & SATURATED;
                array[at] += u8::from(count < SATURATED) << shift;
                self.saturated += u64::from(count == SATURATED - 1);
            });
            layer.items += 1;
            written.ones |= u64::from(absent) << i;
            // Half of an item's counts would not be safe to delete from a copy.
            written.change = Change::Rewritten;
        }
        self.used |= written.change != Change::None;
        written
    }

    /// Undoes one add of each item that tests present, and answers 1 for those.
    pub fn delete(&mut self, batch: Batch<'_>) -> Written {
        let layer = &mut self.layers[0];
        layer.prefetch(batch);
        let ones = batch.select(|hash| {
            let present = layer.may_contain(Portable, hash);
            if present {
                let array = layer.array.bytes_mut();
                layer.shape.of_item(hash).for_each(|(at, shift)| {
                    let count = array[at] >> shift & SATURATED;
                    array[at] -= u8::from((1..SATURATED).contains(&count)) << shift;
                });
                layer.items = layer.items.saturating_sub(1);
            }
            present
        });
        Written {
            ones,
            change: Change::Rewritten.when(ones != 0),
            ..Written::default()
        }
    }
}

/// Saturated counters are never freed, so they take room from new items for good. With at most
/// half of all counters in use, each is worth under 1.5 draws of a position.
#[inline]
fn room_lost(layer: &Layer<Counters>, saturated: u64) -> u64 {
    match saturated {
        0 => 0,
        _ => (3 * saturated).div_ceil(2 * u64::from(layer.shape.hashes())),
    }
}
