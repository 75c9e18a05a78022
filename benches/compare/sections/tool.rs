//! The `stackbloom` program, from its start to its exit, against the peer's ready-made pipelines.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use crate::bench::Bench;
use crate::client::nanoseconds_since;
use crate::items::Shape;
use crate::node::Node;
use crate::report::{Samples, Unit};
use crate::request::{Call, Request};

/// The peer's commands are built in pieces of this many items, while the clock is stopped.
const PIECE_ITEMS: u64 = 500_000;

/// The other client pauses so long between its `PING`s, which leaves the cores to the load.
const PING_INTERVAL: Duration = Duration::from_millis(1);

/// `STACKBLOOM_PROGRAM`, or else a release build.
fn program() -> PathBuf {
    let built = || {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/build");
        let mut build = Command::new(script);
        let output = build.arg("program").stderr(Stdio::inherit()).output();
        String::from_utf8(output.unwrap().stdout)
            .unwrap()
            .trim()
            .into()
    };
    let path = env::var_os("STACKBLOOM_PROGRAM").map_or_else(built, PathBuf::from);
    fs::canonicalize(path).expect("the stackbloom program")
}

/// What one run of the program came to.
struct Outcome {
    nanoseconds: f64,
    peak_bytes: u64,
    /// The longest that another client waited for a `PING`, in nanoseconds.
    longest_wait: f64,
    output: String,
}

struct Runner {
    program: PathBuf,
    folder: tempfile::TempDir,
}

impl Runner {
    fn run(&self, node: &Node, arguments: &str, input: Stdio) -> Outcome {
        let mut other = node.server.client();
        let (start, mut peak_bytes, mut longest_wait) = (Instant::now(), 0, 0.0f64);
        let mut child = Command::new(&self.program)
            .args(arguments.split(' '))
            .args(["-u", &format!("redis://127.0.0.1:{}", node.server.port())])
            .env_remove("REDISCLI_AUTH")
            .current_dir(self.folder.path())
            .stdin(input)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        for tick in 0.. {
            if child.try_wait().unwrap().is_some() {
                break;
            }
            if tick % 16 == 0 {
                peak_bytes = peak_bytes.max(peak_resident_bytes(child.id()).unwrap_or(0));
            }
            let sent = Instant::now();
            other.ok("PING");
            longest_wait = longest_wait.max(nanoseconds_since(sent));
            thread::sleep(PING_INTERVAL);
        }
        let nanoseconds = nanoseconds_since(start);
        let output = child.wait_with_output().unwrap();
        assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
        Outcome {
            nanoseconds,
            peak_bytes,
            longest_wait,
            output: String::from_utf8(output.stdout).unwrap(),
        }
    }
}

fn peak_resident_bytes(pid: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(1024 * peak.trim_end_matches("kB").trim().parse::<u64>().ok()?)
}

fn write_urls(path: &Path, count: u64) {
    let (mut file, mut line) = (BufWriter::new(File::create(path).unwrap()), Vec::new());
    for id in 0..count {
        line.clear();
        Shape::Url.write(id, &mut line);
        line.push(b'\n');
        file.write_all(&line).unwrap();
    }
    file.into_inner().unwrap().sync_all().unwrap();
}

/// The peer's nanoseconds for each item, in batches of 100.
fn time_peer(peer: &mut Node, command: &str, count: u64) -> f64 {
    let pieces = (0..count).step_by(PIECE_ITEMS as usize).map(|first| {
        let ids = Vec::from_iter(first..count.min(first + PIECE_ITEMS));
        peer.time(&Call::new(command, 100).request(Shape::Url, &ids))
    });
    pieces.sum::<f64>() / count as f64
}

fn note_costs(bench: &mut Bench, row: &str, outcomes: &[Outcome]) {
    let peak = outcomes.iter().map(|each| each.peak_bytes).max();
    let waits = outcomes
        .iter()
        .map(|each| format!("{:.1}", each.longest_wait / 1e6));
    bench.report.note(format!(
        "{row}: the program took at most {} MB. Another client's longest wait in each round: {} ms.",
        peak.unwrap_or(0) / 1_000_000,
        Vec::from_iter(waits).join(", ")
    ));
}

