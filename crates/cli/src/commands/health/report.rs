//! The three forms of a health report. Each takes the findings worst first.

use std::fmt::Write;

use anyhow::Result;
use indicatif::HumanCount;
use serde_json::json;
use stackbloom_core::file::FilterType;

use super::diagnosis::{Finding, Problem};
use crate::filter::types::label;
use crate::output::{self, counted, note, size, text};
use crate::sieve::local::now_ms;

fn troubled(findings: &[Finding]) -> &[Finding] {
    &findings[..findings.partition_point(|finding| !finding.problems.is_empty())]
}

fn total_bytes(findings: &[Finding]) -> u64 {
    findings.iter().map(|finding| finding.bytes).sum()
}

pub fn table(findings: &[Finding], top: usize) -> Result<()> {
    let troubled = troubled(findings);
    let row = |finding: &Finding| {
        let words = Vec::from_iter(finding.problems.iter().map(|(_, words)| &**words));
        let (database, key) = (finding.database, text(&finding.key));
        format!(
            "{key}\t{database}\t{}\t{}",
            size(finding.bytes),
            words.join("; ")
        )
    };
    let mut rows = Vec::from_iter(troubled.iter().take(top).map(row));
    if !rows.is_empty() {
        rows.insert(0, "KEY\tDB\tSIZE\tPROBLEM".into());
        output::print_table(&rows)?;
    }
    let more = match troubled.len() > top {
        true => " Give --top or --json to see them all.",
        false => "",
    };
    note(format_args!(
        "Read {} of {}: {} with a problem.{more}",
        counted(findings.len() as u64, "filter"),
        size(total_bytes(findings)),
        HumanCount(troubled.len() as u64)
    ));
    Ok(())
}

pub fn json(findings: &[Finding]) -> Result<()> {
    let entry = |finding: &Finding| {
        let (problems, details): (Vec<_>, Vec<_>) = (finding
            .problems
            .iter()
            .map(|(problem, words)| (problem.name(), words)))
        .unzip();
        json!({
            "key": text(&finding.key),
            "database": finding.database,
            "type": label(finding.filter_type),
            "fill": finding.fill,
            "bytes": finding.bytes,
            "estimated_error_rate": finding.estimated_error_rate,
            "problems": problems,
            "details": details,
        })
    };
    let report = json!({
        "filters": findings.len(),
        "bytes": total_bytes(findings),
        "troubled": Vec::from_iter(troubled(findings).iter().map(entry)),
    });
    output::print(format!("{report:#}\n"))
}

/// Gauges in Prometheus's text format.
#[derive(Default)]
struct Metrics(String);

impl Metrics {
    /// Each series is its labels, with their braces, and its value.
    fn gauge(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (String, f64)>) {
        _ = writeln!(
            self.0,
            "# HELP stackbloom_{name} {help}\n# TYPE stackbloom_{name} gauge"
        );
        for (labels, value) in series {
            _ = writeln!(self.0, "stackbloom_{name}{labels} {value}");
        }
    }
}

fn labels(finding: &Finding, more: &str) -> String {
    let key = text(&finding.key).replace('\\', r"\\").replace('"', "\\\"");
    format!("{{db=\"{}\",key=\"{key}\"{more}}}", finding.database)
}

/// Totals, and series of their own for only the first `top` filters.
pub fn prometheus(findings: &[Finding], top: usize) -> Result<()> {
    let mut metrics = Metrics::default();
    let by_type = |value: fn(&Finding) -> u64| {
        [FilterType::Bloom, FilterType::Cuckoo].map(|wanted| {
            let found = findings.iter().filter(|each| each.filter_type == wanted);
            (
                format!("{{type=\"{}\"}}", label(wanted)),
                found.map(value).sum::<u64>() as f64,
            )
        })
    };
    metrics.gauge("filters", "Filters that the scan found.", by_type(|_| 1));
    metrics.gauge("filters_bytes", "Their size.", by_type(|each| each.bytes));
    let problem_label = |problem: Problem| format!("problem=\"{}\"", problem.name());
    let by_problem = Problem::ALL.map(|wanted| {
        let problems = troubled(findings).iter().flat_map(|each| &each.problems);
        let count = problems.filter(|(problem, _)| *problem == wanted).count();
        (format!("{{{}}}", problem_label(wanted)), count as f64)
    });
    metrics.gauge(
        "troubled_filters",
        "Filters that have each problem.",
        by_problem,
    );
    let now = [(String::new(), (now_ms() / 1000) as f64)];
    metrics.gauge("scan_timestamp_seconds", "When the scan ended.", now);

    let worst = &findings[..top.min(findings.len())];
    let problems = worst.iter().flat_map(|finding| {
        let series = move |(problem, _): &_| {
            (
                labels(finding, &format!(",{}", problem_label(*problem))),
                1.0,
            )
        };
        finding.problems.iter().map(series)
    });
    metrics.gauge(
        "filter_problem",
        "1 for each problem of the worst filters.",
        problems,
    );
    let each = |value: fn(&Finding) -> f64| worst.iter().map(move |it| (labels(it, ""), value(it)));
    metrics.gauge(
        "filter_fill_ratio",
        "Items over present capacity.",
        each(|it| it.fill),
    );
    let rates = each(|it| it.estimated_error_rate);
    metrics.gauge(
        "filter_error_ratio",
        "The estimated false-positive rate.",
        rates,
    );
    metrics.gauge(
        "filter_bytes",
        "The filter's size.",
        each(|it| it.bytes as f64),
    );
    output::print(metrics.0)
}
