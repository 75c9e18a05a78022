//! Passing the input's items through a filter, and printing the lines that it selects.

mod answers;
pub mod local;
pub mod remote;
mod run;

pub use run::{Run, count_items};
