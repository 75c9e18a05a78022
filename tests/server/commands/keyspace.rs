//! Filters are ordinary values: the server's generic commands work on them.

use redis::Value;

use crate::rig::{encode, items, wait_until};
use crate::support::filters::{add, assert_holds};
use crate::support::servers::for_each_type_and_format;

#[test]
fn del_unlink_and_overwriting_remove_a_filter() {
    for_each_type_and_format(|_, client, data_type, key| {
        for line in ["DEL #", "UNLINK #", "FLUSHALL ASYNC", "SET # text"] {
            add(client, key, 0..2000);
            client.ok(line.replace('#', key));
            assert_eq!(client.int(format!("{data_type}.EXISTS {key} item:0")), 0);
            assert!(!client.text(("TYPE", key)).starts_with("MB"), "{line}");
        }
    });
}

#[test]
fn a_filter_keeps_its_ttl_as_it_grows_and_then_expires() {
    for_each_type_and_format(|_, client, data_type, key| {
        add(client, key, 0..1);
        assert_eq!(client.int(format!("EXPIRE {key} 1000")), 1);
        for start in (0..5000).step_by(50) {
            add(client, key, start..start + 50);
        }
        assert!((1..=1000).contains(&client.int(("TTL", key))));
        client.ok(format!("PEXPIRE {key} 1"));
        let lookup = format!("{data_type}.EXISTS {key} item:0");
        wait_until("the filter expires", || client.int(&lookup) == 0);
        assert_eq!(client.int("DBSIZE"), 0);
    });
}

#[test]
fn rename_move_and_swapdb_carry_a_filter() {
    for_each_type_and_format(|_, client, _, key| {
        let renamed = format!("{key}:renamed");
        add(client, key, 0..2000);
        client.ok(format!("RENAME {key} {renamed}"));
        assert_holds(client, &renamed, 0..2000);
        assert_eq!(client.int(format!("MOVE {renamed} 1")), 1);
        assert_eq!(client.int("DBSIZE"), 0);
        client.ok("SWAPDB 0 1");
        assert_holds(client, &renamed, 0..2000);
    });
}

#[test]
fn type_and_scan_give_redisblooms_type_names() {
    for_each_type_and_format(|_, client, data_type, key| {
        let name = if data_type == "BF" {
            "MBbloom--"
        } else {
            "MBbloomCF"
        };
        add(client, key, 0..1);
        client.ok("SET text v");
        assert_eq!(client.text(("TYPE", key)), name);
        let scan = client.show(format!("SCAN 0 COUNT 100 TYPE {name}"));
        assert_eq!(scan, format!("[0, [{key}]]"));
        assert!(client.error(("GET", key)).starts_with("WRONGTYPE"));
    });
}

#[test]
fn bloom_commands_refuse_a_cuckoo_filter_and_the_reverse() {
    for_each_type_and_format(|_, client, data_type, key| {
        add(client, key, 0..10);
        let other = if data_type == "BF" { "CF" } else { "BF" };
        for line in ["ADD # x", "INSERT # ITEMS x", "INFO #", "SCANDUMP # 0"] {
            let error = client.error(format!("{other}.{}", line.replace('#', key)));
            assert!(error.starts_with("WRONGTYPE"), "{line}: {error}");
        }
        assert_eq!(client.int(format!("{other}.EXISTS {key} item:0")), 0);
    });
}

#[test]
fn memory_usage_follows_growth() {
    for_each_type_and_format(|_, client, _, key| {
        add(client, key, 0..1);
        assert!(client.int(("MEMORY USAGE", key)) < 4000);
        add(client, key, 1..20_000);
        // No filter holds an item at 1% in under 6.6 bits.
        assert!((16_500..200_000).contains(&client.int(("MEMORY USAGE", key))));
    });
}

