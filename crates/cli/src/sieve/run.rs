//! The loop over the input that `add` and `check` share.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish};

use super::answers::Answers;
use crate::input::{Block, Blocks, Header, Input, Place, Tally};
use crate::output::{self, counted};

/// Reads the input only to count its items.
pub fn count_items(input: &Input) -> Result<u64> {
    let bar = output::progress(input.bytes());
    let (mut blocks, mut count) = (Blocks::start(input, &bar, |_| ()), 0);
    let mut count_all = || {
        while let Some((block, ())) = blocks.next()? {
            count += block.len() as u64;
        }
        Ok(count)
    };
    let counted = count_all();
    bar.finish_and_clear();
    counted
}

/// One pass over the input, and its figures.
pub struct Run {
    input: Input,
    /// The answer whose lines are printed, if any are.
    prints: Option<bool>,
    /// Whether items after one that was not taken have changed the filter all the same.
    writes: bool,
    /// The latest CSV header.
    header: Option<Arc<Header>>,
    started: Instant,
    tally: Tally,
    pub items: u64,
    /// How many of the items were answered yes.
    pub yes: u64,
    /// After an error, the first line that may not have been dealt with.
    pub stopped_at: Option<Place>,
}

impl Run {
    pub fn adding(input: Input, prints_new: bool) -> Self {
        Self {
            writes: true,
            ..Self::checking(input, prints_new.then_some(true))
        }
    }

    pub fn checking(input: Input, prints: Option<bool>) -> Self {
        Self {
            input,
            prints,
            writes: false,
            header: None,
            started: Instant::now(),
            tally: Tally::default(),
            items: 0,
            yes: 0,
            stopped_at: None,
        }
    }

    /// Calls `prepare` on the blocks on several threads, and then `answer` on each in turn. That
    /// also gets what was prepared from the next block, if it is ready.
    pub(super) fn pass<T: Send + 'static>(
        &mut self,
        prepare: impl Fn(&Block) -> T + Send + Sync + 'static,
        answer: impl FnMut(&Block, T, Option<&mut T>) -> Answers,
    ) -> Result<()> {
        // A bar would be in the way of lines that are printed or typed.
        let shares_terminal = self.prints.is_some() && io::stdout().is_terminal()
            || self.input.bytes().is_none() && io::stdin().is_terminal();
        let bar = match shares_terminal {
            true => ProgressBar::hidden().with_finish(ProgressFinish::AndClear),
            false => output::progress(self.input.bytes()),
        };
        let mut blocks = Blocks::start(&self.input, &bar, prepare);
        let result = self.drain(&mut blocks, answer);
        bar.finish_and_clear();
        self.tally = blocks.tally;
        if result.is_err() {
            self.stopped_at.get_or_insert(blocks.next_place());
        }
        result
    }

    fn drain<T: Send + 'static>(
        &mut self,
        blocks: &mut Blocks<T>,
        mut answer: impl FnMut(&Block, T, Option<&mut T>) -> Answers,
    ) -> Result<()> {
        let mut lines = Vec::new();
        while let Some((block, prepared)) = blocks.next()? {
            let Answers { mut each, stop } = answer(&block, prepared, blocks.peek());
            if let Some((position, _)) = stop {
                self.stopped_at = Some(blocks.place_of(&block, position));
                // Items that other parts took are printed now, since a second run finds them there.
                if !self.writes {
                    each.truncate(position);
                }
            }
            self.items += each.iter().filter(|answer| answer.is_some()).count() as u64;
            self.yes += each.iter().filter(|&&answer| answer == Some(true)).count() as u64;
            if self.prints.is_some() {
                self.select(&block, &each, &mut lines);
                output::print(&lines)?;
            }
            self.header = block.header().or(self.header.as_ref()).cloned();
            if let Some((_, error)) = stop {
                return Err(error);
            }
        }
        Ok(())
    }

    fn select(&mut self, block: &Block, answers: &[Option<bool>], lines: &mut Vec<u8>) {
        lines.clear();
        let mut push = |line: &[u8]| {
            lines.extend_from_slice(line);
            lines.push(b'\n');
        };
        if let Some(header) = block.header()
            && self
                .header
                .as_ref()
                .is_none_or(|last| last.row != header.row)
        {
            push(&header.row);
        }
        for (position, _) in (answers.iter().enumerate()).filter(|each| *each.1 == self.prints) {
            push(block.line(position));
        }
    }

    /// `1,000 items in 0.1 s`.
    pub fn effort(&self) -> String {
        let seconds = self.started.elapsed().as_secs_f64();
        format!("{} in {seconds:.1} s", counted(self.items, "item"))
    }

    /// Sentences on what was done to the input, each after a space.
    pub fn remarks(&self) -> String {
        let lines = |count: u64| (count > 0).then(|| counted(count, "line"));
        let Tally {
            trimmed,
            empty,
            decomposed,
            title_rows,
        } = self.tally;
        let remarks = [
            // A column that was given by its number may not be the one that was meant.
            (self.header.as_ref()).map(|header| {
                format!(
                    " Took the column under \"{}\".",
                    output::text(&header.column)
                )
            }),
            (title_rows > 0)
                .then(|| format!(" Skipped {} before the header.", counted(title_rows, "row"))),
            lines(trimmed).map(|lines| format!(" Trimmed white space from {lines}.")),
            lines(empty).map(|lines| format!(" Found no item in {lines}.")),
            lines(decomposed).map(|lines| {
                format!(
                    " In {lines}, letters and accents are apart, which makes other items than \
                     the composed ones. To compose them, give --nfc."
                )
            }),
        ];
        remarks.into_iter().flatten().collect()
    }
}
