//! Reading a filter's chunks from a server, while it may be taking writes.

use std::fmt::{self, Display};

use anyhow::{Result, ensure};
use redis::Value;
use stackbloom_core::BloomFilter;
use stackbloom_core::CuckooFilter;
use stackbloom_core::file::FilterType;
use stackbloom_core::store::{HEADER_ITERATOR, Stored};

use crate::filter::types::command;
use crate::interrupt;
use crate::server::reply::{self, Fields};
use crate::server::{Access, Request, Server};

/// How often a dump is begun before a filter counts as too busy for one.
const ATTEMPTS: usize = 3;

/// The filter has changed in a way that could leave items out of this dump.
#[derive(Debug)]
struct Spoilt;

impl Display for Spoilt {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "the filter changed during each of {ATTEMPTS} dumps, in a way that would lose items. \
             Any write to a cuckoo or counting filter does that. Pause the writes, or COPY the \
             key on the server and take the copy"
        )
    }
}

impl std::error::Error for Spoilt {}

/// Runs `attempt` again if a dump within it was spoilt.
pub fn with_retries<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 1..ATTEMPTS {
        match attempt() {
            Err(error) if error.is::<Spoilt>() => {}
            outcome => return outcome,
        }
    }
    attempt()
}

pub fn is_native(header: &[u8]) -> bool {
    Stored::<BloomFilter>::is_native_header(header)
        || Stored::<CuckooFilter>::is_native_header(header)
}

/// One reply of `SCANDUMP`.
fn scan(server: &mut Server, of: FilterType, key: &[u8], iterator: u64) -> Result<(u64, Vec<u8>)> {
    interrupt::check()?;
    let request = Request::new(&command(of, "SCANDUMP"), key, iterator);
    let reply = server.call_all(Access::Read, vec![request])?.remove(0);
    ensure!(!reply::is_error(&reply, "start again"), Spoilt);
    match reply::parse(reply)? {
        (next, Value::BulkString(data)) => Ok((next, data)),
        (next, _) => Ok((next, Vec::new())),
    }
}

/// A dump's first chunk.
pub fn header(server: &mut Server, filter_type: FilterType, key: &[u8]) -> Result<Vec<u8>> {
    let (iterator, header) = scan(server, filter_type, key, 0)?;
    if iterator != 0 {
        return Ok(header);
    }
    // RedisBloom's format dumps nothing for a cuckoo filter without items, but loads its header.
    let info = Fields::new(server.call(Access::Read, Request::of("CF.INFO", key))?)?;
    ensure!(info.get::<u64>("Number of items inserted")? == 0, Spoilt);
    let mut header = 0u64.to_le_bytes().to_vec();
    for name in [
        "Number of buckets",
        "Number of items deleted",
        "Number of filters",
    ] {
        header.extend(info.get::<u64>(name)?.to_le_bytes());
    }
    for name in ["Bucket size", "Max iterations", "Expansion rate"] {
        header.extend(info.get::<u16>(name)?.to_le_bytes());
    }
    Ok(header)
}

/// The little-endian number at the start of `bytes`.
fn leading_u64(bytes: &[u8]) -> u64 {
    bytes.first_chunk().copied().map_or(0, u64::from_le_bytes)
}

/// The size of the layers that a Bloom header in RedisBloom's format has. Each layer's 53 bytes
/// begin with its size.
fn redisbloom_array_bytes(header: &[u8]) -> u64 {
    let layers = header.get(20..).unwrap_or_default().chunks(53);
    layers.map(leading_u64).fold(0, u64::saturating_add)
}

/// Gives `emit` the header and each chunk. The result has every item that the filter had at the
/// start, or this fails.
pub fn for_each_chunk(
    server: &mut Server,
    filter_type: FilterType,
    key: &[u8],
    mut emit: impl FnMut(u64, &[u8]) -> Result<()>,
) -> Result<()> {
    let first = header(server, filter_type, key)?;
    let detours = server.detours();
    emit(HEADER_ITERATOR, &first)?;
    // In RedisBloom's format, a dump goes on into layers that are newer than its header.
    let end = match filter_type {
        FilterType::Bloom if !is_native(&first) => Some(redisbloom_array_bytes(&first) + 1),
        _ => None,
    };
    let mut iterator = HEADER_ITERATOR;
    while end.is_none_or(|end| iterator < end) {
        let (next, data) = scan(server, filter_type, key, iterator)?;
        // Another node, or this one after a restart, may hold other bytes.
        ensure!(server.detours() == detours, Spoilt);
        if next == 0 {
            break;
        }
        emit(next, &data)?;
        iterator = next;
    }
    // The module watches its own dumps. RedisBloom does not, but its header shows most changes.
    if !is_native(&first) {
        let last = header(server, filter_type, key)?;
        let is_sound = match filter_type {
            FilterType::Bloom => Some(iterator) == end && leading_u64(&last) >= leading_u64(&first),
            FilterType::Cuckoo => last == first,
        };
        ensure!(is_sound, Spoilt);
    }
    Ok(())
}
