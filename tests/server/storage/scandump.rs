//! `SCANDUMP` of a filter that changes meanwhile gives either a good copy or an error.

use redis::Value;

use crate::rig::{Chunk, Client, Server, error_text, items};
use crate::support::chunks::{ITEM_COUNT, create_in_chunks, create_other};
use crate::support::filters::{add, assert_holds};
use crate::support::kinds::{COUNTING, GROWING, KINDS, Kind, PLAIN, REDISBLOOM, WINDOW};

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
    let server = Server::start();
    let mut client = server.client();
    client.ok((
        "BF.INSERT bf:window WINDOW 1000 AT 1000 ITEMS",
        items("item", 0..ITEM_COUNT),
    ));
    let later = |client: &mut Client| client.ok("BF.INSERT bf:window AT 9000 ITEMS later");
    assert!(
        dump_with(&mut client, WINDOW, 2, later)
            .unwrap_err()
            .contains(START_AGAIN)
    );
}

#[test]
fn a_dump_does_not_go_on_after_a_restart_or_on_another_node() {
    let mut server = Server::start();
    let mut client = server.client();
    for kind in KINDS {
        create_in_chunks(&mut client, kind);
        client.ok(kind.line("SCANDUMP", "0"));
    }
    client.ok("SAVE");
    server.restart();
    for kind in KINDS {
        let error = server.client().error(kind.line("SCANDUMP", "1"));
        assert!(
            error.contains(START_AGAIN) && error.contains("one node"),
            "{error}"
        );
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
fn a_dump_under_growth_has_every_earlier_item() {
    let server = Server::start();
    let mut client = server.client();
    // An empty list, a list, an empty array and several layers.
    for (capacity, count) in [(256, 0), (256, 5), (1_000_000, 0), (256, ITEM_COUNT)] {
        for kind in [PLAIN, WINDOW, REDISBLOOM] {
            client.ok("FLUSHALL");
            kind.create(&mut client, capacity, count);
            let grow = |client: &mut Client| add(client, kind.key, count..5 * ITEM_COUNT);
            let chunks = dump_with(&mut client, kind, 1, grow).unwrap();
            assert_loads(&mut client, kind, &chunks, count);
        }
    }
}

#[test]
fn two_dumps_of_a_growing_filter_both_give_good_copies() {
    let server = Server::start();
    let mut client = server.client();
    for (kind, count) in [
        (PLAIN, 5),
        (PLAIN, ITEM_COUNT),
        (WINDOW, ITEM_COUNT),
        (REDISBLOOM, ITEM_COUNT),
    ] {
        // RedisBloom's chunks can't say that they are optional, so its dumps need a connection each.
        for shares_connection in [false, kind != REDISBLOOM] {
            client.ok("FLUSHALL");
            kind.create(&mut client, 256, count);
            let second = |own: &mut Client| {
                add(own, kind.key, count..5 * ITEM_COUNT);
                let mut other = server.client();
                let client = if shares_connection { own } else { &mut other };
                let chunks = client.scan_dump("BF", kind.key);
                assert_loads(client, kind, &chunks, 5 * ITEM_COUNT);
            };
            let first = dump_with(&mut client, kind, 1, second).unwrap();
            assert_loads(&mut client, kind, &first, count);
        }
    }
}

#[test]
fn a_dump_that_begins_on_a_new_filter_does_not_rescue_one_of_the_old() {
    let server = Server::start();
    // Which of a pool's connections the second dump begins on, and which the first goes on with.
    for (kind, (begins_on, goes_on_with)) in KINDS
        .into_iter()
        .flat_map(|kind| [(0, 0), (1, 0), (1, 1), (1, 2)].map(|connections| (kind, connections)))
    {
        let mut pool = [(); 3].map(|()| server.client());
        pool[0].ok("FLUSHALL");
        let kind = kind.at(&format!("{begins_on}-{goes_on_with}"));
        create_in_chunks(&mut pool[0], kind);
        let header: Chunk = pool[0].query(kind.line("SCANDUMP", "0"));
        pool[0].ok(("DEL", kind.key));
        create_in_chunks(&mut pool[0], kind);
        pool[begins_on].ok(kind.line("SCANDUMP", "0"));

        let client = &mut pool[goes_on_with];
        match client.call(kind.line("SCANDUMP", "1")) {
            Value::ServerError(error) => assert!(error_text(&error).contains(START_AGAIN)),
            reply => {
                let chunk: Chunk = redis::from_redis_value(reply).unwrap();
                let load = kind.at("copy").line("LOADCHUNK", "");
                client.ok((&load, header));
                assert!(client.error((&load, chunk)).contains("another dump"));
            }
        }
    }
}

#[test]
fn a_dump_that_was_given_up_does_not_stop_a_later_one() {
    let server = Server::start();
    let mut client = server.client();
    for kind in KINDS {
        create_in_chunks(&mut client, kind);
        // RedisBloom's chunks don't name their dump, so there the quitter must have gone.
        let mut quitter = server.client();
        let is_native = !kind.options.contains("redisbloom");
        let first = if is_native { &mut client } else { &mut quitter };
        first.ok(kind.line("SCANDUMP", "0"));
        client.ok(("CLIENT KILL ID", quitter.int("CLIENT ID")));
        client.ok(("DEL", kind.key));
        create_in_chunks(&mut client, kind);
        let chunks = client.scan_dump(&kind.data_type(), kind.key);
        assert_loads(&mut client, kind, &chunks, ITEM_COUNT);
    }
}

#[test]
fn a_dump_may_change_its_connection_with_every_call() {
    let server = Server::start();
    for kind in KINDS {
        create_in_chunks(&mut server.client(), kind);
        let mut chunks: Vec<Chunk> = Vec::new();
        while let (next @ 1.., Some(data)) = server.client().query((
            kind.line("SCANDUMP", ""),
            chunks.last().map_or(0, |chunk| chunk.0),
        )) {
            chunks.push((next, data));
        }
        assert_loads(&mut server.client(), kind, &chunks, ITEM_COUNT);
        let wrong = (kind.at("new").line("LOADCHUNK", "0"), &chunks[0].1);
        let is_native = !kind.options.contains("redisbloom");
        assert_eq!(
            server
                .client()
                .error(wrong)
                .contains("iterator that SCANDUMP"),
            is_native
        );
    }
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
