//! A native cuckoo filter as a stack of tables, whose error rates sum to the requested one.

use super::geometry::Probe;
use super::layers::Layers;
use super::plan::{Plan, Planner, Spec};
use super::settings::{CuckooSettings, FILTER_BYTES, LAYER_BYTES, filter_bytes};
use super::table::Table;
use crate::base::{Budget, Hash, Refusal, claim, edit};

#[derive(Debug)]
pub struct Stack {
    pub spec: Spec,
    /// Oldest first, and at least one.
    pub tables: Box<[Table]>,
}

impl Stack {
    pub fn new(spec: Spec, first: Plan, budget: &dyn Budget) -> Result<Self, Refusal> {
        let tables = [allocate(&spec, first, FILTER_BYTES, budget)?].into();
        Ok(Self { spec, tables })
    }

    /// The table that follows the newest.
    pub fn next_plan(&self) -> Result<Plan, Refusal> {
        let later = self.tables[1..].iter().map(Table::plan);
        Planner::after(self.spec, self.tables[0].plan(), later).grow()
    }

    /// The adds that take more than a slot of the newest table with room: those that need a side
    /// table, and those that find every table full.
    #[inline(never)]
    fn add_slowly(&mut self, probe: &Probe, budget: &dyn Budget) -> Result<(), Refusal> {
        let with_room = self.tables.iter().rposition(|table| table.room() > 0);
        let with_item = || (0..self.tables.len()).rfind(|&layer| self.layer_has(layer, probe));
        let (layer, held) = (with_room.or_else(with_item), self.bytes());
        let Some(layer) = layer else {
            let plan = self.next_plan()?;
            budget.admit_cuckoo_layer(self.tables.len())?;
            let table = allocate(&self.spec, plan, held, budget)?;
            edit(&mut self.tables, 1, |tables| tables.push(table));
            return self.add(probe, budget);
        };
        let (table, spec) = (&mut self.tables[layer], &self.spec);
        let (place, iterations) = (table.geometry().place(probe), spec.settings.max_iterations);
        table.add(place, 1, spec.rules, iterations, held, budget)
    }

    /// Frees the tables after the first `count`.
    pub fn truncate(&mut self, count: usize) {
        edit(&mut self.tables, 0, |tables| tables.truncate(count));
    }
}

/// One more table for a filter of `held` bytes.
fn allocate(spec: &Spec, plan: Plan, held: u64, budget: &dyn Budget) -> Result<Table, Refusal> {
    let mut table = Table::planned(plan, spec.rules);
    table.slots.array = claim(budget, held + LAYER_BYTES, plan.geometry.byte_len())?;
    Ok(table)
}

impl Layers for Stack {
    type Probe = Probe;

    #[inline(always)]
    fn probe(&self, hash: Hash) -> Probe {
        self.tables[0].geometry().probe(hash)
    }

    fn settings(&self) -> CuckooSettings {
        self.spec.settings
    }

    #[inline]
    fn layer_count(&self) -> usize {
        self.tables.len()
    }

    fn buckets(&self) -> u64 {
        self.tables[0].geometry().rows
    }

    fn bytes(&self) -> u64 {
        filter_bytes(self.tables.iter().map(Table::bytes))
    }

    #[inline]
    fn array(&self, layer: usize) -> &[u8] {
        &self.tables[layer].slots.array
    }

    #[inline(always)]
    fn prefetch(&self, layer: usize, probe: &Probe) {
        let slots = &self.tables[layer].slots;
        slots.prefetch(slots.geometry.place(probe));
    }

    #[inline(always)]
    fn prefetch_eviction(&self, layer: usize, probe: &Probe) {
        let slots = &self.tables[layer].slots;
        slots.prefetch_eviction(slots.geometry.place(probe));
    }

    #[inline(always)]
    fn layer_has(&self, layer: usize, probe: &Probe) -> bool {
        let table = &self.tables[layer];
        table.has(table.geometry().place(probe))
    }

    fn count_in_layer(&self, layer: usize, probe: &Probe) -> u64 {
        let table = &self.tables[layer];
        table.count(table.geometry().place(probe))
    }

    #[inline(always)]
    fn add(&mut self, probe: &Probe, budget: &dyn Budget) -> Result<(), Refusal> {
        let (rules, iterations) = (self.spec.rules, self.spec.settings.max_iterations);
        if let Some(table) = self.tables.iter_mut().rfind(|table| table.room() > 0)
            && table.try_add(table.geometry().place(probe), rules, iterations)
        {
            return Ok(());
        }
        self.add_slowly(probe, budget)
    }

    fn delete(&mut self, probe: &Probe) -> bool {
        let mut newest_first = self.tables.iter_mut().rev();
        let deleted = newest_first.any(|table| table.delete(table.geometry().place(probe), 1));
        // Waiting for room in the table before it keeps a filter at the boundary from making and
        // freeing a table with every add and delete.
        if let [.., before, newest] = &*self.tables
            && deleted
            && newest.entries == 0
            && before.entries <= before.capacity / 2
        {
            self.truncate(self.tables.len() - 1);
        }
        deleted
    }
}
