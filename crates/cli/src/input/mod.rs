//! Items from files or standard input.
//!
//! One thread reads, decompresses and decodes, and cuts the text into [`Block`]s of whole lines.
//! Worker threads find each block's items and do a command's work on them. The main thread gets the
//! results in input order. Every queue between them is bounded, so memory is too.

mod block;
mod csv;
mod header;
mod line_ends;
mod options;
mod pipeline;
mod reader;
mod source;
mod syntax;

pub use block::{Block, Header, Tally};
pub use options::InputOptions;
pub use pipeline::{Blocks, Place};
pub use source::Input;
