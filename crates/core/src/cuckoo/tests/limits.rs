//! Budgets, and side tables that are large or damaged.

use super::*;
use crate::base::Limit;
use crate::format::rdb;
use crate::format::stored::Stored;

/// A limit on the filter's size.
struct AtMost(u64);

impl Budget for AtMost {
    fn admit(&self, held: u64, extra: u64) -> Result<(), Refusal> {
        let (bytes, limit) = (held + extra, Limit::PerFilter);
        (bytes <= self.0)
            .then_some(())
            .ok_or(Refusal::Memory { bytes, limit })
    }
}

#[test]
fn no_add_passes_the_budget_and_a_refused_one_changes_nothing() {
    let items = hashes(1, 1500);
    let (mut stashed, mut repeats) = (0, 0);
    for rules in FORMATS {
        // With one eviction for each add, many entries go to the stash.
        let builder = native(rules, 0.01, 600, 2, 2).max_iterations(1);
        for (times, limit) in [1, 3]
            .into_iter()
            .flat_map(|times| (100..5000).step_by(97).map(move |n| (times, n)))
        {
            let mut filter = builder.build().unwrap();
            if filter.bytes() > limit {
                continue;
            }
            let (mut twin, mut refused) = (copy(&filter), 0);
            for hash in repeated(&items, times) {
                match filter
                    .add_hashed(Batch::new(&[hash]), adding(&AtMost(limit)))
                    .stop
                {
                    None => add(&mut twin, &[hash]),
                    Some(_) => refused += 1,
                }
                assert!(filter.bytes() <= limit, "{rules:?} {limit}");
            }
            assert!(refused > 0 || limit > 3000);
            assert_same(&filter, &twin);
            stashed += filter.stats().stashed;
            repeats += filter.stats().repeated;
        }
    }
    assert!(stashed > 100 && repeats > 100, "{stashed} {repeats}");
}

#[test]
fn a_copy_or_a_header_needs_a_budget_of_the_whole_size() {
    let builders = FORMATS.map(|rules| native(rules, 0.01, 1000, 4, 2));
    for builder in builders.into_iter().chain([redisbloom(1000, 4, 2)]) {
        for len in [5, 2000] {
            let mut filter = builder.build().unwrap();
            add(&mut filter, &repeated(&hashes(1, len), 4));
            let (size, header) = (filter.bytes(), Stored::<_>::from(copy(&filter)).header(1));
            for (limit, fits) in [(size, true), (size - 1, false)] {
                assert_eq!(rdb::copy(&filter, &AtMost(limit)).is_ok(), fits);
                let loaded = Stored::<CuckooFilter>::from_header(&header, &AtMost(limit));
                assert_eq!(loaded.is_ok(), fits);
            }
        }
    }
}

#[test]
fn repeats_are_cheap_and_stay_out_of_the_header() {
    let items = hashes(1, sized(200_000, 1_000_000));
    for capacity in [1024, items.len() as u64] {
        let mut filter = make(Rules::V2, 0.01, capacity, 4, 2);
        add(&mut filter, &repeated(&items, 3));
        assert!(
            filter.bytes() < 13 * items.len() as u64,
            "{}",
            filter.bytes()
        );
        assert!(filter.description().len() < 500);
        reload(&mut filter, &mut Rng::with_seed(1));
        assert!(items.iter().all(|&hash| count(&filter, hash) >= 3));
    }
}

#[test]
fn a_filter_with_damaged_side_tables_still_works_and_reloads() {
    for seed in 0..sized(60, 2000) {
        let mut rng = Rng::with_seed(seed);
        let builder = native(Rules::V2, [0.01, 1e-9][seed as usize % 2], 100, 2, 2);
        let (mut filter, items) = (
            builder.max_iterations(1).build().unwrap(),
            hashes(seed, 400),
        );
        add(&mut filter, &repeated(&items[..300], 2));
        for table in tables(&mut filter) {
            for side in [&mut table.stash, &mut table.repeats] {
                match rng.u8(..4) {
                    0 => side.array.fill(0),
                    1 => side.array.fill(0xff),
                    2 => rng.fill(&mut side.array),
                    _ => rng.shuffle(&mut side.array),
                }
            }
        }
        for part in items.chunks(50) {
            add(&mut filter, part);
            assert_has_all(&filter, part, 0);
            for _ in 0..3 {
                filter.delete_hashed(Batch::new(part));
            }
            if rng.bool() {
                filter.compact();
            }
            // Damage can leave bytes in a filter that counts no entries, and its dump has no chunks.
            if !filter.is_blank() {
                reload(&mut filter, &mut rng);
            }
        }
    }
}
