//! Replicas, the AOF, snapshots and copies end with the primary's sketches.

use crate::rig::{Server, Setup, build, encode, sized, skip};
use crate::samples::{DATABASES, SAMPLE_KEYS, add_to, create_samples, dump_all};
use crate::support::cluster::Cluster;
use crate::support::filters::assert_refused;
use crate::support::fixtures::{aof_bytes, with_aof};
use crate::support::replicas::ReplicatedPair;
use crate::support::workload::pipeline;
use crate::workload::Workload;

/// Writes other data under the same names in each database. Reads are left out, because they
/// compress a t-digest on the primary alone.
fn write_everywhere(server: &Server, seed: u64) {
    const WRITES: [&str; 8] = [
        "DEL", "INIT", "INCRBY", "MERGE", "RESERVE", "ADD", "CREATE", "RESET",
    ];
    for database in DATABASES {
        let mut workload = Workload::with_ordinary_decay(100 * seed + u64::from(database));
        let mut commands = workload.commands(sized(1500, 50_000));
        commands.retain(|command| WRITES.iter().any(|name| command.contains(name)));
        commands.insert(0, format!("SELECT {database}"));
        for piece in commands[1..].chunks(500) {
            pipeline(server, 2, &[&commands[..1], piece].concat());
        }
    }
}

fn check_replica_and_aof(setup: Setup) -> Vec<u8> {
    let mut pair = ReplicatedPair::of(setup.option("appendonly yes"));
    write_everywhere(&pair.primary, 1);
    create_samples(&mut pair.primary.client(), 0);
    pair.primary.client().ok("EXPIRE topk:a 10000");
    // A dump compresses the t-digests, as the rewrite will do in its copy of them.
    pair.replica.catch_up_with(&pair.primary);
    assert!(dump_all(&pair.primary) == dump_all(&pair.replica));
    pair.primary.client().rewrite_aof();

    write_everywhere(&pair.primary, 2);
    pair.replica.catch_up_with(&pair.primary);
    let expected = dump_all(&pair.primary);
    assert!(expected.len() > 30);
    assert!(dump_all(&pair.replica) == expected, "on the replica");
    pair.assert_copies_agree();
    assert!(dump_all(&pair.primary) == expected, "after a restart");
    aof_bytes(pair.primary.dir())
}

fn has_restore(aof: &[u8]) -> bool {
    memchr::memmem::find(aof, b"\r\nRESTORE\r\n").is_some()
}

#[test]
fn a_replica_and_an_aof_with_a_preamble_are_identical_to_the_primary() {
    check_replica_and_aof(Setup::ours());
}

#[test]
fn so_is_an_aof_without_a_preamble() {
    let aof = check_replica_and_aof(Setup::ours().option("aof-use-rdb-preamble no"));
    assert!(has_restore(&aof));
}

#[test]
fn so_is_an_aof_of_a_server_without_restore() {
    let setup = Setup::ours().option("aof-use-rdb-preamble no");
    assert!(!has_restore(&check_replica_and_aof(
        setup.option("rename-command RESTORE \"\"")
    )));
}

#[test]
fn only_a_replay_takes_the_stand_in_for_restore_and_a_damaged_one_stops_the_load() {
    let server = Server::start();
    let mut client = server.client();
    assert_refused(&mut client, "CMS.INITBYDIM key 0 fields", "invalid width");
    assert_refused(&mut client, "TOPK.RESERVE key 0 fields", "wrong number");
    assert_refused(&mut client, "TDIGEST.CREATE key 0 fields", "wrong keyword");
    let loaded = with_aof(Setup::ours(), encode("TOPK.RESERVE key 0 fields")).try_start();
    assert!(
        loaded
            .err()
            .unwrap()
            .contains("the Top-K 'key' of the AOF can't be loaded")
    );
}

