//! Cutting a stream into blocks of whole lines.

use std::io::{self, BufRead, BufReader, Read};
use std::mem;

use memchr::memrchr;

use super::block::{BLOCK_BYTES, Block, MAX_LINE_BYTES};
use super::syntax::Syntax;

/// Gives a block as soon as a read has brought a line's end, so a slow stream is answered promptly.
/// Each block ends with a line's end.
pub struct LineReader<R> {
    stream: BufReader<R>,
    syntax: Syntax,
    lines_to_skip: u64,
    /// The start of a line whose end has not been read.
    partial: Vec<u8>,
    is_done: bool,
}

impl<R: Read> LineReader<R> {
    pub fn new(stream: R, syntax: Syntax, lines_to_skip: u64) -> Self {
        Self {
            stream: BufReader::with_capacity(BLOCK_BYTES, stream),
            syntax,
            lines_to_skip,
            partial: Vec::new(),
            is_done: false,
        }
    }

    fn read_lines(&mut self) -> io::Result<Vec<u8>> {
        loop {
            let bytes = self.stream.fill_buf()?;
            // That much holds a line past the limit, which the block's own check will name.
            if bytes.is_empty() || self.partial.len() > 2 * MAX_LINE_BYTES + 2 {
                self.is_done = true;
                if !self.partial.is_empty() {
                    self.partial.push(b'\n');
                }
                return Ok(mem::take(&mut self.partial));
            }
            let last_end = memrchr(b'\n', bytes).or_else(|| match self.syntax {
                Syntax::Exact => None,
                // A CR at the very end may be half of a CRLF.
                _ => memrchr(b'\r', &bytes[..bytes.len() - 1]),
            });
            let taken = last_end.map_or(bytes.len(), |end| end + 1);
            self.partial.extend_from_slice(&bytes[..taken]);
            self.stream.consume(taken);
            if last_end.is_some() {
                return Ok(mem::take(&mut self.partial));
            }
        }
    }
}

impl<R: Read> Iterator for LineReader<R> {
    type Item = Block;

    fn next(&mut self) -> Option<Block> {
        if self.is_done {
            return None;
        }
        let mut block = Block {
            syntax: self.syntax,
            ..Block::default()
        };
        match self.read_lines() {
            Ok(text) => block.text = text,
            Err(error) => {
                self.is_done = true;
                block.fault = Some(format!("the rest is damaged or can't be read: {error}"));
            }
        }
        let skipped = self.syntax.line_ends(&block.text);
        for (_, next) in skipped.take(self.lines_to_skip as usize) {
            block.skip_bytes = next;
            self.lines_to_skip -= 1;
        }
        Some(block)
    }
}
