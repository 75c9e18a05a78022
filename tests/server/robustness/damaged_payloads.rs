//! `RESTORE` refuses a payload with a false count of layers, an impossible error rate or a short
//! array.

use crate::rig::Setup;
use crate::support::kinds::KINDS;
use crate::support::payload::TRAILER_BYTES;

/// `payload` with its only `old` replaced.
fn patched(payload: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let places: Vec<_> = memchr::memmem::find_iter(payload, old).collect();
    let [at] = places[..] else {
        panic!("{old:x?} is at {places:?} in {payload:x?}");
    };
    [&payload[..at], new, &payload[at + old.len()..]].concat()
}

#[test]
fn a_damaged_restore_is_an_error_and_leaves_nothing() {
    let server = Setup::ours().option("rdbcompression no").start();
    let mut client = server.client();
    client.ok("DEBUG SET-SKIP-CHECKSUM-VALIDATION 1");
    let whole = KINDS.map(|kind| {
        kind.create(&mut client, 300, 280);
        client.bytes(("DUMP", kind.key))
    });
    let [plain, _, _, redisbloom, cuckoo, redisbloom_cuckoo] = &whole;
    let rate = |rate: f64| rate.to_le_bytes();
    let mut damaged = Vec::new();

    // A huge layer count. In a native description the first capacity or bit count follows it; in
    // RedisBloom's fields, each has the tag 2.
    let capacity = 300u64.to_le_bytes();
    let with_count = |count: u16| [&[0; 8][..], &count.to_le_bytes(), &capacity].concat();
    damaged.push(patched(plain, &with_count(1), &with_count(u16::MAX)));
    let huge = b"\x81\x7f\xff\xff\xff\xff\xff\xff\xff";
    for (payload, before, after) in [
        (redisbloom, &b""[..], &b"\x02\x05\x02\x02"[..]),
        (redisbloom_cuckoo, &redisbloom_cuckoo[1..10], b""),
    ] {
        let layers = (1..=4).map(|count| [before, &[2, count], after].concat());
        let mut layers = layers.filter(|old| memchr::memmem::find(payload, old).is_some());
        let new = [before, b"\x02", huge, after].concat();
        damaged.push(patched(payload, &layers.next().unwrap(), &new));
    }
    for bad in [0.0, -0.01, 1.0, f64::NAN, f64::INFINITY] {
        for (payload, good) in [(plain, 0.01), (cuckoo, 0.01), (redisbloom, 0.005)] {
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
        // Cut short, anywhere after the type's name. The trailer's version can stand in for the
        // last two bytes.
        let cuts = (11..body - 2).step_by(5);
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
