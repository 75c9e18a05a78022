//! RedisBloom's recorded replies replay, and its snapshots load and give its answers.

use redis::Value;
use serde_json::{Value as Json, from_value};

use crate::rig::{Server, Setup, build, show, skip};
use crate::samples::portable;
use crate::support::fixtures::read_fixture;

fn replay(name: &str) {
    let recording = String::from_utf8(read_fixture(&format!("redisbloom/{name}"))).unwrap();
    assert!(recording.lines().count() > 100);
    // Redis 6.2 gives modules no maps and no booleans.
    for protocol in 2..=if build().since(7, 0) { 3 } else { 2 } {
        let server = Server::start();
        let mut raw = server.raw(protocol);
        for line in recording.lines() {
            let record: Json = serde_json::from_str(line).unwrap();
            let command: Vec<String> = from_value(record["command"].clone()).unwrap();
            let expected = record[format!("resp{protocol}")].as_str().unwrap();
            assert_eq!(
                portable(&command[0], &raw.call(("", &command))),
                portable(&command[0], expected.as_bytes()),
                "RESP{protocol} {command:?}"
            );
        }
    }
}

#[test]
fn count_min_replies() {
    replay("replies-cms.jsonl");
}

#[test]
fn top_k_replies() {
    replay("replies-topk.jsonl");
}

#[test]
fn t_digest_replies() {
    replay("replies-tdigest.jsonl");
}

fn matches(reply: &Value, expected: &Json) -> bool {
    match (reply, expected) {
        (Value::Array(all), Json::Array(expected)) => {
            all.len() == expected.len() && all.iter().zip(expected).all(|(a, b)| matches(a, b))
        }
        (_, Json::String(text)) => {
            let [reply, text] =
                [&show(reply), text].map(|text| portable("TDIGEST.", text.as_bytes()));
            reply == text
        }
        (Value::Int(number), _) => expected.as_i64() == Some(*number),
        _ => *reply == Value::Nil && expected.is_null(),
    }
}

fn check_snapshot(version: &str) {
    let name = format!("redisbloom/redisbloom-{version}-sketches");
    let server = Setup::ours()
        .file("dump.rdb", read_fixture(&format!("{name}.rdb")))
        .start();
    let keys: Json = serde_json::from_slice(&read_fixture(&format!("{name}.json"))).unwrap();
    let (keys, mut client) = (keys.as_object().unwrap(), server.client());
    assert_eq!(client.int("DBSIZE"), keys.len() as i64);
    assert_eq!(client.show("TDIGEST.QUANTILE td:single 0.5"), "[42.5]");
    assert_eq!(client.show("TDIGEST.RANK td:damaged 0 100"), "[-1, 2]");
    assert_eq!(
        client.show("TOPK.LIST topk:damaged WITHCOUNT"),
        "[i1, 5, , 3, cut, 2]"
    );
    for record in keys.values() {
        let checks: Vec<(Vec<String>, Json)> = from_value(record["checks"].clone()).unwrap();
        assert!(!checks.is_empty());
        for (command, expected) in checks {
            let reply = client.call(("", &command));
            assert!(
                matches(&reply, &expected),
                "{command:?}: {}, not {expected}",
                show(&reply)
            );
        }
    }
}

#[test]
fn snapshot_of_redisbloom_2_8() {
    match build().since(7, 2) {
        true => check_snapshot("2.8"),
        false => skip("the snapshot needs Redis 7.2"),
    }
}

#[test]
fn snapshot_of_redisbloom_8_8() {
    match build().since(8, 8) {
        true => check_snapshot("8.8"),
        false => skip("the snapshot needs Redis 8.8"),
    }
}
