//! `LOADCHUNK`: a filter that lacks chunks answers nothing until it has them all, wherever it is
//! stored or copied in the meantime.

use crate::rig::{Chunk, Client, Server, Setup};
use crate::support::chunks::{ITEM_COUNT, create_in_chunks, create_other};
use crate::support::filters::{STILL_LOADING, add, assert_holds, assert_still_loading};
use crate::support::kinds::{COUNTING, CUCKOO, KINDS, Kind, PLAIN, WINDOW};
use crate::support::replicas::MonitoredPair;
use crate::support::servers::for_each_type_and_format;

/// RedisBloom's error for a chunk that does not fit the filter.
fn bad_chunk(data_type: &str) -> &'static str {
    match data_type {
        "BF" => "ERR received bad data",
        _ => "Couldn't load chunk!",
    }
}

/// A copy of each kind that lacks the first and the last of its chunks, and those chunks.
fn half_load(client: &mut Client) -> [(Kind, [Chunk; 2]); 6] {
    KINDS.map(|kind| {
        create_in_chunks(client, kind);
        let mut chunks = client.scan_dump(&kind.data_type(), kind.key);
        assert!(chunks.len() >= 4, "{kind:?}");
        let lacking = [chunks.pop().unwrap(), chunks.remove(1)];
        client.load_chunks(&kind.data_type(), kind.at("copy").key, &chunks);
        (kind, lacking)
    })
}

/// Asserts that each copy needs exactly its lacking chunks to equal its source.
#[track_caller]
fn finish(client: &mut Client, loads: &[(Kind, [Chunk; 2])]) {
    for (kind, lacking) in loads {
        let copy = kind.at("copy").key;
        for chunk in lacking.chunks(1) {
            assert_still_loading(client, copy);
            client.load_chunks(&kind.data_type(), copy, chunk);
        }
        assert_holds(client, copy, 0..ITEM_COUNT);
        assert_eq!(client.digest_of(copy), client.digest_of(kind.key));
    }
}

#[test]
fn a_half_loaded_filter_answers_nothing_about_items() {
    let server = Server::start();
    let mut client = server.client();
    let loads = half_load(&mut client);
    let digest = client.digest();
    for (kind, _) in &loads {
        let own = match kind.is_bloom() {
            true => "MADD a|QUERY a|BULKADD LINES a|BULKEXISTS LINES a|MDEL a|CLEAR |MERGE bf:rb",
            false => "ADDNX a|INSERTNX ITEMS a|COUNT a|COMPACT ",
        };
        let shared = "ADD a|INSERT ITEMS a|EXISTS a|MEXISTS a|DEL a|SCANDUMP 0";
        let copy = kind.at("copy");
        for command in shared.split('|').chain(own.split('|')) {
            let (verb, rest) = command.split_once(' ').unwrap();
            assert_eq!(client.error(copy.line(verb, rest)), STILL_LOADING, "{verb}");
        }
        client.ok(copy.line("INFO", ""));
        if kind.is_bloom() {
            assert_eq!(client.error(("BF.MERGE union", copy.key)), STILL_LOADING);
            assert!(client.show(copy.line("STATS", "")).contains("loading, 1"));
        }
    }
    assert_eq!(client.digest(), digest);
    finish(&mut client, &loads);
}

#[test]
fn a_half_loaded_filter_survives_a_save() {
    let mut server = Server::start();
    let loads = half_load(&mut server.client());
    server.client().ok("SAVE");
    server.restart();
    finish(&mut server.client(), &loads);
}

#[test]
fn a_half_loaded_filter_survives_the_aof_and_its_rewrite() {
    for rewrite_with_preamble in [None, Some("yes"), Some("no")] {
        let mut server = Setup::ours().option("appendonly yes").start();
        let mut client = server.client();
        let loads = half_load(&mut client);
        if let Some(preamble) = rewrite_with_preamble {
            client.ok(("CONFIG SET aof-use-rdb-preamble", preamble));
            client.rewrite_aof();
        }
        server.restart();
        finish(&mut server.client(), &loads);
    }
}

#[test]
fn a_half_loaded_filter_reaches_replicas_and_survives_a_failover() {
    let mut pair = MonitoredPair::start(&Setup::ours());
    let loads = half_load(&mut pair.client);
    pair.assert_replica_matches();
    let synced_later = Setup::ours().start_replica_of(&pair.primary);
    for replica in [&pair.replica, &synced_later] {
        let mut client = replica.client();
        client.ok("REPLICAOF NO ONE");
        finish(&mut client, &loads);
    }
}

#[test]
fn a_half_loaded_filter_survives_copy_and_restore() {
    let server = Server::start();
    let mut client = server.client();
    let loads = half_load(&mut client);
    for kind in KINDS {
        let (copy, other) = (kind.at("copy").key, kind.at("other").key);
        client.ok(("COPY", (copy, other)));
        let payload = client.bytes(("DUMP", other));
        client.ok(("RESTORE", (copy, 0, payload, "REPLACE")));
    }
    finish(&mut client, &loads);
}

