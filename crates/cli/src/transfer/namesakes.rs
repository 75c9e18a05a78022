//! Filters on a copy's target that have the name of a copied one, and another layout: whole where
//! it is in parts, or in another number of parts. Of two such filters, one hides the other.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use redis::Value;

use crate::filter::keys::{are_filters, is_split_filter, keys_of, split_part_key};
use crate::server::{Access, Request, Scan, Server, reply};

/// A filter's name, and its number of parts unless it is whole.
type Layout = (Vec<u8>, Option<usize>);

fn layout_of(key: &[u8]) -> Layout {
    split_part_key(key).map_or((key.into(), None), |(name, parts)| {
        (name.into(), Some(parts))
    })
}

/// What is in the way of one of the source's filters.
struct Clash {
    keys: Vec<Vec<u8>>,
    /// How many keys of the source's filter are yet to be copied.
    uncopied: usize,
}

/// The namesakes in one database of the target.
pub struct Namesakes {
    /// For each name that the target has in parts, how many keys it has of each number of parts.
    split: HashMap<Vec<u8>, HashMap<usize, usize>>,
    clashes: HashMap<Layout, Clash>,
}

impl Namesakes {
    /// Scans the target once. Trying each number of parts would take 2,048 commands for every key.
    pub fn new(target: &mut Server, database: i64) -> Result<Self> {
        let mut split = HashMap::<_, HashMap<_, _>>::new();
        let scan = Scan {
            database: Some(database),
            pattern: Some(b"*:[0-9]*/[0-9]*"),
            type_name: None,
        };
        scan.run(target, |_, page| {
            for (name, parts) in page.keys.iter().filter_map(|key| split_part_key(key)) {
                *split
                    .entry(name.to_vec())
                    .or_default()
                    .entry(parts)
                    .or_default() += 1;
            }
            Ok(())
        })?;
        Ok(Self {
            split,
            clashes: HashMap::new(),
        })
    }

    /// Looks for the namesakes of these keys of the source.
    pub fn find<'a>(
        &mut self,
        source: &mut Server,
        target: &mut Server,
        keys: impl Iterator<Item = &'a Vec<u8>>,
    ) -> Result<()> {
        let mut layouts = BTreeSet::from_iter(keys.map(|key| layout_of(key)));
        layouts.retain(|layout| !self.clashes.contains_key(layout));
        let (mut owners, mut others) = (Vec::new(), Vec::new());
        for layout @ (name, parts) in &layouts {
            let split = self.split.get(name).into_iter().flatten();
            let split = split.filter(|&(&parts, &found)| is_split_filter(found, parts));
            let all = split.map(|(&parts, _)| Some(parts)).chain([None]);
            others.extend(
                all.filter(|other| other != parts)
                    .flat_map(|other| keys_of(name, other)),
            );
            owners.resize(others.len(), layout);
        }
        let (on_target, on_source) = (are_filters(target, &others)?, are_filters(source, &others)?);
        for (index, (layout, key)) in owners.into_iter().zip(others).enumerate() {
            // A key that the source has too is one to copy, and not one in the way.
            if on_target[index] && !on_source[index] {
                let clash = self.clashes.entry(layout.clone()).or_insert(Clash {
                    keys: Vec::new(),
                    uncopied: layout.1.unwrap_or(1),
                });
                clash.keys.push(key);
            }
        }
        Ok(())
    }

    /// One of the target's keys that are in the way of this one.
    pub fn of(&self, key: &[u8]) -> Option<&Vec<u8>> {
        self.clashes.get(&layout_of(key))?.keys.first()
    }

    /// Notes that a key has been copied. Once all of its filter has been, deletes the namesakes.
    pub fn replace(&mut self, target: &mut Server, key: &[u8]) -> Result<()> {
        let Some(clash) = self.clashes.get_mut(&layout_of(key)) else {
            return Ok(());
        };
        clash.uncopied -= 1;
        if clash.uncopied == 0 {
            let unlinks = clash.keys.iter().map(|key| Request::of("UNLINK", key));
            for reply in target.call_all(Access::RepeatableWrite, unlinks.collect())? {
                reply::parse::<Value>(reply)?;
            }
        }
        Ok(())
    }
}
