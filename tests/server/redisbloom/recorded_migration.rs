//! Migration from RedisBloom and back, with recordings in the place of a running RedisBloom.
//!
//! On the way in, we load what RedisBloom saved, logged and replicated, and must end with the data
//! that it had. On the way back, we must send just what RedisBloom was seen to accept. Any change
//! to what we replicate in its format therefore needs a new recording, which RedisBloom must pass.

use fastrand::Rng;

use crate::rig::{Chunk, Server, Setup, encode};
use crate::support::chunks::recut;
use crate::support::filters::{add, assert_holds, data_type_of, sorted_keys};
use crate::support::fixtures::{aof_bytes, read_recording, with_aof, write_recording};
use crate::support::migrations::{
    EARLY_VERSIONS, LARGE_KEYS, add_large_filters, own_commands, sync_during_a_chunked_load,
    with_early_filters,
};
use crate::support::payload::{with_trailer, without_trailer};
use crate::support::servers::in_format;
use crate::support::transcript::Transcript;
use crate::support::wire::{FullSync, Words, parse_commands};
use crate::support::workload::write_randomly;

/// The seeds of the random writes before and after the recorded sync.
const FIRST_WRITES: u64 = 1;
const LATER_WRITES: u64 = 3;

/// The recordings of RedisBloom's data after each of those.
const AT_SYNC: &str = "data-at-sync";
const AT_END: &str = "data-at-end";

const SYNCS: [&str; 2] = ["sync", "sync-during-load"];

/// A recorded sync. Its snapshot is labelled as RDB version 9, so that every server loads it: it
/// holds only filters, which all versions frame alike.
fn recorded_sync(name: &str) -> FullSync {
    let mut snapshot = read_recording(&format!("{name}.rdb"));
    snapshot[..9].copy_from_slice(b"REDIS0009");
    // A checksum of zero is not checked.
    *snapshot.last_chunk_mut().unwrap() = [0; 8];
    let stream = read_recording(&format!("{name}.resp"));
    FullSync { snapshot, stream }
}

fn record_sync(name: &str, sync: &FullSync) {
    write_recording(&format!("{name}.rdb"), &sync.snapshot);
    write_recording(&format!("{name}.resp"), &sync.stream);
}

/// The chunks of every filter. A cuckoo filter without items has none.
fn all_chunks(server: &Server) -> Vec<(String, Vec<Chunk>)> {
    let mut client = server.client();
    let dump = |key: String| {
        let chunks = server.client().scan_dump(&data_type_of(&key), &key);
        (key, chunks)
    };
    sorted_keys(&mut client).into_iter().map(dump).collect()
}

/// The data, with its chunks.
fn exported(server: &Server) -> Transcript {
    let mut transcript = Transcript::of_data(server);
    for (key, chunks) in all_chunks(server) {
        transcript.push_chunks(&key, &chunks);
    }
    transcript
}

/// The commands, without those that the server adds of its own, and without times of expiry.
fn writes_in(commands: Vec<Words>) -> Transcript {
    let mut transcript = Transcript::default();
    for mut words in commands {
        match &*String::from_utf8_lossy(&words[0]).to_uppercase() {
            "PING" | "SELECT" | "MULTI" | "EXEC" | "REPLCONF" => continue,
            "PEXPIREAT" => words.truncate(2),
            _ => {}
        }
        let start = words[..2].join(&b' ').escape_ascii().to_string();
        transcript.push(start, &encode(("", &words[2..])));
    }
    transcript
}

/// Turns the AOF on, and gives the commands that rebuild the server's data.
fn rewritten_aof(server: &Server) -> Vec<u8> {
    let mut client = server.client();
    client.ok("CONFIG SET aof-use-rdb-preamble no");
    client.ok("CONFIG SET appendonly yes");
    client.wait_for_forks();
    aof_bytes(server.dir())
}

