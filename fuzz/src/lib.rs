//! What the fuzz targets check. The tests run the same checks without a fuzzer: see docs/testing.md.

pub mod arguments;
pub mod decoders;
pub mod file;
pub mod sketches;

use std::path::PathBuf;
use std::{env, fs};

/// Writes the seeds into the corpus, which is the first directory on the fuzzer's command line.
pub fn plant(seeds: Vec<Vec<u8>>) {
    let mut paths = env::args_os().skip(1).map(PathBuf::from);
    if let Some(corpus) = paths.find(|path| path.is_dir()) {
        for (number, seed) in seeds.iter().enumerate() {
            fs::write(corpus.join(format!("seed-{number}")), seed).expect("a writable corpus");
        }
    }
}
