//! Bad arguments get an error and change nothing.

use redis::Value;

use crate::rig::{Client, Server, Setup, build, encode};
use crate::support::fixtures::with_aof;
use crate::support::servers::{FORMATS, in_format};

/// `#` stands for a key.
#[rustfmt::skip]
const BAD_COMMANDS: &[&str] = &[
    "BF.RESERVE #", "BF.RESERVE # 0.01", "BF.RESERVE # inf 10", "BF.RESERVE # -inf 10",
    "BF.RESERVE # nan 10", "BF.RESERVE # 1e-400 10", "BF.RESERVE # 1 10", "BF.RESERVE # 0.1x 10",
    "BF.RESERVE # 0.01 0", "BF.RESERVE # 0.01 1e3", "BF.RESERVE # 0.01 9223372036854775807",
    "BF.RESERVE # 0.01 18446744073709551617", "BF.RESERVE # 0.01 -9223372036854775808",
    "BF.RESERVE # 0.01 10 EXPANSION", "BF.RESERVE # 0.01 10 EXPANSION 4294967298",
    "BF.RESERVE # 0.01 10 NONSCALING EXPANSION 2", "BF.RESERVE # 0.01 10 FORMAT",
    "BF.RESERVE # 0.01 10 FORMAT other", "BF.RESERVE # 0.01 10 NOCREATE",
    "BF.RESERVE # 0.01 10 ITEMS x", "BF.RESERVE # 0.01 10 BUCKETSIZE 2",
    "BF.ADD #", "BF.ADD # x y", "BF.MADD #", "BF.EXISTS #", "BF.EXISTS # x y", "BF.MEXISTS #",
    "BF.INSERT # x y", "BF.INSERT # ITEMS", "BF.INSERT # NOCREATE ITEMS", "BF.INSERT # CAPACITY 10",
    "BF.INSERT # CAPACITY ITEMS x", "BF.INSERT # CAPACITY -1 ITEMS x", "BF.INSERT # ERROR ITEMS x",
    "BF.INSERT # ERROR 0 ITEMS x", "BF.INSERT # ERROR nan ITEMS x", "BF.INSERT # FORMAT ITEMS x",
    "BF.INSERT # EXPANSION 32769 ITEMS x", "BF.INSERT # NOCREATE ERROR",
    "BF.INFO", "BF.INFO # WHAT", "BF.INFO # SIZE ITEMS", "BF.CARD # x", "BF.DEBUG", "BF.DEBUG # x",
    "BF.SCANDUMP #", "BF.SCANDUMP # 1.5", "BF.SCANDUMP # 0 0", "BF.LOADCHUNK # 1",
    "BF.LOADCHUNK # 1 x", "BF.LOADCHUNK # 0 x", "BF.LOADCHUNK # -1 x", "BF.LOADCHUNK # 2 xyz",
    "BF.LOADCHUNK # 9223372036854775807 x", "BF.LOADCHUNK # -9223372036854775808 x",
    "CF.RESERVE #", "CF.RESERVE # 0", "CF.RESERVE # -1", "CF.RESERVE # 1.5",
    "CF.RESERVE # 9223372036854775807", "CF.RESERVE # 100 BUCKETSIZE 0",
    "CF.RESERVE # 1000 BUCKETSIZE 258", "CF.RESERVE # 100 MAXITERATIONS 65536",
    "CF.RESERVE # 100 EXPANSION 32769", "CF.RESERVE # 100 EXPANSION", "CF.RESERVE # 100 ERROR 0",
    "CF.RESERVE # 100 ERROR 1", "CF.RESERVE # 100 FORMAT other", "CF.RESERVE # 100 WHAT 1",
    "CF.RESERVE # 100 ERROR 0.01 FORMAT redisbloom",
    "CF.ADD #", "CF.ADD # x y", "CF.ADDNX #", "CF.ADDNX # x y", "CF.DEL #", "CF.DEL # x y",
    "CF.COUNT #", "CF.EXISTS #", "CF.MEXISTS #", "CF.INFO", "CF.INFO # x", "CF.DEBUG",
    "CF.COMPACT", "CF.COMPACT # x", "CF.INSERT # x y", "CF.INSERT # NOCREATE ITEMS",
    "CF.INSERT # CAPACITY 0 ITEMS x", "CF.INSERTNX # CAPACITY x ITEMS x",
    "CF.INSERTNX # NOCREATE CAPACITY", "CF.SCANDUMP #", "CF.SCANDUMP # x", "CF.LOADCHUNK # 1",
    "CF.LOADCHUNK # 1 x", "CF.LOADCHUNK # -1 x", "CF.LOADCHUNK # 2 xyz",
    "CF.LOADCHUNK # 9223372036854775807 x",
];

