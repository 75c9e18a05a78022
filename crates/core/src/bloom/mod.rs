//! Bloom filters: a stack of layers that grows as it fills, and its variations.
//!
//! The modules are listed from the bottom up, and each group uses only those before it.

// One layer, and a stack of them.
pub mod deferred;
pub mod kernel;
pub mod key;
pub mod layer;
pub mod lines;
pub mod list;
pub mod probing;
pub mod screen;
pub mod shape;
pub mod stack;

// What a filter was asked to be, and the layers that follow from that.
pub mod planner;
pub mod settings;

// The kinds of filter.
pub mod counting;
pub mod figures;
pub mod redisbloom;
pub mod sparse;
pub mod window;

// A filter of any kind.
pub mod body;
pub mod filter;

// What users do with one.
pub mod builder;
pub mod items;
pub mod merge;
mod report;

#[cfg(test)]
mod tests;
