//! Memory: its accounting, freeing and defragmenting, and requests or payloads that ask too much.

use fastrand::Rng;

use crate::rig::{Client, Server, Setup, build, items, sized, skip, wait_until};
use crate::samples::{DOUBLE_BYTES, SAMPLE_KEYS, add_to, create_samples};
use crate::support::filters::assert_refused;
use crate::support::mutator::damage;
use crate::support::payload::Payload;

/// Each takes about 40 MB, or will come to.
const LARGE: [&str; 5] = [
    "CMS.INITBYDIM large 2000000 5",
    "CMS.INITBYPROB large 0.000001 0.04",
    "TOPK.RESERVE large 10 1000000 5 0.9",
    "TOPK.RESERVE large 1000000",
    "TDIGEST.CREATE large COMPRESSION 400000",
];

fn module_bytes(client: &mut Client) -> u64 {
    client.info("bf_bytes")
}

/// Copies the key to `key:1` and on, up to `count`.
fn multiply(client: &mut Client, key: &str, count: usize) {
    const SCRIPT: &str =
        "for i = 1, ARGV[1] do redis.call('COPY', KEYS[1], KEYS[1] .. ':' .. i) end";
    client.ok(("EVAL", (SCRIPT, 1, key, count)));
}

#[test]
fn a_sketch_past_a_memory_limit_is_refused_and_evicts_nothing() {
    let evicting = Setup::ours()
        .option("maxmemory 20mb")
        .option("maxmemory-policy allkeys-lru");
    let capped = Setup::ours().args("bf-max-filter-bytes 20000000");
    for (setup, limit) in [(evicting, "maxmemory"), (capped, "bf-max-filter-bytes")] {
        let server = setup.start();
        let mut client = server.client();
        create_samples(&mut client, 0);
        for request in LARGE {
            assert_refused(&mut client, request, limit);
        }
        assert_refused(
            &mut client,
            "TDIGEST.MERGE tdigest:a 1 tdigest:a COMPRESSION 400000",
            limit,
        );
        assert_eq!(client.int("DBSIZE"), 3);
    }
}

#[test]
fn a_copy_past_maxmemory_is_refused() {
    let server = Setup::ours().option("maxmemory 70mb").start();
    let mut client = server.client();
    for request in &LARGE[..4] {
        client.ok(*request);
        assert_refused(&mut client, "COPY large copy", "failed to copy");
        client.ok("FLUSHALL SYNC");
    }
}

#[test]
fn a_sketch_past_the_machine_is_refused() {
    let server = Server::start();
    let mut client = server.client();
    for (request, words) in [
        ("CMS.INITBYDIM key 1000000000000 5", "Insufficient memory"),
        ("CMS.INITBYPROB key 1e-17 0.1", "Insufficient memory"),
        (
            "TOPK.RESERVE key 4294967295 4294967295 100 0.9",
            "Insufficient memory",
        ),
        (
            "TDIGEST.CREATE key COMPRESSION 1000000000000",
            "allocation failed",
        ),
    ] {
        assert_refused(&mut client, request, words);
    }
    if !build().since(7, 0) {
        // Redis 6.2 could not load the snapshot of a string of 4 GiB.
        assert_refused(
            &mut client,
            "CMS.INITBYDIM key 1073741824 1",
            "Insufficient memory",
        );
    }
    assert_eq!(client.int("DBSIZE"), 0);
}

#[test]
fn memory_usage_is_what_the_server_counts() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("CMS.INITBYDIM cms:a 500 3");
    client.ok("TOPK.RESERVE topk:a 100 100 3 0.9");
    client.ok("TDIGEST.CREATE tdigest:a");
    for key in SAMPLE_KEYS {
        (0..9).for_each(|variant| add_to(&mut client, key, variant));
        let (each, before): (f64, f64) = (
            client.query(("MEMORY USAGE", key)),
            client.info("used_memory"),
        );
        multiply(&mut client, key, 1000);
        let counted = (client.info::<f64>("used_memory") - before) / 1000.0;
        assert!(
            (each / counted - 1.0).abs() < 0.05,
            "{key}: {each}, not {counted}"
        );
    }
}

#[test]
fn a_large_sketch_is_freed_in_the_background() {
    let server = Server::start();
    let mut client = server.client();
    let empty = module_bytes(&mut client);
    for (freed, request) in (1..).zip(LARGE) {
        client.ok(request);
        if request.starts_with("TDIGEST") {
            client.ok(("TDIGEST.ADD large", Vec::from_iter(0..30_000)));
        }
        client.ok("UNLINK large");
        wait_until("it is freed", || {
            client.info::<u64>("lazyfreed_objects") == freed
        });
    }
    assert_eq!(module_bytes(&mut client), empty);
}

