//! One filter of every kind and state, for the tests that store or move filters.

use std::ops::Range;

use crate::rig::{Chunk, Client, items};
use crate::support::filters::{add, assert_holds, assert_still_loading, data_type_of};

/// What happens to a sample after its adds.
#[derive(Clone, Copy, PartialEq)]
enum Then {
    Nothing,
    /// This many of the first items are deleted.
    Delete(usize),
    /// The last item is added this many times more.
    Repeat(usize),
    /// A window took the first half of its items in an earlier generation.
    Aged,
    /// It is merged from two filters, which each took half of the items.
    Merge,
    /// It held other items, and was cleared before its adds.
    Clear,
    /// It is a copy that still lacks its last chunk.
    HalfLoad,
}

pub struct Sample {
    /// Begins with `bf:` or `cf:`.
    pub key: &'static str,
    /// The arguments of `RESERVE`; empty if the first add creates the filter.
    pub reserve: &'static str,
    /// It was given `item:0` up to one less than this.
    pub added: usize,
    then: Then,
}

const fn sample(key: &'static str, reserve: &'static str, added: usize, then: Then) -> Sample {
    Sample {
        key,
        reserve,
        added,
        then,
    }
}

/// The windows are a century long, so that stored samples don't expire.
#[rustfmt::skip]
pub const SAMPLES: &[Sample] = &[
    sample("bf:empty", "0.01 1000", 0, Then::Nothing),
    sample("bf:sparse", "0.001 1000", 10, Then::Nothing),
    sample("bf:default", "", 90, Then::Nothing),
    sample("bf:dense", "0.001 1000", 900, Then::Nothing),
    sample("bf:grown", "", 1600, Then::Nothing),
    sample("bf:deep", "0.01 4 EXPANSION 1", 300, Then::Nothing),
    sample("bf:tight", "0.000000001 200 EXPANSION 3", 300, Then::Nothing),
    sample("bf:nonscaling", "0.05 300 NONSCALING", 300, Then::Nothing),
    sample("bf:large", "0.01 1200000", 200, Then::Nothing),
    sample("bf:seeded", "0.01 100 SEED pepper", 400, Then::Nothing),
    sample("bf:seeded-sparse", "0.01 1000 SEED pepper", 5, Then::Nothing),
    sample("bf:window", "0.01 100 WINDOW 3155760000000", 400, Then::Nothing),
    sample("bf:window-norenew", "0.01 1000 WINDOW 3155760000000 NORENEW", 20, Then::Repeat(2)),
    sample("bf:window-grids", "0.0000001 300 WINDOW 3155760000000 SEED salt", 120, Then::Aged),
    sample("bf:window-layers", "0.01 2000 WINDOW 3155760000000", 1300, Then::Aged),
    sample("bf:window-burst", "0.01 20 WINDOW 3155760000000", 600, Then::Aged),
    sample("bf:window-lists", "0.01 2000000 WINDOW 3155760000000", 30, Then::Aged),
    sample("bf:counting", "0.01 500 COUNTING", 400, Then::Delete(100)),
    sample("bf:saturated", "0.01 500 COUNTING SEED salt", 50, Then::Repeat(40)),
    sample("bf:merged", "0.01 1000", 600, Then::Merge),
    sample("bf:cleared", "0.01 100", 30, Then::Clear),
    sample("bf:half-loaded", "0.01 100", 400, Then::HalfLoad),
    sample("bf:rb-empty", "0.01 1000 FORMAT redisbloom", 0, Then::Nothing),
    sample("bf:rb-grown", "0.01 100 FORMAT redisbloom", 800, Then::Nothing),
    sample("bf:rb-nonscaling", "0.05 300 NONSCALING FORMAT redisbloom", 300, Then::Nothing),
    sample("bf:rb-merged", "0.01 1000 FORMAT redisbloom", 600, Then::Merge),
    sample("bf:rb-cleared", "0.01 100 FORMAT redisbloom", 30, Then::Clear),
    sample("bf:rb-half-loaded", "0.01 100 FORMAT redisbloom", 400, Then::HalfLoad),
    sample("cf:empty", "1000", 0, Then::Nothing),
    sample("cf:default", "", 300, Then::Nothing),
    sample("cf:list", "1000", 12, Then::Repeat(3)),
    sample("cf:seeded", "100 SEED pepper", 300, Then::Delete(20)),
    sample("cf:grown", "64", 900, Then::Delete(40)),
    sample("cf:shrunk", "64 EXPANSION 1", 400, Then::Delete(350)),
    sample("cf:tight", "300 ERROR 0.00001 BUCKETSIZE 2 MAXITERATIONS 50", 500, Then::Nothing),
    sample("cf:nonscaling", "300 EXPANSION 0", 300, Then::Nothing),
    sample("cf:repeats", "100", 50, Then::Repeat(100)),
    sample("cf:large", "1200000", 200, Then::Nothing),
    sample("cf:half-loaded", "64", 400, Then::HalfLoad),
    sample("cf:rb-empty", "1000 FORMAT redisbloom", 0, Then::Nothing),
    sample("cf:rb-grown", "256 FORMAT redisbloom", 900, Then::Delete(40)),
    sample("cf:rb-shrunk", "64 BUCKETSIZE 4 EXPANSION 2 FORMAT redisbloom", 400, Then::Delete(350)),
    sample("cf:rb-repeats", "100 FORMAT redisbloom", 50, Then::Repeat(20)),
    sample("cf:rb-half-loaded", "64 FORMAT redisbloom", 400, Then::HalfLoad),
];

