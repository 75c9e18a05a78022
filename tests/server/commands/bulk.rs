//! `BF.BULKADD` and `BF.BULKEXISTS`, which take many items in one argument, give the answers of the
//! single commands.

use redis::Value;

use crate::rig::{Client, Server, items, show};
use crate::support::filters::{assert_refused, count_ones, stat};
use crate::support::replicas::ReplicatedPair;
use crate::support::servers::{FORMATS, on_each_protocol};

const URLS: [&str; 4] = [
    "https://example.com/",
    "https://example.com/search?q=a,b;c&page=2",
    "https://example.org/café/東京",
    "https://example.net/a b#\"top\"",
];

/// Options for every kind of filter, at a rate that gives false positives.
fn kinds() -> Vec<String> {
    let window = "CAPACITY 100 WINDOW 3155760000000";
    let kinds = [
        "CAPACITY 20",
        "CAPACITY 5000 NONSCALING",
        "CAPACITY 3000000",
        "CAPACITY 20 SEED pepper",
        "CAPACITY 20 FORMAT redisbloom",
        "CAPACITY 5000 NONSCALING FORMAT redisbloom",
        "CAPACITY 5000 COUNTING",
        window,
        &format!("{window} NORENEW"),
    ];
    kinds.map(|kind| format!("ERROR 0.1 {kind}")).into()
}

/// Items of six bytes, with repeats.
fn codes(count: usize, seed: u64) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let code = |_| format!("{:06}", rng.usize(..2 * count));
    (0..count).map(code).collect()
}

