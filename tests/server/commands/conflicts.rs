//! Options that can't go together, and commands on the wrong kind of filter.

use crate::rig::Setup;
use crate::support::filters::{assert_refused, stat};
use crate::support::servers::{in_format, on_each_protocol};

#[test]
fn options_that_cant_go_together_say_why_in_every_command() {
    on_each_protocol(|client, _| {
        for (options, words) in [
            ("WINDOW 1000 COUNTING", "can't go together"),
            ("COUNTING WINDOW 1000", "can't go together"),
            ("WINDOW 1000 NONSCALING", "can't be non-scaling"),
            ("WINDOW 1000 EXPANSION 0", "can't be non-scaling"),
            ("NORENEW", "NORENEW needs WINDOW"),
            ("COUNTING NORENEW", "NORENEW needs WINDOW"),
            ("COUNTING EXPANSION 2", "can't expand"),
            ("WINDOW 1000 FORMAT redisbloom", "need FORMAT native"),
            ("COUNTING FORMAT redisbloom", "need FORMAT native"),
            ("SEED pepper FORMAT redisbloom", "need FORMAT native"),
            ("FORMAT other", "native or redisbloom"),
            ("WINDOW 0", "WINDOW must be a whole number"),
            ("WINDOW -1", "WINDOW must be a whole number"),
            ("WINDOW 1.5", "WINDOW must be a whole number"),
            ("WINDOW 10m", "WINDOW must be a whole number"),
            (
                "WINDOW 9223372036854775807",
                "WINDOW must be a whole number",
            ),
        ] {
            for command in [
                format!("BF.RESERVE new 0.01 100 {options}"),
                format!("BF.INSERT new {options} ITEMS a"),
                format!("BF.BULKADD new {options} LINES a"),
                format!("BF.ESTIMATE 0.01 100 {options}"),
            ] {
                assert_refused(client, command, words);
            }
        }
        for (command, words) in [
            ("BF.RESERVE new 0.01 100 WINDOW", "WINDOW needs a value"),
            ("BF.RESERVE new 0.01 100 SEED", "SEED needs a value"),
            ("BF.RESERVE new 0.01 100 WINDOW 9 AT 9", "option 'AT'"),
            ("BF.INSERT new AT 1000 ITEMS a", "AT needs a WINDOW"),
            ("BF.INSERT new WINDOW 9 AT -1 ITEMS a", "AT must be"),
            // Microseconds.
            (
                "BF.INSERT new WINDOW 9 AT 1800000000000000 ITEMS a",
                "AT must be",
            ),
            (
                "BF.ESTIMATE 0.01 100 NONSCALING EXPANSION 2",
                "cannot expand",
            ),
            ("BF.ESTIMATE 0.01 100 NONSCALING ITEMS 101", "does not grow"),
            ("BF.ESTIMATE 0.01 100 COUNTING ITEMS 101", "does not grow"),
            ("BF.ESTIMATE 0.01 100 ITEMS -1", "ITEMS must be"),
            ("BF.ESTIMATE 2 100", "error rate"),
            ("BF.ESTIMATE 0.01 0", "capacity"),
        ] {
            assert_refused(client, command, words);
        }
        client.ok("BF.RESERVE agreeing 0.01 100 COUNTING NONSCALING EXPANSION 0");
    });
}

#[test]
fn a_command_on_the_wrong_kind_of_filter_says_why() {
    on_each_protocol(|client, _| {
        client.ok("BF.ADD list a");
        client.ok("BF.INSERT large CAPACITY 2000000 ITEMS a");
        client.ok("BF.INSERT redisbloom FORMAT redisbloom ITEMS a");
        client.ok("BF.INSERT window WINDOW 3600000 ITEMS a");
        client.ok("BF.INSERT counting COUNTING ITEMS a");
        client.ok("CF.ADD cuckoo a");
        client.ok("SET string a");
        for key in ["list", "large", "redisbloom", "window", "counting"] {
            for (needs, command, words) in [
                ("counting", "BF.DEL KEY a", "only a COUNTING filter"),
                ("counting", "BF.MDEL KEY a b", "only a COUNTING filter"),
                ("counting", "BF.INSERT KEY COUNTING ITEMS b", "another kind"),
                (
                    "counting",
                    "BF.BULKADD KEY COUNTING LINES b",
                    "another kind",
                ),
                ("window", "BF.INSERT KEY WINDOW 9 ITEMS b", "another kind"),
                ("window", "BF.BULKADD KEY WINDOW 9 LINES b", "another kind"),
                ("window", "BF.INSERT KEY AT 9 ITEMS b", "needs a WINDOW"),
                ("window", "BF.BULKADD KEY AT 9 LINES b", "needs a WINDOW"),
            ] {
                let command = command.replace("KEY", key);
                match key == needs {
                    true => client.ok(command),
                    false => assert_refused(client, command, words),
                }
            }
        }
        for command in [
            "BF.DEL KEY a",
            "BF.MDEL KEY a",
            "BF.CLEAR KEY",
            "BF.STATS KEY",
        ] {
            assert_refused(client, command.replace("KEY", "missing"), "not found");
            assert_refused(client, command.replace("KEY", "string"), "WRONGTYPE");
            assert_refused(client, command.replace("KEY", "cuckoo"), "WRONGTYPE");
        }
        assert_refused(client, "BF.STATS list LAYER", "unknown option 'LAYER'");
        assert_refused(client, "BF.DEL counting a b", "wrong number of arguments");
    });
}

#[test]
fn the_default_expansion_never_conflicts_with_window_or_counting() {
    for expansion in [0, 4] {
        let args = format!("bf-expansion-factor {expansion}");
        let server = Setup::ours().args(&args).start();
        let mut client = server.client();
        client.ok("BF.RESERVE window 0.01 100 WINDOW 1000");
        client.ok("BF.RESERVE counting 0.01 100 COUNTING");
        let grows_by = ["window", "counting"].map(|key| stat::<u64>(&mut client, key, "expansion"));
        assert_eq!(grows_by, [expansion.max(2), 0]);
    }
}

#[test]
fn native_features_must_be_asked_for_where_the_default_format_is_redisbloom() {
    let server = in_format("redisbloom").start();
    let mut client = server.client();
    for command in [
        "BF.RESERVE a 0.01 100 WINDOW 1000",
        "BF.RESERVE b 0.01 100 COUNTING",
        "BF.RESERVE c 0.01 100 SEED pepper",
        "CF.RESERVE d 100 ERROR 0.01",
    ] {
        assert_refused(&mut client, command, "FORMAT native");
        client.ok((command, ("FORMAT", "native")));
    }
}
