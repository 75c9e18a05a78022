//! `BF.STATS`, `BF.ESTIMATE` and the fields that we add to `BF.INFO` agree with what real filters
//! do.

use std::collections::HashMap;

use redis::Value;

use crate::rig::{Client, Server, items, show};
use crate::support::filters::{absent_items, count_ones, fields, stat};
use crate::support::servers::server_ms;
use crate::support::servers::{FORMATS, on_each_protocol};

const TRIALS: usize = 300_000;

/// One field of each layer.
fn of_layers(client: &mut Client, name: &str) -> Vec<f64> {
    let layers: Vec<HashMap<String, Value>> = client.query("BF.STATS key LAYERS");
    let figure = |layer: HashMap<_, _>| show(&layer[name]).parse().unwrap();
    layers.into_iter().map(figure).collect()
}

/// Adds new items until the filter has counted `count`.
fn fill_to(client: &mut Client, count: usize) {
    let mut next = 0;
    while let missing @ 1.. = count - client.int("BF.CARD key") as usize {
        let batch = items(&format!("to-{count}"), next..next + missing);
        client.ok(("BF.BULKADD key REPLY COUNT LINES", batch.join("\n")));
        next += missing;
    }
}

#[test]
fn stats_give_every_parameter_but_the_seed() {
    const NAMES: [&str; 7] = [
        "format",
        "kind",
        "initial_capacity",
        "expansion",
        "window",
        "renew",
        "seeded",
    ];
    on_each_protocol(|client, protocol| {
        for (options, expected) in [
            ("", "native plain 20 2 nil nil 0"),
            ("EXPANSION 4 SEED pepper", "native plain 20 4 nil nil 1"),
            ("NONSCALING", "native plain 20 0 nil nil 0"),
            ("FORMAT redisbloom", "redisbloom plain 20 2 nil nil 0"),
            (
                "FORMAT redisbloom NONSCALING",
                "redisbloom plain 20 0 nil nil 0",
            ),
            ("COUNTING", "native counting 20 0 nil nil 0"),
            ("WINDOW 3600000", "native window 20 2 3600000 1 0"),
            (
                "WINDOW 900000 NORENEW EXPANSION 3",
                "native window 20 3 900000 0 0",
            ),
        ] {
            client.ok("DEL key");
            client.ok(format!("BF.RESERVE key 0.125 20 {options}"));
            let empty = fields(client, "BF.STATS key");
            let figures = ["items", "estimated_error_rate", "bits_per_item"];
            assert_eq!(figures.map(|name| &empty[name]), ["0", "0", "nil"]);
            client.call(("BF.MADD key", items("item", 0..400)));

            let stats = fields(client, "BF.STATS key");
            for stats in [&empty, &stats] {
                let made_with = NAMES.map(|name| &*stats[name]).join(" ");
                let made_with = made_with.replace("true", "1").replace("false", "0");
                assert_eq!(made_with, expected);
                assert_eq!(stats["error_rate"], "0.125");
                assert_eq!(stats["loading"], if protocol == 3 { "false" } else { "0" });
                assert_eq!(
                    stats["next_layer_bytes"] == "nil",
                    stats["expansion"] == "0"
                );
            }
            let info = fields(client, "BF.INFO key");
            assert_eq!(info.len(), 5);
            assert_eq!(stats["capacity"], info["Capacity"]);
            assert_eq!(stats["bytes"], info["Size"]);
            assert_eq!(stats["layers"], info["Number of filters"]);
            assert_eq!(stats["items"], info["Number of items inserted"]);
            let [bits, bytes, items] =
                ["bits_per_item", "bytes", "items"].map(|name| stats[name].parse::<f64>().unwrap());
            assert!((bits - 8.0 * bytes / items).abs() < 1e-9);

            let reply = client.call("BF.STATS key");
            assert_eq!(matches!(reply, Value::Map(_)), protocol == 3);
            assert!(!show(&reply).contains("pepper"));
            let format = &stats["format"];
            let expected = match protocol {
                3 => [
                    "{Error rate: 0.125}".into(),
                    format!("{{Format: {format}}}"),
                ],
                _ => ["[0.125]".into(), format!("[{format}]")],
            };
            let by_name = ["ERROR", "format"].map(|word| client.show(("BF.INFO key", word)));
            assert_eq!(by_name, expected);
        }
    });
}

#[test]
fn layers_add_up_and_the_next_one_has_the_predicted_size() {
    on_each_protocol(|client, _| {
        for format in FORMATS {
            client.ok("DEL key");
            client.ok(("BF.RESERVE key 0.01 500 FORMAT", format));
            if format == "native" {
                let predicted: f64 = stat(client, "key", "next_layer_bytes");
                fill_to(client, 500);
                assert_eq!(of_layers(client, "bytes"), [predicted]);
            }
            for capacity in [500, 1500, 3500] {
                fill_to(client, capacity);
                let predicted: f64 = stat(client, "key", "next_layer_bytes");
                fill_to(client, capacity + 1);
                assert_eq!(of_layers(client, "bytes").last(), Some(&predicted));
            }
            assert_eq!(of_layers(client, "capacity"), [500., 1000., 2000., 4000.]);
            assert_eq!(of_layers(client, "items"), [500., 1000., 2000., 1.]);
            assert!(of_layers(client, "error_rate").iter().sum::<f64>() <= 0.01);
            let summed: f64 = of_layers(client, "estimated_error_rate").iter().sum();
            let whole: f64 = stat(client, "key", "estimated_error_rate");
            assert!((0.99..=1.0).contains(&(whole / summed)));
        }
    });
}

