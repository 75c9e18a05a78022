//! Replays commands whose replies were recorded from RedisBloom 8.8.

use crate::rig::build;
use crate::support::fixtures::read_fixture;
use crate::support::servers::in_format;
use crate::support::workload::with_our_limit;

/// The recorded reply, as we give it on this server.
fn expected(record: &serde_json::Value, protocol: u8) -> String {
    let reply = |field: &str| record[field].as_str().unwrap().to_owned();
    let reply = match protocol {
        2 => reply("resp2"),
        _ if build().since(7, 0) => reply("resp3"),
        // Redis 6.2 gives modules no maps and no booleans.
        _ => reply("resp2").replace("$-1\r\n", "_\r\n"),
    };
    // The arity error of Redis 6.2 spells the command as the client did.
    let name = record["command"][0].as_str().unwrap();
    match build().since(7, 0) {
        true => with_our_limit(&reply),
        false => with_our_limit(&reply).replace(&name.to_lowercase(), name),
    }
}

/// Sends the commands of a recording, and compares each reply after `mask(command, reply)`.
fn replay(name: &str, format: &str, mask: impl Fn(&[String], String) -> String) {
    let recording = String::from_utf8(read_fixture(&format!("redisbloom/{name}"))).unwrap();
    assert!(recording.lines().count() > 60);
    let mut differences = Vec::new();
    for protocol in [2, 3] {
        let server = in_format(format).start();
        let mut raw = server.raw(protocol);
        for line in recording.lines() {
            let record: serde_json::Value = serde_json::from_str(line).unwrap();
            let command: Vec<String> = serde_json::from_value(record["command"].clone()).unwrap();
            let reply = String::from_utf8_lossy(&raw.call(("", &command))).into_owned();
            let reply = mask(&command, reply);
            let expected = mask(&command, expected(&record, protocol));
            if reply != expected {
                differences.push(format!(
                    "RESP{protocol} {command:?}: {reply:?}, not {expected:?}"
                ));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// Blanks what depends on the layout: `Size`, and each layer's line in `BF.DEBUG`.
fn without_layout(command: &[String], reply: String) -> String {
    let mut lines: Vec<&str> = reply.split("\r\n").collect();
    let asks_for_size = command.last().unwrap().eq_ignore_ascii_case("size");
    match command[0].as_str() {
        _ if reply.starts_with('-') => {}
        "BF.INFO" => {
            let label = lines.iter().position(|line| *line == "+Size");
            if let Some(label) = label.or(asks_for_size.then_some(0)) {
                lines[label + 1] = &lines[label + 1][..1];
            }
        }
        "BF.DEBUG" => lines.truncate(3),
        _ => {}
    }
    lines.join("\r\n")
}

#[test]
fn bloom_replies_are_exact_in_the_redisbloom_format() {
    replay("replies-bf.jsonl", "redisbloom", |_, reply| reply);
}

#[test]
fn cuckoo_replies_are_exact_in_the_redisbloom_format() {
    replay("replies-cf.jsonl", "redisbloom", |_, reply| reply);
}

#[test]
fn bloom_replies_differ_only_by_layout_in_the_native_format() {
    replay("replies-bf.jsonl", "native", without_layout);
}