/// The commands of a rewritten AOF, which has its keys in any order.
fn writes_by_key(aof: &[u8]) -> Transcript {
    let mut commands = parse_commands(aof);
    commands.sort_by_key(|words| words[1].clone());
    writes_in(commands)
}

fn after_first_writes(setup: &Setup) -> Server {
    let server = setup.start();
    write_randomly(&server, FIRST_WRITES);
    server
}

/// What we replicate for our own commands and for random ones.
fn our_stream(primary: &Server) -> Transcript {
    let sync = FullSync::capture(primary, || own_commands(primary));
    writes_in(parse_commands(&sync.stream))
}

/// Plays a recorded sync to a new replica. Gives its data, and how many errors it answered with:
/// RedisBloom also replicates adds that a full filter refused.
fn replica_after(sync: &str, setup: &Setup) -> Transcript {
    let replica = setup.start();
    recorded_sync(sync).play_to(&replica);
    let mut transcript = Transcript::of_data(&replica);
    let errors: String = replica.client().info("unexpected_error_replies");
    transcript.push("errors", errors.as_bytes());
    transcript
}

pub fn record(peer: &Setup) {
    let logging = peer.clone().option("appendonly yes");
    let logging = after_first_writes(&logging.option("appendfsync always"));
    write_recording("commands.aof", &aof_bytes(logging.dir()));

    let theirs = after_first_writes(peer);
    exported(&theirs).record(AT_SYNC);
    let (mut payloads, mut chunks) = (Vec::new(), Vec::new());
    theirs.client().ok("CONFIG SET rdbcompression yes");
    for (key, all) in all_chunks(&theirs) {
        payloads.extend(encode((&key, theirs.client().bytes(("DUMP", &key)))));
        chunks.extend(all.iter().flat_map(|chunk| encode((&key, chunk))));
    }
    write_recording("payloads.resp", &payloads);
    write_recording("chunks.resp", &chunks);
    write_recording("rewritten.aof", &rewritten_aof(&theirs));
    let sync = FullSync::capture(&theirs, || write_randomly(&theirs, LATER_WRITES));
    record_sync("sync", &sync);
    Transcript::of_data(&theirs).record(AT_END);

    let theirs = peer.start();
    let sync = sync_during_a_chunked_load(&theirs, |rest| FullSync::capture(&theirs, rest));
    record_sync("sync-during-load", &sync);
    for sync in SYNCS {
        replica_after(sync, peer).record(&format!("replica-after-{sync}"));
    }

    let theirs = peer.start();
    add_large_filters(&mut theirs.client());
    exported(&theirs).record("large-filters");

    record_what_it_accepts(peer);
}

/// Records what we send, once RedisBloom has made the same data of it.
fn record_what_it_accepts(peer: &Setup) {
    let ours = after_first_writes(&in_format("redisbloom"));
    let aof = rewritten_aof(&ours);
    let theirs = with_aof(peer.clone(), aof.clone()).start();
    Transcript::of_data(&theirs).assert_same_as(&Transcript::of_data(&ours));
    writes_by_key(&aof).record("accepted-aof");

    let ours = in_format("redisbloom").start();
    let theirs = peer.start_replica_of(&ours);
    let stream = our_stream(&ours);
    theirs.catch_up_with(&ours);
    Transcript::of_data(&theirs).assert_same_as(&Transcript::of_data(&ours));
    assert_eq!(theirs.client().info::<u64>("unexpected_error_replies"), 0);
    stream.record("accepted-stream");

    for version in EARLY_VERSIONS {
        let ours = with_early_filters(version);
        let theirs = peer.start_replica_of(&ours);
        add(&mut ours.client(), "bf:grown", 3000..20_000);
        theirs.catch_up_with(&ours);
        Transcript::of_data(&theirs).record(&format!("accepted-{version}"));
    }
}

#[test]
fn redisblooms_snapshot_loads() {
    let setup = Setup::ours().file("dump.rdb", recorded_sync("sync").snapshot);
    exported(&setup.start()).assert_recorded(AT_SYNC);
}

