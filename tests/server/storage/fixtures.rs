//! The files of `rdb-fixtures/` load, and give the answers that were recorded with them.

use std::collections::BTreeMap;
use std::fs;

use redis::Value;
use serde_json::{Value as Json, json};

use crate::rig::{Chunk, Client, Server, Setup, build, items, show, skip};
use crate::support::chunks::recut;
use crate::support::filters::{add, assert_holds, assert_still_loading, data_type_of, found};
use crate::support::fixtures::{fixture_path, read_fixture, with_aof};
use crate::support::samples::create_all;
use crate::support::servers::{OTHER_DEFAULTS, in_format};

/// The number that the module writes into native values today.
const FORMAT: u32 = 2;

/// False positives are recorded among this many absent items.
const PROBES: usize = 5000;

/// Chunks are recorded for filters up to this many bytes.
const MAX_RECORDED_BYTES: usize = 64 << 10;

/// What was recorded about each key.
fn records(name: &str) -> BTreeMap<String, Json> {
    let records: BTreeMap<_, _> =
        serde_json::from_slice(&read_fixture(&format!("{name}.json"))).unwrap();
    assert!(!records.is_empty());
    records
}

fn to_json(reply: &Value) -> Json {
    match reply {
        Value::Nil => Json::Null,
        Value::Int(number) => json!(number),
        Value::Array(all) => all.iter().map(to_json).collect(),
        text => json!(show(text)),
    }
}

fn ask(client: &mut Client, verb: &str, key: &str) -> Json {
    to_json(&client.call(format!("{}.{verb} {key}", data_type_of(key))))
}

fn chunks_to_json(chunks: &[Chunk]) -> Json {
    chunks
        .iter()
        .map(|(iterator, data)| json!([iterator, hex::encode(data)]))
        .collect()
}

fn chunks_from_json(chunks: &Json) -> Vec<Chunk> {
    let chunks: Vec<(i64, String)> = serde_json::from_value(chunks.clone()).unwrap();
    let decode = |(iterator, data)| (iterator, hex::decode(data).unwrap());
    chunks.into_iter().map(decode).collect()
}

fn count(record: &Json, field: &str) -> usize {
    record[field].as_u64().unwrap_or(0) as usize
}

fn assert_answers(client: &mut Client, key: &str, record: &Json) {
    assert_holds(
        client,
        key,
        count(record, "deleted")..count(record, "added"),
    );
    let false_positives = json!(found(client, key, "absent", 0..PROBES));
    assert_eq!(false_positives, record["false_positives"], "{key}");
    let mut debug = ask(client, "DEBUG", key).to_string();
    if !record["debug"].to_string().contains("hashwidth") {
        // RedisBloom 1.0 had one hash, and did not print its width.
        debug = debug.replace("hashwidth:32 ", "");
    }
    assert_eq!(debug, record["debug"].to_string(), "{key}");
    if let Some(info) = record.get("info") {
        assert_eq!(&ask(client, "INFO", key), info, "{key}");
    }
}

/// Asserts that the server holds just the recorded filters, also after it has saved them itself,
/// and that those which can grow take more items.
fn assert_recorded(server: &Server, name: &str) {
    let (mut client, records) = (server.client(), records(name));
    assert_eq!(client.int("DBSIZE") as usize, records.len());
    for (key, record) in &records {
        if let Some(missing) = record.get("missing_chunks") {
            assert_still_loading(&mut client, key);
            client.load_chunks(&data_type_of(key), key, &chunks_from_json(missing));
        }
        assert_answers(&mut client, key, record);
    }
    client.ok("DEBUG RELOAD");
    for (key, record) in &records {
        assert_answers(&mut client, key, record);
        if key.ends_with("grown") {
            let end = 3 * count(record, "added");
            add(&mut client, key, count(record, "added")..end);
            assert_holds(&mut client, key, count(record, "deleted")..end);
        }
    }
}

fn with_snapshot(rdb: Vec<u8>) -> Setup {
    Setup::ours().file("dump.rdb", rdb)
}

fn assert_snapshot_loads(name: &str) {
    assert_recorded(
        &with_snapshot(read_fixture(&format!("{name}.rdb"))).start(),
        name,
    );
}

/// A snapshot whose Bloom filters claim another encoding version.
fn relabelled(name: &str, version: u8) -> Vec<u8> {
    // A length marker, then `MBbloom--` in 54 bits. The version is in the 10 bits that follow.
    const TYPE: &[u8] = b"\x81\x30\x16\xe5\xa2\x89\xbe\xf8";
    let mut rdb = read_fixture(&format!("{name}.rdb"));
    let starts: Vec<_> = memchr::memmem::find_iter(&rdb, TYPE).collect();
    assert_eq!(starts.len(), records(name).len());
    for start in starts {
        rdb[start + TYPE.len()] = version;
    }
    // A checksum of zero is not checked.
    *rdb.last_chunk_mut().unwrap() = [0; 8];
    rdb
}

