//! A small native filter's first form: a list, which costs only what it holds.
//!
//! The list has one key for each add: the item's class in the first table. So it gives the answers
//! that the table would give, and either can become the other at any time.

use super::geometry::Class;
use super::layers::Layers;
use super::plan::{Plan, Rules, Spec};
use super::settings::{CuckooSettings, filter_bytes};
use super::stack::Stack;
use super::v2::{MAX_DEFERRED_BYTES, MAX_LIST_BYTES};
use crate::base::{Budget, Hash, Refusal, edit};

/// Kept small, because there can be millions.
#[derive(Debug)]
pub struct List {
    pub spec: Spec,
    /// The first table's plan, in fewer bytes.
    capacity: u32,
    rows: u32,
    bits: u8,
    /// 4 or 8.
    key_bytes: u8,
    /// The most keys.
    limit: u8,
    /// Little-endian, in order of arrival.
    pub keys: Box<[u8]>,
}

impl List {
    /// An empty list, if a filter with this first table starts as one.
    pub fn new(spec: Spec, first: Plan) -> Option<Self> {
        let (geometry, table_bytes) = (first.geometry, first.geometry.byte_len());
        let key_bytes = geometry.class_bytes().next_multiple_of(4);
        if spec.rules == Rules::V1 || table_bytes > MAX_DEFERRED_BYTES || key_bytes > 8 {
            return None;
        }
        // The table has room for the add that ends the list.
        let limit =
            (table_bytes.min(MAX_LIST_BYTES) / u64::from(key_bytes)).min(first.capacity - 1);
        Some(Self {
            spec,
            capacity: first.capacity as u32,
            rows: geometry.rows as u32,
            bits: geometry.bits,
            key_bytes,
            limit: limit as u8,
            keys: Box::default(),
        })
    }

    /// This list with stored keys, if it could have come to hold them.
    pub fn with_keys(mut self, keys: &[u8]) -> Option<Self> {
        if !keys.len().is_multiple_of(self.key_bytes.into()) || keys.len() > self.max_bytes() {
            return None;
        }
        self.keys = keys.into();
        let geometry = self.plan().geometry;
        let is_valid = self.classes().all(|key| geometry.place_of(key).is_some());
        is_valid.then_some(self)
    }

    /// The list that holds the same as `stack`, if that has one table and few enough items.
    pub fn from_stack(stack: &Stack) -> Option<Self> {
        let [table] = &*stack.tables else {
            return None;
        };
        let list = Self::new(stack.spec, table.plan())?;
        let mut keys = Vec::new();
        for (place, times) in table.contents() {
            let key = table.geometry().class(place).to_le_bytes();
            // One key too many is enough to know that they don't fit.
            let times = times.min(u64::from(list.limit) + 1) as usize;
            keys.extend(key[..list.key_bytes.into()].repeat(times));
            if keys.len() > list.max_bytes() {
                return None;
            }
        }
        list.with_keys(&keys)
    }

    /// The first table, with these items in it.
    pub fn to_stack(&self, budget: &dyn Budget) -> Result<Stack, Refusal> {
        let (plan, iterations) = (self.plan(), self.spec.settings.max_iterations);
        let mut stack = Stack::new(self.spec, plan, budget)?;
        for place in self.classes().filter_map(|key| plan.geometry.place_of(key)) {
            let held = stack.bytes();
            stack.tables[0].add(place, 1, Rules::V2, iterations, held, budget)?;
        }
        Ok(stack)
    }

    /// The first table.
    #[inline]
    pub fn plan(&self) -> Plan {
        let (capacity, rows) = (self.capacity.into(), self.rows.into());
        Plan::first(self.spec.settings, capacity, rows, self.bits)
    }

    #[inline]
    fn max_bytes(&self) -> usize {
        usize::from(self.limit) * usize::from(self.key_bytes)
    }

    /// Whether the next add needs the table.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.keys.len() == self.max_bytes()
    }

    /// The list's size with `items` keys, if it holds that many.
    pub fn bytes_with(&self, items: u64) -> Option<u64> {
        (items <= self.limit.into()).then(|| filter_bytes([items * u64::from(self.key_bytes)]))
    }

    pub fn classes(&self) -> impl ExactSizeIterator<Item = Class> {
        let little_endian = |key: &[u8]| key.iter().rfold(0, |n, &byte| n << 8 | Class::from(byte));
        self.keys.chunks(self.key_bytes.into()).map(little_endian)
    }
}

/// Compares with every key, without a branch, which the compiler turns into vector code.
#[inline(always)]
fn count_equal<const N: usize>(keys: &[u8], wanted: [u8; N]) -> u32 {
    let keys = keys.as_chunks::<N>().0.iter();
    keys.map(|&key| u32::from(key == wanted)).sum()
}

impl Layers for List {
    type Probe = u64;

    #[inline(always)]
    fn probe(&self, hash: Hash) -> u64 {
        let geometry = self.plan().geometry;
        geometry.class(geometry.place(&geometry.probe(hash))) as u64
    }

    fn settings(&self) -> CuckooSettings {
        self.spec.settings
    }

    #[inline]
    fn layer_count(&self) -> usize {
        1
    }

    fn buckets(&self) -> u64 {
        self.rows.into()
    }

    fn bytes(&self) -> u64 {
        filter_bytes([self.keys.len() as u64])
    }

    #[inline]
    fn array(&self, _layer: usize) -> &[u8] {
        &self.keys
    }

    #[inline(always)]
    fn layer_has(&self, layer: usize, key: &u64) -> bool {
        self.count_in_layer(layer, key) > 0
    }

    #[inline(always)]
    fn count_in_layer(&self, _layer: usize, &key: &u64) -> u64 {
        u64::from(match self.key_bytes {
            4 => count_equal(&self.keys, (key as u32).to_le_bytes()),
            _ => count_equal(&self.keys, key.to_le_bytes()),
        })
    }

    /// The list must not be full.
    fn add(&mut self, key: &u64, budget: &dyn Budget) -> Result<(), Refusal> {
        let key = &key.to_le_bytes()[..self.key_bytes.into()];
        budget.admit(self.bytes(), key.len() as u64)?;
        edit(&mut self.keys, key.len(), |keys| keys.extend(key));
        Ok(())
    }

    fn delete(&mut self, &key: &u64) -> bool {
        let Some(index) = self.classes().position(|class| class == key.into()) else {
            return false;
        };
        let len = usize::from(self.key_bytes);
        edit(&mut self.keys, 0, |keys| {
            keys.drain(index * len..(index + 1) * len);
        });
        true
    }
}