/// The items in each layout.
fn layouts(codes: &[String]) -> [(&'static str, String); 2] {
    [("WIDTH 6", codes.concat()), ("LINES", codes.join("\n"))]
}

/// The answers in each form of reply.
fn forms(answers: &[bool]) -> [(&'static str, Value); 3] {
    let digits = answers.iter().map(|&one| b'0' + u8::from(one));
    let byte = |bits: &[bool]| (0..bits.len()).map(|i| u8::from(bits[i]) << (7 - i)).sum();
    let bitmap = answers.chunks(8).map(byte);
    let count = answers.iter().map(|&one| i64::from(one)).sum();
    [
        ("", Value::BulkString(digits.collect())),
        ("REPLY BITMAP", Value::BulkString(bitmap.collect())),
        ("REPLY COUNT", Value::Int(count)),
    ]
}

#[test]
fn each_answer_and_the_filter_are_those_of_single_commands() {
    on_each_protocol(|client, _| {
        for (kind, count) in kinds()
            .iter()
            .zip([700, 64, 65, 63, 700, 129, 700, 700, 700])
        {
            let (added, asked) = (codes(count, 1), codes(count, 2));
            let mut singles = redis::pipe();
            singles.del("single").ignore();
            let options: Vec<_> = kind.split(' ').collect();
            for code in &added {
                let insert = singles.cmd("BF.INSERT").arg("single");
                insert.arg(&options).arg("ITEMS").arg(code);
            }
            let new: Vec<(bool,)> = singles.query(&mut **client).unwrap();
            let new: Vec<bool> = new.into_iter().map(|(new,)| new).collect();
            let present: Vec<bool> = client.query(("BF.MEXISTS single", &asked));

            for ((layout, added), (_, asked)) in layouts(&added).iter().zip(layouts(&asked)) {
                for ((form, new), (_, present)) in forms(&new).into_iter().zip(forms(&present)) {
                    client.ok("DEL bulk");
                    let add = format!("BF.BULKADD bulk {kind} {form} {layout}");
                    assert_eq!(client.call((&add, added)), new, "{add}");
                    let digest = client.digest_of("bulk");
                    assert_eq!(digest, client.digest_of("single"), "{add}");
                    let exists = format!("BF.BULKEXISTS bulk {form} {layout}");
                    assert_eq!(client.call((exists, &asked)), present, "{add}");
                }
            }
        }
    });
}

#[test]
fn a_bitmap_is_in_getbit_order() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("BF.MADD key b j");
    let bitmap = client.bytes("BF.BULKEXISTS key REPLY BITMAP WIDTH 1 abcdefghijk");
    assert_eq!(bitmap.len(), 2);
    client.ok(("SET bitmap", bitmap));
    let set = (0..16).filter(|bit| client.int(("GETBIT bitmap", bit)) == 1);
    assert_eq!(set.collect::<Vec<_>>(), [1, 9]);
}

#[test]
fn fixed_width_items_are_any_bytes() {
    let server = Server::start();
    let mut client = server.client();
    let binary: [&[u8]; 4] = [b"\xff\xfe\0", b"\xef\xbb\xbf", b"\r\n\n", b"\0\0\0"];
    for format in FORMATS {
        let add = format!("BF.BULKADD {format} FORMAT {format} WIDTH 3");
        assert_eq!(client.text((add, binary.concat())), "1111");
        assert_eq!(
            count_ones(&mut client, &format!("BF.QUERY {format}"), &binary),
            4
        );
    }
}

#[test]
fn a_text_file_gives_the_same_items_however_it_was_saved() {
    let server = Server::start();
    let mut client = server.client();
    client.ok(("BF.MADD expected", &URLS));
    let [a, b, c, d] = URLS;
    let files = [
        (format!("{a}\n{b}\n{c}\n{d}\n"), "1111"),
        (format!("{a}\n{b}\n{c}\n{d}"), "1111"),
        (format!("{a}\r\n{b}\r\n{c}\r\n{d}\r\n"), "1111"),
        (format!("{a}\r\n{b}\r\n{c}\r\n{d}"), "1111"),
        (format!("{a}\r{b}\r{c}\r{d}\r"), "1111"),
        (format!("{a}\r\n{b}\n{c}\r\n{d}\n"), "1111"),
        (format!("\u{feff}{a}\r\n{b}\r\n{c}\r\n{d}\r\n"), "1111"),
        // Two files, joined.
        (format!("\u{feff}{a}\n{b}\n\u{feff}{c}\n{d}\n"), "1111"),
        (format!("\u{feff}\n{a}\n\n{b}\n{c}\n{d}\n\n"), "0101110"),
        (format!("\r\n{a}\r\n{b}\r\n\r\n{c}\r\n{d}\r\n"), "011011"),
        // CRLF, written through a stream that turns LF into CRLF.
        (format!("{a}\r\r\n{b}\r\r\n{c}\r\r\n{d}"), "1010101"),
    ];
    // An empty line answers 0 even where the empty string is an item.
    client.ok(("BF.MADD with-empty", (&URLS, "")));
    for (file, answers) in files {
        client.ok("DEL key");
        let added = client.text(("BF.BULKADD key LINES", &file));
        assert_eq!(added, answers, "{file:?}");
        let digest = client.digest_of("key");
        assert_eq!(digest, client.digest_of("expected"), "{file:?}");
        let found = client.text(("BF.BULKEXISTS with-empty LINES", &file));
        assert_eq!(found, answers, "{file:?}");
    }
}

#[test]
fn spaces_belong_to_an_item_unless_lines_are_trimmed() {
    let mut servers = ReplicatedPair::start();
    let mut client = servers.primary.client();
    let [a, b, c, d] = URLS;
    let file = format!("\u{feff} {a}\r\n{b} \r\n  \r\n\t{c}\t \n\n{d}");
    assert_eq!(client.text(("BF.BULKADD exact LINES", &file)), "111101");
    assert_eq!(client.ints(("BF.QUERY exact", &URLS)), [0, 0, 0, 1]);
    assert_eq!(client.int(("BF.EXISTS exact", format!("{b} "))), 1);
    for (k, kind) in kinds().iter().enumerate() {
        let add = format!("BF.BULKADD {k} {kind} TRIM LINES");
        assert_eq!(client.text((&add, &file)), "110101", "{kind}");
        assert_eq!(client.ints(("BF.QUERY", (k, &URLS))), [1; 4], "{kind}");
        let found = client.text((format!("BF.BULKEXISTS {k} LINES TRIM"), &file));
        assert_eq!(found, "110101", "{kind}");
        assert_eq!(client.text((&add, " later \n ")), "10", "{kind}");
    }
    let add = "BF.BULKADD full CAPACITY 2 NONSCALING FORMAT redisbloom ERROR 1e-6 TRIM LINES";
    assert!(client.show((add, &file)).starts_with("[110, -ERR"));
    servers.assert_copies_agree();
}

#[test]
fn an_empty_line_is_no_item_in_any_kind_of_filter() {
    let server = Server::start();
    let mut client = server.client();
    let file = format!("{}a\n\nb\n", "\n".repeat(130));
    let answers = format!("{}101", "0".repeat(130));
    for kind in kinds() {
        client.ok("DEL key");
        let add = format!("BF.BULKADD key {kind} LINES");
        assert_eq!(client.text((&add, "")), "", "{kind}");
        assert_eq!(client.text((&add, "\n\n")), "00", "{kind}");
        assert_eq!(client.text((&add, &file)), answers, "{kind}");
        assert_eq!(client.int("BF.CARD key"), 2, "{kind}");
        assert_eq!(client.int(("BF.EXISTS key", "")), 0, "{kind}");
        client.ok(("BF.ADD key", ""));
        assert_eq!(client.text(("BF.BULKEXISTS key LINES", &file)), answers);
    }
}

#[test]
fn utf16_text_gets_an_error_that_names_it() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("BF.ADD key item");
    let file = URLS.join("\r\n");
    for text in [format!("\u{feff}{file}"), file, "\u{feff}東京".into()] {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let data: Vec<u8> = text.encode_utf16().flat_map(order).collect();
            for command in ["BF.BULKADD new", "BF.BULKADD key", "BF.BULKEXISTS key"] {
                assert_refused(&mut client, (command, ("LINES", &data)), "UTF-16");
            }
        }
    }
}

