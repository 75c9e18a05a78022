//! `stackbloom migrate`.

mod survey;
mod verify;

use anyhow::Result;
use clap::Subcommand;

use super::target::{Destination, Matching};
use crate::server::{ConnectionOptions, Server};

#[derive(Subcommand)]
pub enum Migrate {
    /// Before a switch: count a RedisBloom server's keys, name any that would not load, and print
    /// its defaults as a loadmodule line
    #[command(after_help = "Example:\n  stackbloom migrate check -u redis://old-host")]
    Check,

    /// After a switch: compare every filter and sketch on two servers by its contents
    #[command(after_help = "Example:\n  stackbloom migrate verify -u redis://old --to redis://new")]
    Verify {
        #[command(flatten)]
        destination: Destination,

        #[command(flatten)]
        matching: Matching,
    },
}

impl Migrate {
    pub fn run(self, connection: &ConnectionOptions) -> Result<bool> {
        match self {
            Self::Check => survey::run(&mut Server::connect(connection.address()?)?),
            Self::Verify {
                destination,
                matching,
            } => verify::run(destination.connect(connection)?, matching.scan()),
        }
    }
}