#[test]
fn snapshots_of_older_redisbloom_load() {
    for name in ["1.0-bf", "2.0-bf", "2.8-bf", "2.8-cf"] {
        assert_snapshot_loads(&format!("redisbloom/redisbloom-{name}"));
    }
}

#[test]
fn snapshots_of_redisbloom_8_load() {
    if !build().since(8, 8) {
        return skip("these snapshots need Redis 8.8");
    }
    for name in ["8.8-bf", "8.8-cf"] {
        assert_snapshot_loads(&format!("redisbloom/redisbloom-{name}"));
    }
}

#[test]
fn bloom_encodings_2_and_3_load_alike() {
    let name = "redisbloom/redisbloom-2.0-bf";
    for version in [2, 3] {
        assert_recorded(&with_snapshot(relabelled(name, version)).start(), name);
    }
}

#[test]
fn unknown_bloom_encodings_are_refused() {
    for (name, version, reason) in [
        ("1.0-bf", 0, "before RedisBloom 1.0"),
        ("2.8-bf", 5, "later RedisBloom"),
    ] {
        let rdb = relabelled(&format!("redisbloom/redisbloom-{name}"), version);
        let log = with_snapshot(rdb).try_start().err().expect("a refusal");
        assert!(log.contains(reason), "{log}");
    }
}

#[test]
fn cuckoo_filters_of_redisbloom_2_0_are_refused_with_the_reason() {
    let setup = with_snapshot(read_fixture("redisbloom/redisbloom-2.0-cf.rdb"));
    let log = setup.try_start().err().expect("a refusal");
    assert!(log.contains("hash"), "{log}");
}

#[test]
fn an_aof_of_redisbloom_loads() {
    let name = "redisbloom/redisbloom-8.8-bf.aof";
    let server = with_aof(Setup::ours(), read_fixture(name)).start();
    let mut client = server.client();
    for (key, record) in records(name) {
        assert_eq!(ask(&mut client, "DEBUG", &key), record["debug"], "{key}");
        let present = json!(found(&mut client, &key, "item", 0..1000));
        assert_eq!(present, record["present"], "{key}");
    }
}

#[test]
fn chunks_of_redisbloom_load_in_any_size_and_order() {
    let server = Server::start();
    let mut client = server.client();
    let mut rng = fastrand::Rng::with_seed(1);
    for name in ["8.8-bf", "8.8-cf"] {
        for (key, record) in records(&format!("redisbloom/redisbloom-{name}")) {
            let chunks = chunks_from_json(&record["chunks"]);
            for max_len in [usize::MAX, 1000, 64, 7] {
                client.ok(("DEL", &key));
                client.load_chunks(
                    &data_type_of(&key),
                    &key,
                    &recut(&chunks, max_len, &mut rng),
                );
                assert_answers(&mut client, &key, &record);
                assert!(
                    client.scan_dump(&data_type_of(&key), &key) == chunks,
                    "{key}"
                );
            }
        }
    }
}

#[test]
fn the_same_commands_build_redisblooms_bytes() {
    let server = in_format("redisbloom").start();
    let mut client = server.client();
    for name in ["8.8-bf", "8.8-cf"] {
        for (key, record) in records(&format!("redisbloom/redisbloom-{name}")) {
            let data_type = data_type_of(&key);
            if let Some(words) = record["reserve"].as_array() {
                let words: Vec<_> = words
                    .iter()
                    .map(|w| w.to_string().replace('"', ""))
                    .collect();
                client.ok((format!("{data_type}.RESERVE {key}"), words));
            }
            add(&mut client, &key, 0..count(&record, "added"));
            for number in 0..count(&record, "deleted") {
                client.ok(format!("CF.DEL {key} item:{number}"));
            }
            let chunks = chunks_to_json(&client.scan_dump(&data_type, &key));
            assert!(chunks == record["chunks"], "{key}");
        }
    }
}

fn our_formats() -> impl Iterator<Item = String> {
    (1..=FORMAT).map(|number| format!("stackbloom/format-{number}"))
}

#[test]
fn stackbloom_snapshots_load() {
    our_formats().for_each(|name| assert_snapshot_loads(&name));
}

