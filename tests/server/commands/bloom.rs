//! Plain Bloom filters at the extremes: tiny, overfilled, and grown a thousandfold.

use crate::rig::{Client, Server};
use crate::support::filters::{add, assert_rate, packed};
use crate::support::servers::for_each_format;

/// How many of `count` items that no test adds are found.
fn false_positives(client: &mut Client, key: &str, count: u32) -> usize {
    let absent: Vec<u8> = (0..u64::from(count)).flat_map(u64::to_be_bytes).collect();
    client.query((format!("BF.BULKEXISTS {key} REPLY COUNT WIDTH 8"), absent))
}

#[test]
fn a_tiny_filter_with_a_huge_rate_takes_an_item() {
    for_each_format(|server, _| {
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
    for_each_format(|server, _| {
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
    assert_rate(
        "grown",
        false_positives(&mut client, "k", 500_000),
        500_000,
        0.01,
    );
}

#[test]
fn a_small_filter_keeps_a_low_rate() {
    const PROBES: u32 = 4_000_000;
    let server = Server::start();
    let mut client = server.client();
    client.ok("BF.RESERVE bf:k 0.000001 10");
    add(&mut client, "bf:k", 0..70);
    let found = false_positives(&mut client, "bf:k", PROBES);
    assert_rate("small", found, PROBES as usize, 1e-6);
}
