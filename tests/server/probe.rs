//! What the tests of features ask of a filter: its answers, its figures and its copies.

use std::collections::HashMap;
use std::fmt::Debug;
use std::str::FromStr;

use redis::{ToRedisArgs, Value};

use crate::rig::{Client, Request, Server, Setup, build, items, show};

/// A time, in Unix milliseconds, that the real clock has not reached. A window that is written at
/// such times goes by them alone, so a test can pass its own clock in.
pub const FUTURE_MS: u64 = 100_000_000_000_000;

/// A map reply, with each value as [`show`] prints it.
#[track_caller]
pub fn fields(client: &mut Client, request: impl Request) -> HashMap<String, String> {
    let map: HashMap<String, Value> = client.query(request);
    map.into_iter().map(|(k, v)| (k, show(&v))).collect()
}

/// One field of a map reply.
#[track_caller]
pub fn field<T: FromStr<Err: Debug>>(client: &mut Client, request: impl Request, name: &str) -> T {
    fields(client, request)[name].parse().unwrap()
}

/// One field of `BF.STATS`.
#[track_caller]
pub fn stat<T: FromStr<Err: Debug>>(client: &mut Client, key: &str, name: &str) -> T {
    field(client, ("BF.STATS", key), name)
}

/// How many of `items` a batch command, such as `BF.MEXISTS key`, answers with 1.
#[track_caller]
pub fn ones(client: &mut Client, command: &str, items: impl ToRedisArgs) -> usize {
    let answers: Vec<bool> = client.query((command, items));
    answers.into_iter().filter(|&answer| answer).count()
}

/// Items that no test adds.
pub fn strangers(count: usize) -> Vec<String> {
    items("stranger", 0..count)
}

/// Checks a count of false positives against a rate, within four standard errors.
#[track_caller]
pub fn assert_rate(what: &str, hits: usize, trials: usize, rate: f64) {
    let expected = trials as f64 * rate;
    let most = expected + 4.0 * expected.sqrt();
    assert!(hits as f64 <= most, "{what}: {hits} of {trials} at {rate}");
}

/// Checks that the command gives an error with these words, and changes nothing.
#[track_caller]
pub fn assert_refused(client: &mut Client, request: impl Request, words: &str) {
    let before = client.digest();
    let error = client.error(request);
    assert!(error.contains(words), "{error:?} lacks {words:?}");
    assert_eq!(client.digest(), before, "{error:?} came with a change");
}

/// A client for each protocol in which this server lets a module reply, on an empty keyspace.
pub fn on_each_protocol(mut test: impl FnMut(&mut Client, u8)) {
    let server = Server::start();
    for protocol in [2, 3] {
        let mut client = Client::connect(server.port(), protocol);
        client.ok("FLUSHALL");
        test(&mut client, if build().since(7, 0) { protocol } else { 2 });
    }
}

/// A primary that stores its data, and a replica whose defaults differ from it.
pub struct Mirrored {
    pub primary: Server,
    pub replica: Server,
}

impl Mirrored {
    /// With an AOF, which has commands and no snapshot in it.
    pub fn start() -> Self {
        let setup = Setup::ours().option("appendonly yes");
        Self::of(setup.option("aof-use-rdb-preamble no"))
    }

    pub fn of(setup: Setup) -> Self {
        // After a diskless sync, writes can wait a second for the replica's acknowledgement.
        let primary = setup.option("repl-diskless-sync no").start();
        let replica = Setup::ours()
            .args("bf-error-rate 0.2 bf-initial-size 7 bf-expansion-factor 5")
            .args("cf-bucket-size 3 cf-initial-size 9 cf-max-expansions 1")
            // Valkey waits up to a second before it loads a snapshot that went by its disk.
            .option("repl-diskless-load on-empty-db")
            .start_replica_of(&primary);
        Self { primary, replica }
    }

    /// Checks that the replica has the primary's data, and that a restart brings the same back.
    #[track_caller]
    pub fn assert_copies_agree(&mut self) {
        let digest = self.primary.client().digest();
        self.replica.catch_up_with(&self.primary);
        let mut replica = self.replica.client();
        assert_eq!(replica.digest(), digest, "on the replica");
        // The server logs each error that it gives to its primary or its AOF.
        assert!(!self.replica.log().contains("CRITICAL"));
        replica.ok("REPLICAOF NO ONE");

        self.primary.restart();
        assert_eq!(self.primary.client().digest(), digest, "after a restart");
        assert!(!self.primary.log().contains("CRITICAL"));
    }
}
