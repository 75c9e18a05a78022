//! Pairs of a primary and a replica, which check that both end with the same data.

use crate::rig::{Client, Raw, Request, Server, Setup};
use crate::support::fake_clock::FakeClock;

/// A primary and a replica, with a view of the commands that pass between them.
pub struct MonitoredPair {
    pub primary: Server,
    pub replica: Server,
    /// A client of the primary.
    pub client: Client,
    monitor: Raw,
}

impl MonitoredPair {
    pub fn start(setup: &Setup) -> Self {
        // After a diskless send, the stream can wait a second for the replica's next ACK.
        let primary = setup.clone().option("repl-diskless-sync no").start();
        // Valkey takes a second to notice a snapshot that has come to its disk.
        let diskless = Setup::ours().option("repl-diskless-load swapdb");
        let replica = diskless.start_replica_of(&primary);
        let (client, mut monitor) = (primary.client(), replica.raw(2));
        assert_eq!(monitor.call("MONITOR"), b"+OK\r\n");
        Self {
            primary,
            replica,
            client,
            monitor,
        }
    }

    /// Runs a command on the primary. Gives its reply, and the commands that it sent the replica.
    pub fn send(&mut self, request: impl Request) -> (String, Vec<String>) {
        self.received();
        (self.client.show(request), self.received())
    }

    /// What the replica has been sent since the last call, each command on a line.
    fn received(&mut self) -> Vec<String> {
        const FRAMING: [&str; 6] = ["INFO", "PING", "SELECT", "MULTI", "EXEC", "CLIENT"];
        self.client.ok("SET mark 1");
        let mut next = || {
            let line = String::from_utf8(self.monitor.reply()).unwrap();
            let (_, command) = line.split_once("] ").unwrap();
            command.trim_end().replace('"', "")
        };
        let commands = std::iter::from_fn(|| Some(next()).filter(|line| line != "SET mark 1"));
        let is_framing = |line: &str| FRAMING.iter().any(|word| line.starts_with(word));
        commands
            .filter(|line| !is_framing(&line.to_uppercase()))
            .collect()
    }

    /// Asserts that the replica is identical, and that no command failed there.
    #[track_caller]
    pub fn assert_replica_matches(&mut self) {
        self.replica.catch_up_with(&self.primary);
        let mut replica = self.replica.client();
        assert_eq!(replica.digest(), self.client.digest());
        // The server logs each error that it gives its primary, also one inside an array.
        let log = self.replica.log();
        assert!(!log.contains("== CRITICAL =="), "{log}");
    }
}

/// A primary that stores its data, and a replica whose defaults differ from it.
pub struct ReplicatedPair {
    pub primary: Server,
    pub replica: Server,
}

impl ReplicatedPair {
    /// With an AOF, which has commands and no snapshot in it.
    pub fn start() -> Self {
        Self::of(Self::with_aof())
    }

    /// The same, with both servers on a test's clock.
    pub fn on_clock(clock: &FakeClock) -> Self {
        Self::of_both(clock.drive(Self::with_aof()), clock.drive(Setup::ours()))
    }

    fn with_aof() -> Setup {
        Setup::ours()
            .option("appendonly yes")
            .option("aof-use-rdb-preamble no")
    }

    pub fn of(setup: Setup) -> Self {
        Self::of_both(setup, Setup::ours())
    }

    pub fn of_both(setup: Setup, replica: Setup) -> Self {
        // After a diskless sync, writes can wait a second for the replica's acknowledgement.
        let primary = setup.option("repl-diskless-sync no").start();
        let replica = replica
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
