//! Where we differ from RedisBloom on purpose. Its lack of `COPY` and of a digest is in
//! `persistence`, its refusal of old filters in `fixtures`.

use crate::rig::{Client, Server, Setup, encode, wait_until};
use crate::samples::{add, assert_holds, assert_still_loading, for_each_kind};

fn compatible() -> Setup {
    Setup::ours().args("bf-format redisbloom")
}

/// A filter's capacity and expansion.
fn shape(client: &mut Client, key: &str) -> String {
    let mut field = |name| client.show(("BF.INFO", (key, name)));
    field("CAPACITY") + &field("EXPANSION")
}

#[test]
fn a_key_named_like_an_option_is_only_a_key() {
    let server = compatible().start();
    let mut client = server.client();
    for key in ["nonscaling", "EXPANSION"] {
        client.ok(format!("BF.RESERVE {key} 0.01 10"));
        assert_eq!(shape(&mut client, key), "[10][2]");
    }
    client.ok("CF.RESERVE bucketsize 64");
    assert!(
        client
            .text("CF.DEBUG bucketsize")
            .starts_with("bktsize:2 buckets:32 ")
    );
}

#[test]
fn an_unknown_option_is_an_error() {
    let server = compatible().start();
    let mut client = server.client();
    assert!(
        client
            .error("BF.RESERVE k 0.01 10 NONSCALNG")
            .contains("NONSCALNG")
    );
    assert!(
        client
            .error("CF.RESERVE k 10 BUCKETS 2")
            .contains("BUCKETS")
    );
    for options in [
        "EX 4",
        "C 10",
        "COLOUR 10",
        "NO",
        "CAPACITYX 10",
        "ERRATA 0.1",
    ] {
        for family in ["BF", "CF"] {
            let error = client.error(format!("{family}.INSERT k {options} ITEMS x"));
            assert_eq!(error, "Unknown argument received", "{options}");
        }
    }
    assert_eq!(client.int("DBSIZE"), 0);
}

#[test]
fn insert_takes_three_or_more_first_letters_of_an_option() {
    let server = compatible().start();
    let mut client = server.client();
    assert_eq!(client.ints("BF.INSERT a CAP 7 err 0.1 EXPAN 3 ITEM x"), [1]);
    assert_eq!(shape(&mut client, "a"), "[7][3]");
    assert!(client.show("BF.DEBUG a").contains("ratio:0.05"));
    assert_eq!(client.ints("BF.INSERT b NON ITE x"), [1]);
    assert_eq!(shape(&mut client, "b"), "[100][nil]");
    assert_eq!(client.ints("CF.INSERTNX c CAP 64 ITEM x"), [1]);
    assert!(client.text("CF.DEBUG c").contains("buckets:32 "));
    for family in ["BF", "CF"] {
        assert_eq!(
            client.error(format!("{family}.INSERT d NOC ITEM x")),
            "ERR not found"
        );
    }
}

#[test]
fn an_aof_is_read_as_redisbloom_read_it() {
    let lines = [
        "BF.RESERVE nonscaling 0.01 10",
        "BF.RESERVE typo 0.01 10 NONSCALNG",
        "BF.RESERVE counting 0.01 10 COUNTING",
        "BF.INSERT initials COLOUR 7 ERRATA 0.1 EX 3 I x",
        "BF.INSERT never NEVER INTO x",
        "BF.INSERT undone EXPANSION 0 EXPANSION 3 ITEMS x",
        "BF.INSERT hexadecimal ERROR 0x1p-4 ITEMS x",
        "BF.ADD added x",
        "CF.RESERVE ignored 64 WHAT 1 BUCKETSIZE 4",
        "CF.INSERT cuckoo C 64 I x",
    ];
    let aof: Vec<u8> = lines.into_iter().flat_map(encode).collect();
    let server = Setup::ours()
        .option("appendonly yes")
        .file("appendonly.aof", aof)
        .start();
    let mut client = server.client();
    for (key, expected) in [
        ("nonscaling", "[10][nil]"),
        ("typo", "[10][2]"),
        ("counting", "[10][2]"),
        ("initials", "[7][3]"),
        ("never", "[100][nil]"),
        ("undone", "[100][nil]"),
        ("hexadecimal", "[100][2]"),
        ("added", "[100][2]"),
    ] {
        assert_eq!(shape(&mut client, key), expected, "{key}");
        assert_eq!(client.show(format!("BF.INFO {key} FORMAT")), "[redisbloom]");
    }
    assert!(
        client
            .text("CF.DEBUG ignored")
            .starts_with("bktsize:4 buckets:16 ")
    );
    assert!(
        client
            .text("CF.DEBUG cuckoo")
            .starts_with("bktsize:2 buckets:32 items:1 ")
    );
}