#[test]
fn active_defrag_moves_sketches_and_keeps_them_whole() {
    const COPIES: usize = 2500;
    let server = Server::start();
    let mut client = server.client();
    if client.show("CONFIG SET activedefrag yes") != "OK" {
        return skip("this server was built without active defragmentation");
    }
    client.ok("CONFIG SET activedefrag no");
    client.ok("CMS.INITBYDIM cms:a 250 3");
    client.ok("TOPK.RESERVE topk:a 20 100 3 0.9");
    client.ok((
        "TOPK.INCRBY topk:a",
        Vec::from_iter(items(&"long".repeat(40), 0..19).into_iter().zip(9..)),
    ));
    client.ok("TDIGEST.CREATE tdigest:a COMPRESSION 30");
    let mut keys = Vec::new();
    for key in SAMPLE_KEYS {
        (0..2).for_each(|variant| add_to(&mut client, key, variant));
        multiply(&mut client, key, COPIES);
        keys.extend(items(key, 1..1 + COPIES));
    }
    Rng::with_seed(1).shuffle(&mut keys);
    let (kept, deleted) = keys.split_at(keys.len() / 4);
    client.ok(("DEL", deleted));
    let digest = client.digest();

    let mut wasted = || client.info::<u64>("allocator_frag_bytes");
    wait_until("the server sees the holes", || wasted() > 14 << 20);
    for setting in [
        "active-defrag-ignore-bytes 1",
        "active-defrag-threshold-lower 1",
        "active-defrag-cycle-max 75",
        "active-defrag-cycle-min 65",
        "activedefrag yes",
    ] {
        server.client().ok(format!("CONFIG SET {setting}"));
    }
    wait_until("the holes are filled", || wasted() < 5 << 20);
    assert_eq!(client.digest(), digest);
    kept[..100]
        .iter()
        .for_each(|key| add_to(&mut client, key, 5));
}

#[test]
fn a_payload_with_a_huge_compression_or_a_later_version_is_refused_with_its_reason() {
    let server = Setup::ours().option("rdbcompression no").start();
    let mut client = server.client();
    create_samples(&mut client, 0);
    let huge = Payload::parse(&client.bytes("DUMP tdigest:a")).encode(|fields| {
        fields[1..DOUBLE_BYTES].copy_from_slice(&1e12f64.to_le_bytes());
        fields[3 * DOUBLE_BYTES + 2..][..8].copy_from_slice(&6_000_000_000_010u64.to_be_bytes());
    });
    assert_refused(&mut client, ("RESTORE key 0", huge), "Bad data format");
    assert!(
        server
            .log()
            .contains("cannot load a t-digest: not enough memory")
    );

    let mut later = client.bytes("DUMP cms:a");
    later[9] += 1;
    let later = Payload::parse(&later).encode(|_| ());
    assert_refused(&mut client, ("RESTORE key 0", later), "Bad data format");
    assert!(
        server
            .log()
            .contains("count-min sketch: it has an encoding version from a later")
    );
}

#[test]
fn damaged_payloads_get_an_error_or_work_and_leak_nothing() {
    let server = Setup::ours().option("rdbcompression no").start();
    let (mut client, mut rng) = (server.client(), Rng::with_seed(1));
    create_samples(&mut client, 0);
    let before = module_bytes(&mut client);
    for key in SAMPLE_KEYS {
        let (whole, name) = (
            Payload::parse(&client.bytes(("DUMP", key))),
            format!("{key}:damaged"),
        );
        let (trials, mut accepted) = (sized(700, 30_000), 0);
        for _ in 0..trials {
            let mut payload = whole.clone();
            payload.damage(&mut rng);
            let payload = payload.encode(|fields| {
                // The server itself allocates the length that a string declares, so spare those.
                if key.starts_with("tdigest") && rng.bool() {
                    damage(&mut rng, fields);
                }
            });
            if client.show(("RESTORE", (&name, 0, payload))) == "OK" {
                accepted += 1;
                add_to(&mut client, &name, 3);
                let saved = client.bytes(("DUMP", &name));
                client.ok(("RESTORE", (&name, 0, saved, "REPLACE")));
                client.ok(("DEL", &name));
            }
        }
        assert!((1..trials).contains(&accepted), "{key}: {accepted}");
    }
    assert_eq!(module_bytes(&mut client), before);
}