#[test]
fn a_chunk_can_be_sent_again_and_a_header_cannot() {
    let server = Server::start();
    let mut client = server.client();
    for kind in KINDS {
        create_in_chunks(&mut client, kind);
        let (chunks, copy) = (
            client.scan_dump(&kind.data_type(), kind.key),
            kind.at("copy"),
        );
        client.load_chunks(&kind.data_type(), copy.key, &chunks[..1]);
        for chunk in chunks[1..].iter().rev() {
            let error = client.error((copy.line("LOADCHUNK", ""), &chunks[0]));
            let expected = if kind.is_bloom() {
                bad_chunk("BF")
            } else {
                "ERR item exists"
            };
            assert_eq!(error, expected, "{kind:?}");
            client.ok((copy.line("LOADCHUNK", ""), chunk));
            client.ok((copy.line("LOADCHUNK", ""), chunk));
        }
        // A late repeat must not undo the writes since.
        add(&mut client, copy.key, ITEM_COUNT..ITEM_COUNT + 100);
        for chunk in &chunks {
            client.call((copy.line("LOADCHUNK", ""), chunk));
        }
        assert_holds(&mut client, copy.key, 0..ITEM_COUNT + 100);
    }
}

#[test]
fn native_chunks_of_another_dump_or_with_damage_are_refused() {
    let server = Server::start();
    let mut client = server.client();
    for kind in [PLAIN, WINDOW, COUNTING, CUCKOO] {
        let (other, copy) = (kind.at("other"), kind.at("copy"));
        create_in_chunks(&mut client, kind);
        create_other(&mut client, other);
        let [own, foreign] = [kind, other].map(|k| client.scan_dump(&k.data_type(), k.key));
        client.load_chunks(&kind.data_type(), copy.key, &own[..1]);
        let error = client.error((copy.line("LOADCHUNK", ""), &foreign[1]));
        assert!(error.contains("another dump"), "{error}");
        let mut damaged = own[1].clone();
        damaged.1[20] ^= 1;
        let error = client.error((copy.line("LOADCHUNK", ""), damaged));
        assert_eq!(error, bad_chunk(&kind.data_type()), "{kind:?}");
        client.load_chunks(&kind.data_type(), copy.key, &own[1..]);
        assert_eq!(client.digest_of(copy.key), client.digest_of(kind.key));
    }
}

#[test]
fn a_lone_header_is_saved_copied_and_finished() {
    let mut server = Server::start();
    let mut client = server.client();
    let dumps = KINDS.map(|kind| {
        kind.at("source").create(&mut client, 1000, 900);
        let chunks = client.scan_dump(&kind.data_type(), kind.at("source").key);
        client.load_chunks(&kind.data_type(), kind.key, &chunks[..1]);
        chunks
    });
    client.ok("SAVE");
    server.restart();
    let mut client = server.client();
    for (kind, chunks) in KINDS.into_iter().zip(dumps) {
        assert_eq!(client.int(("COPY", (kind.key, kind.at("copy").key))), 1);
        for key in [kind.key, kind.at("copy").key] {
            assert_still_loading(&mut client, key);
            client.load_chunks(&kind.data_type(), key, &chunks[1..]);
            assert_holds(&mut client, key, 0..900);
        }
    }
}

#[test]
fn a_filter_answers_with_an_error_until_its_last_chunk() {
    for_each_type_and_format(|_, client, data_type, key| {
        add(client, key, 0..3000);
        let chunks = client.scan_dump(data_type, key);
        client.ok(("DEL", key));
        for (number, chunk) in chunks.chunks(1).enumerate() {
            if number > 0 {
                assert_still_loading(client, key);
            }
            client.load_chunks(data_type, key, chunk);
        }
        assert_holds(client, key, 0..3000);
    });
}

#[test]
fn a_chunk_does_not_overwrite_a_finished_filter() {
    for_each_type_and_format(|_, client, data_type, key| {
        add(client, "bf:other", 5000..8000);
        add(client, "cf:other", 5000..8000);
        let foreign = client.scan_dump(data_type, &key.replace("key", "other"));
        add(client, key, 0..3000);
        let own = client.scan_dump(data_type, key);
        client.ok(("DEL", key));
        client.load_chunks(data_type, key, &own);
        let digest = client.digest();

        let error = client.error((format!("{data_type}.LOADCHUNK {key}"), &foreign[1]));
        assert_eq!(error, bad_chunk(data_type));
        // A client may send a chunk again when it has missed the reply.
        client.load_chunks(data_type, key, &own[1..]);
        assert_eq!(client.digest(), digest);
    });
}
