//! The keys of a filter on a server: its name, or `NAME:0/N` to `NAME:(N-1)/N` for one in parts.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use redis::Value;
use stackbloom_core::file::{Contents, MAX_PARTS};

use super::types::ValueType;
use crate::output::text;
use crate::server::{Server, reply};

pub fn part_key(name: &[u8], part: usize, parts: usize) -> Vec<u8> {
    [name, format!(":{part}/{parts}").as_bytes()].concat()
}

/// The filter's name and its number of parts, if the key is named like a part.
pub fn split_part_key(key: &[u8]) -> Option<(&[u8], usize)> {
    let colon = memchr::memrchr(b':', key)?;
    let (part, parts) = str::from_utf8(&key[colon + 1..]).ok()?.split_once('/')?;
    let (name, part, parts) = (&key[..colon], part.parse().ok()?, parts.parse().ok()?);
    let is_part = part < parts && parts <= MAX_PARTS && part_key(name, part, parts) == key;
    is_part.then_some((name, parts))
}

/// Whether so many keys that are named like parts are taken for a filter in `parts` parts. A few
/// keys such as `day:3/12` are not.
pub fn is_split_filter(found: usize, parts: usize) -> bool {
    2 * found >= parts
}

pub fn keys_of(name: &[u8], parts: Option<usize>) -> Vec<Vec<u8>> {
    match parts {
        None => vec![name.into()],
        Some(parts) => Vec::from_iter((0..parts).map(|part| part_key(name, part, parts))),
    }
}

/// The name of a key's type, or `None` if it is missing. A key that an ACL hides counts as missing,
/// because a user may be allowed a filter's parts and not its bare name, or the reverse.
fn type_name(reply: Value) -> Result<Option<String>> {
    if reply::is_error(&reply, "NOPERM") && !reply::is_error(&reply, "command") {
        return Ok(None);
    }
    Ok(Some(reply::parse::<String>(reply)?).filter(|name| name != "none"))
}

/// For each key, whether it holds a Bloom or cuckoo filter.
pub fn are_filters(server: &mut Server, keys: &[impl AsRef<[u8]>]) -> Result<Vec<bool>> {
    let is_filter = |name: String| matches!(ValueType::named(&name), Some(ValueType::Filter(_)));
    let replies = server.read_each("TYPE", keys)?.into_iter();
    replies
        .map(|reply| Ok(type_name(reply)?.is_some_and(is_filter)))
        .collect()
}

/// Each number of parts with which the name is in use.
///
/// There are few enough to try them all in one pipeline, which is quick on a server of any size,
/// where a `SCAN` is not. Trying the last part as well finds a filter that has lost its first.
/// Of the `expected` number, every part is tried.
fn part_counts(
    server: &mut Server,
    name: &[u8],
    expected: Option<usize>,
) -> Result<BTreeSet<usize>> {
    let ends = (1..=MAX_PARTS).flat_map(|parts| [(0, parts), (parts - 1, parts)]);
    let all = expected
        .into_iter()
        .flat_map(|parts| (0..parts).map(move |part| (part, parts)));
    let tried = ends.chain(all);
    let keys = Vec::from_iter(tried.clone().map(|(part, n)| part_key(name, part, n)));
    let mut counts = BTreeSet::new();
    for ((_, parts), reply) in tried.zip(server.read_each("TYPE", &keys)?) {
        if type_name(reply)?.is_some_and(|name| ValueType::named(&name).is_some()) {
            counts.insert(parts);
        }
    }
    Ok(counts)
}

/// Every key that the name stands for, of which some may be missing. Empty if the name is free.
pub fn keys_in_use(server: &mut Server, name: &[u8]) -> Result<Vec<Vec<u8>>> {
    let is_whole = type_name(server.read_each("TYPE", &[name])?.remove(0))?.is_some();
    let layouts = part_counts(server, name, None)?.into_iter().map(Some);
    let layouts = layouts.chain(is_whole.then_some(None));
    Ok(layouts.flat_map(|parts| keys_of(name, parts)).collect())
}

/// A filter on a server.
pub struct Located {
    pub contents: Contents,
    pub keys: Vec<Vec<u8>>,
}

impl Located {
    /// With `expected_parts`, any one part of so many is enough to notice the filter.
    pub fn find(
        server: &mut Server,
        name: &[u8],
        expected_parts: Option<usize>,
    ) -> Result<Option<Self>> {
        let shown = text(name);
        let parts = match type_name(server.read_each("TYPE", &[name])?.remove(0))? {
            Some(_) => None,
            None => match Vec::from_iter(part_counts(server, name, expected_parts)?)[..] {
                [] => return Ok(None),
                [parts] => Some(parts),
                [one, other, ..] => bail!(
                    "{shown} is there both in {one} parts and in {other}. Delete one set of keys"
                ),
            },
        };
        let keys = keys_of(name, parts);
        let mut filter_type = None;
        for (key, reply) in keys.iter().zip(server.read_each("TYPE", &keys)?) {
            let key = text(key);
            let name = type_name(reply)?.with_context(|| {
                format!(
                    "the part {key} is missing, so {shown} has lost items. Restore that key, or \
                     delete the other parts and add the items again"
                )
            })?;
            let Some(ValueType::Filter(found)) = ValueType::named(&name) else {
                bail!("{key} holds a {name}, and not a Bloom or cuckoo filter");
            };
            let is_alike = *filter_type.get_or_insert(found) == found;
            ensure!(is_alike, "{key} is not of the same type as the other parts");
        }
        let contents = filter_type.map(|filter_type| Contents { filter_type, parts });
        Ok(contents.map(|contents| Self { contents, keys }))
    }

    pub fn existing(server: &mut Server, name: &[u8]) -> Result<Self> {
        Self::find(server, name, None)?.with_context(|| {
            format!(
                "there is no filter {} on {}, or this user may not see it. Check the name and the \
                 URL's database, or make it with `stackbloom add`. If it was in parts, it has lost \
                 the first and the last, and others may remain",
                text(name),
                server.name(0)
            )
        })
    }
}