#[test]
fn capacity_goes_past_redisblooms_limit() {
    let server = Server::start();
    let mut client = server.client();
    for format in ["native", "redisbloom"] {
        client.ok(format!(
            "BF.RESERVE k 0.25 1073741825 NONSCALING FORMAT {format}"
        ));
        assert_eq!(client.ints("BF.INFO k CAPACITY"), [(1 << 30) + 1]);
        client.ok("DEL k");
    }
    for line in [
        "BF.RESERVE k 0.01 1099511627777",
        "CF.RESERVE k 1099511627777",
    ] {
        assert!(client.error(line).ends_with("1099511627776]"), "{line}");
    }
    // Past 4 GiB, a layer in RedisBloom's cuckoo format would lose items.
    client.error("CF.RESERVE k 4294967298 FORMAT redisbloom");
    assert_eq!(client.int("DBSIZE"), 0);
}

#[test]
fn an_unfinished_load_answers_with_an_error() {
    for_each_kind(|_, client, family, key| {
        add(client, key, 0..3000);
        let chunks = client.scan_dump(family, key);
        client.ok(("DEL", key));
        for (number, chunk) in chunks.chunks(1).enumerate() {
            if number > 0 {
                assert_still_loading(client, key);
            }
            client.load_chunks(family, key, chunk);
        }
        assert_holds(client, key, 0..3000);
    });
}

#[test]
fn a_chunk_does_not_overwrite_a_finished_filter() {
    for_each_kind(|_, client, family, key| {
        add(client, "bf:other", 5000..8000);
        add(client, "cf:other", 5000..8000);
        let foreign = client.scan_dump(family, &key.replace("key", "other"));
        add(client, key, 0..3000);
        let own = client.scan_dump(family, key);
        client.ok(("DEL", key));
        client.load_chunks(family, key, &own);
        let digest = client.digest();

        let refusal = if family == "BF" {
            "ERR received bad data"
        } else {
            "Couldn't load chunk!"
        };
        let error = client.error((format!("{family}.LOADCHUNK {key}"), &foreign[1]));
        assert_eq!(error, refusal);
        // A client may send a chunk again when it has missed the reply.
        client.load_chunks(family, key, &own[1..]);
        assert_eq!(client.digest(), digest);
    });
}

#[test]
fn a_filter_larger_than_maxmemory_is_refused_and_evicts_nothing() {
    for_each_kind(|_, client, family, key| {
        client.ok("CONFIG SET maxmemory 50mb");
        client.ok("CONFIG SET maxmemory-policy allkeys-lru");
        client.ok("SET bystander v");
        client.error(format!("{family}.INSERT {key} CAPACITY 200000000 ITEMS x"));
        assert_eq!(client.show("KEYS *"), "[bystander]");
    });
}

#[test]
fn a_write_that_changes_nothing_does_not_travel() {
    for format in ["native", "redisbloom"] {
        let setup = Setup::ours().args(&format!("bf-format {format}"));
        let server = setup
            .option("appendonly yes")
            .option("appendfsync always")
            .start();
        let mut client = server.client();
        client.ok("BF.INSERT bf CAPACITY 2 ERROR 0.000001 NONSCALING ITEMS a b");
        client.ok("CF.INSERT cf ITEMS a b");
        let size: u64 = client.info("aof_current_size");
        for line in [
            "BF.ADD bf a",
            "BF.ADD bf refused",
            "BF.MADD bf a b refused",
            "BF.INSERT bf ITEMS b a",
            "CF.ADDNX cf a",
            "CF.INSERTNX cf ITEMS a b",
            "CF.DEL cf absent",
        ] {
            client.call(line);
            assert_eq!(client.info::<u64>("aof_current_size"), size, "{line}");
        }
        client.ok("CF.ADD cf a");
        assert!(client.info::<u64>("aof_current_size") > size);
    }
}

#[test]
fn chunks_reach_a_replica() {
    for_each_kind(|primary, client, family, key| {
        add(client, key, 0..3000);
        let chunks = client.scan_dump(family, key);
        client.ok(("DEL", key));
        let replica = Setup::ours().start_replica_of(primary);
        client.load_chunks(family, key, &chunks);
        replica.catch_up_with(primary);
        assert_holds(&mut replica.client(), key, 0..3000);
    });
}

#[test]
fn a_large_filter_is_freed_in_the_background() {
    for_each_kind(|_, client, family, key| {
        client.ok(format!("{family}.INSERT {key} CAPACITY 100000000 ITEMS x"));
        client.ok(("UNLINK", key));
        wait_until("it is freed", || {
            client.info::<u64>("lazyfreed_objects") == 1
        });
    });
}
