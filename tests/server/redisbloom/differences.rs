//! Where we read options and capacities differently from RedisBloom, on purpose. The other
//! differences are tested with their subjects, in `storage` and `operations`.

use crate::rig::{Client, Server, Setup, encode, items};
use crate::support::fixtures::with_aof;
use crate::support::servers::{FORMATS, for_each_format, in_format};

/// A filter's capacity and expansion.
fn shape(client: &mut Client, key: &str) -> String {
    let mut field = |name| client.show(("BF.INFO", (key, name)));
    field("CAPACITY") + &field("EXPANSION")
}

#[test]
fn insert_refuses_an_unknown_option() {
    let server = in_format("redisbloom").start();
    let mut client = server.client();
    for options in [
        "EX 4",
        "C 10",
        "COLOUR 10",
        "NO",
        "CAPACITYX 10",
        "ERRATA 0.1",
    ] {
        for data_type in ["BF", "CF"] {
            let error = client.error(format!("{data_type}.INSERT k {options} ITEMS x"));
            assert_eq!(error, "Unknown argument received", "{options}");
        }
    }
    assert_eq!(client.int("DBSIZE"), 0);
}

#[test]
fn insert_takes_three_or_more_first_letters_of_an_option() {
    let server = in_format("redisbloom").start();
    let mut client = server.client();
    assert_eq!(client.ints("BF.INSERT a CAP 7 err 0.1 EXPAN 3 ITEM x"), [1]);
    assert_eq!(shape(&mut client, "a"), "[7][3]");
    assert!(client.show("BF.DEBUG a").contains("ratio:0.05"));
    assert_eq!(client.ints("BF.INSERT b NON ITE x"), [1]);
    assert_eq!(shape(&mut client, "b"), "[100][nil]");
    assert_eq!(client.ints("CF.INSERTNX c CAP 64 ITEM x"), [1]);
    assert!(client.text("CF.DEBUG c").contains("buckets:32 "));
    for data_type in ["BF", "CF"] {
        assert_eq!(
            client.error(format!("{data_type}.INSERT d NOC ITEM x")),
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
    let server = with_aof(Setup::ours(), aof).start();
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
    for format in FORMATS {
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
    assert_eq!(
        client.error("CF.RESERVE k 4294967298 FORMAT redisbloom"),
        "ERR the filter would be larger than its format allows"
    );
    assert_eq!(client.int("DBSIZE"), 0);
}

#[test]
fn a_key_named_like_an_option_is_an_ordinary_filter() {
    for_each_format(|server, _| {
        let mut client = server.client();
        for key in [
            "nonscaling",
            "expansion",
            "counting",
            "window",
            "ttl",
            "EXPANSION",
        ] {
            client.ok(format!("BF.RESERVE {key} 0.01 10"));
            assert_eq!(shape(&mut client, key), "[10][2]");
            client.ints((format!("BF.MADD {key}"), items("item", 0..50)));
            assert_eq!(client.ints(format!("BF.INFO {key} EXPANSION")), [2]);
            assert_eq!(client.ints(format!("BF.INFO {key} CAPACITY")), [70]);
        }
        for key in ["bucketsize", "maxiterations"] {
            client.ok(format!("CF.RESERVE {key} 77"));
            assert!(!client.text(("CF.DEBUG", key)).contains(":77 "));
        }
        client.ok("DEL bucketsize");
        client.ok("CF.RESERVE bucketsize 64 FORMAT redisbloom");
        let debug = client.text("CF.DEBUG bucketsize");
        assert!(debug.starts_with("bktsize:2 buckets:32 "), "{debug}");
    });
}

#[test]
fn a_misspelt_option_is_named_in_the_error() {
    for_each_format(|server, _| {
        let mut client = server.client();
        for (line, word) in [
            ("BF.RESERVE k 0.01 10 NONSCALNG", "NONSCALNG"),
            ("BF.RESERVE k 0.01 10 EXPANSON 2", "EXPANSON"),
            ("CF.RESERVE k 10 BUCKETSZE 2", "BUCKETSZE"),
            ("CF.RESERVE k 10 BUCKETS 2", "BUCKETS"),
        ] {
            assert_eq!(client.error(line), format!("ERR unknown option '{word}'"));
        }
        assert_eq!(client.int("EXISTS k"), 0);
    });
}
