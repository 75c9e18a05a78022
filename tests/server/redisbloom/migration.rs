//! Every way in from a running RedisBloom, and every way back. Without one, these tests are
//! skipped, and `recorded_migration` covers what a recording can.

use std::{fs, thread};

use crate::rig::{Server, Setup, encode, wait_until};
use crate::support::chunks::recut;
use crate::support::filters::{add, assert_holds, data_type_of, sorted_keys};
use crate::support::fixtures::with_aof;
use crate::support::migrations::{
    EARLY_VERSIONS, LARGE_KEYS, add_large_filters, own_commands, sync_during_a_chunked_load,
    with_early_filters,
};
use crate::support::samples::SAMPLES;
use crate::support::servers::{OTHER_DEFAULTS, in_format};
use crate::support::transcript::Transcript;
use crate::support::workload::{Workload, pipeline, workload_keys, write_randomly};

/// Runs `test(source, target)` from RedisBloom to us, and from us to RedisBloom.
fn both_ways(test: impl Fn(Setup, Setup)) {
    let Some(peer) = Setup::peer() else { return };
    println!("from RedisBloom");
    // Its filters must stay in their format even where the default is native.
    test(peer.clone(), Setup::ours());
    println!("back to RedisBloom");
    test(in_format("redisbloom"), peer);
}

fn filled(setup: Setup) -> Server {
    let server = setup.start();
    write_randomly(&server, 1);
    assert!(server.client().int("DBSIZE") > 15);
    server
}

#[track_caller]
fn assert_same_data(source: &Server, target: &Server) {
    Transcript::of_data(target).assert_same_as(&Transcript::of_data(source));
    let (mut source, mut target) = (source.client(), target.client());
    for key in sorted_keys(&mut source) {
        let expiry = format!("PEXPIRETIME {key}");
        assert_eq!(target.int(&expiry), source.int(&expiry), "{key}");
    }
}

/// Sends random writes to `server` for as long as `action` runs.
fn under_writes<T: Send>(server: &Server, action: impl FnOnce() -> T + Send) -> T {
    let mut workload = Workload::new(2);
    thread::scope(|scope| {
        let action = scope.spawn(action);
        wait_until("the action ends", || {
            pipeline(server, 2, &workload.commands(50));
            action.is_finished()
        });
        action.join().unwrap()
    })
}

#[test]
fn filters_move_by_snapshot() {
    both_ways(|source, target| {
        let source = filled(source);
        source.client().ok("SAVE");
        assert_same_data(
            &source,
            &target.file("dump.rdb", source.read("dump.rdb")).start(),
        );
    });
}

#[test]
fn filters_move_by_aof() {
    for preamble in [None, Some("yes"), Some("no")] {
        both_ways(|source, target| {
            let source = filled(source.option("appendonly yes").option("appendfsync always"));
            if let Some(preamble) = preamble {
                source
                    .client()
                    .ok(("CONFIG SET aof-use-rdb-preamble", preamble));
                under_writes(&source, || source.client().rewrite_aof());
            }
            let mut target = target.option("appendonly yes");
            for file in source.dir().join("appendonlydir").read_dir().unwrap() {
                let name = format!("appendonlydir/{}", file.unwrap().file_name().display());
                // The server removes the files that a rewrite replaced at its leisure.
                if let Ok(contents) = fs::read(source.dir().join(&name)) {
                    target = target.file(&name, contents);
                }
            }
            assert_same_data(&source, &target.start());
        });
    }
}

#[test]
fn filters_move_by_restore() {
    both_ways(|source, target| {
        let (source, target) = (filled(source), target.start());
        let (mut from, mut to) = (source.client(), target.client());
        for key in sorted_keys(&mut from) {
            to.ok(("RESTORE", (&key, 0, from.bytes(("DUMP", &key)))));
        }
        assert_same_data(&source, &target);
        // They also grow alike from here on, once both create filters alike.
        to.call("CONFIG SET bf-format redisbloom");
        write_randomly(&source, 3);
        write_randomly(&target, 3);
        assert_same_data(&source, &target);
    });
}

