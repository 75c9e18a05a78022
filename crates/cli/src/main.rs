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

fn main() -> ExitCode {
    keep_freed_memory();
    match Arguments::parse().run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        Err(error) => {
            note(format_args!("stackbloom: {error:#}"));
            ExitCode::from(2)
        }
    }
}
