//! The library's structures as the server's data types.

pub mod dumps;
mod filter_type;
mod filter_value;
pub mod loading;

pub use filter_type::FilterType;
pub use filter_value::FilterValue;
pub use loading::reason;
