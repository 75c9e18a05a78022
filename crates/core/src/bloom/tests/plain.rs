//! Plain filters of both formats, against a set.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::drive::*;
use crate::base::{Batch, Budget, Change, Hash, Hashed, Limit, Refusal, Unlimited};
use crate::bloom::builder::BloomBuilder;
use crate::bloom::filter::BloomFilter;
use crate::format::codec::Version;
use crate::testing::items::{ABSENT, Items, random_hashes};
use crate::testing::sized;
use crate::testing::storage::{assert_same, copy, reload};

fn random_builder(rng: &mut Rng) -> BloomBuilder {
    let format = if rng.u8(..4) == 0 { redisbloom } else { native };
    let rate = rng.choice([0.25, 0.1, 0.01, 1e-4, 1e-9, 1e-18]).unwrap();
    format(rate, 600f64.powf(rng.f64()) as u64, rng.u16(..4))
}

#[test]
fn batches_and_reloads_equal_single_adds_and_lose_nothing() {
    for seed in 0..sized(300, 5000) {
        let mut rng = Rng::with_seed(seed);
        let builder = random_builder(&mut rng);
        let (mut batched, mut single) = (make(builder), make(builder));
        // A small universe makes items repeat, also within a batch.
        let universe = Items::Numbers.hashes(single.hasher(), 0..rng.u64(2..800));
        let (mut model, mut counted) = (BTreeSet::new(), 0);
        for _ in 0..20 {
            let len = 150f64.powf(rng.f64()) as usize;
            let picks: Vec<_> = (0..len).map(|_| rng.usize(..universe.len())).collect();
            let batch: Vec<_> = picks.iter().map(|&i| universe[i]).collect();
            let (mut expected, mut refused) = (Vec::new(), None);
            for &i in &picks {
                let was_found = has(&single, universe[i], 0);
                let (answer, refusal) = offer(&mut single, &universe[i..=i], 0);
                if refusal.is_some() {
                    assert!(!was_found && counted == single.parameters().capacity);
                    refused = refusal;
                    break;
                }
                assert_eq!(answer, [!was_found], "seed {seed}");
                assert!(model.insert(i) || was_found, "seed {seed}");
                counted += u64::from(!was_found);
                expected.extend(answer);
            }
            assert_eq!(offer(&mut batched, &batch, 0), (expected, refused));
            assert_same(&batched, &single);
            assert_eq!(batched.totals(0).items, counted);
            if rng.u8(..3) == 0 {
                reload(&mut batched, &mut rng);
            }
        }
        let members: Vec<_> = model.into_iter().map(|i| universe[i]).collect();
        assert_has_all(&batched, &members, 0);
        assert_lookups_agree(&batched, &universe, &mut rng);
        batched.clear();
        assert_same(&batched, &make(builder));
    }
}

/// A batch with holes gets the answers of single lookups, and 0 for the holes.
fn assert_lookups_agree(filter: &BloomFilter, hashes: &[Hash], rng: &mut Rng) {
    for batch in batches(hashes) {
        let batch = batch.only(batch.items & rng.u64(..));
        let singly = batch.select(|hash| has(filter, hash, 0));
        assert_eq!(filter.find(batch, 0), singly);
    }
}

/// Layers that don't fit in the cache take another path, and several pieces or chunks.
#[test]
fn large_layers_behave_like_small_ones() {
    let mut rng = Rng::with_seed(6);
    for format in FORMATS {
        let builder = format(1e-4, 150_000, 4);
        let members = random_hashes(&mut rng, 200_000);
        let (mut batched, mut single) = (filled(builder, &members), make(builder));
        for hash in members.chunks(1) {
            single.add(Batch::new(hash), 0, &Unlimited);
        }
        reload(&mut batched, &mut rng);
        assert_same(&batched, &single);
        assert_has_all(&batched, &members, 0);
        let mut mixed = [&members[148_000..152_000], &random_hashes(&mut rng, 4000)].concat();
        rng.shuffle(&mut mixed);
        assert_lookups_agree(&batched, &mixed, &mut rng);
    }
}

