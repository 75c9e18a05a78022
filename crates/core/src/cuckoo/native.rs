//! The native cuckoo filter: a stack of tables whose error rates sum to the requested one.

use super::geometry::{Geometry, MAX_FINGERPRINT_BITS, MIN_FINGERPRINT_BITS};
use super::table::Table;
use super::{Layered, MAX_LAYERS, Settings};
use crate::base::{Budget, Hash, MAX_CAPACITY, Refusal, Unlimited, claim, edit, layer_share};

/// The lowest rate. It leaves a deep layer's fingerprints within their widest size.
pub const MIN_RATE: f64 = 1e-9;

/// The share of its slots that a full table uses, in percent. These are a few points under where
/// two-choice hashing starts to fail (50, 89, 95 and 97), so evictions stay short. A filter that
/// grows fills one table after another, so it stops earlier, where evictions are half as common.
fn load_percent(settings: Settings) -> u64 {
    let most = match settings.bucket_size {
        1 => 40,
        2 => 80,
        3 => 87,
        _ => 90,
    };
    if settings.expansion == 0 {
        most
    } else {
        most.min(84)
    }
}

#[derive(Debug)]
pub struct Native {
    pub settings: Settings,
    pub rate: f64,
    /// Oldest first, and at least one.
    pub tables: Box<[Table]>,
}

impl Native {
    pub fn new(
        settings: Settings,
        capacity: u64,
        rate: f64,
        budget: &dyn Budget,
    ) -> Result<Self, Refusal> {
        let bucket_size = settings.bucket_size;
        let per_bucket = u64::from(bucket_size) * load_percent(settings);
        let rows = (100 * capacity).div_ceil(per_bucket);
        let share = if settings.expansion == 0 {
            1.0
        } else {
            layer_share(0)
        };
        let load = capacity as f64 / rows as f64;
        let bits = (MIN_FINGERPRINT_BITS..=MAX_FINGERPRINT_BITS)
            .find(|&bits| error_bound(load, bits, bits) <= rate * share)
            .ok_or(Refusal::CannotGrow)?;
        let geometry = Geometry {
            rows,
            first_bits: bits,
            bucket_size,
            doublings: 0,
            bits,
        };
        let tables = [allocate(Table::planned(geometry, capacity), 0, budget)?].into();
        Ok(Self {
            settings,
            rate,
            tables,
        })
    }

    /// The table that follows the newest, without its array.
    pub fn next_table(&self) -> Result<Table, Refusal> {
        let last = self.tables.last().filter(|_| self.settings.expansion > 0);
        let last = last.ok_or(Refusal::Full)?;
        let load = last.capacity as f64 / last.geometry.buckets() as f64;
        let rate = self.rate * layer_share(self.tables.len());
        let bits = (last.geometry.bits..=MAX_FINGERPRINT_BITS)
            .find(|&bits| error_bound(load, last.geometry.first_bits, bits) <= rate);
        let bits = bits.ok_or(Refusal::CannotGrow)?;
        let (geometry, capacity) = last.followed_by(self.settings.expansion, bits);
        match geometry.is_valid() && capacity <= MAX_CAPACITY && self.tables.len() < MAX_LAYERS {
            true => Ok(Table::planned(geometry, capacity)),
            false => Err(Refusal::CannotGrow),
        }
    }

    /// Makes an entry in the newest table that has room. If that table has enough of this item, or
    /// if all are full and one has it, counts a repeat there.
    #[inline(always)]
    fn add_to_existing(&mut self, hash: Hash, budget: &dyn Budget) -> Result<bool, Refusal> {
        let max_iterations = self.settings.max_iterations;
        let index = match self.tables.iter().rposition(Table::has_room) {
            Some(index) => {
                let table = &mut self.tables[index];
                if table.try_insert(table.geometry.place(hash), max_iterations) {
                    return Ok(true);
                }
                index
            }
            None => match (0..self.tables.len()).rfind(|&index| self.layer_has(index, hash)) {
                Some(index) => index,
                None => return Ok(false),
            },
        };
        let held = self.bytes();
        let table = &mut self.tables[index];
        table.repeat(table.geometry.place(hash), 1, held, budget)?;
        Ok(true)
    }

