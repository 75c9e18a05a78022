//! One server with one module, and the connections to it.

use std::collections::HashMap;
use std::fs;
use std::ops::{Deref, DerefMut, Range};
use std::path::Path;

use crate::Options;
use crate::client::Client;
use crate::items::Shape;
use crate::reply::Expect;
use crate::request::{Call, Request};
use crate::rig;

/// Untimed items are sent in pieces of this many, to keep the buffers small.
const ITEMS_PER_PIECE: usize = 100_000;

/// Dereferences to an ordinary connection, for commands that are not timed.
pub struct Node {
    pub client: Client,
    control: rig::Client,
    pub server: rig::Server,
    replica: Option<rig::Server>,
}

impl Node {
    pub fn start(module: &Path, load_arguments: &str, options: &Options) -> Node {
        let mut setup = rig::Setup::module(module)
            .args(load_arguments)
            .option("hz 10");
        if rig::build().since(7, 0) {
            // With the rig's `local`, each `GetContextFlags` makes a system call. RedisBloom calls
            // it for each item, and would run six times slower than on a default server.
            setup = setup.option("enable-debug-command yes");
        }
        for line in &options.config {
            setup = setup.option(line);
        }
        let server = setup.start();
        Node {
            replica: options
                .has_replicas
                .then(|| setup.start_replica_of(&server)),
            client: Client::connect(server.port()),
            control: server.client(),
            server,
        }
    }

    /// A replica that is still catching up would take a core from the next measurement.
    pub fn wait_for_replica(&self) {
        if let Some(replica) = &self.replica {
            replica.catch_up_with(&self.server);
        }
    }

    pub fn restart(&mut self) {
        self.server.restart();
        self.reconnect();
    }

    /// Replaces the connections, so that the server frees their buffers.
    pub fn reconnect(&mut self) {
        self.client = Client::connect(self.server.port());
        self.control = self.server.client();
        rig::wait_until("the old connections close", || {
            self.info::<u32>("connected_clients") == 2
        });
    }

    /// Whether the module has the command that this line starts with.
    pub fn knows(&mut self, line: &str) -> bool {
        let name = line.split(' ').next();
        self.query::<(redis::Value,)>(("COMMAND INFO", name)).0 != redis::Value::Nil
    }

    /// A number in the reply of `BF.INFO` or `CF.INFO`.
    pub fn field(&mut self, command: &str, name: &str) -> u64 {
        self.query::<HashMap<String, Option<u64>>>(command)[name].expect("a number")
    }

    /// The nanoseconds for a pipeline, in which no command may fail.
    pub fn time(&mut self, request: &Request) -> f64 {
        self.client.pipeline(request).0
    }

    /// The nanoseconds for commands that are each sent after the last one's reply.
    pub fn time_in_turn(&mut self, request: &Request) -> f64 {
        let clients = std::slice::from_mut(&mut self.client);
        crate::client::converse(clients, request).0.iter().sum()
    }

    /// The nanoseconds for each of a pipeline's items, whose answers are checked.
    pub fn time_items(&mut self, request: &Request, expect: Expect, items: usize) -> f64 {
        let (nanoseconds, tally) = self.client.pipeline(request);
        tally.check(expect, items);
        nanoseconds / items as f64
    }

    /// Sends a range of items, and gives the number that were answered 1.
    pub fn feed(&mut self, call: &Call, shape: Shape, ids: Range<u64>) -> u64 {
        let pieces = ids.clone().step_by(ITEMS_PER_PIECE).map(|start| {
            let piece = Vec::from_iter(start..ids.end.min(start + ITEMS_PER_PIECE as u64));
            self.client.pipeline(&call.request(shape, &piece)).1.ones
        });
        pieces.sum()
    }

    /// The most memory that the process has held since it started, or since `reset_peak`.
    pub fn peak_resident_bytes(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.server.pid())).ok()?;
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))?;
        Some(1024 * peak.trim_end_matches("kB").trim().parse::<u64>().ok()?)
    }

    pub fn reset_peak(&self) -> Option<()> {
        fs::write(format!("/proc/{}/clear_refs", self.server.pid()), "5").ok()
    }
}

impl Deref for Node {
    type Target = rig::Client;

    fn deref(&self) -> &rig::Client {
        &self.control
    }
}

impl DerefMut for Node {
    fn deref_mut(&mut self) -> &mut rig::Client {
        &mut self.control
    }
}
