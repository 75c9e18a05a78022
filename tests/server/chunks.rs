//! Chunked transfer: filters that lack chunks, and dumps of filters that change.

use redis::Value;

use crate::kinds::{CLASSIC, COUNTING, CUCKOO, GROWING, KINDS, Kind, PLAIN, WINDOW};
use crate::link::Link;
use crate::rig::{Chunk, Client, Server, Setup, error_text, items};
use crate::samples::{add, assert_holds, assert_still_loading};

const UNFINISHED: &str =
    "ERR the filter is still being loaded: some of its chunks have not arrived";
const START_AGAIN: &str = "start again at 0";

/// How many items [`create_in_chunks`] adds.
const ITEMS: usize = 2000;

/// Makes a filter whose dump has at least three chunks after the header.
fn create_in_chunks(client: &mut Client, kind: Kind) {
    kind.create(client, chunked_capacity(kind), ITEMS);
}

/// A counting filter has one layer, so it needs a large one.
fn chunked_capacity(kind: Kind) -> u64 {
    match kind.options == COUNTING.options {
        true => 450_000,
        false => 256,
    }
}

/// A copy of each kind that lacks the first and the last of its chunks, and those chunks.
fn half_load(client: &mut Client) -> [(Kind, [Chunk; 2]); 6] {
    KINDS.map(|kind| {
        create_in_chunks(client, kind);
        let mut chunks = client.scan_dump(&kind.family(), kind.key);
        assert!(chunks.len() >= 4, "{kind:?}");
        let lacking = [chunks.pop().unwrap(), chunks.remove(1)];
        client.load_chunks(&kind.family(), kind.at("copy").key, &chunks);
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
            client.load_chunks(&kind.family(), copy, chunk);
        }
        assert_holds(client, copy, 0..ITEMS);
        assert_eq!(client.digest_of(copy), client.digest_of(kind.key));
    }
}

#[test]
fn an_unfinished_filter_answers_nothing_about_items() {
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
            assert_eq!(client.error(copy.line(verb, rest)), UNFINISHED, "{verb}");
        }
        client.ok(copy.line("INFO", ""));
        if kind.is_bloom() {
            assert_eq!(client.error(("BF.MERGE union", copy.key)), UNFINISHED);
            assert!(client.show(copy.line("STATS", "")).contains("loading, 1"));
        }
    }
    assert_eq!(client.digest(), digest);
    finish(&mut client, &loads);
}

#[test]
fn the_unfinished_state_survives_a_save() {
    let mut server = Server::start();
    let loads = half_load(&mut server.client());
    server.client().ok("SAVE");
    server.restart();
    finish(&mut server.client(), &loads);
}

#[test]
fn the_unfinished_state_survives_the_aof_and_its_rewrite() {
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
fn the_unfinished_state_reaches_replicas_and_survives_a_failover() {
    let mut link = Link::start(&Setup::ours());
    let loads = half_load(&mut link.client);
    link.assert_in_step();
    let synced_later = Setup::ours().start_replica_of(&link.primary);
    for replica in [&link.replica, &synced_later] {
        let mut client = replica.client();
        client.ok("REPLICAOF NO ONE");
        finish(&mut client, &loads);
    }
}

#[test]
fn the_unfinished_state_survives_copy_and_restore() {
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
        let (chunks, copy) = (client.scan_dump(&kind.family(), kind.key), kind.at("copy"));
        client.load_chunks(&kind.family(), copy.key, &chunks[..1]);
        for chunk in chunks[1..].iter().rev() {
            client.error((copy.line("LOADCHUNK", ""), &chunks[0]));
            client.ok((copy.line("LOADCHUNK", ""), chunk));
            client.ok((copy.line("LOADCHUNK", ""), chunk));
        }
        // A late repeat must not undo the writes since.
        add(&mut client, copy.key, ITEMS..ITEMS + 100);
        for chunk in &chunks {
            client.call((copy.line("LOADCHUNK", ""), chunk));
        }
        assert_holds(&mut client, copy.key, 0..ITEMS + 100);
    }
}

/// Dumps the filter, and calls `meanwhile` once it has `pause` chunks. Gives `SCANDUMP`'s error if
/// there is one.
fn dump_with(
    client: &mut Client,
    kind: Kind,
    pause: usize,
    meanwhile: impl Fn(&mut Client),
) -> Result<Vec<Chunk>, String> {
    let mut chunks: Vec<Chunk> = Vec::new();
    loop {
        if chunks.len() == pause {
            meanwhile(client);
        }
        let iterator = chunks.last().map_or(0, |chunk| chunk.0);
        match client.call((kind.line("SCANDUMP", ""), iterator)) {
            Value::ServerError(error) => return Err(error_text(&error)),
            reply => match redis::from_redis_value(reply).unwrap() {
                (0, _) => return Ok(chunks),
                (next, Some(data)) => chunks.push((next, data)),
                (_, None) => panic!("a chunk without data"),
            },
        }
    }
}

