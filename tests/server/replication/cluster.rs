//! Redis Cluster: resharding and failover under writes, and the slots of keys.

use std::sync::mpsc::{self, TryRecvError};
use std::thread;
use std::time::Duration;

use crate::rig::{Server, sized, skip, wait_until};
use crate::support::cluster::{Cluster, SHARDS, Shard, node};
use crate::support::cluster_client::ClusterClient;
use crate::support::ledger::{Ledger, Progress};
use crate::support::samples::{SAMPLES, create_all};

/// One for each shard, at the start.
const TAGS: [&str; SHARDS] = ["b", "c", "a"];

/// Puts every sample in the slot of each tag. Returns their keys and digests.
fn plant_samples(cluster: &Cluster) -> Vec<(String, String)> {
    let workshop = Server::start();
    let mut source = workshop.client();
    create_all(&mut source);
    let mut planted = Vec::new();
    for tag in TAGS {
        let mut client = cluster.shards[cluster.shard_of(tag)].primary.client();
        for sample in SAMPLES {
            let key = format!("{{{tag}}}{}", sample.key);
            client.ok(("RESTORE", (&key, 0, source.bytes(("DUMP", sample.key)))));
            planted.push((key, source.digest_of(sample.key)));
        }
    }
    planted
}

/// Moves a slot in each way, and then replaces the primary that has just received it.
fn disturb(cluster: &mut Cluster, round: usize, progress: &Progress) {
    let tag = TAGS[round % SHARDS];
    let a_write_to_every_filter = || progress.wait_for(40);
    a_write_to_every_filter();
    cluster.migrate(tag, a_write_to_every_filter);
    if Cluster::migrates_atomically() {
        cluster.migrate_atomically(tag);
    }
    a_write_to_every_filter();
    cluster.fail_over(cluster.shard_of(tag), round % 4 != 3);
    a_write_to_every_filter();
}

#[test]
fn resharding_and_failover_lose_no_confirmed_item() {
    if !Cluster::migrates_atomically() {
        skip("atomic slot migration needs Redis 8.4 or Valkey 9; the rest runs");
    }
    let mut cluster = Cluster::start();
    let planted = plant_samples(&cluster);
    let mut router = ClusterClient::new(cluster.servers().map(Server::port).collect());
    let (mut ledger, progress) = (Ledger::new(&TAGS), Progress::default());
    let rounds = sized(1, 12);
    thread::scope(|scope| {
        let (_running, stopped) = mpsc::channel::<()>();
        let (ledger, router, progress) = (&mut ledger, &mut router, &progress);
        scope.spawn(move || {
            while stopped.try_recv() == Err(TryRecvError::Empty) {
                ledger.write(progress, |_, cmd| router.write(cmd));
                // Leaves a core for the six servers.
                thread::sleep(Duration::from_micros(500));
            }
        });
        (0..rounds).for_each(|round| disturb(&mut cluster, round, progress));
    });
    assert!(router.asked > 0, "no write met a slot that was moving");

    cluster.settle();
    let mut clients = TAGS.map(|tag| cluster.shards[cluster.shard_of(tag)].primary.client());
    let tag_of = |key: &str| {
        TAGS.iter()
            .position(|tag| key.contains(&format!("{{{tag}}}")))
            .unwrap()
    };
    let found = ledger.verify(|key, cmd| clients[tag_of(key)].ints(cmd));
    for (key, digest) in planted {
        assert_eq!(clients[tag_of(&key)].digest_of(&key), digest, "{key}");
    }
    for Shard { primary, replica } in &cluster.shards {
        // The source of an atomic migration drops its keys in the background.
        wait_until("the replica's digest matches", || {
            primary.client().digest() == replica.client().digest()
        });
    }
    // A replica only logs a command of its primary that fails.
    assert!(
        cluster
            .servers()
            .all(|server| !server.log().contains("CRITICAL"))
    );
    println!(
        "{rounds} rounds, {} confirmed writes; {found} items found",
        progress.get()
    );
}

#[test]
fn the_keys_of_a_merge_must_share_a_slot() {
    let server = node().start();
    let mut client = server.client();
    client.ok(("CLUSTER ADDSLOTS", Vec::from_iter(0..16384)));
    wait_until("the node is up", || {
        client.text("CLUSTER INFO").contains("cluster_state:ok")
    });
    for key in ["{a}1", "{a}2", "{b}1"] {
        client.ok(("BF.ADD", (key, key)));
    }
    for keys in [
        "{b}1 {a}1 {a}2",
        "{a}1 {b}1 {a}2",
        "{a}1 {a}2 {b}1",
        "{b}new {a}1",
    ] {
        let error = client.error(format!("BF.MERGE {keys}"));
        assert!(error.starts_with("CROSSSLOT"), "{keys}: {error}");
    }
    client.ok("BF.MERGE {a}new {a}1 {a}2");
    assert_eq!(client.ints("BF.QUERY {a}new {a}1 {a}2 {b}1"), [1, 1, 0]);
    // Items are not keys.
    assert_eq!(client.ints("BF.MADD {a}1 {b}1 {c}1"), [1, 1]);
    assert_eq!(client.ints("CF.INSERT {a}cf ITEMS {b}1 {c}1"), [1, 1]);
}
