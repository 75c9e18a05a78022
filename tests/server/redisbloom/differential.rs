//! In the redisbloom format, we and RedisBloom give the same replies and store the same bytes.
//!
//! Each stream of commands is compared with a recording of RedisBloom's replies. A running
//! RedisBloom, if there is one, also names the exact command that differs, and takes the long form.

use crate::rig::{Server, Setup, build, full, items, peer_module, skip};
use crate::support::servers::in_format;
use crate::support::transcript::Transcript;
use crate::support::workload::{Workload, pipeline, workload_keys};

const COMMANDS_PER_ROUND: usize = 250;
const CONFIG_SET: &str = "CONFIG SET ";

/// Commands for an empty server, in rounds. Every filter is dumped after each round.
struct Stream {
    name: &'static str,
    protocol: u8,
    /// Makes the rounds, in their long form if it is given `true`.
    rounds: fn(bool) -> Vec<Vec<String>>,
}

const fn stream(name: &'static str, protocol: u8, rounds: fn(bool) -> Vec<Vec<String>>) -> Stream {
    Stream {
        name,
        protocol,
        rounds,
    }
}

const RANDOM_RESP2: Stream = stream("random-resp2", 2, |long| random_rounds(2, long));
const RANDOM_RESP3: Stream = stream("random-resp3", 3, |long| random_rounds(3, long));
const SIZING: Stream = stream("sizing", 2, reservations);
const SMALLEST_RATE: Stream = stream("smallest-rate", 2, |_| vec![smallest_rate()]);
const LAYER_LIMIT: Stream = stream("layer-limit", 2, |_| vec![layer_limit()]);
const BUCKET_SIZE: Stream = stream("bucket-size", 2, |_| {
    one_round(&[
        "CONFIG SET cf-initial-size 17",
        "CF.RESERVE cf:0 100 BUCKETSIZE 8",
        "CF.RESERVE cf:1 100 BUCKETSIZE 9",
    ])
});
const REPEATED_OPTION: Stream = stream("repeated-option", 2, |_| {
    one_round(&[
        "CF.RESERVE cf:0 100 BUCKETSIZE 3 EXPANSION 2 BUCKETSIZE 5 EXPANSION x",
        "CF.INSERT cf:1 CAPACITY 100 CAPACITY 10 ITEMS x",
        "BF.INSERT bf:0 CAPACITY 100 ERROR 0.1 CAPACITY 10 ERROR 0.2 ITEMS x",
    ])
});

fn one_round(commands: &[&str]) -> Vec<Vec<String>> {
    vec![commands.iter().map(|&command| command.into()).collect()]
}

fn random_rounds(seed: u64, long: bool) -> Vec<Vec<String>> {
    let mut workload = Workload::new(seed);
    let round = |round| {
        let mut commands = workload.commands(COMMANDS_PER_ROUND);
        commands.push(workload.config_change());
        commands.extend((round % 50 == 49).then(|| "DEBUG RELOAD".into()));
        commands
    };
    let count = if long { 500_000 } else { 20_000 };
    (0..count / COMMANDS_PER_ROUND).map(round).collect()
}

/// Sizing goes through a logarithm, whose last bit is stored.
fn reservations(long: bool) -> Vec<Vec<String>> {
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
    (0..if long { 3000 } else { 300 }).map(round).collect()
}

/// Each layer halves the rate, until a double can't hold it and adds fail.
fn smallest_rate() -> Vec<String> {
    vec![
        "BF.RESERVE bf:0 1e-300 1 EXPANSION 1".into(),
        format!("BF.MADD bf:0 {}", items("item", 0..5000).join(" ")),
        "BF.ADD bf:0 another".into(),
        "BF.INSERT bf:0 ITEMS one item:0 more".into(),
        "BF.INFO bf:0".into(),
        "BF.DEBUG bf:0".into(),
    ]
}

fn layer_limit() -> Vec<String> {
    let mut commands = vec![
        "CF.RESERVE cf:0 8".into(),
        format!("CF.INSERT cf:0 ITEMS {}", "same ".repeat(400)),
        "CF.ADD cf:0 other".into(),
        "CF.INSERTNX cf:0 ITEMS same".into(),
        "CF.COUNT cf:0 same".into(),
    ];
    commands.extend(vec!["CF.DEL cf:0 same".into(); 300]);
    commands.extend(["CF.INFO cf:0".into(), "CF.ADD cf:0 other".into()]);
    commands
}

/// Changes a setting, given as its name on Redis 8 and a value, in the way that this server can.
fn configure(server: &mut Server, setting: &str) {
    if build().since(7, 0) {
        let (name, value) = setting.split_once(' ').unwrap();
        return server.client().set_config(name, value);
    }
    server.client().ok("SAVE");
    server.add_module_args(setting);
    server.restart();
}

impl Stream {
    fn run_on(&self, setup: &Setup, long: bool) -> Transcript {
        let mut server = setup.clone().option("rdbcompression no").start();
        let mut transcript = Transcript::default();
        let is_setting = |command: &str| command.starts_with(CONFIG_SET);
        for round in (self.rounds)(long) {
            for run in round.chunk_by(|a, b| !is_setting(a) && !is_setting(b)) {
                if let Some(setting) = run[0].strip_prefix(CONFIG_SET) {
                    configure(&mut server, setting);
                    continue;
                }
                for (command, reply) in run.iter().zip(pipeline(&server, self.protocol, run)) {
                    transcript.push(command, &reply);
                }
            }
            let mut client = server.client();
            for key in workload_keys() {
                transcript.push_dump(&mut client, &key);
            }
        }
        transcript
    }

    fn check(&self) {
        let ours = in_format("redisbloom");
        // The recording is the whole of the short form, so nothing is skipped without a peer.
        if (peer_module().is_some() || full())
            && let Some(peer) = Setup::peer()
        {
            let [ours, theirs] = [&ours, &peer].map(|setup| self.run_on(setup, full()));
            ours.assert_same_as(&theirs);
        }
        self.run_on(&ours, false).assert_recorded(self.name);
    }
}

pub fn record(peer: &Setup) {
    for stream in [
        RANDOM_RESP2,
        RANDOM_RESP3,
        SIZING,
        SMALLEST_RATE,
        LAYER_LIMIT,
        BUCKET_SIZE,
        REPEATED_OPTION,
    ] {
        stream.run_on(peer, false).record(stream.name);
    }
}

#[test]
fn random_commands_on_resp3() {
    if !build().since(7, 0) {
        return skip("Redis 6.2 gives modules no maps and no booleans");
    }
    RANDOM_RESP3.check();
}

#[test]
fn random_commands_on_resp2() {
    RANDOM_RESP2.check();
}

#[test]
fn sizing_at_random_rates() {
    SIZING.check();
}

#[test]
fn a_bloom_filter_that_runs_out_of_rates() {
    SMALLEST_RATE.check();
}

#[test]
fn a_cuckoo_filter_that_passes_its_limit_on_layers() {
    LAYER_LIMIT.check();
}

#[test]
fn a_small_default_capacity_limits_the_bucket_size() {
    BUCKET_SIZE.check();
}

#[test]
fn a_repeated_option() {
    REPEATED_OPTION.check();
}
