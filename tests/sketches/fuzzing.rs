//! The fuzz target's checks, on its seeds and on seeded mutations of them. scripts/fuzz runs them
//! under a fuzzer.

#[path = "../../fuzz/src/sketches.rs"]
mod sketches;

use crate::rig::sized;
use crate::support::mutator::damage;

#[test]
fn sketch_decoders_take_their_seeds_and_survive_mutations() {
    let (seeds, mut rng) = (sketches::seeds(), fastrand::Rng::with_seed(1));
    assert!(seeds.iter().all(|seed| sketches::check(seed)));
    let (count, mut accepted) = (sized(20_000, 2_000_000), 0);
    for seed in seeds.iter().cycle().take(count) {
        let mut input = seed.clone();
        (0..rng.u8(1..=3)).for_each(|_| damage(&mut rng, &mut input));
        let outcome = std::panic::catch_unwind(|| sketches::check(&input));
        accepted += usize::from(outcome.unwrap_or_else(|_| panic!("on {}", hex::encode(&input))));
    }
    assert!(
        (count / 100..count).contains(&accepted),
        "{accepted} of {count}"
    );
}
