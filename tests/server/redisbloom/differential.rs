//! In the redisbloom format, we and RedisBloom give the same replies and store the same bytes.

use crate::rig::{Setup, items, sized};
use crate::support::servers::in_format;
use crate::support::workload::{Workload, pipeline, with_our_limit, workload_keys};

const COMMANDS_PER_ROUND: usize = 250;

/// Sends both modules each round of commands, and compares every reply.
fn compare(protocol: u8, rounds: impl IntoIterator<Item = Vec<String>>) {
    let Some(peer) = Setup::peer() else { return };
    let servers = [in_format("redisbloom").start(), peer.start()];
    let mut connections = servers.each_ref().map(|server| server.raw(protocol));
    let text = |reply: &[u8]| reply.escape_ascii().to_string();
    for (round, mut commands) in rounds.into_iter().enumerate() {
        commands.extend(workload_keys().iter().map(|key| format!("DUMP {key}")));
        let [ours, theirs] = connections.each_mut().map(|raw| pipeline(raw, &commands));
        for ((command, ours), theirs) in commands.iter().zip(ours).zip(theirs) {
            if ours != theirs {
                assert_eq!(
                    text(&ours),
                    with_our_limit(&text(&theirs)),
                    "round {round}: {command}"
                );
            }
        }
    }
}

fn random_rounds(seed: u64) -> impl Iterator<Item = Vec<String>> {
    let mut workload = Workload::new(seed);
    (0..sized(20_000, 500_000) / COMMANDS_PER_ROUND).map(move |round| {
        let mut commands = workload.commands(COMMANDS_PER_ROUND);
        commands.push(workload.config_change());
        commands.extend((round % 50 == 49).then(|| "DEBUG RELOAD".into()));
        commands
    })
}

#[test]
fn random_commands_on_resp2() {
    compare(2, random_rounds(2));
}

#[test]
fn random_commands_on_resp3() {
    compare(3, random_rounds(3));
}

/// Sizing goes through a logarithm, whose last bit is stored.
#[test]
fn sizing_at_random_rates() {
    let mut rng = fastrand::Rng::with_seed(1);
    let round = |_| {
        let mut commands = vec!["FLUSHALL".into()];
        for key in workload_keys().iter().filter(|key| key.starts_with("bf")) {
            let (digits, exponent) = (rng.u32(1..1000), rng.u32(3..16));
            let capacity = rng.u32(1..300);
            commands.push(format!("BF.RESERVE {key} {digits}e-{exponent} {capacity}"));
            commands.push(format!("BF.DEBUG {key}"));
        }
        commands
    };
    compare(2, (0..sized(300, 3000)).map(round));
}

/// Each layer halves the rate, until a double can't hold it and adds fail.
#[test]
fn a_bloom_filter_that_runs_out_of_rates() {
    let commands = vec![
        "BF.RESERVE bf:0 1e-300 1 EXPANSION 1".into(),
        format!("BF.MADD bf:0 {}", items("item", 0..5000).join(" ")),
        "BF.ADD bf:0 another".into(),
        "BF.INSERT bf:0 ITEMS one item:0 more".into(),
        "BF.INFO bf:0".into(),
        "BF.DEBUG bf:0".into(),
    ];
    compare(2, [commands]);
}

#[test]
fn a_cuckoo_filter_that_passes_its_limit_on_layers() {
    let mut commands = vec![
        "CF.RESERVE cf:0 8".into(),
        format!("CF.INSERT cf:0 ITEMS {}", "same ".repeat(400)),
        "CF.ADD cf:0 other".into(),
        "CF.INSERTNX cf:0 ITEMS same".into(),
        "CF.COUNT cf:0 same".into(),
    ];
    commands.extend(vec!["CF.DEL cf:0 same".into(); 300]);
    commands.extend(["CF.INFO cf:0".into(), "CF.ADD cf:0 other".into()]);
    compare(2, [commands]);
}

#[test]
fn a_small_default_capacity_limits_the_bucket_size() {
    let commands = [
        "CONFIG SET cf-initial-size 17",
        "CF.RESERVE cf:0 100 BUCKETSIZE 8",
        "CF.RESERVE cf:1 100 BUCKETSIZE 9",
    ];
    compare(2, [commands.map(String::from).to_vec()]);
}

#[test]
fn a_repeated_option() {
    let commands = [
        "CF.RESERVE cf:0 100 BUCKETSIZE 3 EXPANSION 2 BUCKETSIZE 5 EXPANSION x",
        "CF.INSERT cf:1 CAPACITY 100 CAPACITY 10 ITEMS x",
        "BF.INSERT bf:0 CAPACITY 100 ERROR 0.1 CAPACITY 10 ERROR 0.2 ITEMS x",
    ];
    compare(2, [commands.map(String::from).to_vec()]);
}
