//! What the server knows about our commands: `COMMAND INFO`, `COMMAND DOCS` and ACL categories.

use std::collections::{BTreeSet, HashMap};

use redis::{FromRedisValue, Value};

use crate::rig::{Client, Server, build, show, skip};

/// RedisBloom's commands: name, arity, flags and ACL categories but for the data type's own.
/// `CF.COMPACT` is a write here, a primary may add a word to it, and the `DEBUG` commands declare
/// their true arity.
const REDISBLOOM_COMMANDS: [(&str, i64, &str, &str); 25] = [
    ("bf.add", 3, "write denyoom", "@write"),
    ("bf.card", 2, "readonly fast", "@read @fast"),
    ("bf.debug", 2, "readonly fast", "@read"),
    ("bf.exists", 3, "readonly fast", "@read"),
    ("bf.info", -2, "readonly fast", "@read @fast"),
    ("bf.insert", -4, "write denyoom", "@write"),
    ("bf.loadchunk", 4, "write denyoom", "@write"),
    ("bf.madd", -3, "write denyoom", "@write"),
    ("bf.mexists", -3, "readonly fast", "@read"),
    ("bf.reserve", -4, "write denyoom", "@write @fast"),
    ("bf.scandump", 3, "readonly fast", "@read"),
    ("cf.add", 3, "write denyoom", "@write"),
    ("cf.addnx", 3, "write denyoom", "@write"),
    ("cf.compact", -2, "write", "@write"),
    ("cf.count", 3, "readonly fast", "@read"),
    ("cf.debug", 2, "readonly fast", "@read"),
    ("cf.del", 3, "write fast", "@write"),
    ("cf.exists", 3, "readonly fast", "@read"),
    ("cf.info", 2, "readonly fast", "@read @fast"),
    ("cf.insert", -4, "write denyoom", "@write"),
    ("cf.insertnx", -4, "write denyoom", "@write"),
    ("cf.loadchunk", 4, "write denyoom", "@write"),
    ("cf.mexists", -3, "readonly fast", "@read"),
    ("cf.reserve", -3, "write denyoom", "@write @fast"),
    ("cf.scandump", 3, "readonly fast", "@read"),
];

const OUR_WRITES: [&str; 8] = [
    "bf.bulkadd",
    "bf.clear",
    "bf.del",
    "bf.mdel",
    "bf.merge",
    "cf.bulkadd",
    "cf.clear",
    "cf.mdel",
];
const OUR_READS: [&str; 8] = [
    "bf.bulkexists",
    "bf.count",
    "bf.existsin",
    "bf.query",
    "bf.stats",
    "cf.bulkexists",
    "cf.query",
    "cf.stats",
];

struct Info {
    arity: i64,
    flags: BTreeSet<String>,
    /// The first, the last and the step.
    keys: [i64; 3],
    categories: BTreeSet<String>,
}

fn parse<T: FromRedisValue>(value: &Value) -> T {
    T::from_redis_value_ref(value).unwrap()
}

fn set(words: &str) -> BTreeSet<String> {
    words.split(' ').map(String::from).collect()
}

/// Every command of the module.
fn commands(client: &mut Client) -> HashMap<String, Info> {
    let all: Vec<Value> = client.query("COMMAND");
    let entry = |fields: Vec<Value>| {
        let info = Info {
            arity: parse(&fields[1]),
            flags: &parse::<BTreeSet<String>>(&fields[2]) - &set("module"),
            keys: [3, 4, 5].map(|index| parse(&fields[index])),
            categories: parse(&fields[6]),
        };
        (show(&fields[0]).to_lowercase(), info)
    };
    let ours = |(name, _): &(String, Info)| name.starts_with("bf.") || name.starts_with("cf.");
    all.iter().map(parse).map(entry).filter(ours).collect()
}

fn has_data_type_categories() -> bool {
    build().since(7, 4) || build().valkey
}

#[test]
fn redisblooms_commands_have_its_arity_flags_and_categories() {
    let server = Server::start();
    let commands = commands(&mut server.client());
    for (name, arity, flags, categories) in REDISBLOOM_COMMANDS {
        let info = &commands[name];
        assert_eq!(info.flags, set(flags), "{name}");
        if build().since(7, 0) {
            assert_eq!(info.arity, arity, "{name}");
        }
        if build().since(7, 2) {
            let shared = &info.categories - &set("@bloom @cuckoo");
            assert_eq!(shared, set(categories), "{name}");
        }
    }
}

