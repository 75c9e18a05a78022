//! The option parsers and the bulk layouts, on a line that is split at spaces.

use stackbloom::commands::Error;
use stackbloom::commands::items::{Bulk, Items};
use stackbloom::commands::options::{Layout, Options, Verb, integer};
use stackbloom_core::base::{BATCH_ITEMS, Hash, Hasher, MAX_CAPACITY, MAX_EXPANSION, MAX_RATE};
use stackbloom_core::bloom::MAX_WINDOW_MS;

const VERBS: [Verb; 7] = [
    Verb::Reserve,
    Verb::Insert,
    Verb::CuckooReserve,
    Verb::CuckooInsert,
    Verb::BulkAdd,
    Verb::BulkExists,
    Verb::Estimate,
];

const HASHERS: [Hasher; 5] = [
    Hasher::Xxh3 { seed: 0 },
    Hasher::Xxh3 { seed: 1 },
    Hasher::MurmurPair64,
    Hasher::MurmurPair32,
    Hasher::Murmur64,
];

pub fn seeds() -> Vec<Vec<u8>> {
    let lines = [
        "0.01 1000 EXPANSION 32768 FORMAT redisbloom TTL 10000000000",
        "1e-18 1099511627776 NONSCALING COUNTING SEED pepper FORMAT native",
        "0.25 1 WINDOW 281474976710656 NORENEW ITEMS 5000",
        "CAPACITY 10 ERROR 0.5 EXP 4 NOCREATE NONSC WINDOW 9 AT 1700000000000 ITEMS a b",
        "1000 BUCKETSIZE 255 MAXITERATIONS 65535 EXPANSION 0 ERROR 1e-9",
        "CAP -9223372036854775808 NOC ITEM a",
        "REPLY COUNT WIDTH 3",
        "REPLY BITMAP TRIM LINES",
    ];
    let text = "\u{feff}one\r\n\rtwo\n\n".repeat(20) + "\u{feff}three";
    let lines = lines.into_iter().chain([text.as_str()]);
    lines.map(Vec::from).collect()
}

/// Panics on a fault. Tells whether some command takes the line.
pub fn check(line: &[u8]) -> bool {
    let words: Vec<&[u8]> = line.split(|&byte| byte == b' ').collect();
    let mut accepted = false;
    for verb in VERBS {
        let options = check_outcome(verb, &words, Options::parse(verb, &words));
        accepted |= options.is_some();
        if let Some(options) = options {
            check_any_case(verb, &words, options);
            if matches!(verb, Verb::BulkAdd | Verb::BulkExists) {
                check_bulk(options.layout, line);
            }
        }
    }
    // The commands that RedisBloom has.
    for &verb in &VERBS[..4] {
        check_outcome(verb, &words, Options::parse_as_redisbloom(verb, &words));
    }
    for word in &words {
        if let Some(number) = integer(word) {
            assert_eq!(number.to_string().as_bytes(), *word);
        }
    }
    check_bulk(Some(Layout::Lines), line);
    check_bulk(Some(Layout::Width(1 + words[0].len())), line);
    let items: Vec<_> = words.iter().copied().map(Some).collect();
    check_batchs(&words[..], &items);
    accepted
}

fn check_outcome(
    verb: Verb,
    words: &[&[u8]],
    outcome: Result<(Options, &[&[u8]]), Error>,
) -> Option<Options> {
    let (options, items) = outcome.inspect_err(check_error).ok()?;
    assert!(words.ends_with(items));
    let takes_items = matches!(verb, Verb::Insert | Verb::CuckooInsert);
    assert_eq!(takes_items, !items.is_empty());

    assert!(
        options
            .rate
            .is_none_or(|rate| rate > 0.0 && rate <= MAX_RATE)
    );
    // A cuckoo filter's capacity is checked later, against its bucket size.
    let capacity = options
        .capacity
        .filter(|_| !matches!(verb, Verb::CuckooReserve | Verb::CuckooInsert));
    let ranges = [
        (capacity, 1..=MAX_CAPACITY),
        (options.item_count, 0..=MAX_CAPACITY),
        (options.expansion.map(u64::from), 0..=MAX_EXPANSION.into()),
        (options.bucket_size.map(u64::from), 1..=255),
        (options.max_iterations.map(u64::from), 1..=65535),
        (options.window_ms, 1..=MAX_WINDOW_MS),
        (options.at_ms, 0..=MAX_WINDOW_MS),
        // In milliseconds and added to the clock, it must fit in 63 bits.
        (options.ttl_seconds, 1..=1 << 50),
        (options.seed, 1..=u64::MAX),
    ];
    for (value, range) in ranges {
        assert!(
            value.is_none_or(|value| range.contains(&value)),
            "{options:?}"
        );
    }
    Some(options)
}

