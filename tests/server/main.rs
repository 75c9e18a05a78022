//! The module as its users meet it: in real servers, through a client. Each folder is one subject.

#[path = "../rig/mod.rs"]
mod rig;
mod support;

mod commands;
mod docs;
mod operations;
mod redisbloom;
mod replication;
mod robustness;
mod storage;
