//! Commands' arguments. Each command has one table of [`Element`]s, which gives both its help and
//! its parsing.

pub mod bulk;
pub mod elements;
mod lenient;
mod options;
mod parse;

pub use lenient::parse_as_redisbloom;
pub use options::{Creation, Element, Options, Reader, ReplyForm};
pub use parse::{parse, parse_pairs};
