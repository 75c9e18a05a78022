//! `stackbloom check`.

use anyhow::{Context, Result};
use clap::Args;
use indicatif::HumanCount;
use stackbloom_core::file::FilterType;
use stackbloom_core::store::Unlimited;
use stackbloom_core::{BloomFilter, CuckooFilter};

use super::target::{Location, Target};
use crate::filter::file;
use crate::filter::keys::Located;
use crate::input::{Input, InputOptions};
use crate::output::{self, note};
use crate::server::{ConnectionOptions, Server};
use crate::sieve::{Run, local, remote};

const EXAMPLES: &str = "\
Examples:
  stackbloom check -k seen --absent candidates.txt > unseen.txt
  stackbloom check -f blocked.sbf --column email users.csv
  echo alice | stackbloom check -k names && echo 'probably taken'";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    #[command(flatten)]
    target: Target,

    /// Select the lines that are certainly not in the filter
    #[arg(long)]
    absent: bool,

    /// Print only how many lines were selected
    #[arg(long)]
    count: bool,

    #[command(flatten)]
    input: InputOptions,
}

impl Check {
    pub fn run(self, connection: &ConnectionOptions) -> Result<bool> {
        let prints = (!self.count).then_some(!self.absent);
        let mut run = Run::checking(Input::new(self.input)?, prints);
        match self.target.location() {
            Location::Key(key) => {
                let mut server = Server::connect(connection.address()?)?;
                let filter = Located::existing(&mut server, key)?;
                remote::check(&mut run, &mut server, &filter)?;
            }
            Location::File(path) => {
                let (reader, failure) = (file::open(path)?, file::cannot_read(path));
                match reader.contents().filter_type {
                    FilterType::Bloom => {
                        let filter = reader.load::<BloomFilter>(&Unlimited).context(failure)?;
                        local::check(&mut run, filter)?;
                    }
                    FilterType::Cuckoo => {
                        let filter = reader.load::<CuckooFilter>(&Unlimited).context(failure)?;
                        local::check(&mut run, filter)?;
                    }
                }
            }
        }
        let (present, absent) = (run.yes, run.items - run.yes);
        let selected = if self.absent { absent } else { present };
        if self.count {
            output::print(format!("{selected}\n"))?;
        }
        note(format_args!(
            "Checked {}: {} probably present, {} absent.{}",
            run.effort(),
            HumanCount(present),
            HumanCount(absent),
            run.remarks()
        ));
        Ok(selected > 0)
    }
}
