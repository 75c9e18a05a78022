//! The arguments that several commands share.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use crate::output::text;
use crate::server::{ConnectionOptions, Scan, Server};

/// A filter on a server, or one in a file.
#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Target {
    /// The filter's key on the server. One in parts is found by this name too
    #[arg(short, long)]
    key: Option<OsString>,

    /// A filter file, which needs no server
    #[arg(short, long, value_name = "FILTER.sbf")]
    filter: Option<PathBuf>,
}

pub enum Location<'a> {
    Key(&'a [u8]),
    File(&'a Path),
}

impl Target {
    pub fn location(&self) -> Location<'_> {
        match (&self.key, &self.filter) {
            (Some(key), _) => Location::Key(key.as_bytes()),
            (None, path) => Location::File(path.as_ref().expect("clap requires one of the two")),
        }
    }

    pub fn name(&self) -> String {
        match self.location() {
            Location::Key(key) => text(key),
            Location::File(path) => path.display().to_string(),
        }
    }
}

#[derive(Args)]
pub struct Matching {
    /// Only the keys that match this pattern, as in SCAN
    #[arg(long = "match", value_name = "PATTERN")]
    pattern: Option<OsString>,
}

impl Matching {
    pub fn scan(&self) -> Scan<'_> {
        Scan {
            pattern: self.pattern.as_ref().map(|pattern| pattern.as_bytes()),
            ..Scan::default()
        }
    }
}

#[derive(Args)]
pub struct Destination {
    /// The other server, as for --url. Its password can come from STACKBLOOM_TO_AUTH. If either URL
    /// names a database, only those two are paired; otherwise all are, by number
    #[arg(long, value_name = "URL")]
    to: String,
}

/// Two servers, and which of their databases belong together.
pub struct Pair {
    pub source: Server,
    pub target: Server,
    /// The source's and the target's, or `None` for all.
    pub databases: Option<(i64, i64)>,
}

impl Destination {
    pub fn connect(&self, connection: &ConnectionOptions) -> Result<Pair> {
        let (source, target) = (connection.address()?, connection.target_address(&self.to)?);
        let databases = match (source.database, target.database) {
            (None, None) => None,
            (from, to) => Some((from.unwrap_or(0), to.unwrap_or(0))),
        };
        Ok(Pair {
            source: Server::connect(source)?,
            target: Server::connect(target)?,
            databases,
        })
    }
}

/// A key as a message shows it.
pub fn shown(database: i64, key: &[u8]) -> String {
    match database {
        0 => text(key),
        _ => format!("{} (database {database})", text(key)),
    }
}
