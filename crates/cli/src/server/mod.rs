//! Talking to a server, or to the nodes of a cluster as if they were one.

mod address;
mod exchange;
mod nodes;
mod replicas;
pub mod reply;
mod request;
mod scan;

pub use address::{Address, ConnectionOptions};
pub use exchange::Exchange;
pub use nodes::{NodeId, Server};
pub use replicas::Restarted;
pub use request::{Access, Request};
pub use scan::Scan;