pub fn run(bench: &mut Bench) {
    let runner = Runner {
        program: program(),
        folder: tempfile::tempdir().unwrap(),
    };
    let count = bench.scaled(30_000_000);
    if bench.wants("add and check") || bench.wants("pipe") {
        write_urls(&runner.folder.path().join("urls"), count);
    }
    if bench.wants("add and check") {
        add_and_check(bench, &runner, count);
    }
    if bench.wants("pipe") {
        through_a_pipe(bench, &runner, count);
    }
    if bench.wants("health") {
        health(bench, &runner);
    }
}

fn add_and_check(bench: &mut Bench, runner: &Runner, count: u64) {
    const ROWS: [&str; 4] = [
        "add -k f",
        "check -k f --count",
        "add -f f",
        "check -f f --count",
    ];
    let (mut peer, mut ours) = ([(); 2].map(|()| Vec::new()), ROWS.map(|_| Vec::new()));
    for _ in 0..bench.rounds {
        bench.peer.ok("FLUSHALL");
        bench.peer.ok(format!("BF.RESERVE f 0.01 {count}"));
        for (times, command) in peer.iter_mut().zip(["BF.MADD f", "BF.MEXISTS f"]) {
            times.push(time_peer(&mut bench.peer, command, count));
        }
        // As in the other sections, a first run only warms up. Our server has been idle until now.
        runner.run(&bench.ours, "add -k warm-up urls", Stdio::null());
        bench.ours.ok("FLUSHALL");
        for (outcomes, row) in ours.iter_mut().zip(ROWS) {
            let outcome = runner.run(&bench.ours, &format!("{row} urls"), Stdio::null());
            assert!(row.starts_with("add") || outcome.output.trim() == count.to_string());
            outcomes.push(outcome);
        }
        fs::remove_file(runner.folder.path().join("f")).unwrap();
    }
    for ((row, outcomes), peer) in ROWS.into_iter().zip(ours).zip(peer.iter().cycle()) {
        let samples = Samples {
            peer: peer.clone(),
            ours: Vec::from_iter(outcomes.iter().map(|each| each.nanoseconds / count as f64)),
            floor: Vec::new(),
        };
        let name = format!("add and check: {row}");
        bench.report.time(&name, Unit::PerItem, &samples);
        note_costs(bench, row, &outcomes);
    }
}

/// The file ten times over, once.
fn through_a_pipe(bench: &mut Bench, runner: &Runner, count: u64) {
    bench.ours.ok("FLUSHALL");
    for row in [
        format!("add -k f --capacity {count}"),
        "check -k f --count".into(),
    ] {
        let mut cat = Command::new("cat");
        let cat = cat.args(["urls"; 10]).current_dir(runner.folder.path());
        let mut cat = cat.stdout(Stdio::piped()).spawn().unwrap();
        let outcome = runner.run(&bench.ours, &row, cat.stdout.take().unwrap().into());
        assert!(cat.wait().unwrap().success());
        let samples = Samples {
            ours: vec![outcome.nanoseconds / (10 * count) as f64],
            ..Samples::default()
        };
        let name = format!("pipe, ten times the file: {row}");
        bench.report.time(&name, Unit::PerItem, &samples);
        note_costs(bench, &name, &[outcome]);
    }
}

fn health(bench: &mut Bench, runner: &Runner) {
    let keys = bench.scaled(200_000);
    bench.ours.ok("FLUSHALL");
    let small = "BF.INSERT user:{n} CAPACITY 1000 ITEMS a{n} b{n} c{n} d{n} e{n}";
    bench.ours.time(&Request::numbered(small, keys));
    bench.ours.ok("BF.RESERVE needle 0.01 1000 NONSCALING");
    (bench.ours).feed(&Call::new("BF.MADD needle", 100), Shape::Url, 0..950);
    let run = |_| runner.run(&bench.ours, "health", Stdio::null());
    let outcomes = Vec::from_iter((0..bench.rounds).map(run));
    let names_one = |table: &str| table.lines().count() == 2 && table.contains("\nneedle ");
    assert!(outcomes.iter().all(|each| names_one(&each.output)));
    let samples = Samples {
        ours: Vec::from_iter(outcomes.iter().map(|each| each.nanoseconds)),
        ..Samples::default()
    };
    let name = format!("health of {keys} filters");
    bench.report.time(&name, Unit::Milliseconds, &samples);
    note_costs(bench, &name, &outcomes);
}
