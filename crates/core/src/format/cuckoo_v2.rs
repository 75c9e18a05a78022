//! The description of a cuckoo filter in native format 2. Nothing here may change.
//!
//! It is format 1's with a seed, a form for lists, and only the shapes of the side tables, whose
//! cells move as arrays. docs/cuckoo-format.md has the fields. A default filter with one item is a
//! list, and has a description of 60 bytes.

use super::cuckoo_v1::Head;
use super::error::{Error, Result, require};
use super::wire::{Input, put};
use crate::base::{Array, Budget};
use crate::cuckoo::filter::{Body, CuckooFilter};
use crate::cuckoo::list::List;
use crate::cuckoo::plan::Rules;
use crate::cuckoo::settings::filter_bytes;
use crate::cuckoo::stack::Stack;
use crate::cuckoo::table::{SideShape, Table};

pub fn describe_list(filter: &CuckooFilter, list: &List, out: &mut Vec<u8>) {
    Head::put(filter, &list.spec, list.plan(), 0, out);
    put!(out, list.spec.seed, list.plan().geometry.bits);
    out.extend_from_slice(&list.keys);
}

pub fn describe_stack(filter: &CuckooFilter, Stack { spec, tables }: &Stack, out: &mut Vec<u8>) {
    Head::put(filter, spec, tables[0].plan(), tables.len(), out);
    put!(out, spec.seed);
    for table in tables {
        put!(out, table.geometry().bits, table.entries);
        for shape in [table.stash.shape, table.repeats.shape] {
            put!(out, shape.records, shape.cells, shape.count_bytes);
        }
    }
}

pub fn from_description(mut input: Input<'_>, budget: &dyn Budget) -> Result<CuckooFilter> {
    let mut head = Head::take(&mut input, Rules::V2)?;
    head.spec.seed = input.take()?;
    let spec = head.spec;
    if head.tables == 0 {
        let list = List::new(spec, head.take_plan(&mut input, None)?);
        let list = list.and_then(|list| list.with_keys(input.0));
        let filter = head.filter(Body::List(list.ok_or(Error::Corrupt("a bad list"))?));
        budget.admit(0, filter.bytes())?;
        return Ok(filter);
    }

    let mut tables = head.take_tables(input, |input, _, side| {
        side.shape = SideShape {
            records: input.take()?,
            cells: input.take()?,
            count_bytes: input.take()?,
        };
        require(side.shape.is_valid(), "a bad side table")
    })?;
    budget.admit(0, filter_bytes(tables.iter().map(Table::bytes)))?;
    for table in &mut tables {
        table.slots.array = Array::zeroed(table.geometry().byte_len())?;
        for side in [&mut table.stash, &mut table.repeats] {
            side.array = Array::zeroed(side.byte_len())?;
        }
    }
    Ok(head.filter(Body::Stack(Stack { spec, tables })))
}
