//! What counts as a problem with a filter.

use std::cmp::Ordering;

use anyhow::Result;
use stackbloom_core::file::FilterType;

use crate::filter::stats::Stats;
use crate::output::{percent, size};
use crate::server::{NodeId, Server};

/// The module's own `bf_filters_near_full` uses the same share.
const NEARLY_FULL: f64 = 0.9;

/// A next layer that won't fit matters only to a filter that is on its way to needing it.
const ON_ITS_WAY: f64 = 0.5;

/// The estimate comes from a sample of the bits, and a small filter's rate varies by chance.
const OVER_RATE_FACTOR: f64 = 1.5;

/// With the default expansion, this is a fifth layer.
const OVERGROWN_FACTOR: u64 = 16;

/// The module holds a smaller layer only to `bf-max-filter-bytes`.
const SMALLEST_CHECKED_LAYER: u64 = 1 << 20;

/// Worst first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Problem {
    MissingPart,
    NearlyFull,
    NoRoom,
    Unfinished,
    OverRate,
    Overgrown,
}

impl Problem {
    pub const ALL: [Self; 6] = [
        Self::MissingPart,
        Self::NearlyFull,
        Self::NoRoom,
        Self::Unfinished,
        Self::OverRate,
        Self::Overgrown,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::MissingPart => "missing_part",
            Self::NearlyFull => "nearly_full",
            Self::NoRoom => "no_room",
            Self::Unfinished => "unfinished",
            Self::OverRate => "over_rate",
            Self::Overgrown => "overgrown",
        }
    }
}

/// A node's limits on memory. 0 stands for none.
#[derive(Clone, Copy, Default)]
pub struct Limits {
    per_filter: u64,
    maxmemory: u64,
    machine: u64,
    used: u64,
    evicts_any_key: bool,
}

impl Limits {
    pub fn of(server: &mut Server, node: NodeId) -> Result<Self> {
        let settings = server.module_settings(node)?.unwrap_or_default();
        let per_filter = settings
            .iter()
            .find(|(name, _)| name == "bf-max-filter-bytes");
        let memory = server.info(node, "memory")?;
        let number = |name| memory.number(name).unwrap_or(0);
        Ok(Self {
            per_filter: per_filter
                .and_then(|(_, value)| value.parse().ok())
                .unwrap_or(0),
            maxmemory: number("maxmemory"),
            machine: number("total_system_memory"),
            used: number("used_memory").saturating_sub(number("mem_not_counted_for_evict")),
            evicts_any_key: (memory.get("maxmemory_policy"))
                .is_some_and(|p| p.starts_with("allkeys")),
        })
    }

    /// The limit that a filter of `bytes` would pass with another layer of `next` bytes.
    fn passed_by(self, bytes: u64, next: u64) -> Option<&'static str> {
        let kept = if self.evicts_any_key {
            bytes
        } else {
            self.used
        };
        let is_checked = next >= SMALLEST_CHECKED_LAYER;
        let limits = [
            ("bf-max-filter-bytes", self.per_filter, bytes, true),
            ("maxmemory", self.maxmemory, kept, is_checked),
            ("the machine's memory", self.machine, self.used, is_checked),
        ];
        let is_passed = |&(_, limit, held, applies): &(_, u64, u64, bool)| {
            applies && limit > 0 && held.saturating_add(next) > limit
        };
        limits.into_iter().find(is_passed).map(|(name, ..)| name)
    }
}

/// One filter's state.
pub struct Finding {
    pub database: i64,
    pub key: Vec<u8>,
    pub filter_type: FilterType,
    pub fill: f64,
    pub grows: bool,
    pub bytes: u64,
    pub estimated_error_rate: f64,
    /// Worst first, each with its figures in words.
    pub problems: Vec<(Problem, String)>,
}

impl Finding {
    pub fn new(
        database: i64,
        key: Vec<u8>,
        filter_type: FilterType,
        stats: &Stats,
        limits: Limits,
    ) -> Self {
        let (fill, estimate) = (stats.fill(), stats.estimated_error_rate);
        let grows = stats.expansion > 0 && stats.next_layer_bytes.is_some();
        let mut problems = Vec::new();
        if !grows && fill >= NEARLY_FULL {
            let words = format!("{:.0}% full, and can't grow", (100.0 * fill).floor());
            problems.push((Problem::NearlyFull, words));
        }
        if let Some(next) = stats
            .next_layer_bytes
            .filter(|_| grows && fill >= ON_ITS_WAY)
            && let Some(limit) = limits.passed_by(stats.bytes, next)
        {
            let words = format!("its next layer of {} would pass {limit}", size(next));
            problems.push((Problem::NoRoom, words));
        }
        if stats.loading {
            problems.push((
                Problem::Unfinished,
                "its load in chunks has not ended".into(),
            ));
        }
        if let Some(rate) = stats
            .error_rate
            .filter(|rate| estimate > OVER_RATE_FACTOR * rate)
        {
            let words = format!(
                "its error rate is {}, not {}",
                percent(estimate),
                percent(rate)
            );
            problems.push((Problem::OverRate, words));
        }
        let growth = stats.items / stats.initial_capacity.max(1);
        if growth >= OVERGROWN_FACTOR {
            let words = format!("it holds {growth} times the items that it was made for");
            problems.push((Problem::Overgrown, words));
        }
        Self {
            database,
            key,
            filter_type,
            fill,
            grows,
            bytes: stats.bytes,
            estimated_error_rate: estimate,
            problems,
        }
    }

    pub fn missing_part(database: i64, key: Vec<u8>, filter_type: FilterType) -> Self {
        let words = "this part is missing, with its items".into();
        Self {
            database,
            key,
            filter_type,
            fill: 0.0,
            grows: false,
            bytes: 0,
            estimated_error_rate: 0.0,
            problems: vec![(Problem::MissingPart, words)],
        }
    }

    /// By the worst problem, then by how near the filter is to refusing items, then by size.
    pub fn worst_first(&self, other: &Self) -> Ordering {
        let worst = |it: &Self| (it.problems.is_empty(), it.problems.first().map(|p| p.0));
        let nearness = |it: &Self| match (it.grows, worst(it).1) {
            (false, _) | (_, Some(Problem::NoRoom)) => it.fill,
            _ => 0.0,
        };
        (worst(self).cmp(&worst(other)))
            .then(nearness(other).total_cmp(&nearness(self)))
            .then(other.bytes.cmp(&self.bytes))
            .then_with(|| (self.database, &self.key).cmp(&(other.database, &other.key)))
    }
}