/// Loads every chunk into a new key, which must then hold the first `count` items.
#[track_caller]
fn assert_loads(client: &mut Client, kind: Kind, chunks: &[Chunk], count: usize) {
    let copy = kind.at("copy").key;
    client.ok(("DEL", copy));
    client.load_chunks(&kind.family(), copy, chunks);
    assert_holds(client, copy, 0..count);
}

/// Asserts that `change` makes a dump fail, at whichever chunk it comes, and that the next works.
fn assert_stops_a_dump(kinds: &[Kind], change: impl Fn(&mut Client, Kind)) {
    let server = Server::start();
    let mut client = server.client();
    for (&kind, pause) in kinds.iter().flat_map(|kind| [(kind, 1), (kind, 3)]) {
        client.ok("FLUSHALL");
        create_in_chunks(&mut client, kind);
        let dump = dump_with(&mut client, kind, pause, |client| change(client, kind));
        let Err(error) = dump else {
            panic!("{kind:?} went on after chunk {pause}");
        };
        if client.int(("EXISTS", kind.key)) == 0 {
            assert_eq!(error, "ERR not found");
            continue;
        }
        assert!(error.contains(START_AGAIN), "{kind:?}: {error}");
        add(&mut client, kind.key, 0..1);
        let chunks = client.scan_dump(&kind.family(), kind.key);
        assert_loads(&mut client, kind, &chunks, 1);
    }
}

/// Makes a filter of the same layers as [`create_in_chunks`] does, with other items.
fn create_other(client: &mut Client, kind: Kind) {
    client.ok(kind.reserve(chunked_capacity(kind)));
    add(client, kind.key, ITEMS..2 * ITEMS);
}

#[test]
fn deleting_the_key_stops_a_dump() {
    assert_stops_a_dump(&KINDS, |client, kind| client.ok(("DEL", kind.key)));
}

#[test]
fn making_the_key_anew_stops_a_dump() {
    assert_stops_a_dump(&KINDS, |client, kind| {
        client.ok(("DEL", kind.key));
        create_other(client, kind);
    });
    assert_stops_a_dump(&KINDS, |client, kind| {
        client.ok(("DEL", kind.key));
        kind.create(client, 100, 0);
    });
}

#[test]
fn renaming_over_the_key_stops_a_dump() {
    for was_dumped in [false, true] {
        assert_stops_a_dump(&KINDS, |client, kind| {
            let other = kind.at("other");
            create_other(client, other);
            if was_dumped {
                client.scan_dump(&kind.family(), other.key);
            }
            client.ok(("RENAME", (other.key, kind.key)));
        });
    }
}

#[test]
fn clearing_stops_a_dump() {
    let kinds = [PLAIN, WINDOW, COUNTING, CLASSIC];
    assert_stops_a_dump(&kinds, |client, kind| client.ok(kind.line("CLEAR", "")));
    assert_stops_a_dump(&kinds, |client, kind| {
        client.ok(kind.line("CLEAR", ""));
        add(client, kind.key, ITEMS..2 * ITEMS);
    });
}

#[test]
fn any_write_stops_the_dump_of_a_filter_that_can_delete() {
    let kinds: Vec<_> = (KINDS.into_iter())
        .filter(|&kind| kind == COUNTING || !kind.is_bloom())
        .collect();
    for (verb, item) in [("ADD", "new"), ("DEL", "item:7")] {
        assert_stops_a_dump(&kinds, |client, kind| client.ok(kind.line(verb, item)));
    }
}

#[test]
fn a_window_that_drops_a_generation_stops_a_dump() {
    assert_stops_a_dump(&[WINDOW], |client, kind| {
        client.ok(kind.line("INSERT", "AT 9000000000000 ITEMS later"));
    });
}

#[test]
fn a_native_dump_does_not_go_on_after_a_restart() {
    let mut server = Server::start();
    let mut client = server.client();
    for kind in [PLAIN, CUCKOO] {
        create_in_chunks(&mut client, kind);
        client.ok(kind.line("SCANDUMP", "0"));
    }
    client.ok("SAVE");
    server.restart();
    for kind in [PLAIN, CUCKOO] {
        let error = server.client().error(kind.line("SCANDUMP", "1"));
        assert!(error.contains(START_AGAIN), "{error}");
    }
}

