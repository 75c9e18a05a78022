//! `health`, and the alert rules in docs/.

use redis::pipe;

use crate::program::{User, has_tool};
use crate::rig::{Client, Server, Setup, items, sized};

const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/alerts.yml");

fn make_healthy(client: &mut Client, count: usize) {
    for keys in items("user", 0..count).chunks(1000) {
        let mut adds = pipe();
        keys.iter()
            .for_each(|key| _ = adds.cmd("BF.ADD").arg(key).arg("a"));
        adds.exec(&mut **client).unwrap();
    }
}

/// A server with one filter for each problem, and healthy ones that come close.
fn troubled_server() -> Server {
    let server = Setup::ours().option("maxmemory 50mb").start();
    let mut client = server.client();
    make_healthy(&mut client, 100);
    let mut fill = |command: &str, count| client.ok((command, items("item", 0..count)));
    fill("BF.INSERT roomy CAPACITY 1000 NONSCALING ITEMS", 850);
    fill("BF.INSERT growing CAPACITY 1000 ITEMS", 990);
    fill("BF.INSERT \"tight\\ CAPACITY 1000 NONSCALING ITEMS", 920);
    fill("BF.INSERT stuck CAPACITY 2000 EXPANSION 32768 ITEMS", 1900);
    fill("BF.INSERT sprawling CAPACITY 100 ITEMS", 5000);
    for part in [0, 2] {
        fill(&format!("BF.MADD split:{part}/3"), 1);
    }
    fill("BF.MADD day:3/12", 1);
    let mut chunks = client.scan_dump("BF", "roomy");
    client.load_chunks("BF", "partial", &chunks[..1]);
    // RedisBloom's chunks have no checksum, so these can set every bit.
    client.ok("BF.INSERT model FORMAT redisbloom ITEMS a");
    chunks = client.scan_dump("BF", "model");
    chunks[1].1.fill(0xff);
    client.load_chunks("BF", "saturated", &chunks);
    client.ok("SELECT 7");
    client.ok("CF.RESERVE cuckoo 1000 EXPANSION 0");
    let capacity =
        User::at(format!("127.0.0.1:{}/7", server.port())).info("-k cuckoo")["capacity"].clone();
    client.ok((
        "CF.INSERT cuckoo ITEMS",
        items("item", 0..capacity.as_u64().unwrap() as usize),
    ));
    server
}

#[test]
fn each_problem_is_found_and_the_worst_comes_first() {
    let server = troubled_server();
    let user = User::of(&server);
    let report = user.run("health --json").exits(1).out;
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    let found = report["troubled"].as_array().unwrap().iter().map(|each| {
        let (key, problems) = (each["key"].as_str().unwrap(), &each["problems"]);
        format!("{} {key} {problems}", each["database"])
    });
    let expected = [
        r#"0 split:1/3 ["missing_part"]"#,
        r#"7 cuckoo ["nearly_full"]"#,
        r#"0 "tight\\ ["nearly_full"]"#,
        r#"0 stuck ["no_room"]"#,
        r#"0 partial ["unfinished"]"#,
        r#"0 saturated ["over_rate"]"#,
        r#"0 sprawling ["overgrown"]"#,
    ];
    assert_eq!(Vec::from_iter(found), expected);
    let table = user
        .run("health --top 4")
        .exits(1)
        .says("7 with a problem")
        .out;
    assert!(
        table.lines().count() == 5 && table.ends_with("would pass maxmemory\n"),
        "{table}"
    );
    assert_eq!(
        user.run("health --match user:*")
            .exits(0)
            .says("Read 100 filters")
            .out,
        ""
    );
}

#[test]
fn one_nearly_full_filter_is_found_among_many() {
    let server = Server::start();
    let mut client = server.client();
    make_healthy(&mut client, sized(5000, 200_000));
    client.ok((
        "BF.INSERT needle CAPACITY 1000 NONSCALING ITEMS",
        items("item", 0..950),
    ));
    let user = User::of(&server);
    let table = user.run("health").exits(1).out;
    assert!(
        table.lines().count() == 2 && table.contains("\nneedle "),
        "{table}"
    );
    assert!(user.run("health --prometheus").out.lines().count() < 100);
}

#[test]
fn prometheus_accepts_the_metrics_and_the_rules_fire_on_them() {
    if !has_tool("promtool", &["--version"]) {
        return;
    }
    let server = troubled_server();
    let user = User::of(&server);
    let metrics = user.run("health --prometheus").exits(1).out;
    user.write("metrics", &metrics);
    user.shell(&format!(
        "promtool check metrics < metrics && promtool check rules {RULES}"
    ))
    .exits(0);

    // An hour of these very series, with a scan that began at time 0 and was never repeated.
    let series = metrics
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| {
            let (name, value) = line.rsplit_once(' ').unwrap();
            let value = if name.contains("timestamp") {
                "0"
            } else {
                value
            };
            serde_json::json!({"series": name, "values": format!("{value}+0x60")})
        });
    let firing = |minutes: u32, count: u32| {
        serde_json::json!({
            "expr": "count(count by (alertname) (ALERTS{alertstate=\"firing\"}))",
            "eval_time": format!("{minutes}m"),
            "exp_samples": [{"labels": "{}", "value": count}],
        })
    };
    let rules = std::fs::read_to_string(RULES)
        .unwrap()
        .matches("- alert:")
        .count() as u32;
    let test = serde_json::json!({
        "rule_files": [RULES],
        "tests": [{
            "interval": "1m",
            "input_series": Vec::from_iter(series),
            "promql_expr_test": [firing(1, 2), firing(60, rules)],
        }],
    });
    user.write("test.yml", test.to_string());
    user.shell("promtool test rules test.yml").exits(0);
}

#[test]
fn missing_parts_are_reported_while_half_remain_and_info_always_fails() {
    let server = Server::start();
    let (user, mut client) = (User::of(&server), server.client());
    user.pipe("add -k seen --parts 4", "a\n").exits(0);
    for (part, status) in [(0, 1), (1, 1), (2, 0)] {
        client.ok(format!("DEL seen:{part}/4"));
        user.run("health").exits(status);
        user.fails("info -k seen", "is missing");
    }
}
