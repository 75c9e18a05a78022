//! Compatibility with RedisBloom: replies, stored bytes, and migration in both directions.

mod differences;
mod differential;
mod migration;
mod replies;