#[test]
fn a_dump_under_adds_has_every_earlier_item() {
    let server = Server::start();
    let mut client = server.client();
    for kind in [PLAIN, WINDOW, CLASSIC] {
        for pause in 1..4 {
            client.ok("FLUSHALL");
            create_in_chunks(&mut client, kind);
            let write = |client: &mut Client| add(client, kind.key, ITEMS..ITEMS + 200);
            let chunks = dump_with(&mut client, kind, pause, write).unwrap();
            assert_loads(&mut client, kind, &chunks, ITEMS);
            // The copy counts the items that it caught, or it would fill past its error rate.
            if kind != CLASSIC {
                let [source, copy] =
                    [kind, kind.at("copy")].map(|k| client.int(k.line("CARD", "")));
                assert_eq!(copy, source);
            }
        }
    }
}

#[test]
fn a_native_dump_under_growth_has_every_earlier_item() {
    let server = Server::start();
    let mut client = server.client();
    // An empty list, a list, an empty array and several layers.
    for (capacity, count) in [(256, 0), (256, 5), (1_000_000, 0), (256, ITEMS)] {
        for kind in [PLAIN, WINDOW] {
            client.ok("FLUSHALL");
            kind.create(&mut client, capacity, count);
            let grow = |client: &mut Client| add(client, kind.key, count..5 * ITEMS);
            let chunks = dump_with(&mut client, kind, 1, grow).unwrap();
            assert_loads(&mut client, kind, &chunks, count);
        }
    }
}

/// RedisBloom's dump runs on into the new layers, which its header does not have.
#[test]
fn a_redisbloom_dump_under_growth_loads_up_to_an_error() {
    let server = Server::start();
    let mut client = server.client();
    create_in_chunks(&mut client, CLASSIC);
    let announced = 1 + CLASSIC.layers(&mut client) as usize;
    let grow = |client: &mut Client| add(client, CLASSIC.key, ITEMS..5 * ITEMS);
    let chunks = dump_with(&mut client, CLASSIC, 2, grow).unwrap();
    assert_loads(&mut client, CLASSIC, &chunks[..announced], ITEMS);
    let extra = (CLASSIC.at("copy").line("LOADCHUNK", ""), &chunks[announced]);
    assert_eq!(client.error(extra), "ERR invalid offset - no link found");
}

#[test]
fn a_copy_can_be_dumped_while_its_source_takes_writes() {
    let server = Server::start();
    let mut client = server.client();
    for kind in GROWING {
        create_in_chunks(&mut client, kind);
        let frozen = kind.at("frozen");
        client.ok(("COPY", (kind.key, frozen.key)));
        let write = |client: &mut Client| client.ok((kind.insert(""), items("more", 0..ITEMS)));
        let chunks = dump_with(&mut client, frozen, 2, write).unwrap();
        assert_loads(&mut client, kind, &chunks, ITEMS);
    }
}

#[test]
fn dumps_of_one_name_in_two_databases_do_not_meet() {
    let server = Server::start();
    let mut client = server.client();
    create_in_chunks(&mut client, CLASSIC);
    let dump_elsewhere = |_: &mut Client| {
        let mut other = server.client();
        other.ok("SELECT 1");
        create_other(&mut other, CLASSIC);
        other.scan_dump("BF", CLASSIC.key);
    };
    let chunks = dump_with(&mut client, CLASSIC, 2, dump_elsewhere).unwrap();
    assert_loads(&mut client, CLASSIC, &chunks, ITEMS);
}

#[test]
fn native_chunks_of_another_dump_or_with_damage_are_refused() {
    let server = Server::start();
    let mut client = server.client();
    for kind in [PLAIN, WINDOW, COUNTING, CUCKOO] {
        let (other, copy) = (kind.at("other"), kind.at("copy"));
        create_in_chunks(&mut client, kind);
        create_other(&mut client, other);
        let [own, foreign] = [kind, other].map(|k| client.scan_dump(&k.family(), k.key));
        client.load_chunks(&kind.family(), copy.key, &own[..1]);
        let error = client.error((copy.line("LOADCHUNK", ""), &foreign[1]));
        assert!(error.contains("another dump"), "{error}");
        let mut damaged = own[1].clone();
        damaged.1[20] ^= 1;
        client.error((copy.line("LOADCHUNK", ""), damaged));
        client.load_chunks(&kind.family(), copy.key, &own[1..]);
        assert_eq!(client.digest_of(copy.key), client.digest_of(kind.key));
    }
}

#[test]
fn an_iterator_that_no_dump_has_reached_is_read_as_redisbloom_reads_it() {
    let server = Setup::ours().start();
    let mut client = server.client();
    let reserve = "BF.RESERVE k 0.01 1000 FORMAT redisbloom";
    client.ok(reserve);
    client.query::<(i64, Vec<u8>)>("BF.SCANDUMP k 0");
    client.ok("FLUSHALL");
    client.ok(reserve);
    let (iterator, chunk): (i64, Vec<u8>) = client.query("BF.SCANDUMP k 1001");
    assert_eq!((iterator, chunk), (1385, vec![0; 384]));
    assert!(client.show("BF.SCANDUMP k 1").contains(START_AGAIN));
}
