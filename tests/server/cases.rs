//! Inputs that broke other Bloom filter servers. Each test is named for the right answer.

use redis::Value;

use crate::kinds::{CLASSIC, CLASSIC_CUCKOO, CUCKOO, KINDS, PLAIN, packed};
use crate::link::Link;
use crate::rig::{Client, Server, Setup, items, skip};
use crate::samples::{add, assert_holds, assert_still_loading, found};

/// Runs `test` on a server of each default format, and checks that another key is untouched.
fn in_both_formats(test: impl Fn(&mut Server, &str)) {
    for format in ["native", "redisbloom"] {
        println!("in the {format} format");
        let mut server = Setup::ours().args(&format!("bf-format {format}")).start();
        server.client().ok("SET bystander here");
        test(&mut server, format);
        assert_eq!(server.client().text("GET bystander"), "here");
    }
}

/// Asserts that the false positives of `probes` lookups are at most `rate`, within four standard
/// errors.
#[track_caller]
fn assert_rate(false_positives: usize, probes: usize, rate: f64) {
    let expected = rate * probes as f64;
    let most = expected + 4.0 * expected.sqrt();
    assert!(false_positives as f64 <= most, "{false_positives} > {most}");
}

/// How many of `count` items that no test adds are found.
fn false_positives(client: &mut Client, key: &str, count: u32) -> usize {
    let absent: Vec<u8> = (0..u64::from(count)).flat_map(u64::to_be_bytes).collect();
    client.query((format!("BF.BULKEXISTS {key} REPLY COUNT WIDTH 8"), absent))
}

#[test]
fn a_layer_of_more_than_2_to_the_32_bits_is_used_to_its_end() {
    const FIRST_2_TO_THE_32_BITS: i64 = 1 << 29;
    /// A native chunk has this many bytes that are not the array's.
    const FRAME_BYTES: (usize, usize) = (16, 8);
    in_both_formats(|server, format| {
        let mut client = server.client();
        client.ok("BF.RESERVE bf:k 0.01 480000000 NONSCALING");
        assert_eq!(client.ints("BF.MADD bf:k a b"), [1, 1]);
        assert_eq!(client.ints("BF.MEXISTS bf:k a b c"), [1, 1, 0]);
        // About 70 places either way.
        let native = format == "native";
        let (added, (head, tail)) = match native {
            true => (70, FRAME_BYTES),
            false => (10, (0, 0)),
        };
        add(&mut client, "bf:k", 0..added);
        assert_holds(&mut client, "bf:k", 0..added);

        client.ok("BF.SCANDUMP bf:k 0");
        for start in [0, FIRST_2_TO_THE_32_BITS] {
            let mut iterator = start + 1;
            loop {
                let (next, data): (i64, Vec<u8>) = client.query(("BF.SCANDUMP bf:k", iterator));
                let nearby = next != 0 && next - start < FIRST_2_TO_THE_32_BITS / 4;
                assert!(nearby, "no bit is set soon after byte {start}");
                if data[head..data.len() - tail].iter().any(|&byte| byte != 0) {
                    break;
                }
                iterator = next;
            }
        }
    });
}

/// The pages are not touched, so this takes only address space.
#[test]
fn a_capacity_of_five_billion_is_reserved() {
    in_both_formats(|server, _| {
        let mut client = server.client();
        match client.show("BF.RESERVE k 0.01 5000000000") {
            reply if reply.ends_with("machine or container") => skip(&reply),
            reply => {
                assert_eq!(reply, "OK");
                assert_eq!(client.ints("BF.INFO k CAPACITY"), [5_000_000_000]);
                assert_eq!(client.ints("BF.MADD k a b a"), [1, 1, 0]);
            }
        }
    });
}

#[test]
fn an_absurd_capacity_is_an_error_and_leaves_no_key() {
    let server = Server::start();
    let mut client = server.client();
    for kind in KINDS {
        for capacity in [1_000_000_000_000_000_000, i64::MAX as u64, u64::MAX] {
            let insert = kind.insert(&format!("CAPACITY {capacity}")) + " a";
            for line in [kind.reserve(capacity), insert] {
                let error = client.error(&line);
                assert!(error.to_lowercase().contains("capacity"), "{line}: {error}");
            }
        }
    }
    assert_eq!(client.int("DBSIZE"), 0);
}

