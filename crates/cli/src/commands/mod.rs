//! The command line. Each command returns whether its exit status is 0, and not 1.

mod add;
mod check;
mod copy;
mod export;
mod health;
mod import;
mod info;
mod migrate;
mod target;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::output::{self, ClosedPipe};
use crate::server::ConnectionOptions;

const EXAMPLES: &str = "\
Examples:
  stackbloom add -k seen urls.txt.gz          Load a file into a server's filter
  stackbloom add -k seen --new today.txt      Add lines, and print those that were new
  stackbloom add -f blocked.sbf blocked.txt   Make a filter in a file, without a server
  stackbloom check -f blocked.sbf --column email users.csv
  stackbloom export -k seen -f seen.sbf
  stackbloom health -u rediss://monitor@cache.internal

Exit status: 2 on an error; 1 if check selects no line, or health or migrate finds a problem;
otherwise 0.";

/// Loads, queries, moves and checks Bloom and cuckoo filters, on a server or in a file
#[derive(Parser)]
#[command(name = "stackbloom", version, max_term_width = 100, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    connection: ConnectionOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Add each line to a filter, and make the filter if it is missing
    Add(add::Add),
    /// Print the lines that may be in a filter, or those that are certainly not
    Check(check::Check),
    /// Show a filter's parameters, fill and layers
    Info(info::Info),
    /// Save a server's filter to a file
    Export(export::Export),
    /// Load a filter file into a server
    Import(import::Import),
    /// Copy filters and sketches to another server or cluster
    Copy(copy::Copy),
    /// Name the filters that need attention, worst first
    Health(health::Health),
    /// Check a move from RedisBloom, before and after
    #[command(subcommand)]
    Migrate(migrate::Migrate),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(stackbloom completions bash)")]
    Completions { shell: Shell },
}

impl Arguments {
    pub fn run(self) -> Result<bool> {
        let connection = &self.connection;
        // These print much only about problems, so a closed pipe must not pass for a clean result.
        let lists_problems = matches!(self.command, Command::Health(_) | Command::Migrate(_));
        let outcome = match self.command {
            Command::Add(add) => add.run(connection).map(|()| true),
            Command::Check(check) => check.run(connection),
            Command::Info(info) => info.run(connection).map(|()| true),
            Command::Export(export) => export.run(connection).map(|()| true),
            Command::Import(import) => import.run(connection).map(|()| true),
            Command::Copy(copy) => copy.run(connection).map(|()| true),
            Command::Health(health) => health.run(connection),
            Command::Migrate(migrate) => migrate.run(connection),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "stackbloom", &mut script);
                output::print(script).map(|()| true)
            }
        };
        match outcome {
            Err(error) if error.is::<ClosedPipe>() => Ok(!lists_problems),
            outcome => outcome,
        }
    }
}
