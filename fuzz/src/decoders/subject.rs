//! Valid filters of every kind, and all that commands can do to one that has loaded.

use std::hint::black_box;
use std::ops::Range;

use stackbloom_core::store::{Adding, Budget, Filter, Limit, Storable};
use stackbloom_core::{BloomFilter, CuckooFilter, Format, Kind, Refusal, Window};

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

pub trait Subject: Storable {
    /// The first bytes of a native header.
    const HEADER_START: &[u8; 8];

    fn specimens() -> Vec<Self>;

    /// Reads and writes a filter in a few steps. `run` applies each to it, and then checks it.
    fn exercise(run: &mut impl FnMut(fn(&mut Self)));
}

fn items(numbers: Range<u64>) -> impl Iterator<Item = [u8; 8]> {
    numbers.map(u64::to_le_bytes)
}

fn found(filter: &impl Filter, numbers: Range<u64>, now_ms: u64) -> Vec<bool> {
    filter.find_items(items(numbers), now_ms).iter().collect()
}

/// Whatever a filter held before, an item that it did not refuse is found.
fn add(filter: &mut impl Filter, numbers: Range<u64>, now_ms: u64, only_absent: bool) {
    let adding = Adding {
        now_ms,
        only_absent,
        stop_when_full: false,
        budget: &Small,
    };
    let outcome = filter.add_items(items(numbers.clone()), adding);
    let found = found(filter, numbers, now_ms);
    let mut taken = (0..outcome.answers.len()).filter(|i| !outcome.without_room.contains(i));
    assert!(taken.all(|i| found[i]), "a lost item");
}

fn add_to_bloom(filter: &mut BloomFilter, numbers: Range<u64>, now_ms: u64) {
    filter.expire(now_ms);
    add(filter, numbers, now_ms, false);
}

fn keeps(before: &[bool], after: &[bool]) -> bool {
    before.iter().zip(after).all(|(was, is)| was <= is)
}

impl Subject for BloomFilter {
    const HEADER_START: &[u8; 8] = b"stackb\xffB";

    fn specimens() -> Vec<Self> {
        let plain = Self::builder;
        let window = |renew| {
            let ms = WINDOW_MS;
            Kind::Window(Window { ms, renew })
        };
        let builders = [
            plain(0.01, 300),
            plain(1e-9, 100).non_scaling().seed("a"),
            plain(1e-18, 30).non_scaling(),
            plain(0.1, 30),
            plain(0.01, 4).seed("b"),
            plain(0.01, 50).kind(Kind::Counting).seed("c"),
            plain(0.01, 20).kind(window(true)).seed("d"),
            plain(0.01, 20).kind(window(false)).expansion(1),
            plain(0.01, 90).kind(window(true)),
            plain(1e-18, 130).kind(window(true)).seed("e"),
            plain(0.01, 1000).kind(window(false)),
            plain(0.01, 60).format(Format::RedisBloom).non_scaling(),
            plain(0.01, 5).format(Format::RedisBloom),
        ];
        let mut specimens = Vec::new();
        for builder in builders {
            let empty = builder.build_within(&Small).expect("a small filter");
            let mut used = empty.clone();
            add_to_bloom(&mut used, 0..20, NOW_MS - WINDOW_MS);
            add_to_bloom(&mut used, 15..40, NOW_MS);
            specimens.extend([empty, used]);
        }
        specimens
    }

    fn exercise(run: &mut impl FnMut(fn(&mut Self))) {
        run(|filter| {
            black_box((
                filter.totals(NOW_MS),
                filter.layers(NOW_MS),
                filter.parameters(),
            ));
            black_box((filter.error_rate(NOW_MS), filter.next_layer_bytes(NOW_MS)));
            black_box((filter.is_near_full(), filter.count("a")));
            let held = found(filter, 0..48, NOW_MS);
            let singly = items(0..48).map(|item| filter.contains_at(item, NOW_MS));
            assert_eq!(held, Vec::from_iter(singly));

            if let Ok(mut other) = filter.empty_like(&Small) {
                add_to_bloom(&mut other, 100..102, NOW_MS);
                if other.merge(&[filter]).is_ok() {
                    assert!(keeps(&held, &found(&other, 0..48, 0)), "lost in a merge");
                    // Cloning reads the description back.
                    black_box(other.clone());
                }
                black_box(
                    filter.merge(&[&other]).is_ok()
                        || filter.merge_replayed(&[&other], &Small).is_ok(),
                );
            }
            add_to_bloom(filter, 30..31, NOW_MS);
            add_to_bloom(filter, 31..95, NOW_MS + WINDOW_MS / 2);
            filter.delete_items(items(0..48));
        });
        run(|filter| {
            filter.clear();
            add_to_bloom(filter, 0..3, 0);
        });
    }
}

impl Subject for CuckooFilter {
    const HEADER_START: &[u8; 8] = b"stackb\xffC";

    fn specimens() -> Vec<Self> {
        let mut specimens = Vec::new();
        for rate in [None, Some(0.01), Some(1e-9)] {
            for (capacity, bucket_size, expansion) in [(48, 4, 0), (8, 2, 2), (16, 1, 1)] {
                let builder = Self::builder(capacity).bucket_size(bucket_size);
                let builder = builder.max_iterations(1).expansion(expansion);
                let builder = match rate {
                    Some(rate) => builder.error_rate(rate),
                    None => builder.format(Format::RedisBloom),
                };
                let empty = || builder.build_within(&Small).expect("a small filter");
                let mut used = empty();
                for numbers in [0..2, 0..2, 0..48] {
                    add(&mut used, numbers, 0, false);
                }
                specimens.extend([empty(), used]);
            }
        }
        specimens
    }

    fn exercise(run: &mut impl FnMut(fn(&mut Self))) {
        run(|filter| {
            black_box((filter.bytes(), filter.buckets(), filter.settings()));
            let counted = items(0..24).map(|item| filter.count(item) > 0);
            assert_eq!(found(filter, 0..24, 0), Vec::from_iter(counted));

            add(filter, 20..60, 0, false);
            add(filter, 55..65, 0, true);
        });
        run(|filter| {
            for item in items(0..24) {
                let was_counted = filter.count(item) > 0;
                assert_eq!(
                    was_counted,
                    filter.delete_items([item]).answers.count_yes() > 0
                );
            }
            let held = found(filter, 0..24, 0);
            filter.compact();
            assert!(
                keeps(&held, &found(filter, 0..24, 0)),
                "lost in a compaction"
            );
        });
    }
}