#[test]
fn a_tiny_filter_with_a_huge_rate_takes_an_item() {
    in_both_formats(|server, _| {
        let mut client = server.client();
        for (key, size) in ["0.99 3", "0.99 1", "0.999999 2"].iter().enumerate() {
            client.ok(format!("BF.RESERVE {key} {size} NONSCALING"));
            assert_eq!(client.int(format!("BF.ADD {key} a")), 1);
            assert_eq!(client.int(format!("BF.EXISTS {key} a")), 1);
        }
    });
}

#[test]
fn a_batch_that_overfills_has_a_whole_reply() {
    in_both_formats(|server, _| {
        let mut raw = server.raw(2);
        assert_eq!(
            raw.call("BF.INSERT k CAPACITY 3 NONSCALING ITEMS a b c d e"),
            b"*4\r\n:1\r\n:1\r\n:1\r\n-ERR non scaling filter is full\r\n"
        );
        assert_eq!(raw.call("ECHO next"), b"$4\r\nnext\r\n");
    });
}

#[test]
fn a_thousandfold_growth_keeps_the_rate() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("BF.RESERVE k 0.01 1000");
    client.ok(("BF.BULKADD k REPLY COUNT WIDTH 4", packed(1_000_000)));
    assert_rate(false_positives(&mut client, "k", 500_000), 500_000, 0.01);
}