#[test]
fn every_command_declares_its_keys_and_whether_it_writes() {
    let server = Server::start();
    let commands = commands(&mut server.client());
    let count = REDISBLOOM_COMMANDS.len() + OUR_WRITES.len() + OUR_READS.len();
    assert!(!commands["bf.estimate"].flags.contains("write"));
    assert_eq!(commands.len(), count + 2);
    for (names, flag) in [(&OUR_WRITES[..], "write"), (&OUR_READS, "readonly")] {
        for name in names {
            assert!(commands[*name].flags.contains(flag), "{name}");
        }
    }
    for (name, info) in &commands {
        let keys = match name.as_str() {
            "bf.estimate" | "cf.estimate" => [0, 0, 0],
            // Its keys follow their number, which has a test of its own.
            "bf.existsin" => info.keys,
            "bf.merge" => [1, -1, 1],
            _ => [1, 1, 1],
        };
        assert_eq!(info.keys, keys, "{name}");
        if has_data_type_categories() {
            let data_type = if name.starts_with("bf.") {
                "@bloom"
            } else {
                "@cuckoo"
            };
            assert!(info.categories.contains(data_type), "{name}");
            for (flag, category) in [("write", "@write"), ("readonly", "@read")] {
                assert_eq!(
                    info.categories.contains(category),
                    info.flags.contains(flag),
                    "{name}"
                );
            }
        }
    }
}

#[test]
fn every_command_has_docs() {
    if !build().since(7, 0) {
        return skip("COMMAND DOCS needs Redis 7");
    }
    let server = Server::start();
    let mut client = server.client();
    let mut arguments = HashMap::new();
    for name in commands(&mut client).into_keys() {
        let (_, docs): (String, HashMap<String, Value>) = client.query(("COMMAND DOCS", &name));
        for field in ["summary", "since", "complexity", "arguments"] {
            assert!(
                docs.get(field).is_some_and(|v| show(v).len() > 2),
                "{name}: {field}"
            );
        }
        arguments.insert(name, show(&docs["arguments"]));
    }
    let creation = "EXPANSION NONSCALING FORMAT TTL WINDOW NORENEW COUNTING SEED";
    for (name, tokens) in [
        ("bf.reserve", creation),
        ("bf.insert", creation),
        ("bf.insert", "CAPACITY ERROR NOCREATE ITEMS"),
        ("bf.bulkadd", "CAPACITY ERROR NOCREATE REPLY WIDTH LINES"),
        (
            "bf.info",
            "CAPACITY SIZE FILTERS ITEMS EXPANSION ERROR FORMAT",
        ),
        (
            "cf.reserve",
            "BUCKETSIZE MAXITERATIONS EXPANSION ERROR FORMAT",
        ),
        ("cf.insertnx", "CAPACITY NOCREATE ERROR FORMAT ITEMS"),
    ] {
        for token in tokens.split(' ') {
            assert!(
                arguments[name].contains(&format!("token, {token}")),
                "{name}: {token}"
            );
        }
    }
}

#[test]
fn acl_rules_apply() {
    if !has_data_type_categories() {
        return skip("a module's own ACL categories need Redis 7.4");
    }
    let server = Server::start();
    let mut client = server.client();
    client.ok("BF.ADD bf x");
    client.ok("BF.ADD source x");
    client.ok("ACL SETUSER reader on nopass ~* +@bloom -@write");
    client.ok("ACL SETUSER writer on nopass ~bf ~cf %R~source +@bloom +@cuckoo");
    for (user, line, allowed) in [
        ("reader", "BF.EXISTS bf x", true),
        ("reader", "BF.ADD bf y", false),
        ("reader", "CF.EXISTS cf x", false),
        ("writer", "CF.ADD cf x", true),
        ("writer", "BF.ADD elsewhere x", false),
        ("writer", "BF.EXISTS source x", true),
        ("writer", "BF.ADD source y", false),
        ("writer", "BF.MERGE bf source", true),
        ("writer", "BF.MERGE source bf", false),
    ] {
        client.ok(format!("AUTH {user} any"));
        assert_eq!(
            !client.show(line).starts_with("-NOPERM"),
            allowed,
            "{user}: {line}"
        );
    }
}
