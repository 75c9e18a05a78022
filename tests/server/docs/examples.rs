//! Runs the examples in the docs through the server's own `redis-cli`, and compares the replies.
//!
//! An example is a fenced block that begins with a prompt. Each line with a prompt is followed by
//! what it prints. A page's examples run in order, on one server.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::rig::{Server, build, skip};

pub const CLI_PROMPT: &str = "> ";
const SHELL_PROMPT: &str = "$ ";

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

fn check(page: &str, prompt: &str) {
    let server = Server::start();
    for example in examples(page, prompt) {
        let commands = example.commands.join("\n");
        let script = match prompt {
            CLI_PROMPT => format!("redis-cli <<'END'\n{commands}\nEND"),
            _ => commands,
        };
        assert_eq!(shell(&server, &script), example.output, "{page}:\n{script}");
    }
}

#[test]
fn the_readmes_examples_print_what_it_shows() {
    check("README.md", CLI_PROMPT);
}

#[test]
fn the_command_references_examples_print_what_it_shows() {
    check("docs/commands.md", CLI_PROMPT);
}

#[test]
fn the_recipes_print_what_they_show() {
    check("docs/recipes.md", CLI_PROMPT);
}

#[test]
fn the_recipes_for_files_print_what_they_show() {
    let split = Command::new("split").arg("--version").output();
    match split.is_ok_and(|output| output.status.success()) {
        true => check("docs/recipes.md", SHELL_PROMPT),
        false => skip("the recipes need GNU split"),
    }
}
