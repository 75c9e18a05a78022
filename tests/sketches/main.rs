//! `CMS.*`, `TOPK.*` and `TDIGEST.*` as their users meet them: in real servers, through a client.

#[path = "../rig/mod.rs"]
mod rig;
#[allow(dead_code)]
#[path = "../server/support/mod.rs"]
mod support;

mod samples;
mod workload;

mod corrections;
mod differential;
mod fuzzing;
mod limits;
mod metadata;
mod recall;
mod recorded;
mod storage;
mod switch;

#[test]
#[ignore = "rewrites files in rdb-fixtures/redisbloom/recordings from $REDISBLOOM_MODULE"]
fn write_recordings() {
    let peer = rig::Setup::peer().expect("a RedisBloom to record");
    differential::record(&peer);
    recall::record(&peer);
}
