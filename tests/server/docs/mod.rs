//! The examples and recipes in the docs work as written.

mod examples;
mod nightly_rebuild;
