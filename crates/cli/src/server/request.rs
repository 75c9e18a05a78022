//! Commands on keys.

use std::io::Write;

use redis::ToRedisArgs;
use redis::cluster_routing::Slot;

/// A command on one key, encoded.
#[derive(Clone)]
pub struct Request {
    pub(super) slot: Slot,
    pub(super) bytes: Vec<u8>,
}

impl Request {
    /// `name` may be several words, such as `MEMORY USAGE`.
    pub fn new(name: &str, key: &[u8], arguments: impl ToRedisArgs) -> Self {
        let mut command = redis::Cmd::new();
        name.split(' ').for_each(|word| _ = command.arg(word));
        Self {
            slot: Slot::for_key(key),
            bytes: command.arg(key).arg(arguments).get_packed_command(),
        }
    }

    /// A command that has only its key.
    pub fn of(name: &str, key: &[u8]) -> Self {
        Self::new(name, key, None::<u8>)
    }

    /// This command, whose last argument is empty, with `len` bytes from `fill` in its place.
    pub fn with_data(&self, len: usize, fill: impl FnOnce(&mut Vec<u8>)) -> Self {
        let start = (self.bytes.strip_suffix(b"$0\r\n\r\n")).expect("an empty last argument");
        let mut bytes = Vec::with_capacity(start.len() + len + 32);
        bytes.extend_from_slice(start);
        _ = write!(bytes, "${len}\r\n");
        fill(&mut bytes);
        bytes.extend_from_slice(b"\r\n");
        Self { bytes, ..*self }
    }
}

/// What requests do to their keys. A write counts as done once the node's replicas have it.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    /// A write that does no harm if it runs twice.
    RepeatableWrite,
    /// A write that is sent again only if the server has said that it did not run.
    Write,
}