#[test]
fn filters_are_evicted() {
    for_each_type_and_format(|_, client, data_type, key| {
        let keys = items(key, 0..100);
        for key in &keys {
            client.ok(format!("{data_type}.INSERT {key} CAPACITY 1000000 ITEMS x"));
        }
        client.ok("CONFIG SET maxmemory-policy allkeys-lru");
        // A server that frees in the background can evict more than it has to.
        client.ok("CONFIG SET lazyfree-lazy-eviction no");
        let limit = client.info::<u64>("used_memory") / 2;
        client.ok(("CONFIG SET maxmemory", limit));
        wait_until("memory is under the limit", || {
            client.info::<u64>("used_memory") <= limit + (1 << 20)
        });
        let evicted = client.info::<u64>("evicted_keys");
        assert!((40..100).contains(&evicted), "{evicted} evicted");
    });
}

#[test]
fn commands_run_in_a_transaction() {
    for_each_type_and_format(|_, client, data_type, key| {
        client.ok("MULTI");
        for line in [
            "EXISTS # x",
            "ADD # x",
            "MEXISTS # x y",
            "INSERT # ITEMS y z",
        ] {
            client.ok(format!("{data_type}.{}", line.replace('#', key)));
        }
        assert_eq!(client.show("EXEC"), "[0, 1, [1, 0], [1, 1]]");
    });
}

#[test]
fn watch_sees_writes_and_not_reads() {
    for_each_type_and_format(|server, client, data_type, key| {
        for (line, aborts) in [
            ("ADD # created", true),
            ("ADD # x", true),
            ("INSERT # ITEMS y z", true),
            ("EXISTS # x", false),
            ("INFO #", false),
            ("SCANDUMP # 0", false),
        ] {
            client.ok(("WATCH", key));
            server
                .client()
                .ok(format!("{data_type}.{}", line.replace('#', key)));
            client.ok("MULTI");
            assert_eq!(client.call("EXEC") == Value::Nil, aborts, "{line}");
        }
    });
}

#[test]
fn a_write_invalidates_client_side_caches() {
    for_each_type_and_format(|server, client, data_type, key| {
        add(client, key, 0..1);
        let mut cache = server.raw(3);
        cache.call("CLIENT TRACKING ON");
        cache.call(format!("{data_type}.EXISTS {key} item:1"));
        add(client, key, 1..2);
        cache.send(&encode("PING"));
        assert!(cache.reply().starts_with(b">2\r\n$10\r\ninvalidate"));
    });
}

#[test]
fn commands_run_in_lua() {
    for_each_type_and_format(|_, client, data_type, key| {
        let script = format!(
            "local added = redis.call('{data_type}.ADD', KEYS[1], 'x')
             local refused = redis.pcall('{data_type}.INFO', 'missing')
             return {{added, redis.call('{data_type}.MEXISTS', KEYS[1], 'x', 'y'), refused.err}}"
        );
        let reply = client.show(("EVAL", (script, 1, key)));
        assert_eq!(reply, "[1, [1, 0], ERR not found]");
    });
}

#[test]
fn keys_and_items_are_any_bytes() {
    let every_byte: Vec<u8> = (0..=255).collect();
    let long = vec![0xff; 1 << 20];
    let strings: [&[u8]; 10] = [
        b"",
        b"\0",
        b"\0\0",
        b"a\0b",
        b"a\0c",
        b"\r\n",
        b"%s%n%",
        b"ITEMS",
        &every_byte,
        &long,
    ];
    for_each_type_and_format(|_, client, data_type, _| {
        for key in strings {
            for item in strings {
                let mut ask = |verb| client.int((format!("{data_type}.{verb}"), (key, item)));
                assert_eq!([ask("EXISTS"), ask("ADD"), ask("EXISTS")], [0, 1, 1]);
            }
        }
        client.ok("DEBUG RELOAD");
        for key in strings {
            let answers = client.ints((format!("{data_type}.MEXISTS"), (key, &strings)));
            assert_eq!(answers, [1; 10]);
        }
    });
}
