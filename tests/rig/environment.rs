//! What the environment selects: the server binary, the modules and the size of the tests.

use std::env::{self, consts};
use std::io::{self, Write};
use std::path::{self, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::thread;

/// The server binary under test.
pub struct Build {
    pub path: PathBuf,
    pub valkey: bool,
    /// Major and minor, in the server's own numbering.
    pub version: (u32, u32),
}

impl Build {
    /// Whether it has what this version of Redis has. Valkey forked from Redis 7.2.
    pub fn since(&self, major: u32, minor: u32) -> bool {
        (if self.valkey { (7, 2) } else { self.version }) >= (major, minor)
    }

    /// This server's name for the setting that Redis 8 calls `name`; none before Redis 7.
    pub fn config_name(&self, name: &str) -> Option<String> {
        if self.since(8, 0) {
            return Some(name.to_owned());
        }
        let short = name.strip_prefix("bf-").unwrap_or(name);
        self.since(7, 0).then(|| format!("bf.{short}"))
    }
}

pub fn build() -> &'static Build {
    static BUILD: OnceLock<Build> = OnceLock::new();
    BUILD.get_or_init(|| {
        let path = PathBuf::from(variable("REDIS_SERVER").unwrap_or("redis-server".into()));
        let output = Command::new(&path)
            .arg("--version")
            .output()
            .unwrap_or_else(|error| panic!("can't run {path:?} (set REDIS_SERVER): {error}"));
        let banner = String::from_utf8_lossy(&output.stdout);
        let (_, version) = banner.split_once("v=").expect("a version in --version");
        let mut numbers = version.split('.').map(|n| n.parse().expect("a version"));
        Build {
            path,
            valkey: banner.starts_with("Valkey"),
            version: (numbers.next().unwrap(), numbers.next().unwrap()),
        }
    })
}

pub fn our_module() -> PathBuf {
    module_at("STACKBLOOM_MODULE").unwrap_or_else(|| {
        let name = format!("{}stackbloom{}", consts::DLL_PREFIX, consts::DLL_SUFFIX);
        env::current_exe().unwrap().with_file_name(name)
    })
}

pub fn peer_module() -> Option<PathBuf> {
    module_at("REDISBLOOM_MODULE")
}

/// The words of the command to run servers under; empty for none.
pub(super) fn wrapper() -> Vec<String> {
    let line = variable("STACKBLOOM_WRAPPER").unwrap_or_default();
    line.split_whitespace().map(String::from).collect()
}

/// Whether the long forms of the tests were asked for.
pub fn full() -> bool {
    variable("STACKBLOOM_FULL").is_some_and(|value| value != "0")
}

/// A test's size in its short or its long form.
pub fn sized<T>(short: T, long: T) -> T {
    if full() { long } else { short }
}

/// Says that this test, or a part of it, does not run.
pub fn skip(reason: &str) {
    let line = format!(
        "skipped {}: {reason}\n",
        thread::current().name().unwrap_or("a test")
    );
    // The harness would swallow `eprintln!` in a test that passes.
    io::stderr().write_all(line.as_bytes()).unwrap();
}

/// Absolute, because a server changes to its own directory before it loads modules.
fn module_at(name: &str) -> Option<PathBuf> {
    variable(name).map(|path| path::absolute(path).unwrap())
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}