/// A window's adds are replicated as the trimmed text, which a replica would refuse.
#[test]
fn text_that_trims_to_a_utf16_mark_is_refused() {
    let server = Server::start();
    let request = ("BF.BULKADD key WINDOW 1000 TRIM LINES", b" \xff\xfea\nb");
    assert!(server.client().error(request).contains("UTF-16"));
}

#[test]
fn bad_arguments_say_why_and_change_nothing() {
    on_each_protocol(|client, _| {
        client.ok("BF.ADD key item");
        client.ok("SET string value");
        client.ok("CF.ADD cuckoo item");
        for command in ["BF.BULKADD", "BF.BULKEXISTS"] {
            for (rest, words) in [
                (
                    "key WIDTH 3 abcd",
                    "4 bytes are not a whole number of items",
                ),
                ("new WIDTH 5 abcd", "WIDTH 5"),
                ("key WIDTH 0 abcd", "WIDTH must be a whole number"),
                ("key WIDTH -1 abcd", "WIDTH must be a whole number"),
                ("key WIDTH two abcd", "WIDTH must be a whole number"),
                ("key WIDTH 4", "WIDTH needs a value"),
                ("key LINES", "wrong number of arguments"),
                ("key REPLY COUNT abcd", "WIDTH n, LINES or PREFIXED"),
                ("key WIDTH 2 LINES abcd", "only one of"),
                ("key TRIM WIDTH 2 abcd", "TRIM needs LINES"),
                ("key REPLY ARRAY LINES abcd", "COUNT or BITMAP"),
                ("key LINES abcd efgh", "unknown option 'abcd'"),
                ("string LINES abcd", "WRONGTYPE"),
                ("cuckoo LINES abcd", "WRONGTYPE"),
            ] {
                assert_refused(client, format!("{command} {rest}"), words);
            }
        }
        assert_refused(client, "BF.BULKEXISTS key CAPACITY 9 LINES a", "CAPACITY");
        assert_refused(client, "BF.BULKEXISTS new LINES a", "not found");
        assert_refused(client, ("BF.BULKEXISTS new LINES", ""), "not found");
        assert_refused(client, "BF.BULKADD new NOCREATE LINES a", "not found");
        // The data is the last argument, whatever it spells.
        assert_eq!(client.int("bf.bulkadd key reply count lines LINES"), 1);
    });
}

