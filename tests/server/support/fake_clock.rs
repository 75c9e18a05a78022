//! A clock for servers that a test can set, and can let hours pass on.

use std::cell::Cell;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};

use tempfile::TempDir;

use crate::rig::Setup;

pub const MINUTE_MS: i64 = 60_000;
pub const HOUR_MS: i64 = 60 * MINUTE_MS;
pub const DAY_MS: i64 = 24 * HOUR_MS;

/// It runs on at the real clock's pace, from [`Self::START_MS`].
pub struct FakeClock {
    dir: TempDir,
    file: File,
    /// How far the system's clock and the steady clock are from the real ones.
    shifts: Cell<[i64; 2]>,
    passed_ms: Cell<i64>,
}

impl FakeClock {
    /// A Unix time at which a generation begins in every window that the tests use.
    pub const START_MS: i64 = 1_800_000_000_000;

    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("shim.c"), include_str!("fake_clock.c")).unwrap();
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-fPIC", "-o", "shim.so", "shim.c"]);
        assert!(compiler.current_dir(&dir).status().unwrap().success());
        let file = File::create(dir.path().join("shifts")).unwrap();
        let (shifts, passed_ms) = Default::default();
        let clock = Self {
            dir,
            file,
            shifts,
            passed_ms,
        };
        let real = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
        clock.reset_by(Self::START_MS - real.as_millis() as i64);
        clock
    }

    /// The same server on this clock. Its links don't time out when time jumps.
    pub fn drive(&self, setup: Setup) -> Setup {
        let path = |name| self.dir.path().join(name).display().to_string();
        let setup = setup
            .env("LD_PRELOAD", &path("shim.so"))
            .env("FAKE_CLOCK", &path("shifts"));
        setup.option("repl-timeout 2000000000")
    }

    /// Time passes.
    pub fn pass(&self, ms: i64) {
        self.passed_ms.set(self.passed_ms.get() + ms);
        self.shift([ms, ms]);
    }

    /// Time passes until `ms` after the start, if it has not yet.
    pub fn pass_to(&self, ms: i64) {
        self.pass((ms - self.passed_ms()).max(0));
    }

    /// All the time that the test has let pass.
    pub fn passed_ms(&self) -> i64 {
        self.passed_ms.get()
    }

    /// Someone sets the system's clock.
    pub fn reset_by(&self, ms: i64) {
        self.shift([ms, 0]);
    }

    fn shift(&self, by: [i64; 2]) {
        let shifts = [0, 1].map(|i| self.shifts.get()[i] + by[i]);
        self.shifts.set(shifts);
        self.file
            .write_all_at(shifts.map(i64::to_ne_bytes).as_flattened(), 0)
            .unwrap();
    }
}