    fn drop_newest(&mut self) {
        edit(&mut self.tables, 0, |tables| drop(tables.pop()));
    }
}

/// An absent item meets two buckets of `load` entries, and each has its fingerprint by this chance.
fn error_bound(load: f64, first_bits: u8, bits: u8) -> f64 {
    let fingerprints = ((1u64 << first_bits) - 1) << (bits - first_bits);
    2.0 * load / fingerprints as f64
}

fn allocate(mut table: Table, held: u64, budget: &dyn Budget) -> Result<Table, Refusal> {
    table.array = claim(budget, held, table.geometry.byte_len())?;
    Ok(table)
}

impl Layered for Native {
    #[inline]
    fn layer_count(&self) -> usize {
        self.tables.len()
    }

    #[inline]
    fn array(&self, layer: usize) -> &[u8] {
        &self.tables[layer].array
    }

    fn bytes(&self) -> u64 {
        let bytes = |table: &Table| table.array.len() as u64 + table.side_bytes();
        self.tables.iter().map(bytes).sum()
    }

    #[inline(always)]
    fn prefetch(&self, layer: usize, hash: Hash) {
        let table = &self.tables[layer];
        table.prefetch(table.geometry.place(hash));
    }

    #[inline(always)]
    fn prefetch_eviction(&self, layer: usize, hash: Hash) {
        let table = &self.tables[layer];
        table.prefetch_eviction(table.geometry.place(hash));
    }

    #[inline(always)]
    fn layer_has(&self, layer: usize, hash: Hash) -> bool {
        let table = &self.tables[layer];
        table.has(table.geometry.place(hash))
    }

    fn count_in_layer(&self, layer: usize, hash: Hash) -> u64 {
        let table = &self.tables[layer];
        table.count(table.geometry.place(hash))
    }

    #[inline(always)]
    fn add(&mut self, hash: Hash, budget: &dyn Budget) -> Result<(), Refusal> {
        while !self.add_to_existing(hash, budget)? {
            let next = self.next_table()?;
            budget.admit_cuckoo_layer(self.tables.len())?;
            let next = allocate(next, self.bytes(), budget)?;
            edit(&mut self.tables, 1, |tables| tables.push(next));
        }
        Ok(())
    }

    fn delete(&mut self, hash: Hash) -> bool {
        let mut newest_first = self.tables.iter_mut().rev();
        let deleted = newest_first.any(|table| table.delete(table.geometry.place(hash)));
        // Waiting for room in the table before it keeps a filter at the boundary from making and
        // freeing a table with every add and delete.
        if let [.., before, newest] = &*self.tables
            && deleted
            && newest.entries == 0
            && before.entries <= before.capacity / 2
        {
            self.drop_newest();
        }
        deleted
    }

    fn compact(&mut self) -> bool {
        let (max_iterations, mut changed) = (self.settings.max_iterations, false);
        while let [earlier @ .., newest] = &mut *self.tables {
            let room: u64 = earlier
                .iter()
                .map(|table| table.capacity - table.entries)
                .sum();
            if earlier.is_empty() || room < newest.entries {
                break;
            }
            let geometry = newest.geometry;
            let emptied = newest.hand_over(|class, repeats| {
                let Some(table) = earlier.iter_mut().find(|table| table.has_room()) else {
                    return false;
                };
                let place = table.geometry.project(&geometry, class);
                let inserted = table.try_insert(place, max_iterations);
                let repeats = repeats.saturating_add(u64::from(!inserted));
                repeats == 0 || table.repeat(place, repeats, 0, &Unlimited).is_ok()
            });
            changed = true;
            if !emptied || newest.entries > 0 {
                break;
            }
            self.drop_newest();
        }
        changed
    }
}