#[test]
fn a_copy_and_a_restored_dump_are_equal_and_then_apart() {
    let server = Server::start();
    let mut client = server.client();
    create_samples(&mut client, 0);
    for key in SAMPLE_KEYS {
        let (copy, restored) = (format!("{key}:copy"), format!("{key}:restored"));
        let dump = client.bytes(("DUMP", key));
        assert_eq!(client.int(("COPY", (key, &copy))), 1);
        client.ok(("RESTORE", (&restored, 0, &dump)));
        let before = client.digest_of(key);
        for twin in [&copy, &restored] {
            assert_eq!(client.digest_of(twin), before);
            add_to(&mut client, twin, 7);
            assert_ne!(client.digest_of(twin), before);
        }
        assert_eq!(client.bytes(("DUMP", key)), dump);
        assert_eq!(
            client.bytes(("DUMP", &copy)),
            client.bytes(("DUMP", &restored))
        );
    }
}

#[test]
fn writes_break_a_watch_and_reads_do_not() {
    let server = Server::start();
    let (mut watcher, mut other) = (server.client(), server.client());
    create_samples(&mut other, 0);
    for (command, is_write) in [
        ("TDIGEST.QUANTILE tdigest:a 0.5", false),
        ("TDIGEST.MERGE elsewhere 1 tdigest:a", false),
        ("TOPK.COUNT topk:a x", false),
        ("CMS.QUERY cms:a x", false),
        ("CMS.INCRBY cms:a x 1", true),
        ("CMS.MERGE cms:a 1 cms:a", true),
        ("TOPK.ADD topk:a x", true),
        ("TOPK.INCRBY topk:a x 1", true),
        ("TDIGEST.ADD tdigest:a 1", true),
        ("TDIGEST.MERGE tdigest:a 1 elsewhere", true),
        ("TDIGEST.RESET tdigest:a", true),
    ] {
        watcher.ok(("WATCH", &SAMPLE_KEYS[..]));
        other.ok(command);
        watcher.ok("MULTI");
        assert_eq!(watcher.show("EXEC") == "nil", is_write, "{command}");
    }
}

#[test]
fn a_server_that_inherits_only_sketches_makes_filters_that_redisbloom_reads() {
    let server = with_aof(Setup::ours(), encode("CMS.INITBYDIM counts 10 2")).start();
    let mut client = server.client();
    client.ok("BF.ADD filter item");
    assert!(client.show("BF.INFO filter FORMAT").contains("redisbloom"));
}

/// Valkey moves a slot as the commands of an AOF rewrite.
#[test]
fn sketches_move_with_their_slot_and_merge_only_within_it() {
    let cluster = Cluster::start();
    let owner = || cluster.shards[cluster.shard_of("{a}")].primary.client();
    let mut client = owner();
    for line in [
        "CMS.INITBYDIM cms:{a} 50 3",
        "TOPK.RESERVE topk:{a} 5",
        "TDIGEST.CREATE tdigest:{a}",
    ] {
        client.ok(line);
        add_to(&mut client, line.split(' ').nth(1).unwrap(), 0);
    }
    for name in ["cms", "tdigest"] {
        let merge = format!("{name}.merge {name}:{{a}} 1 {name}:{{b}}");
        assert_refused(&mut client, merge, "CROSSSLOT");
    }
    client.ok("CMS.MERGE cms:{a} 1 cms:{a} WEIGHTS 2");
    client.ok("TDIGEST.MERGE tdigest:{a} 1 tdigest:{a} COMPRESSION 50");
    let digests = || owner().show("DEBUG DIGEST-VALUE cms:{a} topk:{a} tdigest:{a}");
    let before = digests();
    cluster.migrate("{a}", || ());
    assert_eq!(digests(), before);
    if !Cluster::migrates_atomically() {
        let (major, minor) = build().version;
        return skip(&format!(
            "version {major}.{minor} has no atomic slot migration"
        ));
    }
    cluster.migrate_atomically("{a}");
    assert_eq!(digests(), before);
}