/// Overfills a filter. Returns the answers so far and the error, and checks what it then holds.
fn overfill(client: &mut Client, options: &str, data: &str, taken: &[String]) -> (Value, String) {
    client.ok("DEL key");
    let add = format!("BF.BULKADD key ERROR 1e-6 {options}");
    let Value::Array(reply) = client.call((&add, data)) else {
        panic!("{add} gave no array");
    };
    let [answers, error] = reply.try_into().unwrap();
    assert_eq!(
        count_ones(client, "BF.QUERY key", taken),
        taken.len(),
        "{add}"
    );
    assert_eq!(client.int("BF.CARD key"), taken.len() as i64, "{add}");
    (answers, show(&error))
}

#[test]
fn a_refusal_gives_the_answers_so_far_and_the_error() {
    let codes = items("x", 1000..1400);
    on_each_protocol(|client, _| {
        for (kind, error) in [
            ("NONSCALING", "-ERR non scaling filter is full"),
            (
                "NONSCALING FORMAT redisbloom",
                "-ERR non scaling filter is full",
            ),
            ("COUNTING", "-ERR counting filter is full"),
        ] {
            for capacity in [3, 64, 70, 300] {
                for (layout, data) in layouts(&codes) {
                    for (form, answers) in forms(&vec![true; capacity]) {
                        let options = format!("CAPACITY {capacity} {kind} {form} {layout}");
                        let reply = overfill(client, &options, &data, &codes[..capacity]);
                        assert_eq!(reply, (answers, error.into()), "{options}");
                    }
                }
            }
        }
        // The answers so far tell the line that was refused.
        client.ok("BF.RESERVE two 0.001 2 NONSCALING");
        let full = "-ERR non scaling filter is full";
        let reply = client.show(("BF.BULKADD two LINES", "a\n\na\nb\n\nb\nc\na\n"));
        assert_eq!(reply, format!("[100100, {full}]"));
        assert_eq!(client.show("BF.BULKADD two LINES c"), format!("[, {full}]"));
    });
}

#[test]
fn replicas_and_the_aof_end_with_the_same_filters() {
    let mut servers = ReplicatedPair::start();
    let mut client = servers.primary.client();
    let mut kinds = kinds();
    for kind in ["NONSCALING", "NONSCALING FORMAT redisbloom", "COUNTING"] {
        kinds.extend([2, 300].map(|capacity| format!("CAPACITY {capacity} {kind}")));
    }
    kinds.extend(["", "TTL 1000", "WINDOW 60000"].map(String::from));
    for (k, kind) in kinds.iter().enumerate() {
        // A filter is made by no data, by a little or by a lot.
        for first in [0, 3, 2500] {
            for (round, count) in [first, 1, 2500].into_iter().enumerate() {
                let codes = codes(count, round as u64);
                let saved = format!("\u{feff}\r\n{}\r\n\r\n", codes.join("\r\n"));
                for (l, (layout, data)) in [("WIDTH 6", codes.concat()), ("LINES", saved)]
                    .into_iter()
                    .enumerate()
                {
                    let add = format!("BF.BULKADD {k}:{first}:{l} {kind} REPLY COUNT {layout}");
                    let reply = client.call((&add, data));
                    assert!(matches!(reply, Value::Int(_) | Value::Array(_)), "{add}");
                }
            }
        }
    }
    assert!(stat::<u64>(&mut client, "0:0:0", "layers") > 3);
    servers.assert_copies_agree();
}
