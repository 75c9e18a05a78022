//! Telling a CSV file's separator, header and column from its first rows.

use std::cmp::Reverse;
use std::ops::Range;

use csv_core::{ReadRecordResult, ReaderBuilder};

use super::InputOptions;
use super::syntax::trim;
use crate::output::text;

/// The header is looked for in this many rows.
pub const HEAD_ROWS: usize = 50;

const SEPARATORS: [u8; 4] = *b",;\t|";

/// Text has no NUL, so with this separator each row is one cell, commas and all.
const NO_SEPARATOR: u8 = 0;

/// Splits text into rows, and each row into cells.
pub struct RowParser {
    parser: csv_core::Reader,
    cells: Vec<u8>,
    ends: Vec<usize>,
    width: usize,
}

impl RowParser {
    pub fn new(separator: u8) -> Self {
        Self {
            parser: ReaderBuilder::new().delimiter(separator).build(),
            cells: vec![0; 1024],
            ends: vec![0; 16],
            width: 0,
        }
    }

    /// Parses the first row from `start` on, and gives its range without its line end. `None` means
    /// that no row is left, or that the text ends within quotes.
    pub fn parse(&mut self, text: &[u8], start: usize) -> Option<Range<usize>> {
        let start = start + text[start..].iter().position(|b| !b"\r\n".contains(b))?;
        let (mut end, mut filled) = (start, 0);
        self.width = 0;
        while end < text.len() {
            let (cells, ends) = (&mut self.cells[filled..], &mut self.ends[self.width..]);
            let (result, read, written, ended) = self.parser.read_record(&text[end..], cells, ends);
            (end, filled, self.width) = (end + read, filled + written, self.width + ended);
            match result {
                ReadRecordResult::Record => return Some(start..end - 1),
                ReadRecordResult::OutputFull => self.cells.resize(2 * self.cells.len(), 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
                ReadRecordResult::InputEmpty | ReadRecordResult::End => break,
            }
        }
        self.parser.reset();
        None
    }

    /// The number of cells in the row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// A cell without the white space at its ends, and whether it had any. One that the row lacks
    /// is empty.
    pub fn cell(&self, column: usize) -> (&[u8], bool) {
        if column >= self.width {
            return (&[], false);
        }
        let start = column.checked_sub(1).map_or(0, |before| self.ends[before]);
        let whole = start..self.ends[column];
        let trimmed = trim(&self.cells, whole.clone());
        match &self.cells[trimmed.clone()] {
            // After a space, as in `a, "b"`, the parser takes quotes for text.
            [b'"', inner @ .., b'"'] if trimmed.start > whole.start => (inner, true),
            cell => (cell, trimmed != whole),
        }
    }
}

/// Where a file has its items.
pub struct Layout {
    pub separator: u8,
    pub column: usize,
    /// The number of cells in a row.
    pub width: usize,
    /// The header's range in the text. What comes before it is a title.
    pub header: Option<Range<usize>>,
    /// How many rows that title has, without blank ones.
    pub title_rows: usize,
}

struct Row {
    range: Range<usize>,
    /// How many rows that are not blank come before it.
    index: usize,
    cells: Vec<String>,
}

impl Row {
    /// The number of cells, without the empty ones at the end.
    fn filled_width(&self) -> usize {
        let last = self.cells.iter().rposition(|cell| !cell.is_empty());
        last.map_or(0, |last| last + 1)
    }
}

/// How many rows have the commonest width, and that width. `(0, 1)` if it is a single cell.
fn usual_width(rows: &[Row], width_of: fn(&Row) -> usize) -> (usize, usize) {
    let widths = Vec::from_iter(rows.iter().map(width_of));
    let count = |width| widths.iter().filter(|&&each| each == width).count();
    let best = widths.iter().map(|&width| (count(width), width)).max();
    best.filter(|&(_, width)| width > 1).unwrap_or((0, 1))
}

/// The first rows that are not blank, as one separator splits them.
fn rows(head: &[u8], separator: u8) -> Vec<Row> {
    let (mut parser, mut rows, mut start) = (RowParser::new(separator), Vec::new(), 0);
    while rows.len() < HEAD_ROWS
        && let Some(range) = parser.parse(head, start)
    {
        start = range.end;
        let cell = |column| String::from_utf8_lossy(parser.cell(column).0).into_owned();
        let cells = Vec::from_iter((0..parser.width()).map(cell));
        if cells.iter().any(|cell| !cell.is_empty()) {
            let index = rows.len();
            rows.push(Row {
                range,
                index,
                cells,
            });
        }
    }
    rows
}

impl Layout {
    /// `None` if the text has no rows.
    pub fn find(head: &[u8], column: &str, options: &InputOptions) -> Result<Option<Self>, String> {
        if str::from_utf8(head).is_ok() && trim(head, 0..head.len()).is_empty() {
            return Ok(None);
        }
        let separators = options.separator.map_or(SEPARATORS.into(), |one| vec![one]);
        let readings = Vec::from_iter(separators.into_iter().map(|each| (each, rows(head, each))));
        let mut layout = match column.parse::<usize>() {
            Ok(0) => return Err("columns are numbered from 1".into()),
            // A year can be a column's name, and is no likely number of one.
            Ok(number) if number < 1000 => Self::by_number(&readings, number - 1, options)?,
            _ if options.no_header => return Err("--no-header needs a column's number".into()),
            _ => Self::by_name(&readings, column.trim())?,
        };
        if layout.width == 1 && options.separator.is_none() {
            layout.separator = NO_SEPARATOR;
        }
        Ok(Some(layout))
    }