#[test]
fn filters_move_by_migrate() {
    both_ways(|source, target| {
        let (source, target) = (filled(source), target.start());
        let arguments = (
            target.port(),
            "",
            0,
            60_000,
            "COPY",
            "KEYS",
            workload_keys(),
        );
        source.client().ok(("MIGRATE 127.0.0.1", arguments));
        assert_same_data(&source, &target);
    });
}

#[test]
fn filters_move_by_chunks_of_any_size_and_order() {
    both_ways(|source, target| {
        let (source, target) = (filled(source), target.start());
        let (mut from, mut to) = (source.client(), target.client());
        let mut rng = fastrand::Rng::with_seed(1);
        for key in sorted_keys(&mut from) {
            let chunks = from.scan_dump(&data_type_of(&key), &key);
            if chunks.is_empty() {
                // A cuckoo filter without items has no chunks.
                from.ok(("DEL", &key));
                continue;
            }
            let max_len = rng.choice([usize::MAX, 1000, 33]).unwrap();
            to.load_chunks(
                &data_type_of(&key),
                &key,
                &recut(&chunks, max_len, &mut rng),
            );
        }
        assert_same_data(&source, &target);
    });
}

#[test]
fn filters_move_by_chunks_of_a_layer_too_large_for_one() {
    both_ways(|source, target| {
        let (source, target) = (source.start(), target.start());
        let (mut from, mut to) = (source.client(), target.client());
        add_large_filters(&mut from);
        for key in LARGE_KEYS {
            let chunks = from.scan_dump(&data_type_of(key), key);
            assert_eq!((chunks.len(), chunks[1].1.len()), (3, 16 << 20));
            to.load_chunks(&data_type_of(key), key, &chunks);
            assert_holds(&mut to, key, 0..1000);
        }
        assert_same_data(&source, &target);
    });
}

#[test]
fn filters_move_by_replication_under_writes() {
    both_ways(|source, target| {
        let source = filled(source);
        let target = under_writes(&source, || target.start_replica_of(&source));
        write_randomly(&source, 3);
        target.catch_up_with(&source);
        assert_same_data(&source, &target);

        // The roles swap, as in a switch that keeps the way back open.
        target.client().ok("REPLICAOF NO ONE");
        target.client().call("CONFIG SET bf-format redisbloom");
        source.follow(&target);
        write_randomly(&target, 4);
        source.catch_up_with(&target);
        assert_same_data(&target, &source);
    });
}

#[test]
fn our_own_commands_reach_a_redisbloom_replica_with_other_defaults() {
    let Some(peer) = Setup::peer() else { return };
    let primary = in_format("redisbloom").start();
    let replica = peer.start_replica_of(&primary);
    let defaults: Vec<_> = OTHER_DEFAULTS.split_whitespace().collect();
    for pair in defaults.chunks(2) {
        // It has no formats. It holds what a primary sends to its limit on layers, and refuses a
        // header whose bucket size is over half its `cf-initial-size`.
        if !["bf-format", "cf-max-expansions", "cf-initial-size"].contains(&pair[0]) {
            replica.client().set_config(pair[0], pair[1]);
        }
    }
    own_commands(&primary);
    replica.catch_up_with(&primary);
    assert_same_data(&primary, &replica);
    let mut copy = replica.client();
    assert_holds(&mut copy, "bf:lines", 0..500);
    assert_holds(&mut copy, "bf:union", 0..600);
    assert!(copy.int("TTL bf:union") > 0 && copy.int("TTL bf:emptied") > 0);
    assert_eq!(copy.info::<u64>("unexpected_error_replies"), 0);
}

