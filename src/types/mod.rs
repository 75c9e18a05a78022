//! The library's structures as the server's data types.

pub mod dumps;
mod filters;
pub mod loading;

pub use filters::{FilterType, FilterValue};
pub use loading::reason;
