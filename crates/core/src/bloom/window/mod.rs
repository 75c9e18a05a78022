//! Sliding windows: filters that forget an item some time after its add.

pub mod grid;
mod overlap;
mod report;
pub mod small;
pub mod timeline;
pub mod windowed;