/// RedisBloom syncs a half-loaded filter as if it were whole, then sends the other chunks.
#[test]
fn a_chunked_load_on_a_redisbloom_primary_spans_a_sync() {
    let Some(peer) = Setup::peer() else { return };
    let primary = peer.start();
    let replica = sync_during_a_chunked_load(&primary, |rest| {
        let replica = Setup::ours().start_replica_of(&primary);
        rest();
        replica
    });
    replica.catch_up_with(&primary);
    assert_same_data(&primary, &replica);
    assert_holds(&mut replica.client(), "bf:before", 0..1000);
}

/// RedisBloom takes a half-loaded filter for whole, so its AOF can hold any write to one.
#[test]
fn a_half_loaded_filter_that_loses_layers_can_still_be_saved() {
    let source = in_format("redisbloom").start();
    let mut client = source.client();
    for write in ["CF.COMPACT cf:key", "BF.CLEAR bf:key"] {
        let (_, key) = write.split_once(' ').unwrap();
        add(&mut client, key, 0..3000);
        let (_, header) = client.scan_dump(&data_type_of(key), key).remove(0);
        let load = encode((format!("{}.LOADCHUNK {key} 1", data_type_of(key)), header));
        let server = with_aof(Setup::ours(), [load, encode(write)].concat()).start();
        let mut loaded = server.client();
        let digest = loaded.digest_of(key);
        loaded.ok("DEBUG RELOAD");
        assert_eq!(loaded.digest_of(key), digest);
    }
}

#[test]
fn a_redisbloom_cuckoo_header_with_any_item_count_is_not_taken_for_a_native_one() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("CF.RESERVE cf:native 100");
    client.ok("CF.INSERT cf:key FORMAT redisbloom ITEMS item:0");
    let mut chunks = client.scan_dump("CF", "cf:key");
    chunks[0].1[..8].copy_from_slice(&client.scan_dump("CF", "cf:native")[0].1[..8]);
    client.load_chunks("CF", "cf:copy", &chunks);
    assert_holds(&mut client, "cf:copy", 0..1);
}

#[test]
fn filters_of_early_redisbloom_go_back_in_a_form_that_it_accepts() {
    let Some(peer) = Setup::peer() else { return };
    for version in EARLY_VERSIONS {
        let ours = with_early_filters(version);
        let theirs = peer.start_replica_of(&ours);
        add(&mut ours.client(), "bf:grown", 3000..20_000);
        theirs.catch_up_with(&ours);
        assert_same_data(&ours, &theirs);
        assert_holds(&mut theirs.client(), "bf:grown", 0..20_000);
    }
}

#[test]
fn redisbloom_refuses_native_values_and_chunks() {
    let Some(peer) = Setup::peer() else { return };
    let (ours, theirs) = (Server::start(), peer.start());
    let (mut from, mut to) = (ours.client(), theirs.client());
    // It could not tell that a half-loaded filter lacks items, so that is refused too.
    for sample in SAMPLES
        .iter()
        .filter(|s| s.is_native() || s.is_half_loaded())
    {
        let (key, data_type) = (sample.key, sample.data_type());
        sample.create(&mut from);
        let error = to.error(("RESTORE", (key, 0, from.bytes(("DUMP", key)))));
        assert_eq!(error, "ERR Bad data format", "{key}");
        if !sample.is_half_loaded() {
            for (iterator, data) in from.scan_dump(&data_type, key) {
                let error = to.error((format!("{data_type}.LOADCHUNK {key} {iterator}"), data));
                let expected = match (&*data_type, iterator) {
                    ("BF", 1) => "ERR received bad data",
                    ("CF", 1) => "Invalid header",
                    _ => "ERR not found",
                };
                assert_eq!(error, expected, "{key}");
            }
        }
        assert_eq!(to.int("DBSIZE"), 0, "{key}");
    }
    from.ok("SAVE");
    let outcome = peer.file("dump.rdb", ours.read("dump.rdb")).try_start();
    let log = outcome.err().expect("a refusal");
    assert!(log.contains("module data for the module 'bf'"), "{log}");
}
