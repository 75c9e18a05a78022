//! The argument parsers' fuzz target, on seeded mutations of its seeds. scripts/fuzz runs it under a
//! fuzzer.

#[path = "../../../fuzz/src/arguments.rs"]
mod arguments;

use std::panic;

use fastrand::Rng;

use crate::rig::sized;
use crate::support::mutator::damage;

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
fn argument_parsers_survive_mutations() {
    survives_mutations(&arguments::seeds(), arguments::check);
}
