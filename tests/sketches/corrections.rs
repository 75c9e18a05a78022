//! Where RedisBloom has a fault, and we do otherwise. The library's tests have the arithmetic ones.

use crate::rig::{Server, Setup, encode};
use crate::support::filters::assert_refused;
use crate::support::fixtures::with_aof;
use crate::support::replicas::{MonitoredPair, ReplicatedPair};

#[test]
fn a_bad_top_k_increment_is_the_last_element_and_only_the_good_part_is_replicated() {
    let mut pair = MonitoredPair::start(&Setup::ours());
    pair.client.ok("TOPK.RESERVE top 5 100 3 0.9");
    let (reply, sent) = pair.send("TOPK.INCRBY top a 2 b x c 1");
    assert!(
        reply.starts_with("[nil, -TopK: increment") && reply.ends_with("100,000]"),
        "{reply}"
    );
    assert_eq!(sent, ["TOPK.INCRBY top a 2"]);
    assert_eq!(pair.send("TOPK.INCRBY top b -1 c 1").1, [""; 0]);
    assert_eq!(pair.client.show("TOPK.LIST top WITHCOUNT"), "[a, 2]");
    pair.assert_replica_matches();
}

#[test]
fn counts_saturate_without_an_error_on_the_replica() {
    let mut pair = ReplicatedPair::start();
    let mut client = pair.primary.client();
    client.ok("CMS.INITBYDIM counts 10 2");
    for _ in 0..2 {
        let reply = client.show(("CMS.INCRBY counts a", i64::MAX));
        assert_eq!(reply, "[-CMS: INCRBY overflow]");
    }
    assert!(
        client
            .show("CMS.INFO counts")
            .ends_with("count, 9223372036854775807]")
    );
    client.ok("TOPK.RESERVE top 1");
    client.ok(("TOPK.INCRBY top", vec![("a", 100_000); 43_000]));
    assert_eq!(client.show("TOPK.LIST top WITHCOUNT"), "[a, 4294967295]");
    pair.assert_copies_agree();
}

#[test]
fn top_k_items_keep_every_byte_in_replies_and_snapshots() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("TOPK.RESERVE top 2 100 3 0.9");
    client.ok(("TOPK.INCRBY top", ("cut\0off", 3, "", 2)));
    client.ok("DEBUG RELOAD");
    assert_eq!(client.show("TOPK.LIST top"), r"[cut\x00off, ]");
    assert_eq!(client.show("TOPK.INCRBY top a 9 b 9"), r"[, cut\x00off]");
}

#[test]
fn a_count_min_source_may_be_named_weights() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("CMS.INITBYDIM weights 10 2");
    client.ok("CMS.INITBYDIM sum 10 2");
    client.ok("CMS.INCRBY weights a 3");
    client.ok("CMS.MERGE sum 1 weights");
    client.ok("CMS.MERGE sum 2 weights sum WEIGHTS 10 1");
    assert_eq!(client.ints("CMS.QUERY sum a"), [33]);
}

#[test]
fn a_t_digest_with_one_value_answers_before_and_after_a_reload() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("TDIGEST.CREATE one");
    client.ok("TDIGEST.ADD one 7");
    for _ in 0..3 {
        assert_eq!(client.show("TDIGEST.QUANTILE one 0 0.5 1"), "[7, 7, 7]");
        assert_eq!(client.show("TDIGEST.CDF one 6 7 8"), "[0, 0.5, 1]");
        assert_eq!(client.show("TDIGEST.RANK one 6 7 8"), "[-1, 0, 1]");
        assert_eq!(client.show("TDIGEST.TRIMMED_MEAN one 0.1 0.9"), "7");
        client.ok("DEBUG RELOAD");
    }
}

#[test]
fn a_t_digest_merge_keeps_the_time_to_live_everywhere() {
    let mut pair = ReplicatedPair::start();
    let mut client = pair.primary.client();
    client.ok("TDIGEST.CREATE sum");
    client.ok("TDIGEST.ADD sum 1 2");
    client.ok("EXPIRE sum 10000");
    client.ok("TDIGEST.MERGE sum 1 sum");
    client.ok("TDIGEST.MERGE sum 1 sum OVERRIDE");
    pair.assert_copies_agree();
    for server in [&pair.primary, &pair.replica] {
        assert!(server.client().int("TTL sum") > 9000);
    }
}

#[test]
fn a_t_digest_merge_is_refused_if_its_time_to_live_could_not_be_replicated() {
    let server = Setup::ours()
        .option("rename-command PEXPIREAT \"\"")
        .start();
    let mut client = server.client();
    client.ok("TDIGEST.CREATE sum");
    client.ok("TDIGEST.MERGE sum 1 sum");
    client.ok("EXPIRE sum 10000");
    assert_refused(&mut client, "TDIGEST.MERGE sum 1 sum", "PEXPIREAT");
}

/// There the key no longer expires, so it must not expire here either.
#[test]
fn a_t_digest_merge_in_redisblooms_aof_means_what_it_meant_there() {
    const MERGE: &str = "TDIGEST.MERGE sum 1 sum COMPRESSION 50 whatever";
    let commands = [
        "TDIGEST.CREATE sum",
        "TDIGEST.ADD sum 1 2",
        "PEXPIREAT sum 1000",
        MERGE,
    ];
    let server = with_aof(Setup::ours(), commands.map(encode).concat()).start();
    let mut client = server.client();
    assert_eq!(client.int("TTL sum"), -1);
    assert!(
        client
            .show("TDIGEST.INFO sum")
            .starts_with("[Compression, 50,")
    );
    assert_refused(&mut client, MERGE, "wrong keyword");
}
