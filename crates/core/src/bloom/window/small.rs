//! A window's generations that are too small for layers, end to end in one allocation.
//!
//! Five layers take at least 640 bytes, which is several times a small plain filter. So a
//! generation starts as a list of keys, as a plain filter does. The list moves into a layer or,
//! where five of those would be too large, into a [`Grid`].

use std::ops::Range;

use smallvec::SmallVec;

use super::grid::Grid;
use super::overlap::chance_of_any;
use crate::base::{Batch, Hash, Mask, edit};
use crate::bloom::kernel::with_kernel;
use crate::bloom::key::KeyWidth;
use crate::bloom::list::List;
use crate::format::v1::limits::GENERATIONS;

/// How a window holds a small generation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SmallLayout {
    pub key: KeyWidth,
    /// A generation with more items is a grid.
    pub longest_list: u8,
    /// The most items of a generation. Without a grid, that is the longest list.
    pub capacity: u16,
    pub grid: Option<Grid>,
}

impl SmallLayout {
    pub fn is_valid(&self) -> bool {
        let (capacity, list) = (self.capacity, u16::from(self.longest_list));
        match self.grid {
            // Each item sets a bit.
            Some(grid) => {
                grid.is_valid() && list < capacity && usize::from(capacity) <= 8 * grid.byte_len()
            }
            None => list > 0 && capacity == list,
        }
    }

    /// The grid that a generation of `items` is, unless it is a list.
    #[inline]
    pub fn grid_at(&self, items: u16) -> Option<Grid> {
        self.grid.filter(|_| items > self.longest_list.into())
    }

    pub fn hashes(&self, items: u16) -> u32 {
        self.grid_at(items).map_or(1, |grid| grid.hashes.into())
    }

    #[inline]
    pub fn byte_len(&self, items: u16) -> usize {
        let of_list = usize::from(items) * self.key as usize;
        self.grid_at(items).map_or(of_list, Grid::byte_len)
    }
}

/// One generation, which has items.
#[derive(Clone, Copy)]
pub struct SmallGeneration<'a> {
    pub generation: u64,
    pub items: u16,
    /// Where its bytes lie among those of all.
    start: usize,
    pub bytes: &'a [u8],
}

/// Items by age: the newest generation's come first.
pub type Counts = [u16; GENERATIONS as usize];

#[derive(Debug)]
pub struct SmallGenerations {
    pub layout: SmallLayout,
    pub newest: u64,
    pub items: Counts,
    /// The generations' lists and grids, oldest first.
    pub bytes: Box<[u8]>,
}

impl SmallGenerations {
    pub fn new(layout: SmallLayout) -> Self {
        Self {
            layout,
            newest: 0,
            items: Counts::default(),
            bytes: Box::default(),
        }
    }

    /// Whether a window could have come to hold this.
    pub fn is_valid(&self) -> bool {
        let lengths = self.items.iter().map(|&items| self.layout.byte_len(items));
        let mut ages = (0..).zip(self.items);
        self.layout.is_valid()
            && self.items[0] > 0
            && ages.all(|(age, items)| {
                items <= self.layout.capacity && (items == 0 || age <= self.newest)
            })
            && lengths.sum::<usize>() == self.bytes.len()
    }

