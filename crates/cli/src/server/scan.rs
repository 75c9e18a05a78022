//! Walking the keys of every database on every primary.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use redis::cmd;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::nodes::{NodeId, Server};
use super::reply;
use crate::interrupt;

/// Each page becomes a pipeline, and other clients wait for a part of that.
const PAGE_KEYS: usize = 500;

/// Which keys to visit.
#[derive(Clone, Copy, Default)]
pub struct Scan<'a> {
    /// `None` for all databases.
    pub database: Option<i64>,
    /// A pattern that matches a filter's name also matches its parts.
    pub pattern: Option<&'a [u8]>,
    pub type_name: Option<&'a str>,
}

pub struct Page {
    pub node: NodeId,
    pub database: i64,
    pub keys: Vec<Vec<u8>>,
}

impl Scan<'_> {
    /// Shows `visit` each key once, with its database selected.
    pub fn run(
        self,
        server: &mut Server,
        mut visit: impl FnMut(&mut Server, Page) -> Result<()>,
    ) -> Result<()> {
        let owners = server.owners.clone();
        // SCAN repeats keys while the server resizes its table.
        let mut seen = HashSet::new();
        for node in server.primaries() {
            for database in self.databases(server, node)? {
                server.select(database);
                for pattern in self.patterns() {
                    let mut cursor = 0;
                    loop {
                        interrupt::check()?;
                        let mut keys;
                        (cursor, keys) = self.page(server, node, cursor, &pattern)?;
                        keys.retain(|key| seen.insert(xxh3_128_with_seed(key, database as u64)));
                        if !keys.is_empty() {
                            visit(
                                server,
                                Page {
                                    node,
                                    database,
                                    keys,
                                },
                            )?;
                        }
                        if cursor == 0 {
                            break;
                        }
                    }
                }
            }
        }
        server.refresh_owners()?;
        ensure!(
            server.owners == owners,
            "slots changed nodes during the scan, so it may have missed keys. Run it again"
        );
        Ok(())
    }

    fn databases(self, server: &mut Server, node: NodeId) -> Result<Vec<i64>> {
        let keyspace = server.info(node, "keyspace")?;
        let number = |(name, _): (&str, &str)| name.strip_prefix("db")?.parse().ok();
        let is_wanted = |database: &i64| self.database.is_none_or(|only| only == *database);
        Ok(keyspace
            .fields()
            .filter_map(number)
            .filter(is_wanted)
            .collect())
    }

    fn patterns(self) -> Vec<Vec<u8>> {
        match self.pattern.unwrap_or(b"*") {
            pattern if pattern.ends_with(b"*") => vec![pattern.into()],
            pattern => vec![pattern.into(), [pattern, b":[0-9]*/*[0-9]"].concat()],
        }
    }

    fn page(
        self,
        server: &mut Server,
        node: NodeId,
        cursor: u64,
        pattern: &[u8],
    ) -> Result<(u64, Vec<Vec<u8>>)> {
        let mut scan = cmd("SCAN");
        scan.arg((cursor, "MATCH", pattern, "COUNT", PAGE_KEYS));
        if let Some(type_name) = self.type_name {
            scan.arg(("TYPE", type_name));
        }
        reply::parse(server.call_node(node, &scan)?)
    }
}
