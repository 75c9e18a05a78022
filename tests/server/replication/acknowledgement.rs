//! `WAIT` covers the answer of every write, and what a primary did is applied or loudly refused.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::rig::{Server, Setup, build, encode, full, skip, wait_until};
use crate::support::filters::{add, assert_holds, assert_refused, packed};
use crate::support::fixtures::with_aof;
use crate::support::kinds::{KINDS, PLAIN, REDISBLOOM};
use crate::support::replicas::MonitoredPair;

#[test]
fn wait_covers_an_answer_that_rests_on_another_connections_add() {
    let mut pair = MonitoredPair::start(&Setup::ours());
    for kind in KINDS {
        kind.create(&mut pair.client, 1000, 0);
    }
    pair.assert_replica_matches();
    pair.replica.client().ok("CLIENT PAUSE 100000 WRITE");
    for kind in KINDS {
        pair.client.ok(kind.line("ADD", "x"));
        let repeats: &[_] = match kind.is_bloom() {
            true => &[
                ("ADD", "x"),
                ("MADD", "x x"),
                ("INSERT", "ITEMS x"),
                ("BULKADD", "LINES x"),
            ],
            false => &[
                ("ADDNX", "x"),
                ("INSERTNX", "ITEMS x x"),
                ("DEL", "y"),
                ("COMPACT", ""),
            ],
        };
        for (verb, rest) in repeats {
            let mut other = pair.primary.client();
            other.ok(kind.line(verb, rest));
            assert_eq!(other.int("WAIT 1 10"), 0, "{}", kind.line(verb, rest));
        }
    }
    pair.replica.client().ok("CLIENT UNPAUSE");
    assert_eq!(pair.client.int("WAIT 1 0"), 1);
    pair.assert_replica_matches();
}

#[test]
fn waitaof_covers_such_an_answer_too() {
    if !build().since(7, 2) {
        return skip("WAITAOF needs Redis 7.2");
    }
    let server = Setup::ours()
        .option("appendonly yes")
        .option("appendfsync no")
        .start();
    server.client().ok("BF.ADD f x");
    let mut other = server.client();
    assert_eq!(other.int("BF.ADD f x"), 0);
    assert_eq!(other.ints("WAITAOF 1 0 20"), [0, 0]);
}

fn without(commands: &[&str]) -> Setup {
    let rename = |setup: Setup, name| setup.option(&format!("rename-command {name} \"\""));
    commands.iter().fold(Setup::ours(), rename)
}

#[test]
fn a_redisbloom_filter_is_replaced_on_a_replica_whichever_command_is_renamed_away() {
    for renamed in ["UNLINK", "DEL"] {
        let primary = without(&[renamed]).option("repl-diskless-sync no").start();
        let replica = without(&[renamed]).start_replica_of(&primary);
        let (mut client, source) = (primary.client(), REDISBLOOM.at("source"));
        client.ok(REDISBLOOM.reserve(100_000) + " TTL 1000");
        add(&mut client, REDISBLOOM.key, 1000..2000);
        source.create(&mut client, 100_000, 1000);
        for (line, data) in [
            (REDISBLOOM.line("CLEAR", ""), None),
            (REDISBLOOM.line("MERGE", source.key), None),
            (
                REDISBLOOM.line("BULKADD", "REPLY COUNT WIDTH 4"),
                Some(packed(70_000)),
            ),
        ] {
            client.ok((&line, data));
            replica.catch_up_with(&primary);
            assert_eq!(
                replica.client().digest(),
                client.digest(),
                "{line} without {renamed}"
            );
        }
    }
}

#[test]
fn a_write_that_could_not_be_replicated_is_refused_beforehand() {
    let setup = without(&["DEL", "UNLINK", "PEXPIREAT"]);
    let mut pair = MonitoredPair::start(&setup);
    let client = &mut pair.client;
    for kind in KINDS {
        assert_refused(client, kind.reserve(100) + " TTL 60", "PEXPIREAT");
        assert_refused(client, kind.insert("TTL 60") + " x", "PEXPIREAT");
    }
    REDISBLOOM.create(client, 100_000, 10);
    assert_refused(client, REDISBLOOM.line("CLEAR", ""), "DEL or UNLINK");
    assert_refused(client, ("BF.MERGE new", REDISBLOOM.key), "DEL or UNLINK");
    client.ok((
        REDISBLOOM.line("BULKADD", "REPLY COUNT WIDTH 4"),
        packed(70_000),
    ));
    PLAIN.create(client, 100, 10);
    client.ok(PLAIN.line("CLEAR", ""));
    pair.assert_replica_matches();
}

#[test]
fn a_header_of_an_unknown_format_stops_the_replay_before_an_empty_filter_takes_its_name() {
    const FORMAT_NUMBER: usize = 12;
    let source = Server::start();
    PLAIN.create(&mut source.client(), 100, 10);
    let (_, mut header) = source.client().scan_dump("BF", PLAIN.key).remove(0);
    header[FORMAT_NUMBER] = 99;
    header.truncate(header.len() - 8);
    header.extend(xxh3_64_with_seed(&header, 1).to_le_bytes());
    let aof = [
        encode(("BF.LOADCHUNK later 1", header)),
        encode("BF.ADD later x"),
    ]
    .concat();
    let log = with_aof(Setup::ours(), aof)
        .try_start()
        .err()
        .expect("the server stops");
    assert!(
        log.contains("filter 'later' that can't be loaded: it has format 99"),
        "{log}"
    );
}

#[test]
fn millions_of_window_adds_in_one_script_are_logged() {
    if !full() {
        return skip("it needs 4 GB of memory; set STACKBLOOM_FULL=1");
    }
    let server = Setup::ours().option("appendonly yes").start();
    let mut client = server.client();
    client.ok("BF.RESERVE w 0.01 100 WINDOW 1000");
    let script = "for i = 1, 8500000 do redis.call('BF.INSERT', 'w', 'AT', i, 'ITEMS', i) end";
    client.ok(("EVAL", (script, 0)));
    assert_eq!(client.ints("BF.INSERT w AT 8500000 ITEMS 8500000"), [0]);
}

#[test]
fn a_copy_during_a_slot_import_arrives_whatever_the_targets_limits() {
    use crate::support::cluster::{Cluster, SHARDS};
    if !Cluster::migrates_atomically() {
        return skip("atomic slot migration needs Redis 8.4 or Valkey 9");
    }
    let cluster = Cluster::start();
    let from = cluster.shard_of("bf:{a}");
    let [source, target] = [from, (from + 1) % SHARDS].map(|index| &cluster.shards[index].primary);
    let mut client = source.client();
    client.ok("BF.RESERVE bf:{a} 0.01 1000000");
    add(&mut client, "bf:{a}", 0..1000);
    target.client().set_config("bf-max-filter-bytes", "1kb");
    // The copy must come after the source has forked for the snapshot, and before that is sent.
    client.ok("CONFIG SET rdb-key-save-delay 1000000");
    std::thread::scope(|scope| {
        scope.spawn(|| cluster.migrate_atomically("bf:{a}"));
        let forks: u64 = client.info("total_forks");
        wait_until("the source has forked", || {
            client.info::<u64>("total_forks") > forks
        });
        assert_eq!(client.int("COPY bf:{a} bf:{a}:copy"), 1);
    });
    let mut client = target.client();
    assert_holds(&mut client, "bf:{a}:copy", 0..1000);
    assert_refused(&mut client, "COPY bf:{a} bf:{a}:another", "failed to copy");
}
