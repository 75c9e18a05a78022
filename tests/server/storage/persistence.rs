//! Every kind of filter comes back exact from every way of storing or copying it.

use std::collections::HashSet;

use redis::Value;

use crate::rig::{Client, Server, Setup, items};
use crate::support::filters::assert_holds;
use crate::support::samples::{Original, SAMPLES, create_all};
use crate::support::servers::{FORMATS, OTHER_DEFAULTS, for_each_format};

/// Creates the samples, stores them by `store`, and restarts under other defaults.
fn survives_a_restart(setup: Setup, store: impl Fn(&mut Client)) {
    let mut server = setup.start();
    let originals = create_all(&mut server.client());
    let digest = server.client().digest();
    store(&mut server.client());
    server.stop();
    server.add_module_args(OTHER_DEFAULTS);
    server.restart();
    let mut client = server.client();
    let restored = client.digest();
    for original in &originals {
        original.assert_copy_in(&mut client);
    }
    assert_eq!(restored, digest);
}

/// Copies the samples by `copy`, which may decline one, to a server with other defaults. Both
/// sides must then take further writes alike.
fn survives_a_copy(copy: impl Fn(&Original, &mut Client, &mut Client) -> bool) {
    // The limit on layers is the one default that applies to existing filters.
    let defaults = format!("{OTHER_DEFAULTS} cf-max-expansions 32");
    let servers = [Server::start(), Setup::ours().args(&defaults).start()];
    let [mut source, mut target] = servers.each_ref().map(Server::client);
    for original in create_all(&mut source) {
        if !copy(&original, &mut source, &mut target) {
            continue;
        }
        let sample = original.sample;
        original.assert_copy_in(&mut source);
        original.assert_copy_in(&mut target);
        // A window stores the time of each write.
        if !sample.reserve.contains("WINDOW") {
            sample.write_more(&mut source);
            sample.write_more(&mut target);
            let key = sample.key;
            assert_eq!(source.digest_of(key), target.digest_of(key), "{key}");
        }
    }
}

#[test]
fn filters_survive_save_and_restart() {
    survives_a_restart(Setup::ours(), |client| client.ok("SAVE"));
}

#[test]
fn filters_survive_background_save_without_compression() {
    survives_a_restart(Setup::ours().option("rdbcompression no"), |client| {
        client.ok("BGSAVE");
        client.wait_for_forks();
    });
}

#[test]
fn filters_survive_aof_replay() {
    survives_a_restart(Setup::ours().option("appendonly yes"), |_| {});
}

#[test]
fn filters_survive_aof_rewrite_with_a_preamble() {
    let setup = Setup::ours().option("appendonly yes");
    survives_a_restart(
        setup.option("aof-use-rdb-preamble yes"),
        Client::rewrite_aof,
    );
}

#[test]
fn filters_survive_aof_rewrite_without_a_preamble() {
    let setup = Setup::ours().option("appendonly yes");
    survives_a_restart(setup.option("aof-use-rdb-preamble no"), Client::rewrite_aof);
}

#[test]
fn writes_after_an_aof_rewrite_replay_on_top_of_it() {
    let setup = Setup::ours().option("appendonly yes");
    let mut server = setup.option("aof-use-rdb-preamble no").start();
    let mut client = server.client();
    let originals = create_all(&mut client);
    client.rewrite_aof();
    for original in &originals {
        original.assert_copy_in(&mut client);
        original.sample.write_more(&mut client);
    }
    let digest = client.digest();
    server.restart();
    assert_eq!(server.client().digest(), digest);
}

#[test]
fn filters_survive_dump_and_restore() {
    survives_a_copy(|original, source, target| {
        let key = original.sample.key;
        let payload = source.bytes(("DUMP", key));
        target.ok(("RESTORE", (key, 0, &payload)));
        assert!(target.bytes(("DUMP", key)) == payload, "{key}");
        true
    });
}

#[test]
fn filters_survive_scandump_and_loadchunk() {
    survives_a_copy(|original, source, target| {
        let sample = original.sample;
        // RedisBloom gives no chunks for an empty cuckoo filter.
        if sample.is_half_loaded() || sample.key == "cf:rb-empty" {
            return false;
        }
        let chunks = source.scan_dump(&sample.data_type(), sample.key);
        target.load_chunks(&sample.data_type(), sample.key, &chunks);
        true
    });
}

#[test]
fn copy_makes_an_independent_filter() {
    let server = Server::start();
    let (mut first, mut second) = (server.client(), server.client());
    second.ok("SELECT 1");
    for original in create_all(&mut first) {
        let key = original.sample.key;
        assert_eq!(first.int(format!("COPY {key} {key} DB 1")), 1);
        original.assert_copy_in(&mut second);
        original.sample.write_more(&mut second);
        second.ok(("DEL", key));
        original.assert_copy_in(&mut first);
    }
}

/// The tests above rest on this.
#[test]
fn the_digest_tells_filters_apart() {
    let server = Server::start();
    let mut client = server.client();
    create_all(&mut client);
    let digests: HashSet<_> = SAMPLES.iter().map(|s| client.digest_of(s.key)).collect();
    assert_eq!(digests.len(), SAMPLES.len());

    for format in FORMATS {
        for create in [
            "BF.RESERVE k 0.01 1000",
            "BF.RESERVE k 0.01 2000000",
            "CF.RESERVE k 1000",
        ] {
            let [one, other] = ["one", "other"].map(|item| {
                client.ok("DEL k");
                client.ok(format!("{create} FORMAT {format}"));
                client.ok(format!("{}.ADD k {item}", &create[..2]));
                client.digest_of("k")
            });
            assert_ne!(one, other, "{create} FORMAT {format}");
        }
    }
}

#[test]
fn a_snapshot_without_filters_loads_without_the_module() {
    let server = Server::start();
    for line in [
        "BF.ADD bf x",
        "CF.ADD cf x",
        "DEL bf cf",
        "SET text v",
        "SAVE",
    ] {
        server.client().ok(line);
    }
    let bare = Setup::bare()
        .file("dump.rdb", server.read("dump.rdb"))
        .start();
    assert_eq!(bare.client().text("GET text"), "v");
}

#[test]
fn a_filter_of_very_many_layers_loads_again() {
    for_each_format(|server, format| {
        let mut client = server.client();
        client.ok("BF.RESERVE bf:k 0.0001 1 EXPANSION 1");
        let replies = client.call(("BF.MADD bf:k", items("item", 0..5000)));
        let replies = replies.into_sequence().unwrap();
        let is_answer = |reply: &&Value| matches!(reply, Value::Int(_));
        let taken = replies.iter().take_while(is_answer).count();
        // RedisBloom's format halves the rate at each layer, until a double can't hold it.
        assert!(taken >= if format == "native" { 5000 } else { 1000 });
        client.ok("SAVE");
        let digest = client.digest();
        server.restart();
        assert_eq!(server.client().digest(), digest);
        assert_holds(&mut server.client(), "bf:k", 0..taken);
    });
}
