//! Adds to a filter, asks it for items and figures, and checks its answers.

use std::collections::HashMap;
use std::fmt::Debug;
use std::ops::Range;
use std::str::FromStr;

use redis::{ToRedisArgs, Value};

use crate::rig::{Client, Request, items, show};

/// A map reply, with each value as [`show`] prints it.
#[track_caller]
pub fn fields(client: &mut Client, request: impl Request) -> HashMap<String, String> {
    let map: HashMap<String, Value> = client.query(request);
    map.into_iter().map(|(k, v)| (k, show(&v))).collect()
}

/// One field of a map reply.
#[track_caller]
pub fn field<T: FromStr<Err: Debug>>(client: &mut Client, request: impl Request, name: &str) -> T {
    fields(client, request)[name].parse().unwrap()
}

/// One field of `BF.STATS`.
#[track_caller]
pub fn stat<T: FromStr<Err: Debug>>(client: &mut Client, key: &str, name: &str) -> T {
    field(client, ("BF.STATS", key), name)
}

/// How many of `items` a batch command, such as `BF.MEXISTS key`, answers with 1.
#[track_caller]
pub fn count_ones(client: &mut Client, command: &str, items: impl ToRedisArgs) -> usize {
    let answers: Vec<bool> = client.query((command, items));
    answers.into_iter().filter(|&answer| answer).count()
}

/// Items that no test adds.
pub fn absent_items(count: usize) -> Vec<String> {
    items("stranger", 0..count)
}

/// Checks a count of false positives against a rate, within four standard errors.
#[track_caller]
pub fn assert_rate(what: &str, hits: usize, trials: usize, rate: f64) {
    let expected = trials as f64 * rate;
    let most = expected + 4.0 * expected.sqrt();
    assert!(hits as f64 <= most, "{what}: {hits} of {trials} at {rate}");
}

/// Checks that the command gives an error with these words, and changes nothing.
#[track_caller]
pub fn assert_refused(client: &mut Client, request: impl Request, words: &str) {
    let before = client.digest();
    let error = client.error(request);
    assert!(error.contains(words), "{error:?} lacks {words:?}");
    assert_eq!(client.digest(), before, "{error:?} came with a change");
}

/// `BF` or `CF`, for a key that begins with `bf:` or `cf:`.
pub fn data_type_of(key: &str) -> String {
    key[..2].to_uppercase()
}

/// Adds `item:n` for each n, in one batch.
#[track_caller]
pub fn add(client: &mut Client, key: &str, numbers: Range<usize>) {
    if !numbers.is_empty() {
        let line = format!("{}.INSERT {key} ITEMS", data_type_of(key));
        let replies = client.ints((line, items("item", numbers)));
        assert!(!replies.contains(&-1), "{key} is full");
    }
}

/// Each n for which `prefix:n` tests present.
#[track_caller]
pub fn found(client: &mut Client, key: &str, prefix: &str, numbers: Range<usize>) -> Vec<usize> {
    if numbers.is_empty() {
        return Vec::new();
    }
    let line = format!("{}.MEXISTS {key}", data_type_of(key));
    let answers = client.ints((line, items(prefix, numbers.clone())));
    let hit = |(number, answer)| (answer == 1).then_some(number);
    numbers.zip(answers).filter_map(hit).collect()
}

#[track_caller]
pub fn assert_holds(client: &mut Client, key: &str, numbers: Range<usize>) {
    let found = found(client, key, "item", numbers.clone());
    assert_eq!(found.len(), numbers.len(), "{key} lost items");
}

#[track_caller]
pub fn assert_still_loading(client: &mut Client, key: &str) {
    for verb in ["EXISTS", "MEXISTS", "ADD"] {
        let error = client.error(format!("{}.{verb} {key} item:0", data_type_of(key)));
        assert_eq!(error, STILL_LOADING, "{key}");
    }
}

/// The distinct four-byte items `0..count`, as data for `WIDTH 4`.
pub fn packed(count: u32) -> Vec<u8> {
    (0..count).flat_map(u32::to_le_bytes).collect()
}

/// The number of layers of the filter at `key`. `data_type` is `BF` or `CF`.
#[track_caller]
pub fn layer_count(client: &mut Client, data_type: &str, key: &str) -> i64 {
    field(
        client,
        format!("{data_type}.INFO {key}"),
        "Number of filters",
    )
}

/// The error of a filter that still lacks some of its chunks.
pub const STILL_LOADING: &str =
    "ERR the filter is still being loaded: some of its chunks have not arrived";

pub fn sorted_keys(client: &mut Client) -> Vec<String> {
    let mut keys: Vec<String> = client.query("KEYS *");
    keys.sort();
    keys
}
