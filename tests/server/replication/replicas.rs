//! A replica ends with its primary's bytes, whatever its own defaults.

use crate::rig::{Client, Server, Setup};
use crate::support::samples::{SAMPLES, create_all};
use crate::support::servers::OTHER_DEFAULTS;

fn replica_setup() -> Setup {
    Setup::ours().args(OTHER_DEFAULTS)
}

#[track_caller]
fn assert_identical(replica: &Server, primary: &Server) {
    replica.catch_up_with(primary);
    let (mut copy, mut original) = (replica.client(), primary.client());
    for key in SAMPLES.iter().map(|sample| sample.key) {
        assert_eq!(copy.digest_of(key), original.digest_of(key), "{key}");
    }
    assert_eq!(copy.digest(), original.digest());
    assert_eq!(copy.info::<u64>("unexpected_error_replies"), 0);
}

/// Syncs the samples whole, then promotes the replica and uses them there.
fn full_sync(primary: Setup, replica: Setup) {
    let primary = primary.start();
    let originals = create_all(&mut primary.client());
    let replica = replica.start_replica_of(&primary);
    assert_identical(&replica, &primary);
    let mut client = replica.client();
    client.ok("REPLICAOF NO ONE");
    for original in &originals {
        original.assert_copy_in(&mut client);
    }
}

#[test]
fn a_full_sync_through_files_gives_an_identical_replica() {
    full_sync(
        Setup::ours().option("repl-diskless-sync no"),
        replica_setup(),
    );
}

#[test]
fn a_full_sync_through_the_socket_gives_an_identical_replica() {
    full_sync(
        Setup::ours().option("repl-diskless-sync yes"),
        replica_setup().option("repl-diskless-load swapdb"),
    );
}

#[test]
fn the_command_stream_builds_the_same_filters_down_a_chain() {
    let primary = Server::start();
    let replica = replica_setup().start_replica_of(&primary);
    let last = Setup::ours().start_replica_of(&replica);
    let mut client = primary.client();
    let originals = create_all(&mut client);
    assert_identical(&replica, &primary);
    for original in &originals {
        original.assert_copy_in(&mut client);
        original.sample.write_more(&mut client);
        if original.sample.data_type() == "CF" {
            client.ok(("CF.COMPACT", original.sample.key));
        }
    }
    assert_identical(&replica, &primary);
    assert_identical(&last, &replica);
}

#[test]
fn a_partial_sync_gives_an_identical_replica() {
    let primary = Setup::ours().option("repl-backlog-size 16mb").start();
    let replica = replica_setup().start_replica_of(&primary);
    let mut client = primary.client();
    let syncs =
        |client: &mut Client| ["sync_full", "sync_partial_ok"].map(|f| client.info::<u64>(f));

    // A wrong password keeps the replica away while the samples are made.
    replica.client().ok("CONFIG SET masteruser nobody");
    replica.client().ok("CONFIG SET masterauth wrong");
    assert_eq!(client.int("CLIENT KILL TYPE replica"), 1);
    create_all(&mut client);
    assert_eq!(replica.client().int("DBSIZE"), 0);
    assert_eq!(syncs(&mut client), [1, 0]);

    replica.client().ok(("CONFIG SET masterauth", ""));
    assert_identical(&replica, &primary);
    assert_eq!(syncs(&mut client), [1, 1]);
}

#[test]
fn transactions_and_scripts_replicate() {
    let primary = Server::start();
    let replica = replica_setup().start_replica_of(&primary);
    let mut client = primary.client();
    for line in ["MULTI", "BF.ADD a x", "CF.ADD b x", "BF.MADD a y z", "EXEC"] {
        client.ok(line);
    }
    let script = "redis.call('BF.INSERT', KEYS[1], 'CAPACITY', 2, 'ITEMS', 'x', 'y', 'z')
        return redis.call('CF.INSERTNX', KEYS[2], 'ITEMS', 'x', 'x', 'y')";
    assert_eq!(client.ints(("EVAL", (script, 2, "c", "d"))), [1, 0, 1]);
    assert_identical(&replica, &primary);
    assert_eq!(replica.client().int("DBSIZE"), 4);
}

#[test]
fn a_replica_answers_lookups_and_refuses_writes() {
    let primary = Server::start();
    primary.client().ok("BF.ADD bf x");
    primary.client().ok("CF.ADD cf x");
    let replica = replica_setup().start_replica_of(&primary);
    let mut client = replica.client();
    assert_eq!(client.ints("BF.MEXISTS bf x y"), [1, 0]);
    assert_eq!(client.ints("CF.MEXISTS cf x y"), [1, 0]);
    for line in ["BF.ADD bf y", "BF.CLEAR bf", "CF.DEL cf x", "CF.COMPACT cf"] {
        assert!(client.error(line).starts_with("READONLY"), "{line}");
    }
}