/// Batches of mostly absent items go through a screen, whose patterns follow the layers' bits.
#[test]
fn deep_stacks_answer_batches_as_they_answer_single_items() {
    let mut rng = Rng::with_seed(7);
    let cases = [(0.01, 100, 2), (0.2, 3, 3), (1e-7, 5000, 1)];
    for (version, (rate, capacity, expansion)) in [Version::V1, Version::V2]
        .into_iter()
        .flat_map(|v| cases.map(|case| (v, case)))
    {
        let builder = in_version(native(rate, capacity, expansion), version);
        let members = random_hashes(&mut rng, 500_000 >> (3 - expansion.min(3)));
        let (batched, mut single) = (filled(builder, &members), make(builder));
        for hash in members.chunks(1) {
            single.add(Batch::new(hash), 0, &Unlimited);
        }
        assert_same(&batched, &single);
        assert!(batched.totals(0).layers > 8);
        // A few members of every layer, among many strangers.
        let few = (0..5000).map(|_| members[(members.len() as f64).powf(rng.f64()) as usize - 1]);
        let mut mixed = Vec::from_iter(few);
        mixed.extend(random_hashes(&mut rng, 50_000));
        rng.shuffle(&mut mixed);
        assert_lookups_agree(&batched, &mixed, &mut rng);
    }
}

struct NoMemory;

const NO_MEMORY: Refusal = Refusal::Memory {
    bytes: 0,
    limit: Limit::Server,
};

impl Budget for NoMemory {
    fn admit(&self, _held: u64, _extra: u64) -> Result<(), Refusal> {
        Err(NO_MEMORY)
    }
}

#[test]
fn a_refusal_changes_nothing() {
    for seed in 0..sized(200, 2000) {
        let mut rng = Rng::with_seed(seed);
        let builder = random_builder(&mut rng);
        let mut filter = make(builder);
        let items = random_hashes(&mut rng, 1000);
        let mut stops = batches(&items).enumerate().filter_map(|(n, batch)| {
            let (at, refusal) = filter.add(batch, 0, &NoMemory).stop?;
            Some((64 * n + at, refusal))
        });
        let (taken, refusal) = stops.next().expect("more items than the capacity");
        let parameters = filter.parameters();
        assert_eq!(
            refusal,
            parameters.expansion.map_or(Refusal::Full, |_| NO_MEMORY)
        );
        // The move out of the list is never refused.
        assert_eq!(filter.totals(0).items, parameters.capacity);
        assert_same(&filter, &filled(builder, &items[..taken]));

        let before = copy(&filter);
        let again = filter.add(Batch::new(&[items[0], items[taken]]), 0, &NoMemory);
        assert_eq!((again.ones, again.change), (0, Change::None));
        assert_eq!(again.stop, Some((1, refusal)));
        assert_same(&filter, &before);
    }
}

#[test]
fn filters_with_different_seeds_do_not_share_false_positives() {
    const LOOKUPS: u64 = 100_000;
    let false_positives = |seed| {
        let mut filter = make(with_seed(native(0.05, 10_000, FIXED), seed));
        let hasher = filter.hasher();
        add(&mut filter, &Items::Numbers.hashes(hasher, 0..10_000), 0);
        let absent = Items::Numbers.hashes(hasher, ABSENT..ABSENT + LOOKUPS);
        Vec::from_iter(batches(&absent).map(|batch| filter.find(batch, 0)))
    };
    let [zero, one, two] = [0, 1, 2].map(false_positives);
    for (a, b) in [(&zero, &one), (&one, &two)] {
        let shared: u32 = a.iter().zip(b).map(|(a, b)| (a & b).count_ones()).sum();
        // Independent filters share 250 at most, give or take 16. Equal ones share about 5,000.
        assert!((150..315).contains(&shared), "{shared}");
    }
}
