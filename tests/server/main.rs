//! The module as its users meet it: in real servers, through a client. One module per topic.

#[path = "../rig/mod.rs"]
mod rig;

mod arguments;
mod bulk;
mod conflicts;
mod counting;
mod differences;
mod differential;
mod examples;
mod fixtures;
mod health;
mod keyspace;
mod loading;
mod merging;
mod metadata;
mod migration;
mod native_cuckoo;
mod nightly_rebuild;
mod persistence;
mod probe;
mod random_commands;
mod replication;
mod replies;
mod samples;
mod settings;
mod sparse;
mod windows;
mod workload;
