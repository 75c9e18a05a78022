//! The checks of the `decoders` fuzz target, on its seeds and on seeded mutations of them.
//! scripts/fuzz runs them under a fuzzer.

#[path = "../../../fuzz/src/decoders/mod.rs"]
mod decoders;
#[path = "../../../tests/server/support/mutator.rs"]
mod mutator;

use std::{env, panic};

#[test]
fn decoders_take_every_kind_and_survive_mutations() {
    let seeds = decoders::seeds();
    for seed in &seeds {
        assert!(decoders::check(seed), "refused {}", hex::encode(seed));
    }
    let is_full = env::var("STACKBLOOM_FULL").is_ok_and(|value| !value.is_empty() && value != "0");
    let count = if is_full { 3_000_000 } else { 30_000 };
    let (mut rng, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for seed in seeds.iter().cycle().take(count) {
        let mut input = seed.clone();
        (0..rng.u8(1..=3)).for_each(|_| mutator::damage(&mut rng, &mut input));
        let outcome = panic::catch_unwind(|| decoders::check(&input));
        accepted += usize::from(outcome.unwrap_or_else(|_| panic!("on {}", hex::encode(&input))));
    }
    assert!(
        (count / 100..count).contains(&accepted),
        "{accepted} of {count} were accepted"
    );
}
