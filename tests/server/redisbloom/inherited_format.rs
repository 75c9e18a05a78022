//! With no setting at all, a server that takes over from RedisBloom stays readable to it.

use crate::rig::{Client, Server, Setup};
use crate::support::fixtures::{read_fixture, with_aof};

fn snapshot() -> Setup {
    Setup::ours().file("dump.rdb", read_fixture("redisbloom/redisbloom-2.8-bf.rdb"))
}

#[track_caller]
fn assert_makes(client: &mut Client, format: &str) {
    assert_eq!(client.info::<String>("bf_format"), format);
    client.ok("BF.ADD new-bf a");
    client.ok("CF.ADD new-cf a");
    assert_eq!(client.show("BF.INFO new-bf FORMAT"), format!("[{format}]"));
    assert_eq!(
        client.text("CF.DEBUG new-cf").contains("format:native"),
        format == "native"
    );
    client.ok("DEL new-bf new-cf");
}

#[test]
fn a_snapshot_an_aof_or_a_primary_hands_its_format_on() {
    let primary = snapshot().start();
    let promoted = Setup::ours().start_replica_of(&primary);
    promoted.client().ok("REPLICAOF NO ONE");
    let replayed = with_aof(Setup::ours(), crate::rig::encode("BF.ADD old x")).start();
    for server in [primary, promoted, replayed] {
        assert_makes(&mut server.client(), "redisbloom");
        crate::rig::wait_until("the log says so", || server.log().contains("keep to it"));
    }
}

#[test]
fn options_that_need_the_native_format_still_get_it_and_it_is_inherited_in_turn() {
    let mut server = snapshot().start();
    let mut client = server.client();
    for options in ["WINDOW 1000", "COUNTING", "SEED s", "FORMAT native"] {
        client.ok("DEL key");
        client.ok(format!("BF.RESERVE key 0.01 100 {options}"));
        assert_eq!(client.show("BF.INFO key FORMAT"), "[native]");
    }
    client.ok("CF.RESERVE cuckoo 100 ERROR 0.01");
    assert_makes(&mut client, "redisbloom");
    client.ok("SAVE");
    server.restart();
    assert_makes(&mut server.client(), "native");
}

#[test]
fn a_setting_wins_and_a_clients_import_changes_nothing() {
    let chosen = snapshot().args("bf-format native").start();
    assert_makes(&mut chosen.client(), "native");

    let empty = Server::start();
    let mut client = empty.client();
    client.ok("BF.RESERVE old 0.01 100 FORMAT redisbloom");
    let payload = client.bytes("DUMP old");
    client.ok(("RESTORE imported 0", payload));
    assert_makes(&mut client, "native");
}

#[test]
fn a_server_that_has_made_native_filters_goes_on_whatever_it_replays() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("BF.ADD own x");
    let replica = Setup::ours().start_replica_of(&server);
    client.ok("BF.ADD own y");
    replica.catch_up_with(&server);
    replica.client().ok("REPLICAOF NO ONE");
    server.follow(&replica);
    replica.client().ok("CMS.INITBYDIM later 10 2");
    server.catch_up_with(&replica);
    assert_eq!(client.info::<String>("bf_format"), "native");
}

#[test]
fn copy_is_refused_while_a_replica_may_run_redisbloom() {
    let primary = snapshot().start();
    let mut client = primary.client();
    client.ok("BF.ADD old x");
    client.ok("CMS.INITBYDIM sketch 10 2");
    client.ok("BF.INSERT own FORMAT native ITEMS x");
    assert_eq!(client.int("COPY old first"), 1);

    let _replica = Setup::ours().start_replica_of(&primary);
    for key in ["old", "sketch"] {
        assert!(
            client
                .error(("COPY", (key, "second")))
                .contains("failed to copy")
        );
    }
    assert!(primary.log().contains("refused a COPY"));
    assert_eq!(client.int("COPY own second"), 1);
}

#[test]
fn a_redisbloom_replica_has_the_filters_that_are_made_after_a_failover() {
    let Some(peer) = Setup::peer() else { return };
    let old = peer.start();
    old.client().ok("BF.ADD earlier x");
    let new = Setup::ours().start_replica_of(&old);
    new.client().ok("REPLICAOF NO ONE");
    old.follow(&new);
    for line in [
        "BF.ADD n a",
        "BF.ADD n b",
        "BF.MADD n a b",
        "CF.ADD c a",
        "CF.INSERTNX c ITEMS a a",
    ] {
        new.client().ok(line);
    }
    old.catch_up_with(&new);
    assert_eq!(old.client().ints("BF.MEXISTS n a b"), [1, 1]);
    assert_eq!(old.client().int("CF.COUNT c a"), 1);
    assert!(!old.log().contains("CRITICAL"));
}
