//! One server process, from its start to its end.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;

use tempfile::TempDir;

use super::environment::wrapper;
use super::port::Port;
use super::setup::CONFIG_FILE;
use super::{Client, Raw, Setup, build, wait_until};

const LOG_FILE: &str = "server.log";
const CRASH_MARK: &str = "BUG REPORT START";

/// A running server. Dropping it stops it, fails the test if it crashed, and shows its log if the
/// test failed.
pub struct Server {
    process: Option<Child>,
    command_line: Vec<String>,
    environment: Vec<(String, String)>,
    port: Port,
    dir: TempDir,
}

impl Server {
    /// A server with our module and its defaults. [`Setup`] makes any other.
    #[track_caller]
    pub fn start() -> Self {
        Setup::ours().start()
    }

    pub(super) fn start_in(
        dir: TempDir,
        command_line: Vec<String>,
        environment: Vec<(String, String)>,
    ) -> Result<Self, String> {
        let mut server = Self {
            process: None,
            command_line,
            environment,
            port: Port::claim(),
            dir,
        };
        let mut outcome = server.launch();
        for _ in 0..5 {
            // A program that knows nothing of our claims can still take the port first.
            if matches!(&outcome, Err(log) if log.contains("Address already in use")) {
                server.port = Port::claim();
                outcome = server.launch();
            }
        }
        outcome.map(|()| server)
    }

    pub fn port(&self) -> u16 {
        self.port.number
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("a running server").id()
    }

    /// The most memory that the server has had resident.
    pub fn peak_resident_bytes(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM:"));
        let kibibytes = line.unwrap().split_whitespace().nth(1).unwrap();
        1024 * kibibytes.parse::<u64>().unwrap()
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// The contents of a file in the server's directory.
    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.dir().join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// All that the server has printed, over all its restarts.
    pub fn log(&self) -> String {
        let bytes = fs::read(self.dir().join(LOG_FILE)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub fn client(&self) -> Client {
        Client::connect(self.port(), 2)
    }

    /// A connection that shows replies as bytes, in RESP `protocol` 2 or 3.
    pub fn raw(&self, protocol: u8) -> Raw {
        Raw::connect(self.port(), protocol)
    }

    /// Shuts down cleanly, which flushes the AOF but saves no snapshot.
    pub fn stop(&mut self) {
        let Some(mut process) = self.process.take() else {
            return;
        };
        signal("TERM", process.id());
        let mut status = None;
        wait_until("the server exits", || {
            status = process.try_wait().unwrap();
            status.is_some()
        });
        self.check_exit(status.unwrap());
    }

    /// `kill -9`. A fork that is saving is left to itself, as in a real crash.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    /// Adds load arguments for the module, from the next restart on.
    pub fn add_module_args(&self, words: &str) {
        let path = self.dir().join(CONFIG_FILE);
        let extend = |line: &str| match line.starts_with("loadmodule") {
            true => format!("{line} {words}\n"),
            false => format!("{line}\n"),
        };
        let config = fs::read_to_string(&path).unwrap();
        fs::write(path, config.lines().map(extend).collect::<String>()).unwrap();
    }

    /// Stops the server if it runs, and starts it on the same port and files.
    #[track_caller]
    pub fn restart(&mut self) {
        self.stop();
        if let Err(log) = self.launch() {
            panic!("the server did not restart:\n{log}");
        }
    }

    fn launch(&mut self) -> Result<(), String> {
        let earlier = self.log().len();
        let log_path = self.dir().join(LOG_FILE);
        let log = File::options().create(true).append(true).open(log_path);
        let log = log.unwrap();
        let mut words = wrapper();
        words.push(build().path.display().to_string());
        let mut process = Command::new(&words[0])
            .args(&words[1..])
            .arg(self.dir().join(CONFIG_FILE))
            .args(["--port", &self.port().to_string()])
            .args(&self.command_line)
            .envs(self.environment.iter().cloned())
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap_or_else(|error| panic!("can't run {}: {error}", words[0]));
        let mut exit = process.try_wait().unwrap();
        let process = self.process.insert(process);
        let log_path = self.dir.path().join(LOG_FILE);
        // Read the log and not the port, which may be another program's.
        wait_until("the server is ready", || {
            exit = process.try_wait().unwrap();
            let log = fs::read(&log_path).unwrap();
            exit.is_some() || String::from_utf8_lossy(&log)[earlier..].contains("Ready to accept")
        });
        let Some(status) = exit else { return Ok(()) };
        self.process = None;
        assert!(status.code().is_some(), "the server crashed: {status}");
        Err(self.log().split_off(earlier))
    }

    fn check_exit(&self, status: ExitStatus) {
        assert!(status.success(), "the server ended with {status}");
    }

    fn show_log(&self) {
        eprintln!("--- log of the server on {}\n{}", self.port(), self.log());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        /// Runs also when one of the checks below panics.
        struct Cleanup<'a>(&'a mut Server);
        impl Drop for Cleanup<'_> {
            fn drop(&mut self) {
                self.0.kill();
                if thread::panicking() {
                    self.0.show_log();
                }
            }
        }

        let server = Cleanup(self);
        if thread::panicking() {
            return;
        }
        if !wrapper().is_empty() {
            // The wrapper gives its verdict in the exit status.
            server.0.stop();
        } else if let Some(status) = server
            .0
            .process
            .as_mut()
            .and_then(|p| p.try_wait().unwrap())
        {
            server.0.check_exit(status);
        }
        // This also finds the crash of a fork.
        assert!(!server.0.log().contains(CRASH_MARK), "the server crashed");
    }
}

fn signal(name: &str, pid: u32) {
    // The shell's own `kill`: small images have no other.
    let script = format!("kill -{name} {pid}");
    Command::new("sh").args(["-c", &script]).status().unwrap();
}