/// A replay repeats sizing, growth and the move from sparse to dense, so this pins them.
#[test]
fn stackbloom_aofs_replay() {
    for name in our_formats() {
        let defaults = format!("{OTHER_DEFAULTS} cf-max-expansions 32");
        assert_recorded(
            &with_aof(Setup::ours(), read_fixture(&format!("{name}.aof")))
                .args(&defaults)
                .start(),
            &name,
        );
    }
}

#[test]
fn stackbloom_chunks_load() {
    let server = Server::start();
    let mut client = server.client();
    for name in our_formats() {
        let mut records = records(&name);
        records.retain(|_, record| record.get("chunks").is_some());
        assert!(records.len() > 30);
        for (key, record) in records {
            client.ok(("DEL", &key));
            client.load_chunks(
                &data_type_of(&key),
                &key,
                &chunks_from_json(&record["chunks"]),
            );
            assert_answers(&mut client, &key, &record);
        }
    }
}

/// Has each finished filter of the server grow, and then be cleared and grow again. Gives a line
/// for each, with digests of its layers and its false positives.
fn growth(server: &Server, name: &str) -> String {
    let (mut client, mut lines) = (server.client(), String::new());
    let mut records = records(name);
    records.retain(|_, record| record.get("missing_chunks").is_none());
    for (key, record) in records {
        let (data_type, is_window) = (data_type_of(&key), key.contains("window"));
        let time = if is_window { "AT 1790000000000" } else { "" };
        lines += &key;
        for round in ["more", "again"] {
            let more = items(round, 0..1500 + 3 * count(&record, "added"));
            client.call((format!("{data_type}.INSERT {key} {time} ITEMS"), more));
            let state = json!([
                ask(&mut client, "DEBUG", &key),
                found(&mut client, &key, "absent", 0..PROBES)
            ]);
            lines += &format!(
                " {:016x}",
                xxhash_rust::xxh3::xxh3_64(state.to_string().as_bytes())
            );
            if data_type == "BF" {
                client.ok(("BF.CLEAR", &key));
            }
        }
        lines += "\n";
    }
    lines
}

/// A released AOF leaves out the adds that answered 0, so its replay needs the same false positives.
#[test]
fn stored_filters_go_on_growing_as_in_the_release_that_made_them() {
    for name in our_formats() {
        let server = with_snapshot(read_fixture(&format!("{name}.rdb"))).start();
        let expected = String::from_utf8(read_fixture(&format!("{name}.growth.txt"))).unwrap();
        let grown = growth(&server, &name);
        grown
            .lines()
            .zip(expected.lines())
            .for_each(|(now, then)| assert_eq!(now, then, "{name}"));
        assert_eq!(grown.len(), expected.len());
    }
}

#[test]
#[ignore = "rewrites the fixtures; run scripts/write-fixtures"]
fn write_ours() {
    assert!(
        !build().since(7, 0),
        "only Redis 6.2 writes files that every server loads"
    );
    let server = Setup::ours()
        .option("appendonly yes")
        .option("appendfsync always")
        .start();
    let mut client = server.client();
    let originals = create_all(&mut client);
    client.ok("SAVE");
    let write = |extension: &str, contents: &[u8]| {
        fs::write(
            fixture_path(&format!("stackbloom/format-{FORMAT}.{extension}")),
            contents,
        )
        .unwrap();
    };
    write("rdb", &server.read("dump.rdb"));
    write("aof", &server.read("appendonly.aof"));

    let mut lines = Vec::new();
    for original in originals {
        original.assert_copy_in(&mut client);
        let (sample, key) = (original.sample, original.sample.key);
        let mut record = json!({
            "reserve": sample.reserve.split_whitespace().collect::<Vec<_>>(),
            "added": sample.added,
            "deleted": sample.held().start,
            "false_positives": found(&mut client, key, "absent", 0..PROBES),
            "debug": ask(&mut client, "DEBUG", key),
            "info": ask(&mut client, "INFO", key),
        });
        let chunks = client.scan_dump(&sample.data_type(), key);
        if (1..=MAX_RECORDED_BYTES).contains(&chunks.iter().map(|chunk| chunk.1.len()).sum()) {
            record["chunks"] = chunks_to_json(&chunks);
        }
        if sample.is_half_loaded() {
            record["missing_chunks"] = chunks_to_json(&original.missing_chunks);
        }
        lines.push(format!("{}: {record}", json!(key)));
    }
    write(
        "json",
        format!("{{\n{}\n}}\n", lines.join(",\n")).as_bytes(),
    );
    let loaded = with_snapshot(server.read("dump.rdb")).start();
    write(
        "growth.txt",
        growth(&loaded, &format!("stackbloom/format-{FORMAT}")).as_bytes(),
    );
}