#[test]
fn a_filter_of_very_many_layers_loads_again() {
    in_both_formats(|server, format| {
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

#[test]
fn an_aof_rewrite_without_the_preamble_keeps_every_item() {
    let setup = Setup::ours().option("appendonly yes");
    let mut server = setup.option("aof-use-rdb-preamble no").start();
    let mut client = server.client();
    for kind in KINDS {
        kind.create(&mut client, 1000, 900);
    }
    client.rewrite_aof();
    server.restart();
    for kind in KINDS {
        assert_holds(&mut server.client(), kind.key, 0..900);
    }
}

#[test]
fn loaded_chunks_reach_the_replica() {
    let mut link = Link::start(&Setup::ours());
    for kind in KINDS {
        kind.create(&mut link.client, 1000, 900);
        let chunks = link.client.scan_dump(&kind.family(), kind.key);
        let copy = kind.at("copy").key;
        link.client.load_chunks(&kind.family(), copy, &chunks);
        link.assert_in_step();
        assert_holds(&mut link.replica.client(), copy, 0..900);
    }
}

#[test]
fn a_lone_header_is_saved_copied_and_finished() {
    let mut server = Server::start();
    let mut client = server.client();
    let dumps = KINDS.map(|kind| {
        kind.at("source").create(&mut client, 1000, 900);
        let chunks = client.scan_dump(&kind.family(), kind.at("source").key);
        client.load_chunks(&kind.family(), kind.key, &chunks[..1]);
        chunks
    });
    client.ok("SAVE");
    server.restart();
    let mut client = server.client();
    for (kind, chunks) in KINDS.into_iter().zip(dumps) {
        assert_eq!(client.int(("COPY", (kind.key, kind.at("copy").key))), 1);
        for key in [kind.key, kind.at("copy").key] {
            assert_still_loading(&mut client, key);
            client.load_chunks(&kind.family(), key, &chunks[1..]);
            assert_holds(&mut client, key, 0..900);
        }
    }
}

#[test]
fn an_overfilled_filter_has_an_identical_replica() {
    let mut link = Link::start(&Setup::ours());
    for kind in [PLAIN, CLASSIC] {
        link.client.ok(kind.reserve(300) + " NONSCALING");
        let reply = link
            .client
            .show((kind.line("MADD", ""), items("item", 0..400)));
        assert!(reply.ends_with("-ERR non scaling filter is full]"));
    }
    link.assert_in_step();
}

/// `payload` with its only `old` replaced.
fn patched(payload: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let places: Vec<_> = memchr::memmem::find_iter(payload, old).collect();
    let [at] = places[..] else {
        panic!("{old:x?} is at {places:?} in {payload:x?}");
    };
    [&payload[..at], new, &payload[at + old.len()..]].concat()
}

/// A `DUMP` payload's version and checksum.
const TRAILER_BYTES: usize = 10;

#[test]
fn a_damaged_restore_is_an_error_and_leaves_nothing() {
    let server = Setup::ours().option("rdbcompression no").start();
    let mut client = server.client();
    client.ok("DEBUG SET-SKIP-CHECKSUM-VALIDATION 1");
    let whole = KINDS.map(|kind| {
        kind.create(&mut client, 300, 280);
        client.bytes(("DUMP", kind.key))
    });
    let [plain, _, _, classic, cuckoo, classic_cuckoo] = &whole;
    let rate = |rate: f64| rate.to_le_bytes();
    let mut damaged = Vec::new();

    // A huge layer count. In a native description the first capacity or bit count follows it; in
    // RedisBloom's fields, each has the tag 2.
    let capacity = 300u64.to_le_bytes();
    let with_count = |count: u16| [&[0; 8][..], &count.to_le_bytes(), &capacity].concat();
    damaged.push(patched(plain, &with_count(1), &with_count(u16::MAX)));
    let huge = b"\x81\x7f\xff\xff\xff\xff\xff\xff\xff";
    for (payload, before, after) in [
        (classic, &b""[..], &b"\x02\x05\x02\x02"[..]),
        (classic_cuckoo, &classic_cuckoo[1..10], b""),
    ] {
        let layers = (1..=4).map(|count| [before, &[2, count], after].concat());
        let mut layers = layers.filter(|old| memchr::memmem::find(payload, old).is_some());
        let new = [before, b"\x02", huge, after].concat();
        damaged.push(patched(payload, &layers.next().unwrap(), &new));
    }
    for bad in [0.0, -0.01, 1.0, f64::NAN, f64::INFINITY] {
        for (payload, good) in [(plain, 0.01), (cuckoo, 0.01), (classic, 0.005)] {
            damaged.push(patched(payload, &rate(good), &rate(bad)));
        }
    }
    for payload in &whole {
        // A short array: the last string, with tag 5 and a 14-bit length, loses 8 bytes.
        let body = payload.len() - TRAILER_BYTES;
        let length = |at: usize| u16::from_be_bytes([payload[at + 1], payload[at + 2]]) ^ 0x4000;
        let end = |at: usize| at + 3 + usize::from(length(at));
        let at = (0..body - 3).find(|&at| payload[at] == 5 && (body - 4..body).contains(&end(at)));
        let at = at.expect("a last string");
        let shorter = ((length(at) - 8) | 0x4000).to_be_bytes();
        damaged.push([&payload[..=at], &shorter, &payload[at + 11..]].concat());
        // Cut short, anywhere after the type's name.
        let cuts = (11..body - 1).step_by(5);
        damaged.extend(cuts.map(|cut| [&payload[..cut], &payload[body..]].concat()));
    }

    let held: [u64; 2] = ["bf_bytes", "bf_filters"].map(|field| client.info(field));
    for payload in &damaged {
        let error = client.error(("RESTORE k 0", payload));
        assert_eq!(error, "ERR Bad data format", "{payload:x?}");
    }
    assert_eq!(client.int("EXISTS k"), 0);
    assert_eq!(
        ["bf_bytes", "bf_filters"].map(|f| client.info::<u64>(f)),
        held
    );
    for payload in &whole {
        client.ok(("RESTORE k 0", (payload, "REPLACE")));
    }
}

#[test]
fn a_key_named_like_an_option_is_an_ordinary_filter() {
    in_both_formats(|server, _| {
        let mut client = server.client();
        for key in ["nonscaling", "expansion", "counting", "window", "ttl"] {
            client.ok(format!("BF.RESERVE {key} 0.01 10"));
            client.ints((format!("BF.MADD {key}"), items("item", 0..50)));
            assert_eq!(client.ints(format!("BF.INFO {key} EXPANSION")), [2]);
            assert_eq!(client.ints(format!("BF.INFO {key} CAPACITY")), [70]);
        }
        for key in ["bucketsize", "maxiterations"] {
            client.ok(format!("CF.RESERVE {key} 77"));
            assert!(!client.text(("CF.DEBUG", key)).contains(":77 "));
        }
    });
}

#[test]
fn a_misspelt_option_is_named_in_the_error() {
    in_both_formats(|server, _| {
        let mut client = server.client();
        for (line, word) in [
            ("BF.RESERVE k 0.01 10 NONSCALNG", "NONSCALNG"),
            ("BF.RESERVE k 0.01 10 EXPANSON 2", "EXPANSON"),
            ("CF.RESERVE k 10 BUCKETSZE 2", "BUCKETSZE"),
        ] {
            assert_eq!(client.error(line), format!("ERR unknown option '{word}'"));
        }
        assert_eq!(client.int("EXISTS k"), 0);
    });
}

#[test]
fn a_small_filter_keeps_a_low_rate() {
    const PROBES: u32 = 4_000_000;
    let server = Server::start();
    let mut client = server.client();
    client.ok("BF.RESERVE bf:k 0.000001 10");
    add(&mut client, "bf:k", 0..70);
    let found = false_positives(&mut client, "bf:k", PROBES);
    assert_rate(found, PROBES as usize, 1e-6);
}

#[test]
fn a_reservation_past_maxmemory_evicts_nothing() {
    in_both_formats(|server, _| {
        let mut client = server.client();
        client.ok("CONFIG SET maxmemory 50mb");
        client.ok("CONFIG SET maxmemory-policy allkeys-lru");
        for line in ["BF.RESERVE k 0.001 1000000000", "CF.RESERVE k 1000000000"] {
            assert!(client.error(line).contains("maxmemory"));
        }
        assert_eq!(client.int("EXISTS k"), 0);
        assert_eq!(client.info::<u64>("evicted_keys"), 0);
    });
}

#[test]
fn an_overfilled_cuckoo_filter_keeps_its_items() {
    in_both_formats(|server, _| {
        let mut client = server.client();
        client.ok("CF.RESERVE cf:k 4 EXPANSION 0");
        let mut taken = Vec::new();
        for n in 0..100 {
            match &*client.show(format!("CF.ADD cf:k item:{n}")) {
                "1" => taken.push(n),
                reply => assert_eq!(reply, "-Filter is full"),
            }
        }
        assert!((2..50).contains(&taken.len()), "{taken:?}");
        let found = found(&mut client, "cf:k", "item", 0..100);
        assert!(taken.iter().all(|n| found.contains(n)));
    });
}

#[test]
fn one_item_added_many_times_makes_no_cuckoo_layer() {
    let server = Server::start();
    let mut client = server.client();
    client.ok(CUCKOO.reserve(16384) + " EXPANSION 2");
    let replies = client.ints((CUCKOO.insert(""), vec!["same"; 1000]));
    assert_eq!(replies, [1; 1000]);
    assert_eq!(client.int(CUCKOO.line("COUNT", "same")), 1000);
    assert_eq!(CUCKOO.layers(&mut client), 1);
}

#[test]
fn deletes_from_a_grown_cuckoo_filter_lose_no_other_item() {
    const ITEMS: usize = 1000;
    let server = Server::start();
    let mut client = server.client();
    for (kind, expansion) in [(CUCKOO, 1), (CUCKOO, 2), (CLASSIC_CUCKOO, 1)] {
        client.ok(kind.reserve(64) + &format!(" EXPANSION {expansion}"));
        add(&mut client, kind.key, 0..ITEMS);
        assert!(kind.layers(&mut client) >= 4);
        for n in 0..ITEMS {
            assert_eq!(client.int(kind.line("DEL", &format!("item:{n}"))), 1);
            if n % 20 == 0 {
                assert_holds(&mut client, kind.key, n + 1..ITEMS);
            }
        }
        client.ok(("DEL", kind.key));
    }
}

#[test]
fn a_default_cuckoo_filter_keeps_its_rate_as_it_grows() {
    let server = Server::start();
    let mut client = server.client();
    add(&mut client, "cf:k", 0..30_000);
    let found = found(&mut client, "cf:k", "absent", 0..50_000);
    assert_rate(found.len(), 50_000, 0.01);
}
