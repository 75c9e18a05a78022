//! A filter on a server. Workers encode each block as bulk commands, and the main thread sends them.

use std::fmt::{self, Display};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Error, Result, anyhow};
use redis::Value;
use stackbloom_core::file::FilterType;

use super::Run;
use super::answers::{Answers, group_by_part};
use crate::filter::keys::Located;
use crate::filter::stats::Stats;
use crate::filter::types::command;
use crate::input::Block;
use crate::server::{Access, Exchange, Request, Server, reply};

/// Other clients wait while a command runs. So many items take about 0.1 ms, and fewer would leave
/// the server more work for each command than for its items.
const ITEMS_PER_COMMAND: usize = 2048;

/// In a fresh filter, each item makes the system supply a page or two, which on a virtual machine
/// can take a hundred times as long as the add.
const ITEMS_PER_EARLY_COMMAND: usize = 256;

/// Once a filter has had an item for so many of its bytes, nearly all its pages are in use.
const BYTES_PER_EARLY_ITEM: u64 = 2048;

/// A key of the filter was there when the run began, and is not now.
#[derive(Debug)]
pub struct Gone;

impl Display for Gone {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("the filter has been deleted, or has expired or been evicted")
    }
}

impl std::error::Error for Gone {}

/// A block's commands, and for each the positions of its items.
struct Commands {
    exchange: Exchange,
    positions: Vec<Vec<u32>>,
}

pub fn check(run: &mut Run, server: &mut Server, filter: &Located) -> Result<()> {
    pass(run, server, filter, ("BULKEXISTS", &[]), Access::Read, 0)
}

/// `stats` are those of one part. With `prints_new`, a cuckoo filter skips the items that test
/// present.
pub fn add(
    run: &mut Run,
    server: &mut Server,
    filter: &Located,
    stats: &Stats,
    prints_new: bool,
) -> Result<()> {
    // A repeat would count an item twice, or answer 0 for a new one that is yet to be printed.
    let access = match stats.counts_adds() || prints_new {
        true => Access::Write,
        false => Access::RepeatableWrite,
    };
    let early_items = filter.keys.len() as u64 * stats.bytes / BYTES_PER_EARLY_ITEM;
    // Without NOCREATE, a key that is evicted meanwhile would come back without its earlier items.
    let options: &[&str] = match filter.contents.filter_type {
        FilterType::Cuckoo if prints_new => &["NOCREATE", "NX"],
        _ => &["NOCREATE"],
    };
    pass(
        run,
        server,
        filter,
        ("BULKADD", options),
        access,
        early_items,
    )
}

fn pass(
    run: &mut Run,
    server: &mut Server,
    filter: &Located,
    (verb, options): (&str, &[&str]),
    access: Access,
    early_items: u64,
) -> Result<()> {
    let name = command(filter.contents.filter_type, verb);
    let template = |key: &Vec<u8>| Request::new(&name, key, (options, "PREFIXED", ""));
    let templates = Vec::from_iter(filter.keys.iter().map(template));
    let encoded = AtomicU64::new(0);
    let prepare = move |block: &Block| {
        let batch = match encoded.fetch_add(block.len() as u64, Ordering::Relaxed) < early_items {
            true => ITEMS_PER_EARLY_COMMAND,
            false => ITEMS_PER_COMMAND,
        };
        encode(block, &templates, batch, access)
    };
    run.pass(prepare, |block, commands, next| {
        send(block, commands, next, server)
    })
}

/// `templates` has each part's command, without its data, and each command gets up to `batch` items.
fn encode(block: &Block, templates: &[Request], batch: usize, access: Access) -> Commands {
    let (mut requests, mut all_positions) = (Vec::new(), Vec::new());
    for (template, group) in templates.iter().zip(group_by_part(block, templates.len())) {
        for positions in group.chunks(batch) {
            let items = positions.iter().map(|&at| block.item(at as usize));
            let len = items.clone().map(|item| 4 + item.len()).sum();
            requests.push(template.with_data(len, |data| {
                for item in items {
                    data.extend_from_slice(&(item.len() as u32).to_le_bytes());
                    data.extend_from_slice(item);
                }
            }));
            all_positions.push(positions.into());
        }
    }
    Commands {
        exchange: Exchange::new(access, requests),
        positions: all_positions,
    }
}

fn send(
    block: &Block,
    mut commands: Commands,
    next: Option<&mut Commands>,
    server: &mut Server,
) -> Answers {
    let mut answers = Answers::new(block);
    let next = next.map(|next| &mut next.exchange);
    if let Err(error) = server.exchange(&mut commands.exchange, next) {
        answers.stop_at(0, error);
    }
    for (positions, reply) in commands.positions.iter().zip(commands.exchange.replies) {
        let Some(reply) = reply else { continue };
        let (digits, error) = decode(reply);
        answers.record(positions, digits.iter().map(|&digit| digit == b'1'));
        if let Some(&first_unanswered) = positions.get(digits.len()) {
            let error = error.unwrap_or_else(|| anyhow!("the server gave too few answers"));
            answers.stop_at(first_unanswered, error);
        }
    }
    answers
}

/// A digit for each item that was taken, and the error that kept out the rest.
fn decode(reply: Value) -> (Vec<u8>, Option<Error>) {
    match reply {
        Value::BulkString(digits) => (digits, None),
        Value::Array(mut pair) if pair.len() == 2 => {
            let error = reply::parse::<Value>(pair.remove(1)).err();
            (decode(pair.remove(0)).0, error)
        }
        reply if reply::is_gone(&reply) => (Vec::new(), Some(Gone.into())),
        reply => (Vec::new(), reply::parse::<Value>(reply).err()),
    }
}
