//! The fuzz targets' checks, on their seeds and on seeded mutations of them. scripts/fuzz runs them
//! under a fuzzer.

#[path = "../../fuzz/src/arguments.rs"]
mod arguments;
#[path = "../../fuzz/src/decoders/mod.rs"]
mod decoders;

use std::panic;

use fastrand::Rng;

use crate::mutator::damage;
use crate::rig::sized;

fn survives_mutations(seeds: &[Vec<u8>], check: fn(&[u8]) -> bool) {
    let (mut rng, count) = (Rng::with_seed(1), sized(30_000, 3_000_000));
    let mut accepted = 0;
    for seed in seeds.iter().cycle().take(count) {
        let mut input = seed.clone();
        (0..rng.u8(1..=3)).for_each(|_| damage(&mut rng, &mut input));
        let outcome = panic::catch_unwind(|| check(&input));
        accepted += usize::from(outcome.unwrap_or_else(|_| panic!("on {}", hex::encode(&input))));
    }
    assert!(
        (count / 100..count).contains(&accepted),
        "{accepted} of {count} were accepted"
    );
}

#[test]
fn decoders_take_every_kind_and_survive_mutations() {
    let seeds = decoders::seeds();
    for seed in &seeds {
        assert!(decoders::check(seed), "refused {}", hex::encode(seed));
    }
    survives_mutations(&seeds, decoders::check);
}

#[test]
fn argument_parsers_survive_mutations() {
    survives_mutations(&arguments::seeds(), arguments::check);
}
