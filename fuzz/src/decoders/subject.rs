//! Valid filters of every kind, and all that commands can do to one that has loaded.

use std::hint::black_box;
use std::ops::Range;

use stackbloom_core::base::{Batch, Budget, Filter, Hash, Limit, Mask, Refusal, Written};
use stackbloom_core::bloom::redisbloom::Rules;
use stackbloom_core::bloom::{self, BloomFilter, Kind, Spec, Window};
use stackbloom_core::cuckoo::{self, CuckooFilter, Settings};
use stackbloom_core::format::Stored;

const NOW_MS: u64 = 1_800_000_000_000;
const WINDOW_MS: u64 = 1000;

/// Keeps each input quick.
pub struct Small;

impl Budget for Small {
    fn admit(&self, held: u64, extra: u64) -> Result<(), Refusal> {
        let (bytes, limit) = (held.saturating_add(extra), Limit::PerFilter);
        match bytes <= 16 << 10 {
            true => Ok(()),
            false => Err(Refusal::Memory { bytes, limit }),
        }
    }
}

pub trait Subject: Stored {
    fn specimens() -> Vec<Self>;

    /// Reads and writes the filter, and shows it to `check` along the way.
    fn exercise(&mut self, check: impl Fn(&Self));
}

fn hashes(filter: &impl Filter, items: Range<u64>) -> Vec<Hash> {
    let hasher = filter.hasher();
    items.map(|item| hasher.hash(&item.to_le_bytes())).collect()
}

/// Whatever a filter held before, an item that it did not refuse is found.
fn check_found(filter: &impl Filter, batch: Batch<'_>, written: Written, full: Mask, now_ms: u64) {
    let tried = written.stop.map_or(Mask::MAX, |(at, _)| (1 << at) - 1);
    let taken = batch.items & tried & !full;
    assert_eq!(filter.find(batch, now_ms) & taken, taken, "a lost item");
}

fn add_to_bloom(filter: &mut BloomFilter, items: Range<u64>, now_ms: u64) {
    let hashes = hashes(filter, items);
    let batch = Batch::new(&hashes);
    filter.expire(now_ms);
    let written = filter.add(batch, now_ms, &Small);
    check_found(filter, batch, written, 0, now_ms);
}

fn add_to_cuckoo(filter: &mut CuckooFilter, items: Range<u64>, only_absent: bool) {
    let hashes = hashes(filter, items);
    let batch = Batch::new(&hashes);
    let added = filter.add(batch, only_absent, &Small);
    check_found(filter, batch, added.written, added.full, 0);
}

impl Subject for BloomFilter {
    fn specimens() -> Vec<Self> {
        let native = |rate, capacity, expansion, kind| {
            let seed = capacity % 3;
            bloom::Blueprint::Native(Spec {
                rate,
                capacity,
                expansion,
                seed,
                kind,
            })
        };
        let window = |renew| {
            Kind::Window(Window {
                ms: WINDOW_MS,
                renew,
            })
        };
        let redisbloom = |capacity, rules| bloom::Blueprint::RedisBloom {
            rules,
            capacity,
            rate: 0.01,
        };
        let blueprints = [
            native(0.01, 300, 2, Kind::Plain),
            native(1e-9, 100, 0, Kind::Plain),
            native(1e-18, 30, 0, Kind::Plain),
            native(0.1, 30, 2, Kind::Plain),
            native(0.01, 4, 2, Kind::Plain),
            native(0.01, 50, 0, Kind::Counting),
            native(0.01, 20, 2, window(true)),
            native(0.01, 20, 1, window(false)),
            native(0.01, 90, 2, window(true)),
            native(1e-18, 130, 2, window(true)),
            native(0.01, 1000, 2, window(false)),
            redisbloom(60, Rules::new(2, false)),
            redisbloom(5, Rules::new(2, true)),
            // As RedisBloom 1.0 made them.
            redisbloom(
                5,
                Rules {
                    options: 0,
                    expansion: 2,
                },
            ),
        ];
        let empty = |blueprint| Self::new(blueprint, &Small).expect("a small filter");
        let used = |blueprint| {
            let mut filter = empty(blueprint);
            add_to_bloom(&mut filter, 0..20, NOW_MS - WINDOW_MS);
            add_to_bloom(&mut filter, 15..40, NOW_MS);
            filter
        };
        blueprints
            .into_iter()
            .flat_map(|it| [empty(it), used(it)])
            .collect()
    }

    fn exercise(&mut self, check: impl Fn(&Self)) {
        black_box((self.totals(NOW_MS), self.layers(NOW_MS), self.parameters()));
        black_box((
            self.layer_error_rates(NOW_MS),
            self.next_layer_bytes(NOW_MS),
        ));
        let hashes = hashes(self, 0..48);
        let batch = Batch::new(&hashes);
        let held = self.find(batch, NOW_MS);
        let singly = batch.select(|hash| self.find(Batch::new(&[hash]), NOW_MS) == 1);
        assert_eq!(held, singly);

        if let Ok(mut other) = self.empty_like(&Small) {
            add_to_bloom(&mut other, 100..102, NOW_MS);
            if other.merge(&[self]).is_ok() {
                assert_eq!(other.find(batch, NOW_MS) & held, held, "lost in a merge");
                check(&other);
            }
            black_box(self.merge(&[&other]).is_ok());
        }
        add_to_bloom(self, 30..31, NOW_MS);
        add_to_bloom(self, 31..95, NOW_MS + WINDOW_MS / 2);
        self.delete(batch);
        check(self);
        self.clear();
        add_to_bloom(self, 0..3, 0);
        check(self);
    }
}

impl Subject for CuckooFilter {
    fn specimens() -> Vec<Self> {
        let mut specimens = Vec::new();
        for rate in [None, Some(0.01), Some(1e-9)] {
            for (capacity, bucket_size, expansion) in [(48, 4, 0), (8, 2, 2), (16, 1, 1)] {
                let settings = Settings {
                    bucket_size,
                    max_iterations: 1,
                    expansion,
                };
                let blueprint = cuckoo::Blueprint {
                    settings,
                    capacity,
                    rate,
                };
                let empty = || Self::new(blueprint, &Small).expect("a small filter");
                let mut used = empty();
                for items in [0..2, 0..2, 0..48] {
                    add_to_cuckoo(&mut used, items, false);
                }
                specimens.extend([empty(), used]);
            }
        }
        specimens
    }

    fn exercise(&mut self, check: impl Fn(&Self)) {
        black_box((self.bytes(), self.buckets(), self.settings()));
        let hashes = hashes(self, 0..24);
        let batch = Batch::new(&hashes);
        assert_eq!(
            self.find(batch, 0),
            batch.select(|hash| self.count(hash) > 0)
        );

        add_to_cuckoo(self, 20..60, false);
        add_to_cuckoo(self, 55..65, true);
        check(self);
        for &hash in &hashes {
            assert_eq!(self.count(hash) > 0, self.delete(hash));
        }
        let held = self.find(batch, 0);
        self.compact();
        assert_eq!(self.find(batch, 0) & held, held, "lost in a compaction");
        check(self);
    }
}
