//! The option parsers and the bulk layouts, on a line that is split at spaces.

use stackbloom::commands::filter_commands;
use stackbloom::error::Error;
use stackbloom::syntax::bulk::{Bulk, Layout};
use stackbloom::syntax::{self, Creation, Element, Options};
use stackbloom::words::integer;
use stackbloom_core::{MAX_CAPACITY, MAX_EXPANSION, MAX_RATE, MAX_WINDOW_MS};

pub fn seeds() -> Vec<Vec<u8>> {
    let lines = [
        "0.01 1000 EXPANSION 32768 FORMAT redisbloom TTL 10000000000",
        "1e-18 1099511627776 NONSCALING COUNTING SEED pepper FORMAT native",
        "0.25 1 WINDOW 281474976710656 NORENEW ITEMS 5000",
        "CAPACITY 10 ERROR 0.5 EXP 4 NOCREATE NONSC WINDOW 9 AT 1700000000000 ITEMS a b",
        "1000 BUCKETSIZE 255 MAXITERATIONS 65535 EXPANSION 0 ERROR 1e-9",
        "CAP -9223372036854775808 NOC ITEM a",
        "REPLY COUNT WIDTH 3 data",
        "TTL 5 REFRESH VALIDATESCALETO 1000 NX PREFIXED data",
        "\u{2}\0\0\0ab\0\0\0\0",
        "REPLY BITMAP TRIM LINES data",
    ];
    let text = "\u{feff}one\r\n\rtwo\n\n".repeat(20) + "\u{feff}three";
    let lines = lines.into_iter().chain([text.as_str()]);
    let with_key = |line| [Vec::from(line), format!("key {line}").into()];
    lines.flat_map(with_key).collect()
}

/// Panics on a fault. Tells whether some command takes the line.
pub fn check(line: &[u8]) -> bool {
    let words: Vec<&[u8]> = line.split(|&byte| byte == b' ').collect();
    let mut accepted = false;
    let has_options = |syntax: &[Element]| syntax.iter().any(|element| element.reader.is_some());
    for command in filter_commands().filter(|command| has_options(command.syntax)) {
        let (name, table) = (command.name.to_str().expect("a name"), command.syntax);
        let options = check_outcome(name, &words, parse(name, table, &words));
        accepted |= options.is_some();
        if let Some(options) = options {
            check_any_case(name, table, &words, options);
            check_bulk(options.layout, line);
        }
        if name.contains("reserve") || name.contains("insert") {
            check_outcome(name, &words, syntax::parse_as_redisbloom(table, &words));
        }
    }
    for word in &words {
        if let Some(number) = integer(word) {
            assert_eq!(number.to_string().as_bytes(), *word);
        }
    }
    check_bulk(Some(Layout::Lines), line);
    check_bulk(Some(Layout::Prefixed), line);
    check_bulk(Some(Layout::Width(1 + words[0].len())), line);
    accepted
}

type Parsed<'a, A> = Result<(Options<'a>, &'a [A]), Error>;

fn parse<'a, A: AsRef<[u8]>>(name: &str, table: &[Element], words: &'a [A]) -> Parsed<'a, A> {
    match name {
        "cf.reserve" => syntax::parse_pairs(table, words),
        _ => syntax::parse(table, words),
    }
}

fn check_outcome<'a>(
    name: &str,
    words: &[&[u8]],
    outcome: Parsed<'a, &[u8]>,
) -> Option<Options<'a>> {
    let (options, rest) = outcome.inspect_err(check_error).ok()?;
    assert!(words.ends_with(rest));
    assert_eq!(
        name.contains("insert") || name.contains("bulk"),
        !rest.is_empty()
    );

    let asked = options.creation;
    assert!(asked.rate.is_none_or(|rate| rate > 0.0 && rate <= MAX_RATE));
    // A cuckoo filter's capacity is checked later, against its bucket size.
    let capacity = asked.capacity.filter(|_| name.starts_with("bf."));
    let ranges = [
        (capacity, 1..=MAX_CAPACITY),
        (options.item_count, 0..=MAX_CAPACITY),
        (asked.expansion.map(u64::from), 0..=MAX_EXPANSION.into()),
        (asked.bucket_size.map(u64::from), 1..=255),
        (asked.max_iterations.map(u64::from), 1..=65535),
        (asked.window_ms, 1..=MAX_WINDOW_MS),
        (options.at_ms, 0..=MAX_WINDOW_MS),
        // In milliseconds and added to the clock, it must fit in 63 bits.
        (options.ttl_seconds, 1..=1 << 50),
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

fn check_any_case(name: &str, table: &[Element], words: &[&[u8]], options: Options<'_>) {
    let lower: Vec<_> = words.iter().map(|word| word.to_ascii_lowercase()).collect();
    let (again, _) = parse(name, table, &lower).expect("the same words in lower case");
    let but_for_seed = |options: Options<'_>| {
        let creation = Creation {
            seed: None,
            ..options.creation
        };
        format!(
            "{:?}",
            Options {
                creation,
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
        Layout::Prefixed => prefixed(data),
    };
    check_items(bulk.clone(), &expected);

    let mut buffer = Vec::new();
    if let Ok(trimmed) = bulk.trimmed(&mut buffer).inspect_err(check_error) {
        // A mark that trimming brings to the start of a line is dropped too.
        let trim = |line: Option<_>| item(<[u8]>::trim_ascii(line?));
        check_items(trimmed, &Vec::from_iter(expected.into_iter().map(trim)));
    }
}

fn check_items(bulk: Bulk<'_>, expected: &[Option<&[u8]>]) {
    assert!(bulk.clone().map(|item| item.0).eq(expected.iter().copied()));
    // A replica gets the items before a refusal this way.
    for count in [0, expected.len() / 2, expected.len()] {
        let start =
            Bulk::new(Some(bulk.layout), bulk.clone().first(count).data).expect("whole items");
        assert!(
            start
                .map(|item| item.0)
                .eq(expected[..count].iter().copied())
        );
    }
}

fn item(line: &[u8]) -> Option<&[u8]> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    (!line.is_empty()).then_some(line)
}

/// `PREFIXED`, which must be whole.
fn prefixed(mut data: &[u8]) -> Vec<Option<&[u8]>> {
    let mut items = Vec::new();
    while !data.is_empty() {
        let end = 4 + u32::from_le_bytes([data[0], data[1], data[2], data[3]]) as usize;
        items.push(Some(&data[4..end]));
        data = &data[end..];
    }
    items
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
