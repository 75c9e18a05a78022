//! How the program writes: results to standard output, and all else to standard error.

use std::fmt::{self, Display};
use std::io::{self, Write};

use anyhow::{Context, Result};
use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use tabwriter::TabWriter;

/// The reader of standard output has gone, as `head` does once it has enough.
#[derive(Debug)]
pub struct ClosedPipe;

impl Display for ClosedPipe {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("standard output was closed")
    }
}

impl std::error::Error for ClosedPipe {}

pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(bytes.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ClosedPipe.into()),
        result => result.context("can't write to standard output"),
    }
}

/// Prints lines whose cells are separated by tabs, as aligned columns.
pub fn print_table(lines: &[String]) -> Result<()> {
    let mut table = TabWriter::new(Vec::new());
    for line in lines {
        writeln!(table, "{line}")?;
    }
    print(table.into_inner()?)
}

/// Writes a line to standard error, if anyone still reads it.
pub fn note(line: impl Display) {
    _ = writeln!(io::stderr(), "{line}");
}

/// A bar for so many bytes, or a counter if that is unknown. It shows only on a terminal.
pub fn progress(bytes: Option<u64>) -> ProgressBar {
    let template = match bytes {
        Some(_) => "{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left",
        None => "{bytes}, {bytes_per_sec}",
    };
    let style = ProgressStyle::with_template(template).expect("a valid template");
    ProgressBar::new(bytes.unwrap_or(0))
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

/// A key or another user's text, on one line. Only backslashes, control characters and bytes that
/// are not UTF-8 are escaped, so no two keys look the same.
pub fn text(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character.is_control() || character == '\\' {
                true => text.extend(character.escape_default()),
                false => text.push(character),
            }
        }
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

/// `1 line`, `1,024 lines`.
pub fn counted(count: u64, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", HumanCount(count))
}

pub fn size(bytes: u64) -> String {
    HumanBytes(bytes).to_string()
}

/// A rate as a percentage with three significant digits, or a tiny one as a power of ten.
pub fn percent(rate: f64) -> String {
    if rate > 0.0 && rate < 1e-7 {
        return format!("{rate:.1e}");
    }
    let rounded: f64 = format!("{:.2e}", 100.0 * rate).parse().unwrap_or(f64::NAN);
    format!("{rounded}%")
}
