//! Commands as RESP, built before the clock starts.

use crate::items::Shape;

/// Commands, end to end.
#[derive(Default)]
pub struct Request {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Request {
    /// `count` copies of a command, with `{n}` replaced by each copy's number.
    pub fn numbered(command: &str, count: u64) -> Request {
        let mut request = Request::default();
        for n in 0..count {
            let command = command.replace("{n}", &n.to_string());
            request.push(
                &command
                    .split_whitespace()
                    .map(str::as_bytes)
                    .collect::<Vec<_>>(),
            );
        }
        request
    }

    pub fn push(&mut self, arguments: &[&[u8]]) {
        self.header(b'*', arguments.len());
        arguments.iter().for_each(|argument| self.string(argument));
        self.ends.push(self.bytes.len());
    }

    /// Appends as many of `call` as the items take.
    pub fn push_items(&mut self, call: &Call, shape: Shape, ids: &[u64]) {
        let words: Vec<&str> = call.command.split_whitespace().collect();
        let line_end: &[u8] = if words.contains(&"LINES") { b"\n" } else { b"" };
        let is_prefixed = words.contains(&"PREFIXED");
        let items_per_argument = if call.packed { call.batch } else { 1 };
        let mut argument = Vec::new();
        for batch in ids.chunks(call.batch) {
            self.header(b'*', words.len() + batch.len().div_ceil(items_per_argument));
            words.iter().for_each(|word| self.string(word.as_bytes()));
            for ids in batch.chunks(items_per_argument) {
                argument.clear();
                for &id in ids {
                    let start = argument.len();
                    shape.write(id, &mut argument);
                    if is_prefixed {
                        let length = (argument.len() - start) as u32;
                        argument.splice(start..start, length.to_le_bytes());
                    }
                    argument.extend_from_slice(line_end);
                }
                self.string(&argument);
            }
            self.ends.push(self.bytes.len());
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn commands(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let start = |i: usize| i.checked_sub(1).map_or(0, |before| self.ends[before]);
        (0..self.ends.len()).map(move |i| &self.bytes[start(i)..self.ends[i]])
    }

    fn string(&mut self, bytes: &[u8]) {
        self.header(b'$', bytes.len());
        self.bytes.extend_from_slice(bytes);
        self.bytes.extend_from_slice(b"\r\n");
    }

    fn header(&mut self, kind: u8, length: usize) {
        self.bytes.push(kind);
        self.bytes
            .extend_from_slice(itoa::Buffer::new().format(length).as_bytes());
        self.bytes.extend_from_slice(b"\r\n");
    }
}

/// A command that ends in items.
#[derive(Clone)]
pub struct Call {
    /// The words before the items.
    pub command: String,
    /// Items in each command.
    pub batch: usize,
    /// Whether the items share one argument, as they do in the bulk commands.
    pub packed: bool,
}

impl Call {
    pub fn new(command: impl Into<String>, batch: usize) -> Call {
        let command = command.into();
        Call {
            packed: command.contains(".BULK"),
            command,
            batch,
        }
    }

    /// The same items in the same form, looked up in a missing key: all but the filter's work.
    pub fn floor(&self) -> Call {
        let one_argument = self.batch == 1 || self.packed;
        let name = if one_argument {
            "BF.EXISTS"
        } else {
            "BF.MEXISTS"
        };
        Call {
            command: format!("{name} none"),
            ..*self
        }
    }

    pub fn request(&self, shape: Shape, ids: &[u64]) -> Request {
        let mut request = Request::default();
        request.push_items(self, shape, ids);
        request
    }
}
