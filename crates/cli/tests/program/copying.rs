//! `copy`.

use crate::exporting::make_filters;
use crate::program::{User, url_of};
use crate::rig::{Client, Server, Setup, items};

pub fn make_sketches(client: &mut Client) {
    client.ok("CMS.INITBYDIM cms 2000 5");
    client.ok("CMS.INCRBY cms a 3 b 4");
    client.ok("TOPK.RESERVE topk 5");
    client.ok(("TOPK.ADD topk", items("item", 0..50)));
    client.ok("TDIGEST.CREATE digest");
    client.ok(("TDIGEST.ADD digest", Vec::from_iter(0..1000)));
}

#[test]
fn every_filter_and_sketch_of_every_database_arrives_with_its_ttl() {
    let (source, target) = (Server::start(), Server::start());
    let (user, to) = (User::of(&source), url_of(&target));
    let (mut old, mut new) = (source.client(), target.client());
    let keys = make_filters(&mut old, true);
    for key in ["list", "large"] {
        old.ok(("EXPIRE", (key, 1000)));
    }
    old.ok("SELECT 9");
    make_sketches(&mut old);
    old.ok(("BF.ADD", (b"\xff \n", "a")));
    for key in items("user", 0..2000) {
        old.ok(("BF.ADD", (&key, &key)));
    }
    old.ok("SET string x");
    let copied = format!("Copied 2,0{} keys", keys.len() + 4);
    let ran = user.run(&format!("copy --to {to}")).exits(0).says(&copied);
    assert!(ran.err.ends_with(" MiB.\n"), "{}", ran.err);
    old.ok("DEL string");
    assert_eq!(old.digest(), new.digest());
    for key in ["list", "large"] {
        assert!((900..=1000).contains(&new.int(("TTL", key))));
    }
}

#[test]
fn keys_are_chosen_by_pattern_and_replaced_only_when_asked() {
    let (source, target) = (Server::start(), Server::start());
    let (user, to) = (User::of(&source), url_of(&target));
    let mut new = target.client();
    for options in [
        "-k seen --parts 3 --capacity 9",
        "-k small --capacity 9",
        "-k large",
    ] {
        user.pipe(&format!("add {options}"), "a\n").exits(0);
    }
    user.run(&format!("copy --to {to} --match seen"))
        .exits(0)
        .says("Copied 3 keys");
    new.ok("FLUSHALL");
    new.ok("MSET small x large y");
    (user.fails(&format!("copy --to {to}"), "Copied 3 keys"))
        .says("Not copied: small: it exists")
        .says("Not copied: large: it exists");
    assert_eq!(new.show("MGET small large"), "[x, y]");
    user.ok(&format!("copy --to {to} --replace"));
    assert_eq!(source.client().digest(), new.digest());

    let bare = Setup::bare().start();
    user.fails(
        &format!("copy --to {}", url_of(&bare)),
        "could not copy 5 keys",
    )
    .says("module");
    assert_eq!(bare.client().int("DBSIZE"), 0);
}

#[test]
fn a_filter_of_the_same_name_in_another_layout_is_refused_or_replaced() {
    let (source, target) = (Server::start(), Server::start());
    let (user, other) = (User::of(&source), User::of(&target));
    let copy = format!("copy --to {} --match seen", url_of(&target));
    for (from, to, keys) in [
        ("--parts 4 --capacity 9", "", 4),
        ("--capacity 9", "--parts 4", 1),
        ("--capacity 2e6", "--parts 4", 1),
        ("--parts 2 --capacity 9", "--parts 3", 2),
    ] {
        source.client().ok("FLUSHALL");
        target.client().ok("FLUSHALL");
        user.pipe(&format!("add -k seen {from}"), "new\n").exits(0);
        other.pipe(&format!("add -k seen {to}"), "old\n").exits(0);
        user.fails(&copy, "a filter of the same name")
            .says("Copied 0 keys");
        assert_eq!(other.pipe("check -k seen", "old\nnew\n").out, "old\n");
        user.ok(&format!("{copy} --replace"));
        assert_eq!(other.pipe("check -k seen", "old\nnew\n").out, "new\n");
        assert_eq!(target.client().int("DBSIZE"), keys);
    }
}

#[test]
fn replacing_spares_keys_that_only_look_like_parts_or_that_the_source_has() {
    let (source, target) = (Server::start(), Server::start());
    for key in ["day", "week:3/52", "both", "both:0/1"] {
        source.client().ok(("BF.ADD", (key, "a")));
    }
    for key in ["day:3/12", "week", "both", "both:0/1"] {
        target.client().ok(("BF.ADD", (key, "a")));
    }
    User::of(&source).ok(&format!("copy --to {} --replace", url_of(&target)));
    assert_eq!(target.client().int("DBSIZE"), 6);
}
