//! Compatibility with RedisBloom: replies, stored bytes, and migration in both directions.

mod differences;
mod differential;
mod inherited_format;
mod migration;
mod recorded_migration;
mod replies;

use crate::rig::Setup;

#[test]
#[ignore = "rewrites the recordings; run scripts/write-fixtures redisbloom"]
fn write_recordings() {
    let peer = Setup::peer().expect("REDISBLOOM_MODULE and Redis 8");
    differential::record(&peer);
    recorded_migration::record(&peer);
}
