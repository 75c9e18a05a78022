//! Finding, making and describing a filter, on a server or in a file.

pub mod creation;
pub mod file;
pub mod keys;
pub mod stats;
pub mod types;
