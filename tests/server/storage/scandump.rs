//! `SCANDUMP` of a filter that changes meanwhile gives either a good copy or an error.

use redis::Value;

use crate::rig::{Chunk, Client, Server, Setup, error_text, items};
use crate::support::chunks::{ITEM_COUNT, create_in_chunks, create_other};
use crate::support::filters::{add, assert_holds};
use crate::support::kinds::{COUNTING, CUCKOO, GROWING, KINDS, Kind, PLAIN, REDISBLOOM, WINDOW};

const START_AGAIN: &str = "start again at 0";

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
    client.load_chunks(&kind.data_type(), copy, chunks);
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
        let chunks = client.scan_dump(&kind.data_type(), kind.key);
        assert_loads(&mut client, kind, &chunks, 1);
    }
}

#[test]
fn deleting_the_key_stops_a_dump() {
    assert_stops_a_dump(&KINDS, |client, kind| client.ok(("DEL", kind.key)));
}

#[test]
fn recreating_the_key_stops_a_dump() {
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
                client.scan_dump(&kind.data_type(), other.key);
            }
            client.ok(("RENAME", (other.key, kind.key)));
        });
    }
}

#[test]
fn clearing_stops_a_dump() {
    let kinds = [PLAIN, WINDOW, COUNTING, REDISBLOOM];
    assert_stops_a_dump(&kinds, |client, kind| client.ok(kind.line("CLEAR", "")));
    assert_stops_a_dump(&kinds, |client, kind| {
        client.ok(kind.line("CLEAR", ""));
        add(client, kind.key, ITEM_COUNT..2 * ITEM_COUNT);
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
    for kind in [PLAIN, WINDOW, REDISBLOOM] {
        for pause in 1..4 {
            client.ok("FLUSHALL");
            create_in_chunks(&mut client, kind);
            let write = |client: &mut Client| add(client, kind.key, ITEM_COUNT..ITEM_COUNT + 200);
            let chunks = dump_with(&mut client, kind, pause, write).unwrap();
            assert_loads(&mut client, kind, &chunks, ITEM_COUNT);
            // The copy counts the items that it caught, or it would fill past its error rate.
            if kind != REDISBLOOM {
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
    for (capacity, count) in [(256, 0), (256, 5), (1_000_000, 0), (256, ITEM_COUNT)] {
        for kind in [PLAIN, WINDOW] {
            client.ok("FLUSHALL");
            kind.create(&mut client, capacity, count);
            let grow = |client: &mut Client| add(client, kind.key, count..5 * ITEM_COUNT);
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
    create_in_chunks(&mut client, REDISBLOOM);
    let announced = 1 + REDISBLOOM.layers(&mut client) as usize;
    let grow = |client: &mut Client| add(client, REDISBLOOM.key, ITEM_COUNT..5 * ITEM_COUNT);
    let chunks = dump_with(&mut client, REDISBLOOM, 2, grow).unwrap();
    assert_loads(&mut client, REDISBLOOM, &chunks[..announced], ITEM_COUNT);
    let extra = (
        REDISBLOOM.at("copy").line("LOADCHUNK", ""),
        &chunks[announced],
    );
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
        let write =
            |client: &mut Client| client.ok((kind.insert(""), items("more", 0..ITEM_COUNT)));
        let chunks = dump_with(&mut client, frozen, 2, write).unwrap();
        assert_loads(&mut client, kind, &chunks, ITEM_COUNT);
    }
}

#[test]
fn dumps_of_one_key_name_in_two_databases_are_independent() {
    let server = Server::start();
    let mut client = server.client();
    create_in_chunks(&mut client, REDISBLOOM);
    let dump_elsewhere = |_: &mut Client| {
        let mut other = server.client();
        other.ok("SELECT 1");
        create_other(&mut other, REDISBLOOM);
        other.scan_dump("BF", REDISBLOOM.key);
    };
    let chunks = dump_with(&mut client, REDISBLOOM, 2, dump_elsewhere).unwrap();
    assert_loads(&mut client, REDISBLOOM, &chunks, ITEM_COUNT);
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
