//! The module as its users meet it: in real servers, through a client. One module per topic.

#[path = "../rig/mod.rs"]
mod rig;

mod arguments;
mod bulk;
mod cases;
mod chunks;
mod cluster;
mod conflicts;
mod counting;
mod crashes;
mod differences;
mod differential;
mod examples;
mod fixtures;
mod fuzzing;
mod health;
mod keyspace;
mod kinds;
mod large;
mod ledger;
mod limits;
mod link;
mod loading;
mod memory;
mod merging;
mod metadata;
mod migration;
mod mutations;
mod mutator;
mod native_cuckoo;
mod nightly_rebuild;
mod persistence;
mod probe;
mod query;
mod random_commands;
mod replication;
mod replies;
mod samples;
mod settings;
mod sparse;
mod travel;
mod ttl;
mod watching;
mod windows;
mod workload;
