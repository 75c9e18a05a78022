//! Reads and writes the files of `rdb-fixtures/`, and those in a server's directory.

use std::fs;
use std::path::{Path, PathBuf};

use crate::rig::Setup;

const RECORDINGS: &str = "redisbloom/recordings";

pub fn fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("rdb-fixtures")
        .join(name)
}

pub fn read_fixture(name: &str) -> Vec<u8> {
    fs::read(fixture_path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// Reads a file that was recorded from RedisBloom.
pub fn read_recording(name: &str) -> Vec<u8> {
    read_fixture(&format!("{RECORDINGS}/{name}"))
}

pub fn write_recording(name: &str, contents: &[u8]) {
    fs::write(fixture_path(RECORDINGS).join(name), contents).unwrap();
}

/// Makes the server start from an AOF with these contents.
pub fn with_aof(setup: Setup, aof: Vec<u8>) -> Setup {
    setup.option("appendonly yes").file("appendonly.aof", aof)
}

/// All `.aof` files under `dir`, end to end.
pub fn aof_bytes(dir: &Path) -> Vec<u8> {
    let paths = fs::read_dir(dir).unwrap().map(|e| e.unwrap().path());
    let read = |path: PathBuf| match path.extension() {
        _ if path.is_dir() => aof_bytes(&path),
        Some(extension) if extension == "aof" => fs::read(path).unwrap(),
        _ => Vec::new(),
    };
    paths.flat_map(read).collect()
}
