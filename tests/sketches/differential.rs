//! We and RedisBloom give the same replies to random commands, and save the same fields.
//!
//! The short form is compared with a recording of RedisBloom. A running RedisBloom, if there is one,
//! also names the exact command that differs, and takes the long form.

use crate::rig::{Server, Setup, build, full, peer_module, sized, skip};
use crate::samples::{portable, saved_fields};
use crate::support::transcript::Transcript;
use crate::support::workload::pipeline;
use crate::workload::{Workload, workload_keys};

const COMMANDS_PER_ROUND: usize = 250;
const RECORDED_ROUNDS: usize = 40;

struct Run {
    server: Server,
    protocol: u8,
    workload: Workload,
}

impl Run {
    fn start(setup: &Setup, protocol: u8) -> Self {
        let server = setup.clone().option("rdbcompression no").start();
        server.client().ok("SET text here");
        let workload = Workload::repeatable(protocol.into());
        Self {
            server,
            protocol,
            workload,
        }
    }

    /// Each command of the next round with its reply, and then each key's saved fields.
    fn round(&mut self, number: usize) -> Vec<(String, String)> {
        let mut commands = self.workload.commands(COMMANDS_PER_ROUND);
        commands.extend((number % 20 == 19).then(|| "DEBUG RELOAD".into()));
        let replies = pipeline(&self.server, self.protocol, &commands);
        let entry =
            |(command, reply): (&String, Vec<u8>)| (command.clone(), portable(command, &reply));
        let mut entries: Vec<_> = commands.iter().zip(replies).map(entry).collect();
        let mut client = self.server.client();
        for key in workload_keys() {
            entries.push((
                format!("DUMP {key}"),
                hex::encode(saved_fields(&mut client, &key)),
            ));
        }
        entries
    }

    fn transcript(mut self) -> Transcript {
        let mut transcript = Transcript::default();
        for (command, reply) in (0..RECORDED_ROUNDS).flat_map(|number| self.round(number)) {
            transcript.push(command, reply.as_bytes());
        }
        transcript
    }
}

/// Whether two replies differ only where RedisBloom has `nan` for a quantile. It has that at the
/// centre of an outer centroid of weight 2.
fn differ_by_nan(command: &str, ours: &str, theirs: &str) -> bool {
    let is_quantile = ["QUANTILE", "BYRANK", "BYREVRANK"]
        .iter()
        .any(|name| command.contains(name));
    let mut words = ours.split(' ').zip(theirs.split(' '));
    is_quantile && words.all(|(ours, theirs)| ours == theirs || theirs.ends_with("NaN"))
}

fn compare_with(peer: &Setup, protocol: u8) {
    let [mut ours, mut theirs] = [&Setup::ours(), peer].map(|setup| Run::start(setup, protocol));
    let (rounds, mut nans, mut errors) = (sized(RECORDED_ROUNDS, 2000), 0, 0);
    for number in 0..rounds {
        for ((command, ours), (_, theirs)) in
            ours.round(number).into_iter().zip(theirs.round(number))
        {
            errors += usize::from(ours.starts_with('-'));
            if ours != theirs {
                let is_known = differ_by_nan(&command, &ours, &theirs);
                assert!(is_known, "round {number}: {command}\n{ours}\n{theirs}");
                nans += 1;
            }
        }
    }
    let commands = rounds * COMMANDS_PER_ROUND;
    println!("of {commands} commands, {errors} were errors, and RedisBloom had nan in {nans}");
    assert!(errors < commands / 2 && nans < commands / 1000);
}

fn recording(protocol: u8) -> String {
    format!("sketches-resp{protocol}")
}

fn check(protocol: u8) {
    // The recording is the whole of the short form, so nothing is skipped without a peer.
    if (peer_module().is_some() || full())
        && let Some(peer) = Setup::peer()
    {
        compare_with(&peer, protocol);
    }
    Run::start(&Setup::ours(), protocol)
        .transcript()
        .assert_recorded(&recording(protocol));
}

pub fn record(peer: &Setup) {
    for protocol in [2, 3] {
        Run::start(peer, protocol)
            .transcript()
            .record(&recording(protocol));
    }
}

#[test]
fn random_commands_on_resp2() {
    check(2);
}

#[test]
fn random_commands_on_resp3() {
    if !build().since(7, 0) {
        return skip("Redis 6.2 gives modules no maps and no booleans");
    }
    check(3);
}
