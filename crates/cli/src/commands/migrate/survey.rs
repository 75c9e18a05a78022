//! `stackbloom migrate check`: what a server holds, and what a switch to stackbloom needs.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use indicatif::HumanCount;
use redis::{Value, cmd};
use stackbloom_core::file::FilterType;

use crate::commands::target::shown;
use crate::filter::types::ValueType;
use crate::output::{self, counted, note};
use crate::server::reply::{self, Fields};
use crate::server::{NodeId, Scan, Server};
use crate::transfer::listing::Listing;
use crate::transfer::{contents, dump};

/// Where `scripts/install` and the image put the module.
const MODULE_PATH: &str = "/usr/local/lib/redis/modules/libstackbloom.so";

/// RedisBloom's cuckoo filters got their present hash in 2.2.
const FIRST_READABLE_CUCKOO_VERSION: u64 = 20200;

#[derive(Default)]
struct Survey {
    /// The number of keys for each node, database and type.
    counts: BTreeMap<(String, i64, String), u64>,
    problems: Vec<String>,
}

pub fn run(server: &mut Server) -> Result<bool> {
    let mut survey = Survey::default();
    let (mut versions, mut lines, mut replicas) = (BTreeMap::new(), BTreeSet::new(), Vec::new());
    for node in server.primaries() {
        let name = server.name(node);
        match module(server, node)? {
            Some(module) => {
                versions.insert(node, module.get::<u64>("ver")?);
                lines.insert(loadmodule_line(server, node, &module)?);
            }
            None => survey
                .problems
                .push(format!("{name} has no RedisBloom to migrate from")),
        }
        let replication = server.info(node, "replication")?;
        if replication.get("role") != Some("master") {
            survey
                .problems
                .push(format!("{name} is a replica. Check its primary instead"));
        }
        replicas.extend(replication.replicas().map(|replica| {
            let field = |name| replica.split(',').find_map(|each| each.strip_prefix(name));
            let [ip, port, state] = ["ip=", "port=", "state="].map(|n| field(n).unwrap_or("?"));
            format!("  {ip}:{port}\t{state}\tfollows {name}")
        }));
    }
    Scan::default().run(server, |server, page| {
        let listing = Listing::of(server, page.keys)?;
        for name in listing.type_names.iter().filter(|name| *name != "none") {
            let place = (server.name(page.node), page.database, name.clone());
            *survey.counts.entry(place).or_default() += 1;
        }
        let version = versions.get(&page.node).copied().unwrap_or(u64::MAX);
        survey.try_loading(server, &listing, page.database, version)
    })?;
    if lines.len() > 1 {
        survey
            .problems
            .push("the nodes have different defaults. Keep each node's own".into());
    }
    output::print_table(&survey.report(lines, replicas))?;
    let keys = counted(survey.counts.values().sum(), "key");
    let problems = counted(survey.problems.len() as u64, "problem");
    note(format_args!("Read {keys}, and found {problems}."));
    Ok(survey.problems.is_empty())
}

/// The node's entry for RedisBloom in its list of modules, which `HELLO` gives to any user.
fn module(server: &mut Server, node: NodeId) -> Result<Option<Fields>> {
    let hello = Fields::new(server.call_node(node, &cmd("HELLO"))?)?;
    for module in hello.get::<Vec<Value>>("modules")? {
        let module = Fields::new(module)?;
        if module.get::<String>("name")? == "bf" {
            return Ok(Some(module));
        }
    }
    Ok(None)
}

/// RedisBloom has settings from Redis 8 on, and before that only load arguments, which Redis 6
/// does not tell.
fn loadmodule_line(server: &mut Server, node: NodeId, module: &Fields) -> Result<String> {
    let settings = server.module_settings(node)?;
    let mut words = vec![format!("loadmodule {MODULE_PATH} bf-format redisbloom")];
    match (settings, module.get::<Option<Vec<String>>>("args")?) {
        (Some(settings), _) if !settings.is_empty() => {
            let kept = settings.iter().filter(|(name, _)| name != "bf-format");
            words.extend(kept.map(|(name, value)| format!("{name} {value}")));
        }
        (Some(_), Some(arguments)) => words.extend(arguments),
        _ => words.push(
            "\n  (The server does not tell its defaults. Add those of its configuration file.)"
                .into(),
        ),
    }
    Ok(words.join(" "))
}

impl Survey {
    /// Gives each value, or a large filter's header, to the module's own decoder.
    fn try_loading(
        &mut self,
        server: &mut Server,
        listing: &Listing,
        database: i64,
        version: u64,
    ) -> Result<()> {
        let mut record = |key: &[u8], value_type, fault: Option<String>| {
            let is_old_cuckoo = value_type == ValueType::Filter(FilterType::Cuckoo)
                && version < FIRST_READABLE_CUCKOO_VERSION;
            let old = is_old_cuckoo.then(|| "it has the hash of RedisBloom 2.0".into());
            self.problems.extend(old.or(fault).map(|fault| {
                let key = shown(database, key);
                format!("{key} would not load: {fault}. Build it again, or delete it")
            }));
        };
        for group in &listing.small {
            for (entry, payload) in group.iter().zip(server.read_each("DUMP", group)?) {
                if let Some(payload) = reply::parse::<Option<Vec<u8>>>(payload)? {
                    let fault = contents::of_payload(entry.value_type, &payload).err();
                    record(&entry.key, entry.value_type, fault.map(|f| f.to_string()));
                }
            }
        }
        for (key, filter_type) in &listing.large {
            let fault = match dump::header(server, *filter_type, key) {
                Ok(header) => (contents::check_header(*filter_type, &header).err()).map(Into::into),
                Err(error) => Some(error),
            };
            record(
                key,
                ValueType::Filter(*filter_type),
                fault.map(|f| format!("{f:#}")),
            );
        }
        Ok(())
    }

    fn report(&self, lines: BTreeSet<String>, replicas: Vec<String>) -> Vec<String> {
        let counts = self.counts.iter().map(|((node, database, name), &count)| {
            let meaning = match ValueType::named(name) {
                Some(ValueType::Filter(FilterType::Bloom)) => " (Bloom filter)",
                Some(ValueType::Filter(FilterType::Cuckoo)) => " (cuckoo filter)",
                Some(ValueType::CountMin) => " (count-min sketch)",
                Some(ValueType::TopK) => " (Top-K)",
                Some(ValueType::TDigest) => " (t-digest)",
                None => "",
            };
            format!(
                "  {node}\tdatabase {database}\t{name}{meaning}\t{}",
                HumanCount(count)
            )
        });
        let indented = |line: &String| format!("  {line}");
        let sections = [
            ("Keys:", Vec::from_iter(counts)),
            (
                "Put this in place of RedisBloom's line:",
                lines.iter().map(indented).collect(),
            ),
            ("Replicas, each of which needs that line too:", replicas),
            ("Problems:", self.problems.iter().map(indented).collect()),
        ];
        let mut report = Vec::new();
        for (title, lines) in sections {
            report.push(title.into());
            report.extend(lines.is_empty().then(|| "  None".into()));
            report.extend(lines);
        }
        report
    }
}
