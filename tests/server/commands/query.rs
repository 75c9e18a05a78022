//! `BF.QUERY`, which does not take a missing filter for an empty one.

use crate::rig::{Server, items};
use crate::support::kinds::KINDS;

#[test]
fn query_answers_as_mexists_does() {
    let server = Server::start();
    for kind in KINDS.into_iter().filter(|kind| kind.is_bloom()) {
        kind.create(&mut server.client(), 1000, 0);
        assert_eq!(server.client().ints(kind.line("QUERY", "item:0")), [0]);
        server.client().ok((kind.insert(""), items("item", 0..500)));
        for protocol in [2, 3] {
            let mut raw = server.raw(protocol);
            let [query, mexists] = ["QUERY", "MEXISTS"]
                .map(|verb| raw.call((kind.line(verb, ""), items("item", 400..600))));
            assert!(query.starts_with(b"*200\r\n"));
            assert_eq!(query, mexists);
        }
    }
}

#[test]
fn query_fails_where_exists_answers_0() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("BF.ADD evicted item");
    client.ok("CONFIG SET maxmemory-policy allkeys-random");
    client.ok("CONFIG SET maxmemory 1");
    client.call("PING");
    client.ok("CONFIG SET maxmemory 0");
    client.ok("SET text item");
    client.ok("CF.ADD cuckoo item");
    for (key, error) in [
        ("never-made", "ERR not found"),
        ("evicted", "ERR not found"),
        ("text", "WRONGTYPE"),
        ("cuckoo", "WRONGTYPE"),
    ] {
        assert_eq!(client.int(format!("BF.EXISTS {key} item")), 0);
        let reply = client.error(format!("BF.QUERY {key} item"));
        assert!(reply.starts_with(error), "{key}: {reply}");
    }
    assert!(client.error("BF.QUERY text").contains("wrong number"));
    assert_eq!(client.int("DBSIZE"), 2);
}
