//! Runs the examples in the docs through the server's own `redis-cli`, and compares the replies.
//!
//! An example is a fenced block that begins with a prompt. Each line with a prompt is followed by
//! what it prints. A page's examples run in order, on one server.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::rig::{Server, build, skip};
use crate::support::cluster::Cluster;

pub const CLI_PROMPT: &str = "> ";

pub struct Example {
    /// The heading above it.
    pub section: String,
    pub commands: Vec<String>,
    output: Vec<String>,
}

fn path_of(page: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(page)
}

pub fn examples(page: &str, prompt: &str) -> Vec<Example> {
    let text = fs::read_to_string(path_of(page)).unwrap();
    let (mut found, mut section, mut lines) = (Vec::new(), "", text.lines());
    while let Some(line) = lines.next() {
        section = line.strip_prefix("## ").unwrap_or(section);
        if !line.starts_with("```") {
            continue;
        }
        let block: Vec<&str> = lines.by_ref().take_while(|line| *line != "```").collect();
        if block.first().is_some_and(|line| line.starts_with(prompt)) {
            let commands = block.iter().filter_map(|line| line.strip_prefix(prompt));
            let output = block.iter().filter(|line| !line.starts_with(prompt));
            found.push(Example {
                section: section.into(),
                commands: commands.map(String::from).collect(),
                output: output.map(|&line| line.into()).collect(),
            });
        }
    }
    assert!(!found.is_empty(), "{page} has no example with {prompt:?}");
    found
}

/// The client that came with the server.
fn cli() -> PathBuf {
    let name = if build().valkey {
        "valkey-cli"
    } else {
        "redis-cli"
    };
    build().path.with_file_name(name)
}

/// A shell in the server's directory, where `redis-cli` reaches that server and prints as it does
/// on a terminal.
fn shell(server: &Server, script: &str) -> Vec<String> {
    const PRELUDE: &str = r#"
        printf '#!/bin/sh\nPATH=$OUTER_PATH exec "$CLI" -p "$PORT" --no-raw "$@"\n' > "$DIR/redis-cli"
        chmod +x "$DIR/redis-cli"
        cd "$DIR"
        PATH=$DIR:$PATH
    "#;
    let cli = cli();
    let output = Command::new("sh")
        .args(["-ec", &format!("{PRELUDE}\n{script}")])
        .env("CLI", cli.canonicalize().unwrap_or(cli))
        .env("PORT", server.port().to_string())
        .env("DIR", server.dir())
        .env("OUTER_PATH", env::var_os("PATH").unwrap())
        .output()
        .unwrap();
    assert!(output.status.success(), "{script}\n{output:?}");
    // After a slow reply, redis-cli prints the time that it took.
    let is_time = |line: &str| line.starts_with('(') && line.ends_with("s)");
    let printed = String::from_utf8(output.stdout).unwrap();
    printed
        .lines()
        .filter(|line| !is_time(line))
        .map(String::from)
        .collect()
}

fn check(page: &str) {
    let server = Server::start();
    for example in examples(page, CLI_PROMPT) {
        let commands = example.commands.join("\n");
        let script = format!("redis-cli <<'END'\n{commands}\nEND");
        assert_eq!(shell(&server, &script), example.output, "{page}:\n{script}");
    }
}

#[test]
fn the_readmes_examples_print_what_it_shows() {
    check("README.md");
}

#[test]
fn the_command_references_examples_print_what_it_shows() {
    check("docs/commands.md");
    check("docs/sketches.md");
}

#[test]
fn the_recipes_print_what_they_show() {
    check("docs/recipes.md");
}

/// Runs the page's Python blocks as one program, with `client` in place of the first `Redis(...)`.
fn run_python(page: &str, client: &str) {
    /// Debian's own, for which `python3-redis` installs the client.
    const PYTHON: &str = "/usr/bin/python3";
    let run = |program: &str| Command::new(PYTHON).args(["-c", program]).output();
    if !run("import redis.cluster").is_ok_and(|output| output.status.success()) {
        return skip("it needs python3-redis");
    }
    let text = fs::read_to_string(path_of(page)).unwrap();
    let blocks = text.split("```python\n").skip(1);
    let program: String = blocks
        .filter_map(|block| block.split("```").next())
        .collect();
    let program = program.replacen("redis.Redis(port=6379)", client, 1);
    assert!(program.contains(client) && program.contains("assert"));
    let output = run(&program).unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

#[test]
fn the_recipes_work_from_redis_py_on_a_server_and_on_a_cluster() {
    let server = Server::start();
    run_python(
        "docs/recipes.md",
        &format!("redis.Redis(port={})", server.port()),
    );
    let cluster = Cluster::start();
    let port = cluster.shards[0].primary.port();
    run_python(
        "docs/recipes.md",
        &format!("redis.RedisCluster(host='127.0.0.1', port={port})"),
    );
}
