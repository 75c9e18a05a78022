//! The module's keys among a page of a scan, grouped by the way in which they can travel.

use anyhow::Result;
use stackbloom_core::file::FilterType;

use crate::filter::types::ValueType;
use crate::server::{Server, reply};

/// A larger filter travels in chunks. `DUMP` of this much holds a server for a few milliseconds.
const LARGEST_PAYLOAD_BYTES: u64 = 1 << 20;

/// One pipeline carries payloads of about this size together.
const GROUP_BYTES: u64 = 4 << 20;

pub struct Entry {
    pub key: Vec<u8>,
    pub value_type: ValueType,
}

impl AsRef<[u8]> for Entry {
    fn as_ref(&self) -> &[u8] {
        &self.key
    }
}

#[derive(Default)]
pub struct Listing {
    /// The name of each key's type, whether it is the module's or not.
    pub type_names: Vec<String>,
    /// Values for `DUMP`, in groups that fit in one pipeline.
    pub small: Vec<Vec<Entry>>,
    /// Filters for `SCANDUMP`.
    pub large: Vec<(Vec<u8>, FilterType)>,
}

/// The name of each key's type.
pub fn type_names(server: &mut Server, keys: &[impl AsRef<[u8]>]) -> Result<Vec<String>> {
    (server.read_each("TYPE", keys)?.into_iter())
        .map(reply::parse)
        .collect()
}

impl Listing {
    pub fn of(server: &mut Server, keys: Vec<Vec<u8>>) -> Result<Self> {
        let mut listing = Self {
            type_names: type_names(server, &keys)?,
            ..Self::default()
        };
        let entry = |(key, name): (_, &String)| {
            ValueType::named(name).map(|value_type| Entry { key, value_type })
        };
        let entries = Vec::from_iter(keys.into_iter().zip(&listing.type_names).filter_map(entry));
        let sizes = server.read_each("MEMORY USAGE", &entries)?;
        let mut room = 0;
        for (entry, size) in entries.into_iter().zip(sizes) {
            let size = reply::parse::<Option<u64>>(size)?.unwrap_or(0);
            match (entry.value_type, listing.small.last_mut()) {
                (ValueType::Filter(filter_type), _) if size > LARGEST_PAYLOAD_BYTES => {
                    listing.large.push((entry.key, filter_type));
                }
                (_, Some(group)) if size <= room => {
                    room -= size;
                    group.push(entry);
                }
                _ => {
                    room = GROUP_BYTES.saturating_sub(size);
                    listing.small.push(vec![entry]);
                }
            }
        }
        Ok(listing)
    }
}
