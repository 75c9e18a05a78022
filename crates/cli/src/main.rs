//! The `stackbloom` program: files into and out of filters, on a server or in a file, and the
//! moving and checking of a server's filters. docs/tool.md is its manual.
//!
//! | Module | Job |
//! |---|---|
//! | `commands` | Each command's arguments and steps |
//! | `input` | Items from files |
//! | `sieve` | Passing those items through a filter |
//! | `filter` | Finding, making and describing a filter |
//! | `transfer` | Moving and comparing stored values |
//! | `server` | Connections, pipelines, clusters |

mod commands;
mod filter;
mod input;
mod interrupt;
mod output;
mod server;
mod sieve;
mod transfer;

use std::process::ExitCode;

use clap::Parser;

use commands::Arguments;
use output::note;

/// Blocks of a megabyte are made and freed a thousand times a second. By default glibc hands each
/// back to the system, and faulting its pages in again took a third of the program's time.
fn keep_freed_memory() {
    #[cfg(target_env = "gnu")]
    for (setting, bytes) in [
        (libc::M_MMAP_THRESHOLD, 8 << 20),
        (libc::M_TRIM_THRESHOLD, 32 << 20),
    ] {
        // SAFETY: These two settings take any size, and no other thread has started.
        unsafe { libc::mallopt(setting, bytes) };
    }
}

/// The message without the user and password of any URL among the arguments. A URL that lacks its
/// `-u` is taken for a file or a stray argument, which errors repeat.
fn without_logins(message: &str) -> String {
    let mut message = message.to_owned();
    for argument in std::env::args_os() {
        if let Some((_, rest)) = argument.to_string_lossy().split_once("://")
            && let Some((login, _)) = rest.rsplit_once('@')
        {
            for shown in [login, &output::text(login.as_bytes())] {
                message = message.replace(&format!("://{shown}@"), "://***@");
            }
        }
    }
    message
}

fn main() -> ExitCode {
    keep_freed_memory();
    let arguments = Arguments::try_parse().unwrap_or_else(|error| {
        let message = error.to_string();
        let redacted = without_logins(&message);
        if redacted == message {
            error.exit();
        }
        note(redacted.trim_end());
        std::process::exit(error.exit_code())
    });
    match arguments.run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        Err(error) => {
            note(without_logins(&format!("stackbloom: {error:#}")));
            ExitCode::from(2)
        }
    }
}