    /// The header is the first of the widest rows that have the name. Empty cells at a row's end
    /// don't make it wider.
    fn by_name(readings: &[(u8, Vec<Row>)], name: &str) -> Result<Self, String> {
        let folded = name.to_lowercase();
        let is_like = |cell: &str| cell.to_lowercase() == folded;
        let all = readings.iter();
        let all = all.flat_map(|(separator, rows)| rows.iter().map(move |row| (*separator, row)));
        let widest_first = |(_, row): &(u8, &Row)| {
            let is_split = row.cells.len() > 1;
            (Reverse((row.filled_width(), is_split)), row.range.start)
        };
        let named = (all.clone()).filter(|(_, row)| row.cells.iter().any(|cell| is_like(cell)));
        let Some((separator, row)) = named.min_by_key(widest_first) else {
            let cells = (all.min_by_key(widest_first)).map(|(_, row)| row.cells.join(", "));
            let cells: String = cells.unwrap_or_default().chars().take(300).collect();
            return Err(format!(
                "no column is named \"{name}\" in the first {HEAD_ROWS} rows. The header seems to \
                 be: {}. Give one of these names, or a column's number",
                text(cells.as_bytes())
            ));
        };
        let columns = |test: &dyn Fn(&str) -> bool| {
            Vec::from_iter((0..row.cells.len()).filter(|&column| test(&row.cells[column])))
        };
        let column = match (&columns(&|cell| cell == name)[..], &columns(&is_like)[..]) {
            (&[column], _) | (_, &[column]) => column,
            _ => {
                return Err(format!(
                    "several columns are named \"{name}\"; give a number"
                ));
            }
        };
        Ok(Self {
            separator,
            column,
            width: row.cells.len(),
            header: Some(row.range.clone()),
            title_rows: row.index,
        })
    }

    /// The separator is the one that gives the most rows of one width, and the header is the first
    /// row that has room for the cells that most rows fill, and is more than a title in its first.
    fn by_number(
        readings: &[(u8, Vec<Row>)],
        column: usize,
        options: &InputOptions,
    ) -> Result<Self, String> {
        let usual = |rows| usual_width(rows, |row| row.cells.len());
        let mut ranked = Vec::from_iter(readings.iter().map(|each| (usual(&each.1), each)));
        ranked.sort_by_key(|&((count, _), _)| Reverse(count));
        let ((count, width), (separator, rows)) = ranked[0];
        if let Some(((rival_count, _), (rival, _))) = ranked.get(1)
            && count > 0
            && count == *rival_count
        {
            let (one, other) = (char::from(*separator), char::from(*rival));
            return Err(format!(
                "the separator could be {one:?} or {other:?}; give --separator"
            ));
        }
        if column >= width {
            return Err(format!(
                "there is no column {}: the rows have {width}. Is --separator needed?",
                column + 1
            ));
        }
        let (_, filled) = usual_width(rows, Row::filled_width);
        let is_header = |row: &&Row| {
            let is_title = filled > 1 && row.filled_width() == 1;
            row.cells.len() >= filled && !is_title
        };
        let header = rows.iter().find(is_header).or(rows.first());
        let header = header.filter(|_| !options.no_header);
        Ok(Self {
            separator: *separator,
            column,
            width,
            header: header.map(|row| row.range.clone()),
            title_rows: header.map_or(0, |row| row.index),
        })
    }
}
