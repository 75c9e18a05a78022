//! The description of a cuckoo filter in native format 1. Nothing here may change. Format 2 begins
//! the same way, and docs/cuckoo-format.md has the fields of both.
//!
//! An empty default filter has capacity 1024, 305 buckets and 11 bits, and a description of 72 bytes.

use super::error::{Error, Result, require};
use super::wire::{Input, put};
use crate::base::{Array, Budget, Unlimited};
use crate::cuckoo::filter::{Body, CuckooFilter};
use crate::cuckoo::geometry::{Class, Geometry, low_bits};
use crate::cuckoo::plan::{Plan, Rules, Spec};
use crate::cuckoo::settings::{CuckooSettings, filter_bytes};
use crate::cuckoo::stack::Stack;
use crate::cuckoo::table::{SideTable, Table};
use crate::cuckoo::v1::sizing::{RATES, SIDE_RECORD_BYTES};

/// The fields before the tables.
pub struct Head {
    pub spec: Spec,
    items: u64,
    deletes: u64,
    capacity: u64,
    rows: u64,
    pub tables: u16,
}

impl Head {
    pub fn put(filter: &CuckooFilter, spec: &Spec, first: Plan, tables: usize, out: &mut Vec<u8>) {
        let settings = spec.settings;
        put!(out, spec.rate, filter.items(), filter.deletes());
        put!(out, settings.bucket_size, settings.max_iterations);
        put!(out, settings.expansion, first.capacity);
        put!(out, first.geometry.rows, tables as u16);
    }

    pub fn take(input: &mut Input<'_>, rules: Rules) -> Result<Self> {
        let (rate, items, deletes) = (input.take()?, input.take()?, input.take()?);
        let settings = CuckooSettings {
            bucket_size: input.take()?,
            max_iterations: input.take()?,
            expansion: input.take()?,
        };
        let (capacity, rows, tables) = (input.take()?, input.take()?, input.take()?);
        let is_valid = settings.is_valid() && RATES.contains(&rate);
        require(is_valid, "parameters out of range")?;
        let is_valid = tables <= 1 || settings.expansion > 0;
        require(is_valid, "a layer count out of range")?;
        let spec = Spec {
            rate,
            seed: 0,
            settings,
            rules,
        };
        Ok(Self {
            spec,
            items,
            deletes,
            capacity,
            rows,
            tables,
        })
    }

    /// Reads the fingerprint width of the table that follows `last`, or of the first.
    pub fn take_plan(&self, input: &mut Input<'_>, last: Option<Plan>) -> Result<Plan> {
        let (bits, settings) = (input.take()?, self.spec.settings);
        let plan = match last {
            None => Plan::first(settings, self.capacity, self.rows, bits),
            Some(last) => {
                require(bits >= last.geometry.bits, "fingerprints that get shorter")?;
                last.next(settings.expansion, bits)
            }
        };
        require(plan.geometry.is_valid(), "a layer's geometry out of range")?;
        require(plan.is_valid(), "a layer's capacity out of range")?;
        Ok(plan)
    }

    /// Reads the tables, without their arrays. `take_side` reads each side table.
    pub fn take_tables(
        &self,
        mut input: Input<'_>,
        mut take_side: impl FnMut(&mut Input<'_>, Geometry, &mut SideTable) -> Result<()>,
    ) -> Result<Box<[Table]>> {
        require(self.tables > 0, "a layer count out of range")?;
        let mut tables: Vec<Table> = Vec::new();
        for _ in 0..self.tables {
            let plan = self.take_plan(&mut input, tables.last().map(Table::plan))?;
            let mut table = Table::planned(plan, self.spec.rules);
            table.entries = input.take()?;
            take_side(&mut input, plan.geometry, &mut table.stash)?;
            take_side(&mut input, plan.geometry, &mut table.repeats)?;
            require(table.entries <= plan.capacity, "more entries than capacity")?;
            tables.push(table);
        }
        input.finish().map(|()| tables.into())
    }

    pub fn filter(&self, body: Body) -> CuckooFilter {
        CuckooFilter::from_parts(body, self.items, self.deletes)
    }
}

pub fn describe(filter: &CuckooFilter, Stack { spec, tables }: &Stack, out: &mut Vec<u8>) {
    Head::put(filter, spec, tables[0].plan(), tables.len(), out);
    for table in tables {
        let bits = table.geometry().bits;
        put!(out, bits, table.entries);
        for records in [table.stash.sorted(), table.repeats.sorted()] {
            put!(out, records.len() as u64);
            for (class, times) in records {
                let (bucket, fingerprint) = ((class >> bits) as u64, low_bits(class as u64, bits));
                put!(out, bucket, fingerprint, times);
            }
        }
    }
}

pub fn from_description(mut input: Input<'_>, budget: &dyn Budget) -> Result<CuckooFilter> {
    let head = Head::take(&mut input, Rules::V1)?;
    // The description is read twice, so that the side tables are admitted before they are built.
    let mut records = 0;
    let tables = head.take_tables(Input(input.0), |input, geometry, _| {
        take_records(input, geometry, |_, _| {
            records += 1;
            Ok(())
        })
    })?;
    let slot_bytes = filter_bytes(tables.iter().map(Table::bytes));
    budget.admit(0, slot_bytes.saturating_add(records * SIDE_RECORD_BYTES))?;

    let mut tables = head.take_tables(input, |input, geometry, side| {
        take_records(input, geometry, |class, times| {
            Ok(side.raise(class, times, 0, &Unlimited)?)
        })
    })?;
    for table in &mut tables {
        table.slots.array = Array::zeroed(table.geometry().byte_len())?;
    }
    let spec = head.spec;
    Ok(head.filter(Body::Stack(Stack { spec, tables })))
}

/// Checks the records of a side table, and gives each to `keep`.
fn take_records(
    input: &mut Input<'_>,
    geometry: Geometry,
    mut keep: impl FnMut(Class, u64) -> Result<()>,
) -> Result<()> {
    let mut last = 0;
    for _ in 0..input.take::<u64>()? {
        let (bucket, fingerprint, times): (u64, u64, u64) =
            (input.take()?, input.take()?, input.take()?);
        let class = Class::from(bucket) << geometry.bits | Class::from(fingerprint);
        let is_class = geometry.is_fingerprint(fingerprint) && geometry.place_of(class).is_some();
        if !is_class || class <= last || times == 0 {
            return Err(Error::Corrupt("a bad side table"));
        }
        keep(class, times)?;
        last = class;
    }
    Ok(())
}