    /// Those of the `generations` that have items, oldest first.
    #[inline]
    pub fn generations(
        &self,
        generations: Range<u64>,
    ) -> impl Iterator<Item = SmallGeneration<'_>> {
        let mut end = 0;
        let ages = self.items.iter().enumerate().rev();
        ages.filter_map(move |(age, &items)| {
            let start = end;
            end += self.layout.byte_len(items);
            let generation = self.newest.wrapping_sub(age as u64);
            (items > 0 && generations.contains(&generation)).then(|| SmallGeneration {
                generation,
                items,
                start,
                bytes: &self.bytes[start..end],
            })
        })
    }

    #[inline]
    pub fn items_of(&self, generation: u64) -> u16 {
        let age = self.newest.wrapping_sub(generation);
        self.items.get(age as usize).copied().unwrap_or(0)
    }

    #[inline]
    fn list<'a>(&self, keys: &'a [u8]) -> List<'a> {
        let width = self.layout.key;
        List { width, keys }
    }

    /// Those of the batch's items that one of the `generations` may contain.
    pub fn find(&self, generations: Range<u64>, batch: Batch<'_>) -> Mask {
        let mut absent = batch.items;
        let mut scan = |keys: Range<usize>| {
            if !keys.is_empty() {
                absent &= !self.list(&self.bytes[keys]).find(batch.only(absent));
            }
        };
        // Lists that lie side by side are scanned as one.
        let (mut lists, mut grids) = (0..0, SmallVec::<[_; GENERATIONS as usize]>::new());
        for one in self.generations(generations) {
            let end = one.start + one.bytes.len();
            match self.layout.grid_at(one.items) {
                Some(_) => grids.push(one.bytes),
                None if lists.end == one.start => lists.end = end,
                None => scan(std::mem::replace(&mut lists, one.start..end)),
            }
        }
        scan(lists);
        if let (Some(grid), grids @ [_, ..]) = (self.layout.grid, &*grids) {
            absent &= !with_kernel!(|_kernel| batch.only(absent).select(
                #[inline(always)]
                |hash| grid.any_contains(grids, self.layout.key, hash)
            ));
        }
        batch.items & !absent
    }

    /// Adds the batch's items to `generation` in order, until a new one finds it full. Returns
    /// those that were new, and those that are left. The batch has items, and no later generation.
    pub fn insert(&mut self, generation: u64, mut batch: Batch<'_>) -> (Mask, Mask) {
        if generation != self.newest {
            self.expire(generation.saturating_sub(GENERATIONS - 1));
            let steps = (generation - self.newest).min(GENERATIONS);
            self.items.rotate_right(steps as usize);
            self.newest = generation;
        }
        let (layout, start, mut added) = (self.layout, self.start_of_newest(), 0);
        if layout.grid_at(self.items[0]).is_none() {
            // The key that makes a list too long is still told apart from the others exactly.
            let most = layout.capacity.min(u16::from(layout.longest_list) + 1);
            let list = self.list(&self.bytes[start..]);
            let new = list.addition(batch, (most - self.items[0]).into());
            (added, batch.items) = (new.added, new.left);
            self.items[0] += added.count_ones() as u16;
            match layout.grid_at(self.items[0]) {
                Some(grid) => {
                    let mut array = vec![0; grid.byte_len()];
                    let hashes = list.hashes().chain(self.list(&new.keys).hashes());
                    hashes.for_each(|hash| _ = grid.set(&mut array, layout.key, hash));
                    self.replace(start..self.bytes.len(), &array);
                }
                None => self.replace(self.bytes.len()..self.bytes.len(), &new.keys),
            }
        }
        let Some(grid) = layout.grid_at(self.items[0]) else {
            return (added, batch.items);
        };
        let array = &mut self.bytes[start..];
        for (i, hash) in batch.iter() {
            if self.items[0] < layout.capacity {
                let is_new = grid.set(array, layout.key, hash);
                self.items[0] += u16::from(is_new);
                added |= Mask::from(is_new) << i;
            } else if !grid.any_contains(&[array], layout.key, hash) {
                return (added, batch.items >> i << i);
            }
        }
        (added, 0)
    }

    fn start_of_newest(&self) -> usize {
        self.bytes.len() - self.layout.byte_len(self.items[0])
    }

    fn replace(&mut self, range: Range<usize>, new: &[u8]) {
        let more = new.len().saturating_sub(range.len());
        edit(&mut self.bytes, more, |bytes| {
            bytes.splice(range, new.iter().copied());
        });
    }

    /// Gives `take` the hashes of the newest generation, which is a list, and removes it.
    pub fn move_newest(&mut self, take: impl FnMut(Hash)) {
        let start = self.start_of_newest();
        self.list(&self.bytes[start..]).hashes().for_each(take);
        self.replace(start..self.bytes.len(), &[]);
        self.items[0] = 0;
        let steps = self.items.iter().position(|&items| items > 0).unwrap_or(0);
        self.items.rotate_left(steps);
        self.newest -= steps as u64;
    }

    /// Frees the generations before `oldest`, and tells whether there were any.
    #[inline]
    pub fn expire(&mut self, oldest: u64) -> bool {
        let live = (self.newest + 1).saturating_sub(oldest).min(GENERATIONS);
        let expired = self.items[live as usize..].iter_mut().map(std::mem::take);
        let len = expired.map(|items| self.layout.byte_len(items)).sum();
        if len > 0 {
            self.replace(0..len, &[]);
        }
        len > 0
    }

    /// The chance that one of the `generations` takes an absent item for present.
    pub fn error_rate(&self, generations: Range<u64>) -> f64 {
        let (mut items, mut grids) = (0.0, Vec::new());
        for one in self.generations(generations) {
            items += f64::from(one.items);
            grids.extend(self.layout.grid_at(one.items).map(|_| one.bytes));
        }
        let grid = self.layout.grid.filter(|_| !grids.is_empty());
        let of_grids = grid.map_or(0.0, |grid| {
            chance_of_any(grid.hashes.into(), |row| grid.row(&grids, row))
        });
        (of_grids + self.layout.key.collision_rate(items)).min(1.0)
    }
}
