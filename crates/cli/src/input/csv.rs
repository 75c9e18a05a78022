//! Items from one column of a CSV file.

use std::sync::Arc;

use super::InputOptions;
use super::block::{BLOCK_BYTES, Block, Header, MAX_LINE_BYTES, Rows};
use super::header::{HEAD_ROWS, Layout, RowParser};
use super::syntax::trim;

const STRAY_QUOTE: &str = "a quote opens in this row, and text follows the one that closes it on a \
    later line. Close it where its value ends, and double any quote within the value";

/// Turns one file's blocks of lines into blocks of rows, until `emit` returns false or a block has
/// a fault. Returns whether it reached the end.
pub fn read(
    mut blocks: impl Iterator<Item = Block>,
    (column, options): (&str, &InputOptions),
    mut emit: impl FnMut(Block) -> bool,
) -> bool {
    let Some(mut block) = head(&mut blocks) else {
        return true;
    };
    let found = match Layout::find(&block.text, column, options).transpose() {
        Some(found) => found,
        None if blocks.next().is_none() => return emit(block),
        None => Err("the file has no row in its first MiB".into()),
    };
    let found = found.and_then(|layout| {
        let header = &block.text[layout.header.clone().unwrap_or_default()];
        match has_stray_quote(unmarked(header), layout.separator) {
            true => Err(STRAY_QUOTE.into()),
            false => Ok(layout),
        }
    });
    let layout = match found {
        Ok(layout) => layout,
        Err(fault) => {
            // A header that is not text is the cause, if there is one.
            if block.fault.is_none() {
                block.fail_at(0, fault);
            }
            block.skip_bytes = block.text.len();
            return emit(block);
        }
    };
    let mut start = layout.header.as_ref().map_or(0, |header| header.end);
    block.tally.title_rows = layout.title_rows as u64;
    let mut table = Table::new(layout, &block.text);
    loop {
        let unfinished = table.parse(&mut block, std::mem::take(&mut start));
        let next = match unfinished {
            // Reading on before this block is answered would hold up a slow stream.
            None => None,
            Some(at) => {
                let next = match block.text.len() - at <= MAX_LINE_BYTES {
                    true => blocks.next(),
                    false => None,
                };
                if next.is_none() && block.fault.is_none() {
                    let fault = "a quote opens in this row, and is not closed within 1 MiB";
                    block.fail_at(at, fault.into());
                }
                next.map(|next| prefixed(next, &mut block, at))
            }
        };
        if !emit(block) {
            return false;
        }
        match next.or_else(|| blocks.next()) {
            Some(next) => block = next,
            None => return true,
        }
        block.validate();
    }
}

/// Enough of a file's start to find its header in.
fn head(blocks: &mut impl Iterator<Item = Block>) -> Option<Block> {
    let mut head = blocks.next()?;
    let rows = |text: &[u8]| {
        let lines = text.split(|byte| b"\r\n".contains(byte));
        lines.filter(|line| !line.trim_ascii().is_empty()).count()
    };
    while rows(&head.text) <= HEAD_ROWS
        && head.text.len() < BLOCK_BYTES
        && head.fault.is_none()
        && let Some(next) = blocks.next()
    {
        head = prefixed(next, &mut head, 0);
    }
    head.validate();
    Some(head)
}

/// `next`, with the text of `block` from `at` on moved to its start.
fn prefixed(mut next: Block, block: &mut Block, at: usize) -> Block {
    let mut text = block.text.split_off(at);
    next.skip_bytes += block.skip_bytes.saturating_sub(at);
    text.append(&mut next.text);
    Block { text, ..next }
}

struct Table {
    layout: Layout,
    parser: RowParser,
    header: Option<Arc<Header>>,
}

/// A row without the byte-order mark that a file's first row can have.
fn unmarked(row: &[u8]) -> &[u8] {
    row.strip_prefix("\u{feff}".as_bytes()).unwrap_or(row)
}

/// Whether a row spans lines, and has text after a closing quote. That is how a quote that was left
/// open looks, once it has taken in the rows up to the next quoted cell.
fn has_stray_quote(row: &[u8], separator: u8) -> bool {
    if memchr::memchr2(b'\n', b'\r', row).is_none() {
        return false;
    }
    enum At {
        CellStart,
        Plain,
        Quoted,
        QuoteInQuoted,
        Closed,
    }
    let mut at = At::CellStart;
    for &byte in row {
        at = match (at, byte) {
            (At::Quoted, b'"') => At::QuoteInQuoted,
            (At::Quoted, _) | (At::CellStart | At::QuoteInQuoted, b'"') => At::Quoted,
            _ if byte == separator => At::CellStart,
            (At::CellStart | At::Plain, _) => At::Plain,
            (At::QuoteInQuoted | At::Closed, b' ' | b'\t') => At::Closed,
            (At::QuoteInQuoted | At::Closed, _) => return true,
        };
    }
    false
}

impl Table {
    fn new(layout: Layout, head: &[u8]) -> Self {
        let mut parser = RowParser::new(layout.separator);
        let header = layout.header.clone().map(|range| {
            parser.parse(head, range.start);
            let (row, column) = (
                unmarked(&head[range]).into(),
                parser.cell(layout.column).0.into(),
            );
            Arc::new(Header { row, column })
        });
        Self {
            layout,
            parser,
            header,
        }
    }

    /// Gives the block its rows from `start` on. Returns the start of a last row that is unfinished.
    fn parse(&mut self, block: &mut Block, mut start: usize) -> Option<usize> {
        let rows = block.rows.insert(Rows {
            header: self.header.clone(),
            ..Rows::default()
        });
        let Layout { column, width, .. } = self.layout;
        while let Some(range) = self.parser.parse(&block.text, start) {
            start = range.end;
            let row = unmarked(&block.text[range.clone()]);
            if has_stray_quote(row, self.layout.separator) {
                block.fail_at(range.start, STRAY_QUOTE.into());
                return None;
            }
            // Files that were joined have the header again.
            if range.start < block.skip_bytes
                || self.header.as_ref().is_some_and(|header| header.row == row)
            {
                continue;
            }
            let found = self.parser.width();
            if (width..found).any(|extra| !self.parser.cell(extra).0.is_empty()) {
                let fault = format!(
                    "the row has {found} cells, and the table {width}. A value that holds the \
                     separator needs quotes"
                );
                block.fail_at(range.start, fault);
                return None;
            }
            let (item, was_trimmed) = self.parser.cell(column);
            if item.is_empty() {
                block.tally.empty += 1;
                continue;
            }
            block.tally.trimmed += u64::from(was_trimmed);
            let cell = rows.cells.len()..rows.cells.len() + item.len();
            block.items.push(cell.into());
            rows.cells.extend_from_slice(item);
            rows.spans.push((range.end - row.len()..range.end).into());
        }
        let rest = trim(&block.text, start..block.text.len());
        let line_start = |at: usize| {
            let ends = block.syntax.line_ends(&block.text[start..at]);
            start + ends.last().map_or(0, |(_, next)| next)
        };
        (!rest.is_empty()).then(|| line_start(rest.start))
    }
}
