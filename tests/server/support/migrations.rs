//! The data and the writes that the migration tests use, both with a running RedisBloom and with
//! its recordings.

use crate::rig::{Client, Server, Setup, items};
use crate::support::filters::add;
use crate::support::fixtures::read_fixture;
use crate::support::samples::SAMPLES;
use crate::support::workload::write_randomly;

/// The versions of RedisBloom whose Bloom filters have an older encoding.
pub const EARLY_VERSIONS: [&str; 2] = ["1.0", "2.0"];

pub const LARGE_KEYS: [&str; 2] = ["bf:large", "cf:large"];

/// A server that has loaded the Bloom filters of an early RedisBloom.
pub fn with_early_filters(version: &str) -> Server {
    let rdb = read_fixture(&format!("redisbloom/redisbloom-{version}-bf.rdb"));
    Setup::ours().file("dump.rdb", rdb).start()
}

/// Makes the filters of [`LARGE_KEYS`], with 1,000 items and a layer too large for one chunk.
pub fn add_large_filters(client: &mut Client) {
    client.ok("BF.RESERVE bf:large 0.01 13000000");
    client.ok("CF.RESERVE cf:large 20000000");
    for key in LARGE_KEYS {
        add(client, key, 0..1000);
    }
}

/// Loads half of a filter's chunks, and calls `sync`. That must start a sync, and then call its
/// argument, which finishes the load and makes a second one with adds between its chunks.
pub fn sync_during_a_chunked_load<T>(primary: &Server, sync: impl FnOnce(&dyn Fn()) -> T) -> T {
    let mut client = primary.client();
    add(&mut client, "bf:whole", 0..1000);
    let chunks = client.scan_dump("BF", "bf:whole");
    client.load_chunks("BF", "bf:before", &chunks[..2]);
    sync(&|| {
        let mut client = primary.client();
        client.load_chunks("BF", "bf:before", &chunks[2..]);
        client.load_chunks("BF", "bf:after", &chunks[..2]);
        add(&mut client, "bf:after", 1000..1100);
        client.load_chunks("BF", "bf:after", &chunks[2..]);
    })
}

/// Writes to filters in RedisBloom's format with the commands and options that it lacks, and then
/// with random ones that it has.
pub fn own_commands(primary: &Server) {
    let mut client = primary.client();
    for sample in SAMPLES.iter().filter(|sample| !sample.is_native()) {
        let missing = sample.create(&mut client);
        client.load_chunks(&sample.data_type(), sample.key, &missing);
    }
    let lines = items("item", 0..500).join("\r\n");
    client.ok(("BF.BULKADD bf:lines CAPACITY 50 TTL 1000 LINES", &lines));
    client.ok("BF.BULKADD bf:width REPLY COUNT WIDTH 2 aabbccaadd");
    for (line, data) in [
        (
            "BF.BULKADD bf:refused CAPACITY 20 NONSCALING LINES",
            vec![lines],
        ),
        (
            "BF.INSERT bf:full CAP 20 NONSCALING ITEMS",
            items("item", 0..50),
        ),
    ] {
        let reply = client.show((line, data));
        assert!(
            reply.ends_with("-ERR non scaling filter is full]"),
            "{reply}"
        );
    }
    for line in [
        "BF.RESERVE bf:union 0.01 1000 TTL 1000",
        "BF.ADD bf:union own",
        "BF.MERGE bf:union bf:rb-merged",
        "BF.INSERT bf:emptied TTL 1000 CAPACITY 2 ITEMS a b c d e",
        "BF.CLEAR bf:emptied",
        "BF.RESERVE bf:nonscaling 0.01 10 FORMAT redisbloom",
        "CF.INSERT cf:inserted FORMAT redisbloom ITEMS a b a",
        "CF.COMPACT cf:rb-grown",
    ] {
        client.ok(line);
    }
    write_randomly(primary, 1);
}
