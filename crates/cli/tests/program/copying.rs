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
