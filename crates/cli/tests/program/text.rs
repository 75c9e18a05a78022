//! Text as people save it gives the filter that clean text gives, or a message that names the cause.

use std::io::{BufRead, BufReader, Write};

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::program::{Ran, User, urls};

const CLEAN: &str = "alice\nZoë Müller\nhttps://example.com/?a=1,2\n";

/// The filter file that these bytes give.
#[track_caller]
pub fn filter_from(bytes: impl AsRef<[u8]>, options: &str) -> Vec<u8> {
    let user = User::offline();
    user.write("input", bytes);
    user.ok(&format!("add -f made input {options}"));
    user.read("made")
}

#[track_caller]
pub fn refuses(bytes: impl AsRef<[u8]>, options: &str, words: &str) -> Ran {
    let user = User::offline();
    user.write("input", bytes);
    let ran = user.fails(&format!("add -f made input {options}"), words);
    assert_eq!(user.files(), ["input"]);
    ran
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}

fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|character| character as u8).collect()
}

#[test]
fn every_way_of_saving_gives_the_same_filter() {
    let marked = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
    let (first, rest) = CLEAN.as_bytes().split_at(9);
    let ways: [(Vec<u8>, &str); 15] = [
        (CLEAN.replace('\n', "\r\n").into(), ""),
        (CLEAN.replace('\n', "\r").into(), ""),
        (CLEAN.trim_end().into(), ""),
        (CLEAN.replace('\n', "\n\n \t\n").into(), ""),
        (
            CLEAN.replace('\n', " \u{a0}\n\t\u{3000}\u{200b}").into(),
            "",
        ),
        (CLEAN.replace('\n', "\n\u{feff}").into(), ""),
        (format!("{marked}\x1a").into(), ""),
        (utf16(&marked, u16::to_le_bytes), ""),
        (utf16(&marked, u16::to_be_bytes), "--encoding latin1"),
        (utf16(CLEAN, u16::to_le_bytes), "--encoding utf-16le"),
        (latin1(CLEAN), "--encoding windows-1252"),
        (CLEAN.replace('ë', "e\u{308}").into(), "--nfc"),
        ([gzip(first), gzip(rest)].concat(), ""),
        (gzip(&utf16(&marked, u16::to_le_bytes)), ""),
        (zstd::encode_all(CLEAN.as_bytes(), 1).unwrap(), ""),
    ];
    let clean = filter_from(CLEAN, "");
    assert_ne!(clean, filter_from(CLEAN.replace("alice", "Alice"), ""));
    for (bytes, options) in ways {
        assert!(
            filter_from(&bytes, options) == clean,
            "{}",
            bytes.escape_ascii()
        );
    }
}

#[test]
fn the_summary_tells_what_was_done_to_the_lines() {
    let ran = User::offline().pipe("add -f made", "\u{feff}a\n b\nc\u{a0}\n\na\ne\u{301}\n");
    (ran.exits(0).says("Added 5 items").says(": 4 new."))
        .says("Trimmed white space from 2 lines. Found no item in 1 line.")
        .says("In 1 line, letters and accents are apart");
}

#[test]
fn what_is_not_text_is_named_with_its_line() {
    refuses(latin1(CLEAN), "", "line 2 of input")
        .says("--encoding")
        .says("--exact");
    refuses(utf16("a\nb\n", u16::to_le_bytes), "", "line 1 of input").says("utf-16le");
    refuses(
        b"a\n\x81\x20\n",
        "--encoding shift_jis",
        "line 2 of input: the text is not Shift_JIS",
    );
    refuses(b"PK\x03\x04rest", "", "zip archive");
    let packed = gzip(urls(0..10_000).as_bytes());
    refuses(&packed[..packed.len() / 2], "", "damaged");
    // The fault lies in a later block, and line ends of two bytes fall across the blocks' ends.
    for end in ["\n", "\r\n", "\r"] {
        let long = format!("{}café\n", "ab\n".repeat(700_000)).replace('\n', end);
        refuses(latin1(&format!("x{long}")), "", "line 700001 of input");
    }
    User::offline().fails("add -f made nowhere.txt", "can't read nowhere.txt");
}

#[test]
fn a_line_has_a_limit() {
    let line = |len| format!("a\n{}\nb\n", "x".repeat(len));
    assert_ne!(
        filter_from(line(1 << 20), ""),
        filter_from(line((1 << 20) - 1), "")
    );
    refuses(
        line((1 << 20) + 1),
        "",
        "line 2 of input: the line is longer than the limit",
    );
    let endless = User::offline().shell("stackbloom add -f made --exact < /dev/zero");
    endless.exits(2).says("longer than the limit");
}

#[test]
fn exact_takes_the_bytes_as_they_are() {
    let user = User::offline();
    user.pipe("add -f made --exact", b" a\r\n\n\xff\x00\n")
        .exits(0)
        .says("Added 3 items");
    let ran = user.pipe(
        "check -f made --exact --absent",
        b"a\n a\r\n\n\xff\x00\n a\n",
    );
    assert_eq!(ran.out, "a\n a\n");
}

#[test]
fn from_line_skips_lines_of_the_first_file_only() {
    let user = User::offline();
    user.write("one", b"a\r\n\r\n\xff\r\nb\r\n");
    user.write("two", "c\nd\n");
    user.pipe("add -f made", "earlier\n").exits(0);
    assert_eq!(
        user.ok("add -f made --new --from-line 4 one two"),
        "b\nc\nd\n"
    );
}

#[test]
fn a_slow_stream_is_answered_line_by_line() {
    let user = User::offline();
    let mut child = user.command("add -f made --new").spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    for (sent, new) in [
        ("first\n", "first"),
        ("first\nsecond\nthi", "second"),
        ("rd\n", "third"),
    ] {
        stdin.write_all(sent.as_bytes()).unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), new);
    }
    drop(stdin);
    Ran::wait_for(child).exits(0);
}

#[test]
fn a_closed_pipe_ends_a_check_quietly() {
    let user = User::offline();
    user.pipe("add -f made", "y\n").exits(0);
    let ran = user.shell("yes | stackbloom check -f made | head -1; exit ${PIPESTATUS[1]}");
    assert_eq!((ran.status, &*ran.out, &*ran.err), (Some(0), "y\n", ""));
}
