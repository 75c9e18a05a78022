//! Three primaries with a replica each, and what an operator does to them.

use std::time::{Duration, Instant};

use crate::rig::{Client, Server, Setup, build, wait_until};

pub const SHARDS: usize = 3;
const SLOTS: usize = 16384;

pub struct Shard {
    pub primary: Server,
    pub replica: Server,
}

pub struct Cluster {
    pub shards: Vec<Shard>,
}

pub fn node() -> Setup {
    // Tests call every election, so a busy machine cannot cause one.
    Setup::ours()
        .option("cluster-enabled yes")
        .option("cluster-node-timeout 1000")
        .option("cluster-replica-no-failover yes")
        .option("cluster-require-full-coverage no")
        .option("cluster-migration-barrier 9")
}

fn id(server: &Server) -> String {
    server.client().text("CLUSTER MYID")
}

fn is_primary(server: &Server) -> bool {
    server.client().info::<String>("role") == "master"
}

/// Each node's primary, and each primary's epoch and slots, as one node sees them. `None` while it
/// has a doubt.
fn view(client: &mut Client) -> Option<Vec<String>> {
    let nodes = client.text("CLUSTER NODES");
    let summary = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [id, _, _, "-", _, _, epoch, _, ref slots @ ..] => format!("{id} {epoch} {slots:?}"),
        [id, _, _, primary, ..] => format!("{id} follows {primary}"),
        _ => panic!("CLUSTER NODES gave {line}"),
    };
    let mut view: Vec<_> = nodes.lines().map(summary).collect();
    view.sort();
    let sure = !nodes.contains(",fail") && !nodes.contains("handshake");
    (sure && client.text("CLUSTER INFO").contains("cluster_state:ok")).then_some(view)
}

impl Cluster {
    pub fn start() -> Self {
        let shard = |_| Shard {
            primary: node().start(),
            replica: node().start(),
        };
        let cluster = Self {
            shards: (0..SHARDS).map(shard).collect(),
        };
        for (index, server) in cluster.servers().enumerate() {
            server.client().ok(("CLUSTER SET-CONFIG-EPOCH", index + 1));
        }
        for (index, shard) in cluster.shards.iter().enumerate() {
            let slots = Vec::from_iter(index * SLOTS / SHARDS..(index + 1) * SLOTS / SHARDS);
            shard.primary.client().ok(("CLUSTER ADDSLOTS", slots));
        }
        for (index, server) in cluster.servers().enumerate() {
            for other in cluster.servers().take(index) {
                server.client().ok(("CLUSTER MEET 127.0.0.1", other.port()));
            }
        }
        for Shard { primary, replica } in &cluster.shards {
            let (request, mut client) = (
                format!("CLUSTER REPLICATE {}", id(primary)),
                replica.client(),
            );
            wait_until("the replica knows its primary", || {
                client.show(&request) == "OK"
            });
        }
        cluster.settle();
        cluster
    }

    pub fn servers(&self) -> impl Iterator<Item = &Server> {
        self.shards
            .iter()
            .flat_map(|shard| [&shard.primary, &shard.replica])
    }

    /// Waits until all nodes agree, and the replicas have what their primaries have now.
    pub fn settle(&self) {
        let mut clients: Vec<_> = self.servers().map(Server::client).collect();
        wait_until("the nodes agree", || {
            let views: Vec<_> = clients.iter_mut().map(view).collect();
            let whole = views[0]
                .as_ref()
                .is_some_and(|view| view.len() == views.len());
            whole && views.iter().all(|view| *view == views[0])
        });
        for Shard { primary, replica } in &self.shards {
            replica.catch_up_with(primary);
        }
    }

    pub fn slot_of(&self, key: &str) -> i64 {
        self.shards[0]
            .primary
            .client()
            .int(("CLUSTER KEYSLOT", key))
    }

    /// The shard that serves `key`, if one does now.
    fn try_shard_of(&self, key: &str) -> Option<usize> {
        let serves = |shard: &Shard| {
            !shard
                .primary
                .client()
                .show(("EXISTS", key))
                .starts_with('-')
        };
        self.shards.iter().position(serves)
    }

    pub fn shard_of(&self, key: &str) -> usize {
        let mut shard = None;
        wait_until("a node serves the key", || {
            shard = self.try_shard_of(key);
            shard.is_some()
        });
        shard.unwrap()
    }

    /// Moves the slot of `key` to the next shard with `MIGRATE`, and calls `pause` between batches.
    pub fn migrate(&self, key: &str, pause: impl Fn()) {
        let (slot, from) = (self.slot_of(key), self.shard_of(key));
        let [source, target, third] = [0, 1, 2].map(|n| &self.shards[(from + n) % SHARDS].primary);
        let set_slot = |server: &Server, state: &str, node: &Server| {
            server
                .client()
                .ok(format!("CLUSTER SETSLOT {slot} {state} {}", id(node)));
        };
        set_slot(target, "IMPORTING", source);
        set_slot(source, "MIGRATING", target);
        let mut client = source.client();
        loop {
            let batch = 8.max(client.int(("CLUSTER COUNTKEYSINSLOT", slot)) / 4);
            let keys: Vec<String> = client.query(("CLUSTER GETKEYSINSLOT", (slot, batch)));
            if keys.is_empty() {
                break;
            }
            client.ok((
                "MIGRATE 127.0.0.1",
                (target.port(), "", 0, 60_000, "KEYS", keys),
            ));
            pause();
        }
        for server in [target, source, third] {
            set_slot(server, "NODE", target);
        }
        self.settle();
    }

    pub fn migrates_atomically() -> bool {
        build().since(8, 4) || (build().valkey && build().version >= (9, 0))
    }

    /// Moves the slot of `key` to the next shard by atomic slot migration.
    pub fn migrate_atomically(&self, key: &str) {
        let (slot, from) = (self.slot_of(key), self.shard_of(key));
        let to = (from + 1) % SHARDS;
        let [source, target] = [from, to].map(|index| &self.shards[index].primary);
        if build().valkey {
            let request = format!(
                "CLUSTER MIGRATESLOTS SLOTSRANGE {slot} {slot} NODE {}",
                id(target)
            );
            source.client().ok(request);
        } else {
            target
                .client()
                .ok(format!("CLUSTER MIGRATION IMPORT {slot} {slot}"));
        }
        wait_until("the slot has moved", || self.try_shard_of(key) == Some(to));
        self.settle();
    }

    /// Promotes a shard's replica, after a `kill -9` of its primary or with its consent. The old
    /// primary comes back as the replica.
    pub fn fail_over(&mut self, shard: usize, kill: bool) {
        /// An election that fails is not held again unless it is asked for.
        const ELECTION: Duration = Duration::from_secs(6);
        let Shard { primary, replica } = &mut self.shards[shard];
        if kill {
            primary.kill();
        }
        let mut asked: Option<Instant> = None;
        wait_until("the replica is promoted", || {
            let promoted = is_primary(replica);
            if !promoted && asked.is_none_or(|at| at.elapsed() > ELECTION) {
                replica
                    .client()
                    .call(("CLUSTER FAILOVER", kill.then_some("FORCE")));
                asked = Some(Instant::now());
            }
            promoted
        });
        if kill {
            primary.restart();
        }
        std::mem::swap(primary, replica);
        self.settle();
    }
}