/// An error reply is one short line, whatever the user's words were.
fn check_error(error: &Error) {
    let text = error.text();
    assert!((1..1000).contains(&text.len()), "{text:?}");
    assert!(!text.contains(['\r', '\n']), "{text:?}");
}

fn check_any_case(verb: Verb, words: &[&[u8]], options: Options) {
    let lower: Vec<_> = words.iter().map(|word| word.to_ascii_lowercase()).collect();
    let (again, _) = Options::parse(verb, &lower).expect("the same words in lower case");
    let but_for_seed = |options| {
        format!(
            "{:?}",
            Options {
                seed: None,
                ..options
            }
        )
    };
    assert_eq!(but_for_seed(again), but_for_seed(options));
}

fn check_bulk(layout: Option<Layout>, data: &[u8]) {
    let Ok(bulk) = Bulk::new(layout, data).inspect_err(check_error) else {
        return;
    };
    let expected = match bulk.layout {
        Layout::Width(width) => data.chunks(width).map(Some).collect(),
        Layout::Lines => lines(data),
    };
    check_items(bulk, &expected);

    let mut buffer = Vec::new();
    if let Ok(trimmed) = bulk.trimmed(&mut buffer).inspect_err(check_error) {
        // A mark that trimming brings to the start of a line is dropped too.
        let trim = |line: Option<_>| item(<[u8]>::trim_ascii(line?));
        check_items(trimmed, &Vec::from_iter(expected.into_iter().map(trim)));
    }
}

fn check_items(bulk: Bulk<'_>, expected: &[Option<&[u8]>]) {
    assert_eq!(bulk.iter().collect::<Vec<_>>(), expected);
    check_batchs(bulk, expected);
    // A replica gets the items before a refusal this way.
    for count in [0, expected.len() / 2, expected.len()] {
        let start = Bulk::new(Some(bulk.layout), bulk.first(count).data).expect("whole items");
        assert_eq!(start.iter().collect::<Vec<_>>(), expected[..count]);
    }
}

fn item(line: &[u8]) -> Option<&[u8]> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    (!line.is_empty()).then_some(line)
}

/// `LINES`, a byte at a time.
fn lines(data: &[u8]) -> Vec<Option<&[u8]>> {
    let (mut items, mut start) = (Vec::new(), 0);
    for (at, &byte) in data.iter().enumerate() {
        if byte == b'\r' || byte == b'\n' {
            if !data[..=at].ends_with(b"\r\n") {
                items.push(item(&data[start..at]));
            }
            start = at + 1;
        }
    }
    items.extend(item(&data[start..]).map(Some));
    items
}

fn check_batchs(source: impl Items, items: &[Option<&[u8]>]) {
    let hasher = HASHERS[items.len() % HASHERS.len()];
    let mut hashes: Vec<Option<Hash>> = Vec::new();
    source.for_each_batch(hasher, |batch| {
        let start = hashes.len();
        assert!(
            start.is_multiple_of(BATCH_ITEMS),
            "a short batch that is not the last"
        );
        hashes.resize(start + batch.hashes.len(), None);
        for (i, hash) in batch.iter() {
            hashes[start + i] = Some(hash);
        }
        true
    });
    let expected = items.iter().map(|item| item.map(|item| hasher.hash(item)));
    assert_eq!(hashes, expected.collect::<Vec<_>>());
}