/// The data, and how many changes the server has counted.
fn state(client: &mut Client) -> (String, u64) {
    (client.digest(), client.info("rdb_changes_since_last_save"))
}

#[test]
fn bad_arguments_change_nothing() {
    for format in FORMATS {
        let server = in_format(format).start();
        let mut client = server.client();
        for line in ["BF.ADD BF item", "CF.ADD CF item", "SET text v"] {
            client.ok(line);
        }
        let before = state(&mut client);
        for line in BAD_COMMANDS {
            for key in ["missing", &line[..2], "text"] {
                let line = line.replace('#', key);
                let error = client.error(&line);
                assert!(!error.contains("unknown command"), "{line}: {error}");
                assert_eq!(state(&mut client), before, "{line}");
            }
        }
    }
}

#[test]
fn an_error_that_quotes_a_word_stays_one_reply() {
    let server = Setup::ours().start();
    let mut raw = server.raw(2);
    let long = vec![b'x'; 100_000];
    let words: [&[u8]; 5] = [b"", b"a\r\n+OK", b"%s%n", b"\0\xff", &long];
    for line in [
        "BF.RESERVE k 0.01 10",
        "BF.RESERVE k 0.01 10 FORMAT",
        "CF.RESERVE k 10 FORMAT",
    ] {
        for word in words {
            let reply = raw.call((line, word));
            assert!(reply.starts_with(b"-") && reply.len() < 1000, "{line}");
            assert_eq!(raw.call("DBSIZE"), b":0\r\n");
        }
    }
}

/// The bad commands that still make a filter when they come from an AOF, which is read by looser
/// rules: RedisBloom may have written it, and a primary's work is never refused.
const TAKEN_FROM_AN_AOF: &[&str] = &[
    "BF.RESERVE # 0.01 10 NONSCALING EXPANSION 2",
    "BF.RESERVE # 0.01 10 FORMAT",
    "BF.RESERVE # 0.01 10 FORMAT other",
    "BF.RESERVE # 0.01 10 NOCREATE",
    "BF.RESERVE # 0.01 10 ITEMS x",
    "BF.RESERVE # 0.01 10 BUCKETSIZE 2",
    "CF.RESERVE # 100 ERROR 0",
    "CF.RESERVE # 100 ERROR 1",
    "CF.RESERVE # 100 FORMAT other",
    "CF.RESERVE # 100 WHAT 1",
    "CF.RESERVE # 100 ERROR 0.01 FORMAT redisbloom",
];

/// Whether the line has as many words as its command declares.
fn has_its_arity(client: &mut Client, line: &str) -> bool {
    let words: Vec<_> = line.split(' ').collect();
    let (info,): (Vec<Value>,) = client.query(("COMMAND INFO", words[0]));
    match redis::from_redis_value_ref::<isize>(&info[1]).unwrap() {
        exactly @ 0.. => words.len() == exactly.unsigned_abs(),
        at_least => words.len() >= at_least.unsigned_abs(),
    }
}

#[test]
fn an_aof_with_bad_commands_loads_to_its_end() {
    let bare_names = BAD_COMMANDS
        .iter()
        .filter_map(|line| line.split(' ').next());
    let mut lines: Vec<_> = BAD_COMMANDS.iter().copied().chain(bare_names).collect();
    // A header that can't be loaded stops the server, which has a test of its own.
    lines.retain(|line| !line.ends_with("LOADCHUNK # 1 x"));
    // Valkey refuses a whole file for one wrong number of arguments. Redis leaves it to the module.
    if build().valkey {
        let server = Server::start();
        let mut client = server.client();
        lines.retain(|line| has_its_arity(&mut client, line));
        assert!(lines.len() > 50);
    }
    // Each line has its own key, so that none fails only because another has made the filter.
    let numbered = lines.iter().enumerate();
    let commands = numbered.map(|(n, line)| line.replace('#', &n.to_string()));
    let aof = commands.chain(["BF.ADD last x".into()]).flat_map(encode);
    let server = with_aof(Setup::ours(), aof.collect()).start();
    let mut client = server.client();
    assert_eq!(client.int("BF.EXISTS last x"), 1);
    let taken = (0..lines.len()).filter(|n| client.int(("EXISTS", n)) == 1);
    assert_eq!(Vec::from_iter(taken.map(|n| lines[n])), TAKEN_FROM_AN_AOF);
    assert_eq!(client.int("DBSIZE") as usize, TAKEN_FROM_AN_AOF.len() + 1);
}
