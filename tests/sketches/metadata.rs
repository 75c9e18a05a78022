//! What the commands declare: arity, flags, ACL categories, keys and help.

use std::collections::BTreeSet;

use redis::{FromRedisValue, Value};

use crate::rig::{Server, build, show, skip};
use crate::samples::create_samples;
use crate::support::filters::assert_refused;

/// RedisBloom's commands, their arity, and whether they write and are in `@fast`.
const COMMANDS: [(&str, i64, bool, bool); 16] = [
    ("cms.initbydim cms.initbyprob", 4, true, true),
    ("cms.incrby cms.merge", -4, true, false),
    ("cms.query", -3, false, false),
    ("cms.info topk.info", 2, false, true),
    ("topk.reserve", -3, true, true),
    ("topk.add tdigest.add", -3, true, false),
    ("topk.incrby tdigest.merge", -4, true, false),
    ("topk.query topk.count", -3, false, false),
    ("topk.list", -2, false, false),
    ("tdigest.create", -2, true, true),
    ("tdigest.reset", 2, true, true),
    ("tdigest.min tdigest.max tdigest.info", 2, false, true),
    ("tdigest.quantile tdigest.cdf", -3, false, true),
    ("tdigest.rank tdigest.revrank", -3, false, true),
    ("tdigest.byrank tdigest.byrevrank", -3, false, true),
    ("tdigest.trimmed_mean", 4, false, false),
];

fn has_type_categories() -> bool {
    build().since(7, 4) || build().valkey
}

#[test]
fn commands_have_redisblooms_arity_flags_and_categories_and_have_help() {
    let server = Server::start();
    let mut client = server.client();
    let words = |value: &Value| BTreeSet::<String>::from_redis_value_ref(value).unwrap();
    for (names, arity, writes, is_fast) in COMMANDS {
        for name in names.split(' ') {
            let (info,): (Vec<Value>,) = client.query(("COMMAND INFO", name));
            let mut flags = words(&info[2]);
            flags.retain(|flag| flag != "module" && flag != "movablekeys");
            let expected = if writes {
                &["denyoom", "write"][..]
            } else {
                &["readonly"]
            };
            assert!(flags.iter().eq(expected), "{name}: {flags:?}");
            assert_eq!(info[3..6], [1, 1, 1].map(Value::Int), "{name}");
            if build().since(7, 0) {
                assert_eq!(info[1], Value::Int(arity), "{name}");
                let help = show(&client.call(("COMMAND DOCS", name)));
                assert!(
                    help.contains("summary") && help.contains("key_spec_index"),
                    "{help}"
                );
            }
            if build().since(7, 2) {
                let own = format!("@{}", name.split('.').next().unwrap());
                let mut expected = BTreeSet::from([if writes { "@write" } else { "@read" }.into()]);
                expected.extend(is_fast.then(|| "@fast".into()));
                expected.extend(has_type_categories().then_some(own));
                assert_eq!(words(&info[6]), expected, "{name}");
            }
        }
    }
}

#[test]
fn merges_declare_their_sources_so_that_acl_rules_cover_them() {
    let server = Server::start();
    let mut client = server.client();
    for merge in [
        "CMS.MERGE to 2 a b WEIGHTS 1 2",
        "TDIGEST.MERGE to 2 a b OVERRIDE",
    ] {
        assert_eq!(
            client.show(format!("COMMAND GETKEYS {merge}")),
            "[to, a, b]"
        );
    }
    client.ok("ACL SETUSER limited on >secret ~open:* +@all");
    client.ok("CMS.INITBYDIM closed:cms 10 2");
    client.ok("TDIGEST.CREATE closed:tdigest");
    client.ok("AUTH limited secret");
    client.ok("CMS.INITBYDIM open:cms 10 2");
    client.ok("CMS.MERGE open:cms 1 open:cms WEIGHTS 2");
    assert_refused(&mut client, "CMS.MERGE open:cms 1 closed:cms", "NOPERM");
    assert_refused(
        &mut client,
        "TDIGEST.MERGE open:tdigest 1 closed:tdigest",
        "NOPERM",
    );
}

#[test]
fn a_types_category_admits_its_commands_alone() {
    if !has_type_categories() {
        return skip("this server lets modules add no ACL categories");
    }
    let server = Server::start();
    create_samples(&mut server.client(), 0);
    let types = ["cms", "topk", "tdigest"];
    for allowed in types {
        let mut client = server.client();
        client.ok(format!("ACL SETUSER {allowed} on >secret ~* +@{allowed}"));
        client.ok(format!("AUTH {allowed} secret"));
        for name in types {
            let reply = client.show(format!("{name}.info {name}:a"));
            assert_eq!(reply.starts_with("-NOPERM"), name != allowed, "{reply}");
        }
    }
}
