//! The threads that read and prepare blocks, and the main thread's view of them.

use std::fmt::{self, Display};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use indicatif::ProgressBar;

use super::block::{Block, Tally};
use super::reader::LineReader;
use super::{Input, csv};
use crate::interrupt;

/// More workers than this would only wait for the one thread that reads.
const MAX_WORKERS: usize = 4;

/// A pipe gives 64 KiB at a time, and the reads that wait here are joined into one block.
const QUEUED_READS: usize = 6;

/// A line of the input.
#[derive(Clone)]
pub struct Place {
    pub file: String,
    pub line: u64,
}

impl Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "line {} of {}", self.line, self.file)
    }
}

/// The input's blocks in order, each with what a worker has prepared from it.
pub struct Blocks<T> {
    results: Receiver<Receiver<(Block, T)>>,
    /// Where the next block will arrive, and that block, if [`Self::peek`] has taken them.
    awaited: Option<Receiver<(Block, T)>>,
    peeked: Option<(Block, T)>,
    reader: Option<JoinHandle<()>>,
    input: Input,
    source: usize,
    /// The first line of the latest block, and the line after its last.
    lines: (u64, u64),
    fault: Option<String>,
    pub tally: Tally,
}

/// What the workers share. Whoever takes a block also takes its place in the order of results.
struct Queue<T> {
    blocks: Receiver<Block>,
    held: Option<Block>,
    results: SyncSender<Receiver<(Block, T)>>,
}

impl<T> Queue<T> {
    /// The next block, joined with those that are waiting behind it.
    fn take(&mut self) -> Option<(Block, SyncSender<(Block, T)>)> {
        let mut block = self.held.take().or_else(|| self.blocks.recv().ok())?;
        let (result, place) = sync_channel(1);
        self.results.send(place).ok()?;
        for next in self.blocks.try_iter() {
            if !block.has_room_for(&next) {
                self.held = Some(next);
                break;
            }
            block.append(next);
        }
        Some((block, result))
    }
}

/// Sends every source's blocks, up to the first that has a fault.
fn read_all(input: &Input, bar: &ProgressBar, blocks: &SyncSender<Block>) {
    let options = &input.options;
    let emit = |block: Block| {
        let is_sound = block.fault.is_none();
        blocks.send(block).is_ok() && is_sound
    };
    input.sources.iter().enumerate().all(|(index, source)| {
        let (stream, syntax) = match source.open(options, bar) {
            Ok(opened) => opened,
            Err(error) => {
                return emit(Block {
                    source: index,
                    fault: Some(format!("can't read the file: {error}")),
                    ..Block::default()
                });
            }
        };
        let skipped = if index == 0 { options.from_line - 1 } else { 0 };
        let lines = LineReader::new(stream, syntax, skipped);
        let mut lines = lines.map(|block| Block {
            source: index,
            composes: options.nfc,
            ..block
        });
        match &options.column {
            Some(column) => csv::read(lines, (column, options), emit),
            None => lines.all(emit),
        }
    });
}

impl<T: Send + 'static> Blocks<T> {
    /// Starts to read. The threads end when this is dropped, or with the program if they are
    /// waiting for input.
    pub fn start(
        input: &Input,
        bar: &ProgressBar,
        prepare: impl Fn(&Block) -> T + Send + Sync + 'static,
    ) -> Self {
        let workers = thread::available_parallelism().map_or(1, |n| n.get().min(MAX_WORKERS));
        let (block_sender, blocks) = sync_channel(QUEUED_READS);
        let (result_sender, results) = sync_channel(workers);
        let queue = Mutex::new(Queue {
            blocks,
            held: None,
            results: result_sender,
        });
        let shared = Arc::new((queue, prepare));
        for _ in 0..workers {
            let shared = shared.clone();
            thread::spawn(move || {
                let (queue, prepare) = &*shared;
                let take = || queue.lock().ok()?.take();
                while let Some((mut block, result)) = take() {
                    block.parse();
                    let prepared = prepare(&block);
                    _ = result.send((block, prepared));
                }
            });
        }
        let (to_read, bar) = (input.clone(), bar.clone());
        let reader = thread::spawn(move || read_all(&to_read, &bar, &block_sender));
        Self {
            results,
            awaited: None,
            peeked: None,
            reader: Some(reader),
            input: input.clone(),
            source: 0,
            lines: (1, 1),
            fault: None,
            tally: Tally::default(),
        }
    }

    /// The next block. An error is about [`Self::next_place`].
    pub fn next(&mut self) -> Result<Option<(Block, T)>> {
        if let Some(fault) = self.fault.take() {
            bail!("{}: {fault}", self.next_place());
        }
        interrupt::check()?;
        let next = self.peeked.take().map(|peeked| Ok(Some(peeked)));
        let Some((mut block, prepared)) = next.unwrap_or_else(|| self.wait())? else {
            return Ok(None);
        };
        let first = match block.source == self.source {
            true => self.lines.1,
            false => 1,
        };
        (self.source, self.lines) = (block.source, (first, first + block.lines));
        self.fault = block.fault.take();
        self.tally += block.tally;
        Ok(Some((block, prepared)))
    }

    fn wait(&mut self) -> Result<Option<(Block, T)>> {
        loop {
            if let Some(awaited) = self.awaited.take() {
                return Ok(Some(awaited.recv()?));
            }
            let waited = self.results.recv_timeout(Duration::from_millis(50));
            interrupt::check()?;
            if let Err(RecvTimeoutError::Disconnected) = waited {
                // A thread that panicked must not pass for the end of the input.
                let has_panicked = self.reader.take().is_some_and(|it| it.join().is_err());
                ensure!(!has_panicked, "the input could not be read to its end");
                return Ok(None);
            }
            self.awaited = waited.ok();
        }
    }

    /// What was prepared from the next block, if that is ready now.
    pub fn peek(&mut self) -> Option<&mut T> {
        if self.peeked.is_none() && self.fault.is_none() {
            let awaited = self
                .awaited
                .take()
                .or_else(|| self.results.try_recv().ok())?;
            self.peeked = awaited.try_recv().ok();
            self.awaited = self.peeked.is_none().then_some(awaited);
        }
        self.peeked.as_mut().map(|(_, prepared)| prepared)
    }

    /// The line of an item of the latest block.
    pub fn place_of(&self, block: &Block, index: usize) -> Place {
        self.place(self.lines.0 + block.lines_before(index))
    }

    /// The first line after the blocks so far.
    pub fn next_place(&self) -> Place {
        self.place(self.lines.1)
    }

    fn place(&self, line: u64) -> Place {
        let file = self.input.sources[self.source].name();
        Place { file, line }
    }
}
