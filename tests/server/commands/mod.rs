//! What each command replies and does to a filter.

mod across_filters;
mod arguments;
mod bloom;
mod bulk;
mod conflicts;
mod counting;
mod cuckoo;
mod keyspace;
mod merge;
mod metadata;
mod query;
mod random_commands;
mod shared_commands;
mod small_filters;
mod stats;
mod ttl;
mod window_time;
mod windows;
