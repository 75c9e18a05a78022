//! Every kind of filter in every format that has it, at a capacity that the test chooses.

use crate::rig::Client;
use crate::support::filters::{add, data_type_of, layer_count};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kind {
    pub key: &'static str,
    /// What follows the capacity in `RESERVE`.
    pub options: &'static str,
}

const fn kind(key: &'static str, options: &'static str) -> Kind {
    Kind { key, options }
}

pub const PLAIN: Kind = kind("bf:plain", "");
/// A century, so that nothing expires by the clock.
pub const WINDOW: Kind = kind("bf:window", "WINDOW 3155760000000");
pub const COUNTING: Kind = kind("bf:counting", "COUNTING");
pub const REDISBLOOM: Kind = kind("bf:rb", "FORMAT redisbloom");
pub const CUCKOO: Kind = kind("cf:native", "");
pub const REDISBLOOM_CUCKOO: Kind = kind("cf:rb", "FORMAT redisbloom");

pub const KINDS: [Kind; 6] = [
    PLAIN,
    WINDOW,
    COUNTING,
    REDISBLOOM,
    CUCKOO,
    REDISBLOOM_CUCKOO,
];
pub const GROWING: [Kind; 5] = [PLAIN, WINDOW, REDISBLOOM, CUCKOO, REDISBLOOM_CUCKOO];

impl Kind {
    pub fn data_type(self) -> String {
        data_type_of(self.key)
    }

    pub fn is_bloom(self) -> bool {
        self.key.starts_with("bf:")
    }

    /// The same kind under another key.
    pub fn at(self, suffix: &str) -> Self {
        let key = format!("{}:{suffix}", self.key).leak();
        Self { key, ..self }
    }

    /// `DATA_TYPE.verb key rest`
    pub fn line(self, verb: &str, rest: &str) -> String {
        format!("{}.{verb} {} {rest}", self.data_type(), self.key)
    }

    /// The `RESERVE` command, at 1%. More options can follow.
    pub fn reserve(self, capacity: u64) -> String {
        let rate = if self.is_bloom() { "0.01" } else { "" };
        self.line("RESERVE", &format!("{rate} {capacity} {}", self.options))
    }

    /// An `INSERT` that makes the filter, up to its `ITEMS`.
    pub fn insert(self, options: &str) -> String {
        self.line("INSERT", &format!("{options} {} ITEMS", self.options))
    }

    /// Reserves the filter, and adds `item:0` up to one less than `added`.
    #[track_caller]
    pub fn create(self, client: &mut Client, capacity: u64, added: usize) {
        client.ok(self.reserve(capacity));
        add(client, self.key, 0..added);
    }

    #[track_caller]
    pub fn layers(self, client: &mut Client) -> i64 {
        layer_count(client, &self.data_type(), self.key)
    }
}