#[test]
fn stats_tell_whether_a_filter_is_still_loading() {
    let server = Server::start();
    let mut client = server.client();
    client.ok(("BF.MADD key", items("item", 0..1000)));
    let chunks = client.scan_dump("BF", "key");
    client.load_chunks("BF", "copy", &chunks[..1]);
    assert_eq!(stat::<u8>(&mut client, "copy", "loading"), 1);
    client.load_chunks("BF", "copy", &chunks[1..]);
    assert_eq!(client.show("BF.STATS copy"), client.show("BF.STATS key"));
}

/// `absent` has [`TRIALS`] lines.
fn estimated_over_measured(client: &mut Client, absent: &str) -> f64 {
    let hits = client.int(("BF.BULKEXISTS key REPLY COUNT LINES", absent));
    stat::<f64>(client, "key", "estimated_error_rate") * TRIALS as f64 / hits as f64
}

#[test]
fn the_estimated_error_rate_is_within_15_percent_of_the_measured_one() {
    let server = Server::start();
    let mut client = server.client();
    let (all, absent) = (items("item", 0..12_000), absent_items(TRIALS).join("\n"));
    for options in [
        "CAPACITY 12000 NONSCALING",
        "CAPACITY 18000",
        "CAPACITY 100",
        "CAPACITY 12000 FORMAT redisbloom",
        "CAPACITY 1000 FORMAT redisbloom",
        "CAPACITY 12000 COUNTING",
        "CAPACITY 12000 WINDOW 3155760000000",
    ] {
        client.ok("DEL key");
        count_ones(
            &mut client,
            &format!("BF.INSERT key ERROR 0.05 {options} ITEMS"),
            &all,
        );
        let ratio = estimated_over_measured(&mut client, &absent);
        assert!((0.85..=1.15).contains(&ratio), "{ratio} with {options}");
    }
}

#[test]
fn a_windows_estimate_allows_for_the_false_positives_that_renewed_items_share() {
    let server = Server::start();
    let mut client = server.client();
    let absent = absent_items(TRIALS).join("\n");
    // Each generation has the same renewed items, and some of its own. Where their number drifts,
    // so do the sizes of the layers.
    for (renewed, own, drift) in [
        (10_000, 0, 0),
        (9500, 500, 0),
        (10_000, 0, 70),
        (0, 2500, 0),
    ] {
        client.ok("DEL key");
        client.ok("BF.RESERVE key 0.05 10000 WINDOW 400000000000");
        let now = server_ms(&mut client);
        for generation in 0..8 {
            let mut batch = items("renewed", 0..renewed);
            batch.extend(items(&generation.to_string(), 0..own + drift * generation));
            let at_ms = now - 100_000_000_000 * (7 - generation as u64);
            client.ok(("BF.BULKADD key AT", (at_ms, "LINES", batch.join("\n"))));
        }
        let ratio = estimated_over_measured(&mut client, &absent);
        assert!(
            (0.85..=1.15).contains(&ratio),
            "{ratio} with {renewed}, {own}, {drift}"
        );
    }
}

#[test]
fn an_estimate_gives_the_bytes_layers_and_hashes_of_the_real_filter() {
    on_each_protocol(|client, _| {
        for (options, counts) in [
            ("0.01 100", &[0, 1, 50, 90, 100, 101, 5000][..]),
            ("0.001 1000 EXPANSION 4 SEED pepper", &[0, 300, 1001, 5001]),
            ("0.01 10 EXPANSION 1", &[10, 11, 2000]),
            ("1e-12 500 NONSCALING", &[0, 500]),
            ("0.01 5 NONSCALING", &[5]),
            ("0.01 2000000", &[0, 10]),
            ("0.01 1000 COUNTING", &[0]),
            ("0.01 100 FORMAT redisbloom", &[0, 100, 101, 5000]),
            ("0.5 100 NONSCALING FORMAT redisbloom", &[100]),
        ] {
            client.ok("DEL key");
            client.ok(format!("BF.RESERVE key {options}"));
            for &count in counts {
                fill_to(client, count);
                let command = format!("BF.ESTIMATE {options} ITEMS {count}");
                let (estimate, stats) = (fields(client, &command), fields(client, "BF.STATS key"));
                assert_eq!(estimate["bytes"], stats["bytes"], "{command}");
                assert_eq!(estimate["layers"], stats["layers"], "{command}");
                let hashes: Vec<u32> = of_layers(client, "hashes")
                    .iter()
                    .map(|&k| k as u32)
                    .collect();
                assert_eq!(estimate["hashes"], format!("{hashes:?}"), "{command}");
            }
        }
        let at_capacity = client.show("BF.ESTIMATE 0.01 1000 ITEMS 1000");
        assert_eq!(client.show("BF.ESTIMATE 0.01 1000"), at_capacity);
    });
}

#[test]
fn an_estimate_allocates_nothing() {
    let server = Server::start();
    let mut client = server.client();
    let estimate = fields(&mut client, "BF.ESTIMATE 0.001 1000000000000 NONSCALING");
    let bits_per_item = 8.0 * estimate["bytes"].parse::<f64>().unwrap() / 1e12;
    assert!((14.378..14.378 * 1.05).contains(&bits_per_item));
    assert!(client.info::<u64>("used_memory_peak") < 50 << 20);
    assert_eq!(client.int("DBSIZE"), 0);
}