#[test]
fn redisblooms_aof_loads_as_logged_and_as_rewritten() {
    let FullSync { snapshot, stream } = recorded_sync("sync");
    // RedisBloom logs the same commands as it replicates.
    for start in [
        read_recording("commands.aof"),
        read_recording("rewritten.aof"),
        snapshot,
    ] {
        let server = with_aof(Setup::ours(), [start, stream.clone()].concat()).start();
        Transcript::of_data(&server).assert_recorded(AT_END);
    }
}

#[test]
fn redisblooms_payloads_restore_and_take_later_writes_alike() {
    let server = in_format("redisbloom").start();
    let mut client = server.client();
    for words in parse_commands(&read_recording("payloads.resp")) {
        let payload = with_trailer(without_trailer(&words[1]), 9u16.to_le_bytes());
        client.ok(("RESTORE", (&words[0], 0, payload)));
    }
    exported(&server).assert_recorded(AT_SYNC);
    write_randomly(&server, LATER_WRITES);
    Transcript::of_data(&server).assert_recorded(AT_END);
}

#[test]
fn redisblooms_chunks_load_in_any_size_and_order() {
    let setup = Setup::ours().file("dump.rdb", recorded_sync("sync").snapshot);
    let server = setup.start();
    let (mut client, mut rng) = (server.client(), Rng::with_seed(1));
    let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).unwrap();
    let recorded = parse_commands(&read_recording("chunks.resp"));
    assert!(recorded.len() > 30);
    // Each filter that has chunks is replaced. The empty cuckoo filters stay from the snapshot.
    for of_key in recorded.chunk_by(|a, b| a[0] == b[0]) {
        let key = text(&of_key[0][0]);
        let chunk = |words: &Words| (text(&words[1]).parse().unwrap(), words[2].clone());
        let chunks: Vec<Chunk> = of_key.iter().map(chunk).collect();
        let max_len = rng.choice([usize::MAX, 1000, 33]).unwrap();
        assert_eq!(client.int(("DEL", &key)), 1);
        client.load_chunks(
            &data_type_of(&key),
            &key,
            &recut(&chunks, max_len, &mut rng),
        );
    }
    exported(&server).assert_recorded(AT_SYNC);
}

#[test]
fn a_layer_too_large_for_one_chunk_is_cut_as_redisbloom_cuts_it_and_loads() {
    let (source, target) = (in_format("redisbloom").start(), Server::start());
    add_large_filters(&mut source.client());
    exported(&source).assert_recorded("large-filters");
    for key in LARGE_KEYS {
        let (data_type, mut client) = (data_type_of(key), target.client());
        client.load_chunks(&data_type, key, &source.client().scan_dump(&data_type, key));
        assert_holds(&mut client, key, 0..1000);
    }
    exported(&target).assert_recorded("large-filters");
}

#[test]
fn a_replica_follows_redisblooms_sync_and_stream() {
    for sync in SYNCS {
        replica_after(sync, &Setup::ours()).assert_recorded(&format!("replica-after-{sync}"));
    }
}

#[test]
fn we_give_the_payloads_and_chunks_that_redisbloom_gives() {
    exported(&after_first_writes(&in_format("redisbloom"))).assert_recorded(AT_SYNC);
}

#[test]
fn we_rewrite_the_aof_that_redisbloom_accepted() {
    let server = after_first_writes(&in_format("redisbloom"));
    writes_by_key(&rewritten_aof(&server)).assert_recorded("accepted-aof");
}

#[test]
fn we_replicate_the_stream_that_redisbloom_accepted() {
    our_stream(&in_format("redisbloom").start()).assert_recorded("accepted-stream");
}

#[test]
fn filters_of_early_redisbloom_are_saved_in_the_form_that_it_accepted() {
    for version in EARLY_VERSIONS {
        let server = with_early_filters(version);
        add(&mut server.client(), "bf:grown", 3000..20_000);
        Transcript::of_data(&server).assert_recorded(&format!("accepted-{version}"));
    }
}
