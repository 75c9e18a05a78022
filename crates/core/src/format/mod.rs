//! Filters to and from RDB fields, chunks and files. All validation of outside bytes is here.
//!
//! Every filter is a **description** (parameters, geometry and counts) and its layers' **arrays**.
//! Each type and format has one codec for its description. Saving, chunking, copying and digesting
//! are written once over that. docs/formats.md has the bytes.

mod bloom;
mod bloom_redisbloom;
pub mod chunks;
pub mod codec;
mod cuckoo;
mod cuckoo_redisbloom;
mod cuckoo_v1;
mod cuckoo_v2;
pub mod error;
pub mod fields;
pub mod file;
pub mod rdb;
pub mod stored;
pub mod v1;
pub mod v2;
mod wire;
