//! The module as its users meet it: in real servers, through a client. One module per topic.

#[path = "../rig/mod.rs"]
mod rig;

mod arguments;
mod differences;
mod differential;
mod fixtures;
mod keyspace;
mod loading;
mod metadata;
mod migration;
mod persistence;
mod replication;
mod replies;
mod samples;
mod settings;
mod workload;
