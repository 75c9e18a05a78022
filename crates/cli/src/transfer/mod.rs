//! Moving and comparing stored values.
//!
//! A large filter travels in the chunks of `SCANDUMP`, which keep memory and pauses small. Small
//! filters, and sketches, which have no chunks, travel as `DUMP` payloads, many in one pipeline.

pub mod contents;
pub mod dump;
pub mod listing;
pub mod namesakes;
pub mod payload;
pub mod staging;
