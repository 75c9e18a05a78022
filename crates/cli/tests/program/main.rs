//! Runs the real program on files, and against real servers.

mod access;
mod adding;
mod cluster;
#[path = "../../../../tests/server/support/cluster.rs"]
#[allow(dead_code, reason = "the server tests use the rest")]
mod cluster_nodes;
mod copying;
mod csv;
mod exporting;
mod health;
mod manual;
mod migrating;
mod offline;
mod program;
#[path = "../../../../tests/rig/mod.rs"]
mod rig;
mod text;
