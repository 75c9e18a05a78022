//! Two servers, timed in alternating short rounds so that both meet the same noise.

use crate::Options;
use crate::node::Node;
use crate::report::{Report, Samples, Unit};
use crate::request::Request;

/// What a round measures in turn. The floor runs on our server.
#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    Peer,
    Ours,
    Floor,
}

/// The state of one section.
pub struct Bench<'a> {
    options: &'a Options,
    pub peer: Node,
    pub ours: Node,
    pub report: Report,
    pub random: fastrand::Rng,
    /// Timed rounds for each row.
    pub rounds: usize,
}

impl<'a> Bench<'a> {
    pub fn start(options: &'a Options, load_arguments: &str, rounds: usize) -> Bench<'a> {
        Bench {
            options,
            peer: Node::start(&options.peer, "", options),
            ours: Node::start(&options.module, load_arguments, options),
            report: Report::default(),
            random: fastrand::Rng::with_seed(1),
            rounds: options.rounds.unwrap_or(rounds),
        }
    }

    pub fn wants(&self, row: &str) -> bool {
        let patterns = &self.options.rows;
        patterns.is_empty() || patterns.iter().any(|pattern| row.contains(pattern))
    }

    /// A size under `--scale`. Sizes stay large enough for shares of them to mean something.
    pub fn scaled(&self, size: u64) -> u64 {
        ((size as f64 * self.options.scale) as u64).max(size.min(2000))
    }

    pub fn node(&mut self, lane: Lane) -> &mut Node {
        match lane {
            Lane::Peer => &mut self.peer,
            Lane::Ours | Lane::Floor => &mut self.ours,
        }
    }

    /// Calls `measure` on each lane in each round, with the round's number. Round 0 only warms up.
    /// It gives nanoseconds for each of `rows`, or `None` for a lane that these rows don't have.
    pub fn alternate<const N: usize>(
        &mut self,
        rows: [(&str, Unit); N],
        mut measure: impl FnMut(Lane, &mut Node, usize) -> Option<[f64; N]>,
    ) {
        if !rows.iter().any(|(name, _)| self.wants(name)) {
            return;
        }
        let mut samples: [Samples; N] = std::array::from_fn(|_| Samples::default());
        let mut lanes = [Lane::Peer, Lane::Ours, Lane::Floor];
        for round in 0..=self.rounds {
            for lane in lanes {
                self.peer.wait_for_replica();
                self.ours.wait_for_replica();
                let times = measure(lane, self.node(lane), round).filter(|_| round > 0);
                for (samples, time) in samples.iter_mut().zip(times.into_iter().flatten()) {
                    match lane {
                        Lane::Peer => samples.peer.push(time),
                        Lane::Ours => samples.ours.push(time),
                        Lane::Floor => samples.floor.push(time),
                    }
                }
            }
            lanes.swap(0, 1);
        }
        for ((name, unit), samples) in rows.into_iter().zip(&samples) {
            self.report.time(name, unit, samples);
        }
    }

    /// A row of one figure that both modules have, and no floor.
    pub fn compare(
        &mut self,
        name: &str,
        unit: Unit,
        mut measure: impl FnMut(Lane, &mut Node) -> f64,
    ) {
        self.alternate([(name, unit)], |lane, node, _| {
            (lane != Lane::Floor).then(|| [measure(lane, node)])
        });
    }

    /// Times `count` numbered copies of a command, each round on an empty server after `prepare`.
    /// A module that lacks the command is left out.
    pub fn repeat(&mut self, name: &str, command: &str, count: u64, prepare: impl Fn(&mut Node)) {
        let request = Request::numbered(command, count);
        self.alternate([(name, Unit::PerCommand)], |lane, node, _| {
            (lane != Lane::Floor && node.knows(command)).then(|| {
                node.ok("FLUSHALL");
                prepare(node);
                [node.time(&request) / count as f64]
            })
        });
    }
}
