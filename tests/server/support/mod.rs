//! Helpers that the tests share. Those that start servers and talk to them are in `tests/rig`.

pub mod chunks;
pub mod cluster;
pub mod cluster_client;
pub mod fake_clock;
pub mod filters;
pub mod fixtures;
pub mod kinds;
pub mod ledger;
pub mod migrations;
pub mod mutator;
pub mod payload;
pub mod replicas;
pub mod samples;
pub mod servers;
pub mod transcript;
pub mod wire;
pub mod workload;
