//! A small filter starts as a list of hashes (`BF.STATS` calls it sparse) and later becomes a bit
//! array. Its replies are the same, but it takes less memory and has fewer false positives.

use crate::rig::{Client, Server, items};
use crate::support::filters::{absent_items, assert_rate, count_ones, fields, stat};
use crate::support::replicas::ReplicatedPair;

fn is_sparse(client: &mut Client, key: &str) -> bool {
    stat::<u8>(client, key, "sparse") == 1
}

#[test]
fn replies_are_those_of_a_filter_that_was_never_sparse() {
    let server = Server::start();
    let mut client = server.client();
    for options in [
        "1",
        "5",
        "5 NONSCALING",
        "127 NONSCALING",
        "200 EXPANSION 3",
    ] {
        client.ok("FLUSHALL");
        client.ok(format!("BF.RESERVE list 1e-7 {options}"));
        client.ok(format!("BF.RESERVE bits 1e-7 {options} FORMAT redisbloom"));
        assert!(is_sparse(&mut client, "list") && !is_sparse(&mut client, "bits"));
        // The redisbloom format misses its rate in tiny layers, so stay within two.
        let capacity: usize = stat(&mut client, "list", "capacity");
        for n in 0..capacity + 2 {
            for command in [
                format!("BF.EXISTS KEY item:{n}"),
                format!("BF.MADD KEY item:0 item:{n} item:{n}"),
                format!("BF.QUERY KEY item:0 item:{n}"),
                "BF.CARD KEY".into(),
                "BF.INFO KEY CAPACITY".into(),
                "BF.INFO KEY FILTERS".into(),
                "BF.INFO KEY EXPANSION".into(),
                "TYPE KEY".into(),
            ] {
                let [list, bits] = ["list", "bits"].map(|k| client.show(command.replace("KEY", k)));
                assert_eq!(list, bits, "{command} with {options}");
            }
        }
    }
}

#[test]
fn a_list_takes_less_memory_and_has_fewer_false_positives() {
    let server = Server::start();
    let mut client = server.client();
    for (rate, capacity) in [(0.01, 100), (0.001, 1000), (0.01, 100_000)] {
        client.ok("FLUSHALL");
        client.ok(format!("BF.RESERVE key {rate} {capacity}"));
        let all = items("item", 0..capacity);
        client.ok(("BF.MADD key", &all[..12]));
        assert!(is_sparse(&mut client, "key"));
        let (list, list_bytes) = (
            fields(&mut client, "BF.STATS key"),
            client.int("MEMORY USAGE key"),
        );
        let hits = count_ones(&mut client, "BF.QUERY key", absent_items(20_000));
        assert_rate("a list", hits, 20_000, rate / 100.0);

        client.ok(("BF.MADD key", &all));
        assert!(!is_sparse(&mut client, "key"));
        assert_eq!(count_ones(&mut client, "BF.QUERY key", &all), capacity);
        assert!(client.int("MEMORY USAGE key") > list_bytes * 3 / 2);
        let dense = fields(&mut client, "BF.STATS key");
        for name in ["format", "kind", "error_rate", "capacity", "layers"] {
            assert_eq!(list[name], dense[name], "{name}");
        }
    }
}

#[test]
fn a_list_becomes_the_same_bit_array_whatever_the_size_of_the_batches() {
    let mut servers = ReplicatedPair::start();
    let mut client = servers.primary.client();
    for count in [1, 70, 71, 72, 73, 74, 75, 76, 99, 100, 101, 400] {
        let all = items("item", 0..count);
        let batches = [1, 7, 64, 400];
        for batch in batches {
            let key = format!("{count}:{batch}");
            let add = |part| count_ones(&mut client, &format!("BF.MADD {key}"), part);
            let new: usize = all.chunks(batch).map(add).sum();
            assert_eq!(client.int(("BF.CARD", &key)), new as i64);
            assert_eq!(
                count_ones(&mut client, &format!("BF.QUERY {key}"), &all),
                count
            );
        }
        let digests = batches.map(|batch| client.digest_of(&format!("{count}:{batch}")));
        assert!(
            digests.iter().all(|digest| *digest == digests[0]),
            "{count}"
        );
    }
    assert!(is_sparse(&mut client, "1:1") && !is_sparse(&mut client, "99:1"));
    servers.assert_copies_agree();
}