impl Sample {
    pub fn data_type(&self) -> String {
        data_type_of(self.key)
    }

    pub fn is_native(&self) -> bool {
        !self.reserve.contains("redisbloom")
    }

    pub fn is_half_loaded(&self) -> bool {
        self.then == Then::HalfLoad
    }

    /// The numbers of the items that it holds.
    pub fn held(&self) -> Range<usize> {
        match self.then {
            Then::Delete(count) => count..self.added,
            _ => 0..self.added,
        }
    }

    /// Creates the filter. Returns the chunks that it still lacks.
    pub fn create(&self, client: &mut Client) -> Vec<Chunk> {
        let (key, data_type) = (self.key, self.data_type());
        let (left, right) = (format!("{key}:left"), format!("{key}:right"));
        let mut missing = Vec::new();
        match self.then {
            Then::Nothing => self.fill(client, key, 0..self.added),
            Then::Delete(count) => {
                self.fill(client, key, 0..self.added);
                for item in items("item", 0..count) {
                    assert_eq!(client.int(format!("{data_type}.DEL {key} {item}")), 1);
                }
            }
            Then::Repeat(times) => {
                self.fill(client, key, 0..self.added);
                (0..times).for_each(|_| add(client, key, self.added - 1..self.added));
            }
            Then::Aged => {
                self.fill(client, key, 0..0);
                let in_2001 = format!("BF.INSERT {key} AT 1000000000000 ITEMS");
                client.ok((in_2001, items("item", 0..self.added / 2)));
                add(client, key, self.added / 2..self.added);
            }
            Then::Merge => {
                self.fill(client, &left, 0..self.added / 2);
                self.fill(client, &right, self.added / 2..self.added);
                client.ok(format!("BF.MERGE {key} {left} {right}"));
            }
            Then::Clear => {
                self.fill(client, key, 1000..1400);
                client.ok(("BF.CLEAR", key));
                add(client, key, 0..self.added);
            }
            Then::HalfLoad => {
                self.fill(client, &left, 0..self.added);
                let mut chunks = client.scan_dump(&data_type, &left);
                missing.extend(chunks.pop());
                client.load_chunks(&data_type, key, &chunks);
            }
        }
        client.ok(("DEL", (left, right)));
        missing
    }

    /// Writes to a filter that is whole: enough to make a sparse one dense and a small one grow.
    /// A filter that can't grow refuses some.
    pub fn write_more(&self, client: &mut Client) {
        let line = format!("{}.INSERT {} NOCREATE ITEMS", self.data_type(), self.key);
        let replies = client.show((line, items("more", 0..500)));
        assert!(replies.starts_with('['), "{}: {replies}", self.key);
    }

    fn fill(&self, client: &mut Client, key: &str, numbers: Range<usize>) {
        if !self.reserve.is_empty() {
            client.ok(format!(
                "{}.RESERVE {key} {}",
                self.data_type(),
                self.reserve
            ));
        }
        add(client, key, numbers);
    }
}

/// A sample as it was created, to compare copies with.
pub struct Original {
    pub sample: &'static Sample,
    pub missing_chunks: Vec<Chunk>,
    digest: String,
    info: String,
}

/// Creates every sample, on a server whose default format is native.
pub fn create_all(client: &mut Client) -> Vec<Original> {
    let create = |sample: &'static Sample| Original {
        sample,
        missing_chunks: sample.create(client),
        digest: client.digest_of(sample.key),
        info: client.show(format!("{}.INFO {}", sample.data_type(), sample.key)),
    };
    SAMPLES.iter().map(create).collect()
}

impl Original {
    /// Asserts that the server has an exact copy. Finishes it if it is half-loaded.
    #[track_caller]
    pub fn assert_copy_in(&self, client: &mut Client) {
        let (key, data_type) = (self.sample.key, self.sample.data_type());
        assert_eq!(
            client.show(format!("{data_type}.INFO {key}")),
            self.info,
            "{key}"
        );
        assert_eq!(client.digest_of(key), self.digest, "{key}");
        if self.sample.is_half_loaded() {
            assert_still_loading(client, key);
            client.load_chunks(&data_type, key, &self.missing_chunks);
        }
        assert_holds(client, key, self.sample.held());
    }
}
