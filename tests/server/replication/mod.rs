//! Replicas and cluster nodes end with their primary's data.

mod acknowledgement;
mod cluster;
mod replicas;
mod stream;
