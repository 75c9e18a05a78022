//! Running the program in a folder of its own.

use std::fs;
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};

use tempfile::TempDir;

use crate::rig::Server;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_stackbloom");

/// `https://example.com/N`, one a line.
pub fn urls(numbers: Range<usize>) -> String {
    String::from_iter(numbers.map(|n| format!("https://example.com/{n}\n")))
}

pub fn url_of(server: &Server) -> String {
    format!("redis://127.0.0.1:{}", server.port())
}

/// Whether a tool that a test needs runs. If not, says that the test is skipped.
pub fn has_tool(program: &str, arguments: &[&str]) -> bool {
    let output = Command::new(program).args(arguments).output();
    let runs = output.is_ok_and(|output| output.status.success());
    if !runs {
        crate::rig::skip(&format!("{program} {} does not run", arguments.join(" ")));
    }
    runs
}

pub fn send_signal(name: &str, pid: u32) {
    let script = format!("kill -{name} {pid}");
    assert!(
        Command::new("sh")
            .args(["-c", &script])
            .status()
            .unwrap()
            .success()
    );
}

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            status: output.status.code(),
            out: String::from_utf8_lossy(&output.stdout).into(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Ran {
    pub fn wait_for(child: Child) -> Self {
        child.wait_with_output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}{:.1000}", self.err, self.out);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.err.contains(words), "no {words:?} in: {}", self.err);
        self
    }

    /// The line that a run which stopped says to go on from.
    pub fn next_line(&self) -> usize {
        let (_, rest) = self.err.split_once("--from-line ").expect(&self.err);
        rest.split('.').next().unwrap().parse().unwrap()
    }
}

/// A user's folder, and the server that their `STACKBLOOM_URL` names.
pub struct User {
    folder: TempDir,
    url: String,
}

impl User {
    /// A user whose commands can reach no server.
    pub fn offline() -> Self {
        Self::at("./no-server.sock".into())
    }

    pub fn of(server: &Server) -> Self {
        Self::at(url_of(server))
    }

    pub fn at(url: String) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { folder, url }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The names in the folder, sorted, hidden ones too.
    pub fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(self.folder.path()).unwrap();
        let mut names =
            Vec::from_iter(entries.map(|e| e.unwrap().file_name().into_string().unwrap()));
        names.sort();
        names
    }

    /// Any program, in the folder, with the user's environment and pipes on all sides.
    pub fn tool(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        let folder = PathBuf::from(PROGRAM)
            .parent()
            .unwrap()
            .display()
            .to_string();
        command
            .current_dir(self.folder.path())
            .env(
                "PATH",
                format!("{folder}:{}", std::env::var("PATH").unwrap()),
            )
            .env("STACKBLOOM_URL", &self.url)
            .env_remove("REDISCLI_AUTH")
            .env_remove("STACKBLOOM_TO_AUTH")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// The program with these arguments, which are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.tool(PROGRAM);
        command.args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    pub fn shell(&self, script: &str) -> Ran {
        self.tool("bash")
            .args(["-c", script])
            .output()
            .unwrap()
            .into()
    }

    /// Runs the program with `input` through a pipe.
    pub fn pipe(&self, arguments: &str, input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.command(arguments).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
        std::thread::scope(|scope| {
            // The program may stop before it has read all.
            scope.spawn(move || _ = stdin.write_all(input));
            Ran::wait_for(child)
        })
    }

    /// Runs a command that must succeed, and gives what it prints.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        self.run(arguments).exits(0).out
    }

    /// Runs a command that must fail with these words.
    #[track_caller]
    pub fn fails(&self, arguments: &str, words: &str) -> Ran {
        self.run(arguments).exits(2).says(words)
    }

    #[track_caller]
    pub fn info(&self, target: &str) -> serde_json::Value {
        serde_json::from_str(&self.ok(&format!("info --json {target}"))).unwrap()
    }

    /// How many of a file's lines the filter lacks.
    #[track_caller]
    pub fn absent(&self, target: &str, file: &str) -> usize {
        let ran = self.run(&format!("check --absent --count {target} {file}"));
        ran.out.trim().parse().expect(&ran.err)
    }
}
