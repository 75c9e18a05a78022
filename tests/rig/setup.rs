//! What a server starts with: its module, options and files.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Server, build, our_module, peer_module, skip};

pub(super) const CONFIG_FILE: &str = "server.conf";

#[derive(Clone, Default)]
#[must_use]
pub struct Setup {
    module: Option<PathBuf>,
    module_args: Vec<String>,
    options: Vec<String>,
    command_line: Vec<String>,
    environment: Vec<(String, String)>,
    files: Vec<(String, Vec<u8>)>,
}

impl Setup {
    /// A server with no module.
    pub fn bare() -> Self {
        Self::default()
    }

    pub fn module(path: impl Into<PathBuf>) -> Self {
        Self {
            module: Some(path.into()),
            ..Self::default()
        }
    }

    pub fn ours() -> Self {
        Self::module(our_module())
    }

    /// A server with RedisBloom. Without one, says that the test is skipped.
    pub fn peer() -> Option<Self> {
        let Some(path) = peer_module() else {
            skip("REDISBLOOM_MODULE is not set");
            return None;
        };
        if !build().since(8, 0) {
            skip("RedisBloom 8 loads only in Redis 8");
            return None;
        }
        Some(Self::module(path))
    }

    /// Adds load arguments for the module, such as `bf-format redisbloom`.
    pub fn args(mut self, words: &str) -> Self {
        self.module_args.push(words.into());
        self
    }

    /// Adds a line to the config file, such as `appendonly yes`.
    pub fn option(mut self, line: &str) -> Self {
        self.options.push(line.into());
        self
    }

    /// Adds one word to the server's command line.
    pub fn command_line(mut self, word: &str) -> Self {
        self.command_line.push(word.into());
        self
    }

    /// Sets one of the server's environment variables.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Puts a file, such as `dump.rdb`, in the server's directory.
    pub fn file(mut self, name: &str, contents: impl Into<Vec<u8>>) -> Self {
        self.files.push((name.into(), contents.into()));
        self
    }

    #[track_caller]
    pub fn start(&self) -> Server {
        match self.try_start() {
            Ok(server) => server,
            Err(log) => panic!("the server did not start:\n{log}"),
        }
    }

    /// The server once it accepts commands, or its log if it refused to start. A crash panics.
    pub fn try_start(&self) -> Result<Server, String> {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join(CONFIG_FILE), self.config(dir.path())).unwrap();
        for (name, contents) in &self.files {
            let path = dir.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, contents).unwrap();
        }
        Server::start_in(dir, self.command_line.clone(), self.environment.clone())
    }

    fn config(&self, dir: &Path) -> String {
        let mut lines = vec![
            format!("dir {dir:?}"),
            "bind 127.0.0.1".into(),
            "save \"\"".into(),
            "repl-diskless-sync-delay 0".into(),
            // Replication and the end of a fork are noticed on this timer.
            "hz 100".into(),
        ];
        if build().since(7, 0) {
            lines.push("enable-debug-command local".into());
            lines.push("enable-module-command local".into());
            lines.push("shutdown-timeout 0".into());
        }
        if let Some(module) = &self.module {
            let args = self.module_args.join(" ");
            lines.push(format!("loadmodule {module:?} {args}"));
        }
        lines.extend(self.options.iter().cloned());
        lines.join("\n") + "\n"
    }
}
