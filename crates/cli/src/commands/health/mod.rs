//! `stackbloom health`.

mod diagnosis;
mod report;

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use clap::Args;
use stackbloom_core::file::FilterType;

use super::target::Matching;
use crate::filter::keys::{is_split_filter, keys_of, split_part_key};
use crate::filter::stats::Stats;
use crate::filter::types::{ValueType, command};
use crate::server::{ConnectionOptions, Scan, Server, reply};
use diagnosis::{Finding, Limits};

const EXAMPLES: &str = "\
Examples:
  stackbloom health --match 'ads:*'
  stackbloom health --prometheus > filters.tmp; [ $? -le 1 ] && mv filters.tmp filters.prom";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Health {
    #[command(flatten)]
    matching: Matching,

    /// Print one JSON object, with every filter that has a problem
    #[arg(long, conflicts_with = "prometheus")]
    json: bool,

    /// Print metrics for a textfile collector
    #[arg(long)]
    prometheus: bool,

    /// How many filters get a row of the table, or series of their own
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
}

impl Health {
    pub fn run(self, connection: &ConnectionOptions) -> Result<bool> {
        let mut server = Server::connect(connection.address()?)?;
        let mut findings = examine(&mut server, self.matching.scan())?;
        find_missing_parts(&mut server, &mut findings)?;
        findings.sort_by(Finding::worst_first);
        match (self.json, self.prometheus) {
            (true, _) => report::json(&findings)?,
            (_, true) => report::prometheus(&findings, self.top)?,
            _ => report::table(&findings, self.top)?,
        }
        Ok(findings.iter().all(|finding| finding.problems.is_empty()))
    }
}

fn examine(server: &mut Server, scan: Scan<'_>) -> Result<Vec<Finding>> {
    let mut limits = HashMap::new();
    for node in server.primaries() {
        limits.insert(node, Limits::of(server, node)?);
    }
    let mut findings = Vec::new();
    for filter_type in [FilterType::Bloom, FilterType::Cuckoo] {
        let type_name = Some(ValueType::Filter(filter_type).name());
        Scan { type_name, ..scan }.run(server, |server, page| {
            let replies = server.read_each(&command(filter_type, "STATS"), &page.keys)?;
            let limits = limits.get(&page.node).copied().unwrap_or_default();
            for (key, reply) in page.keys.into_iter().zip(replies) {
                if !reply::is_gone(&reply) {
                    let stats = Stats::from_reply(reply)?;
                    findings.push(Finding::new(
                        page.database,
                        key,
                        filter_type,
                        &stats,
                        limits,
                    ));
                }
            }
            Ok(())
        })?;
    }
    Ok(findings)
}

/// Adds a finding for each part that a filter lacks.
fn find_missing_parts(server: &mut Server, findings: &mut Vec<Finding>) -> Result<()> {
    let mut seen = BTreeMap::new();
    for finding in findings.iter() {
        if let Some((name, parts)) = split_part_key(&finding.key) {
            let filter = seen.entry((finding.database, name.to_vec(), parts));
            filter.or_insert((finding.filter_type, 0)).1 += 1;
        }
    }
    for ((database, name, parts), (filter_type, found)) in seen {
        if found == parts || !is_split_filter(found, parts) {
            continue;
        }
        server.select(database);
        let keys = keys_of(&name, Some(parts));
        for (key, exists) in keys.iter().zip(server.read_each("EXISTS", &keys)?) {
            if !reply::parse::<bool>(exists)? {
                findings.push(Finding::missing_part(database, key.clone(), filter_type));
            }
        }
    }
    Ok(())
}
