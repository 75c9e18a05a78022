//! The arguments that say what to read, and how.

use std::path::PathBuf;

use clap::{Args, value_parser};
use encoding_rs::Encoding;

#[derive(Args, Clone)]
#[command(next_help_heading = "Input")]
pub struct InputOptions {
    /// Files with one item a line: plain, gzip or zstd [default: standard input, also named -]
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,

    /// Read CSV, and take the items from this column: its name, or its number from 1
    #[arg(long, value_name = "NAME|NUMBER")]
    pub column: Option<String>,

    /// The CSV's separator, where it can't be told from the file: a character, or "tab"
    #[arg(long, requires = "column", value_name = "CHARACTER", value_parser = separator)]
    pub separator: Option<u8>,

    /// The CSV has no header, so its first row holds an item
    #[arg(long, requires = "column")]
    pub no_header: bool,

    /// The text's encoding, such as windows-1252 or utf-16le [default: UTF-8, or as a byte-order
    /// mark says]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    pub encoding: Option<&'static Encoding>,

    /// Compose letters and accents as Unicode's form NFC does, for text that has them apart
    #[arg(long, conflicts_with = "exact")]
    pub nfc: bool,

    /// Take the bytes between line feeds as they are: no decoding, no trimming, and an empty line
    /// is an item
    #[arg(long, conflicts_with_all = ["encoding", "column"])]
    pub exact: bool,

    /// Start at this line of the first file, to go on with a run that stopped
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u64).range(1..))]
    pub from_line: u64,
}

fn separator(word: &str) -> Result<u8, &'static str> {
    match word.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("give one ASCII character, or \"tab\""),
    }
}

fn encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(name.as_bytes())
        .ok_or("give a name such as windows-1252, iso-8859-2, shift_jis or utf-16le")
}
