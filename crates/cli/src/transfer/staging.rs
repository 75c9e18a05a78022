//! Loading chunks under another name, so that no client meets a filter that is half there.

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use redis::Value;
use redis::cluster_routing::Slot;
use stackbloom_core::file::FilterType;
use stackbloom_core::store::HEADER_ITERATOR;

use crate::filter::types::command;
use crate::interrupt;
use crate::output::text;
use crate::server::{Access, Request, Server, reply};

/// What a run that was killed leaves behind is gone after this long.
const STAGING_TTL_SECONDS: u64 = 24 * 60 * 60;

/// A name that begins with the key's, so that ACL patterns cover it, and that is in the same slot.
fn staging_key(key: &[u8], is_cluster: bool) -> Vec<u8> {
    /// A hash tag for each slot: the first 110,000 numbers reach them all.
    static TAGS: LazyLock<HashMap<Slot, u32>> = LazyLock::new(|| {
        (0..110_000)
            .map(|n| (Slot::for_key(n.to_string()), n))
            .collect()
    });
    let slot = Slot::for_key(key);
    loop {
        let mut name = [
            key,
            format!(":loading:{:08x}", fastrand::u32(..)).as_bytes(),
        ]
        .concat();
        // After a brace in the key, a tag would not count. Then one name in 16,384 fits by chance.
        if is_cluster && !key.contains(&b'{') {
            name.extend(format!("{{{}}}", TAGS[&slot]).bytes());
        }
        if !is_cluster || Slot::for_key(&name) == slot {
            return name;
        }
    }
}

/// Filters that are being loaded, and the keys that they are for.
pub struct Staging<'a> {
    server: &'a mut Server,
    filter_type: FilterType,
    /// Each filter's present key and its final one.
    keys: Vec<(Vec<u8>, Vec<u8>)>,
}

impl<'a> Staging<'a> {
    pub fn new(server: &'a mut Server, filter_type: FilterType) -> Self {
        Self {
            server,
            filter_type,
            keys: Vec::new(),
        }
    }

    /// Loads a chunk of the filter for `key`. A header begins a new filter.
    pub fn load(&mut self, key: &[u8], iterator: u64, data: &[u8]) -> Result<()> {
        interrupt::check()?;
        if iterator == HEADER_ITERATOR {
            (self.keys).push((staging_key(key, self.server.is_cluster), key.into()));
        }
        let (staged, _) = self.keys.last().expect("a header comes first");
        let name = command(self.filter_type, "LOADCHUNK");
        let mut requests = vec![Request::new(&name, staged, (iterator, data))];
        let mut access = Access::RepeatableWrite;
        if iterator == HEADER_ITERATOR {
            requests.push(Request::new("EXPIRE", staged, STAGING_TTL_SECONDS));
            access = Access::Write;
        }
        let replies = self.server.call_all(access, requests)?;
        (replies.into_iter()).try_for_each(|reply| reply::parse::<Value>(reply).map(drop))
    }

    /// Gives the filters their keys, each with this time to live.
    pub fn finish(mut self, ttl_ms: Option<u64>, replace: bool) -> Result<()> {
        interrupt::check()?;
        for (staged, _) in &self.keys {
            // A lookup fails while chunks are missing.
            let probe = Request::new(&command(self.filter_type, "EXISTS"), staged, "");
            self.server.call::<Value>(Access::Read, probe)?;
        }
        let rename = if replace { "RENAME" } else { "RENAMENX" };
        let mut requests = Vec::new();
        for (staged, _) in &self.keys {
            requests.push(match ttl_ms {
                Some(ms) => Request::new("PEXPIRE", staged, ms),
                None => Request::of("PERSIST", staged),
            });
        }
        for reply in self.server.call_all(Access::RepeatableWrite, requests)? {
            reply::parse::<Value>(reply)?;
        }
        let renames = (self.keys.iter()).map(|(staged, key)| Request::new(rename, staged, key));
        let replies = self
            .server
            .call_all(Access::Write, Vec::from_iter(renames))?;
        for ((_, key), reply) in self.keys.iter().zip(replies) {
            let was_renamed = reply::parse::<Value>(reply)? != Value::Int(0);
            ensure!(
                was_renamed,
                "{} exists. Give --replace to overwrite it",
                text(key)
            );
        }
        self.keys.clear();
        Ok(())
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        let unlink = |(staged, _): &(Vec<u8>, _)| Request::of("UNLINK", staged);
        let requests = Vec::from_iter(self.keys.iter().map(unlink));
        // If this fails too, the keys' time to live removes them.
        _ = self.server.call_all(Access::RepeatableWrite, requests);
    }
}
