//! Defaults: load arguments on every server, and configs from Redis 7.

use crate::rig::{Client, Server, Setup, build, items, skip};
use crate::support::servers::OTHER_DEFAULTS;

const DEFAULTS: [(&str, &str); 10] = [
    ("bf-format", "auto"),
    ("bf-huge-pages", "yes"),
    ("bf-error-rate", "0.01"),
    ("bf-initial-size", "100"),
    ("bf-expansion-factor", "2"),
    ("cf-bucket-size", "2"),
    ("cf-initial-size", "1024"),
    ("cf-max-iterations", "20"),
    ("cf-expansion-factor", "1"),
    ("cf-max-expansions", "32"),
];

const BAD_VALUES: [(&str, &str); 16] = [
    ("bf-format", "other"),
    ("bf-huge-pages", "1"),
    ("bf-error-rate", "0"),
    ("bf-error-rate", "1"),
    ("bf-error-rate", "nan"),
    ("bf-error-rate", "x"),
    ("bf-initial-size", "0"),
    ("bf-initial-size", "1073741825"),
    ("bf-expansion-factor", "-1"),
    ("bf-expansion-factor", "32769"),
    ("cf-bucket-size", "256"),
    ("cf-initial-size", "3"),
    ("cf-max-iterations", "0"),
    ("cf-expansion-factor", "32769"),
    ("cf-max-expansions", "0"),
    ("cf-max-expansions", "65537"),
];

fn other_defaults() -> Vec<[&'static str; 2]> {
    let words: Vec<_> = OTHER_DEFAULTS.split_whitespace().collect();
    words.as_chunks().0.to_vec()
}

fn has_configs() -> bool {
    if !build().since(7, 0) {
        skip("module configs need Redis 7");
    }
    build().since(7, 0)
}

/// Asserts that new filters are made as [`OTHER_DEFAULTS`] says.
fn assert_other_defaults_apply(client: &mut Client) {
    client.ok("FLUSHALL");
    client.ok("BF.ADD bf x");
    assert_eq!(client.show("BF.INFO bf FORMAT"), "[redisbloom]");
    assert_eq!(client.ints("BF.INFO bf EXPANSION"), [5]);
    assert!(
        client
            .show("BF.DEBUG bf")
            .ends_with("capacity:7 size:1 ratio:0.1]")
    );
    client.ok("CF.RESERVE cf 6");
    let debug = "bktsize:3 buckets:2 items:0 deletes:0 filters:1 max_iterations:2 expansion:4";
    assert_eq!(client.text("CF.DEBUG cf"), debug);
    assert_eq!(client.error("CF.ADD cf x"), "Maximum expansions reached");
    if build().since(7, 0) {
        for [name, value] in other_defaults() {
            assert_eq!(client.config(name), value, "{name}");
        }
    }
}

#[test]
fn load_arguments_set_the_defaults() {
    let server = Setup::ours().args(OTHER_DEFAULTS).start();
    assert_other_defaults_apply(&mut server.client());
}

#[test]
fn redisblooms_older_load_arguments_work() {
    let arguments = "ERROR_RATE 0.2 initial_size 7 CF_MAX_EXPANSIONS 2 bf-format redisbloom";
    let server = Setup::ours().args(arguments).start();
    let mut client = server.client();
    client.ok("BF.ADD bf x");
    assert!(
        client
            .show("BF.DEBUG bf")
            .ends_with("capacity:7 size:1 ratio:0.1]")
    );
    client.ok(("CF.INSERT cf CAPACITY 4 ITEMS", items("item", 0..5)));
    assert_eq!(client.error("CF.ADD cf x"), "Maximum expansions reached");
}

#[test]
fn a_bad_load_argument_stops_the_load_and_is_named() {
    let others = [("INITIAL_SIZE", ""), ("no-such-setting", "1")];
    for (name, value) in BAD_VALUES.into_iter().chain(others) {
        let outcome = Setup::ours().args(name).args(value).try_start();
        let log = outcome
            .err()
            .unwrap_or_else(|| panic!("took {name} {value}"));
        let names_it = |line: &str| line.contains("stackbloom: ") && line.contains(name);
        assert!(log.lines().any(names_it), "{name} {value}: {log}");
    }
}

#[test]
fn the_format_option_overrides_the_default() {
    for (default, other) in [("native", "redisbloom"), ("redisbloom", "native")] {
        let server = Setup::ours().args(&format!("bf-format {default}")).start();
        let mut client = server.client();
        client.ok("BF.ADD plain x");
        client.ok(format!("BF.RESERVE reserved 0.01 10 FORMAT {other}"));
        client.ok(format!(
            "BF.INSERT inserted format {} ITEMS x",
            other.to_uppercase()
        ));
        // Like any option of BF.INSERT, it leaves an existing filter as it is.
        client.ok(format!("BF.INSERT plain FORMAT {other} ITEMS y"));
        for (key, format) in [("plain", default), ("reserved", other), ("inserted", other)] {
            assert_eq!(
                client.show(format!("BF.INFO {key} FORMAT")),
                format!("[{format}]")
            );
        }
    }
}

#[test]
fn configs_start_at_redisblooms_defaults_and_refuse_bad_values() {
    if !has_configs() {
        return;
    }
    let server = Server::start();
    let mut client = server.client();
    for (name, value) in BAD_VALUES {
        let error = client.error(("CONFIG SET", (build().config_name(name), value)));
        // An unknown name gets another error.
        assert!(
            error.starts_with("ERR CONFIG SET failed"),
            "{name}: {error}"
        );
    }
    for (name, value) in DEFAULTS {
        assert_eq!(client.config(name), value, "{name}");
    }
    client.set_config("bf-error-rate", "0.5");
    assert_eq!(client.config("bf-error-rate"), "0.25");
}

#[test]
fn configs_apply_at_once_and_survive_a_rewrite() {
    if !has_configs() {
        return;
    }
    let mut server = Server::start();
    let mut client = server.client();
    for [name, value] in other_defaults() {
        client.set_config(name, value);
    }
    assert_other_defaults_apply(&mut client);
    client.ok("CONFIG REWRITE");
    server.restart();
    assert_other_defaults_apply(&mut server.client());
}

#[test]
fn a_rewritten_config_wins_over_the_load_argument_that_it_replaced() {
    if !has_configs() {
        return;
    }
    let mut server = Setup::ours()
        .args("bf-format redisbloom bf-initial-size 7")
        .start();
    let mut client = server.client();
    client.set_config("bf-initial-size", "9");
    client.ok("CONFIG REWRITE");
    server.restart();
    assert_eq!(server.client().config("bf-initial-size"), "9");
    assert_eq!(server.client().config("bf-format"), "redisbloom");
}

#[test]
fn configs_come_from_the_config_file() {
    if !has_configs() {
        return;
    }
    let setup = other_defaults()
        .into_iter()
        .fold(Setup::ours(), |setup, [name, value]| {
            setup.option(&format!("{} {value}", build().config_name(name).unwrap()))
        });
    let server = setup.start();
    assert_other_defaults_apply(&mut server.client());
}
