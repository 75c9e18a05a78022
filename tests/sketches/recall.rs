//! With ordinary decay, Top-K finds the heavy items of skewed streams as well as RedisBloom does.
//! Its answers are random, so this compares averages: with a running RedisBloom, or its recording.

use std::cmp::Reverse;

use crate::rig::{Setup, full};
use crate::support::fixtures::{read_recording, write_recording};

const RECORDING: &str = "top-k-recall.txt";
const RECORDED_SEEDS: u64 = 40;
const K: usize = 20;
const DISTINCT: u32 = 1 << 13;

/// The defaults, a tight sketch and a roomy one. The last number is the greatest increment.
const CASES: [(&str, u32); 4] = [
    ("", 1),
    ("20 3 0.9", 1),
    ("100 5 0.925", 1),
    ("20 3 0.9", 30),
];

/// For each case and seed, how many of the stream's top `K` are listed.
fn found(setup: &Setup, seeds: u64) -> Vec<Vec<usize>> {
    let server = setup.start();
    let mut client = server.client();
    let mut run = |(shape, most): (&str, u32), seed: u64| {
        let (mut rng, mut exact) = (fastrand::Rng::with_seed(seed), vec![0; DISTINCT as usize]);
        let mut next = |_| {
            // An item's chance falls about as one over its rank.
            let (rank, amount) = (rng.u32(..DISTINCT) >> rng.u32(..13), rng.u32(1..=most));
            exact[rank as usize] += amount;
            (format!("{seed}:{rank}"), amount)
        };
        let stream: Vec<_> = (0..10_000).map(&mut next).collect();
        client.ok("DEL top");
        client.ok(format!("TOPK.RESERVE top {K} {shape}"));
        client.ok(("TOPK.INCRBY top", stream));
        let mut ranks = Vec::from_iter(0..DISTINCT as usize);
        ranks.sort_by_key(|&rank| Reverse(exact[rank]));
        let listed: Vec<String> = client.query("TOPK.LIST top");
        ranks[..K]
            .iter()
            .filter(|rank| listed.contains(&format!("{seed}:{rank}")))
            .count()
    };
    CASES
        .map(|case| (0..seeds).map(|seed| run(case, seed)).collect())
        .into()
}

pub fn record(peer: &Setup) {
    let text = serde_json::to_string(&found(peer, RECORDED_SEEDS)).unwrap();
    write_recording(RECORDING, (text + "\n").as_bytes());
}

#[test]
fn top_k_finds_as_many_heavy_items_as_redisbloom() {
    let theirs: Vec<Vec<usize>> = match full().then(Setup::peer).flatten() {
        Some(peer) => found(&peer, 1000),
        None => serde_json::from_slice(&read_recording(RECORDING)).unwrap(),
    };
    let seeds = theirs[0].len() as f64;
    let ours = found(&Setup::ours(), seeds as u64);
    for ((case, ours), theirs) in CASES.iter().zip(ours).zip(theirs) {
        let recall = |found: &[usize]| found.iter().sum::<usize>() as f64 / seeds / K as f64;
        let lead = recall(&ours) - recall(&theirs);
        let deviation = |(&a, &b): (&usize, &usize)| (a as f64 - b as f64) / K as f64 - lead;
        let squares: f64 = ours.iter().zip(&theirs).map(deviation).map(|d| d * d).sum();
        let error = squares.sqrt() / seeds;
        println!(
            "{case:?}: {:.4} against {:.4} ± {error:.4}",
            recall(&ours),
            recall(&theirs)
        );
        assert!(lead >= -4.0 * error && recall(&ours) > 0.3, "{case:?}");
    }
}
