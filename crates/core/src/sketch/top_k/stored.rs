//! A Top-K as RedisBloom's RDB fields. Numbers inside strings are little-endian.
//!
//! ```text
//! U k   U width   U depth   D decay
//! S cells    each: u32 fingerprint, u32 count
//! S slots    each: u32 fingerprint, u32 item length, u64 address, u32 count, u32 zero
//! S item and a NUL, for each slot
//! ```
//!
//! RedisBloom writes each item's memory address and ignores it on loading. We keep the state of the
//! random generator in the first slot's, and zeros in the others.

use super::decay::Decay;
use super::heap::{Heap, Slot};
use super::{CELL_BYTES, TopK, TopKShape};
use crate::base::{Budget, Footprint, Meter, Relocator, Unlimited, claim, overwrite};
use crate::format::error::{self as stored, require};
use crate::format::fields::{Persistent, Reader, Writer};
use crate::sketch::encoding::{ENCODING, require_encoding};

const SLOT_BYTES: usize = 24;

fn encode(slot: &Slot, address: u64) -> [u8; SLOT_BYTES] {
    let first = u64::from(slot.fingerprint) | (slot.bytes().len() as u64) << 32;
    bytemuck::cast([first, address, slot.count.into()].map(u64::to_le_bytes))
}

fn decode(slot: [u8; SLOT_BYTES]) -> [u64; 3] {
    bytemuck::cast::<_, [[u8; 8]; 3]>(slot).map(u64::from_le_bytes)
}

impl Persistent for TopK {
    const ENCODING: u32 = ENCODING;

    fn save(&self, out: &mut impl Writer) {
        let (shape, slots) = (self.shape(), self.heap.slots());
        for field in [shape.k, shape.width, shape.depth] {
            out.unsigned(field.into());
        }
        out.double(shape.decay);
        out.string(&self.cells);
        let mut encoded: Vec<_> = slots.iter().map(|slot| encode(slot, 0)).collect();
        encoded[0] = encode(&slots[0], self.decay.state);
        out.string(encoded.as_flattened());
        let mut text = Vec::new();
        for slot in slots {
            text.clear();
            text.extend_from_slice(slot.bytes());
            // RedisBloom takes a lone NUL for an unused slot, so the empty item gets two.
            let is_empty_item = slot.item.is_some() && text.is_empty();
            text.resize(text.len() + 1 + usize::from(is_empty_item), 0);
            out.string(&text);
        }
    }

    fn load(input: &mut impl Reader, encoding: u32, _: &dyn Budget) -> stored::Result<Self> {
        require_encoding(encoding)?;
        const BAD_SHAPE: stored::Error = stored::Error::Corrupt("a parameter that is out of range");
        let mut number = || u32::try_from(input.unsigned()?).or(Err(BAD_SHAPE));
        let shape = TopKShape {
            k: number()?,
            width: number()?,
            depth: number()?,
            decay: input.double()?,
        };
        let grid = shape.checked_grid().or(Err(BAD_SHAPE))?;
        let cells = input.string()?;
        require(
            cells.len() as u64 == grid.bytes(CELL_BYTES),
            "cells that do not match its width and depth",
        )?;
        let slots = input.string()?;
        require(
            slots.len() as u64 == u64::from(shape.k) * SLOT_BYTES as u64,
            "slots that do not match its k",
        )?;
        let (slots, mut heap) = (slots.as_chunks().0, Heap::new(shape.k)?);
        for (position, &slot) in slots.iter().enumerate() {
            let [first, _, last] = decode(slot);
            let (fingerprint, len, count) = (first as u32, (first >> 32) as usize, last as u32);
            let text = input.string()?;
            require(!text.is_empty(), "an item without its terminator")?;
            // RedisBloom cuts an item at its first NUL, so a used slot can have a lone one too.
            if text.len() > 1 || fingerprint != 0 || count != 0 {
                let item = &text[..len.min(text.len() - 1)];
                heap.fill(position, item.into(), fingerprint, count);
            }
        }
        let [_, state, _] = decode(slots[0]);
        let decay = Decay::new(shape.decay, state);
        Ok(Self {
            grid,
            decay,
            cells,
            heap,
        })
    }

    fn copy(&self, budget: &dyn Budget) -> stored::Result<Self> {
        let items = self.heap.slots().iter().map(|slot| slot.bytes().len());
        let bytes = self.cells.len() + items.sum::<usize>();
        budget.admit(0, bytes as u64 + Heap::empty_bytes(self.shape().k))?;
        let mut cells = claim(&Unlimited, 0, self.cells.len() as u64)?;
        overwrite(&mut cells, &self.cells, budget);
        Ok(Self {
            grid: self.grid,
            decay: self.decay.clone(),
            cells,
            heap: self.heap.clone(),
        })
    }

    /// Leaves out the generator, whose state in a value from RedisBloom is a chance address.
    fn digest(&self, mut digest: impl FnMut(&[u8])) {
        let fields = [self.grid.width, self.grid.depth, self.decay.base.to_bits()];
        digest(fields.map(u64::to_le_bytes).as_flattened());
        digest(&self.cells);
        for slot in self.heap.slots() {
            digest(&encode(slot, 0));
            digest(slot.bytes());
        }
    }
}

impl Footprint for TopK {
    fn measure(&self, meter: &mut impl Meter) {
        meter.block(&self.cells);
        self.heap.measure(meter);
    }

    fn relocate(&mut self, relocator: &mut impl Relocator) {
        relocator.many(&mut self.cells);
        self.heap.relocate(relocator);
    }
}
