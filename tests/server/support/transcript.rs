//! A list of commands with their replies, and its recording in `rdb-fixtures/`.
//!
//! A recording has one line for each block of 25 commands: a digest of the commands, then a digest
//! of the replies. So a failure can show the block that differs, and can tell a test that now
//! sends other commands from a module that now gives other replies.

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::rig::{Chunk, Client, Server};
use crate::support::filters::{data_type_of, sorted_keys};
use crate::support::fixtures::{read_recording, write_recording};
use crate::support::payload::without_trailer;
use crate::support::workload::with_our_limit;

const COMMANDS_PER_BLOCK: usize = 25;

/// Of a longer reply, only the start and a digest are kept.
const MAX_REPLY_BYTES: usize = 400;

#[derive(Default)]
pub struct Transcript {
    /// Each command, and its reply as printable text.
    entries: Vec<(String, String)>,
}

impl Transcript {
    pub fn push(&mut self, command: impl Into<String>, reply: &[u8]) {
        let start = reply[..reply.len().min(MAX_REPLY_BYTES)].escape_ascii();
        let text = match reply.len() {
            ..=MAX_REPLY_BYTES => with_our_limit(&start.to_string()),
            len => format!("{start}... ({len} bytes, digest {:016x})", xxh3_64(reply)),
        };
        self.entries.push((command.into(), text));
    }

    /// Adds the `DUMP` of a key, without the RDB version and the checksum, which are the server's.
    /// The server must have `rdbcompression no`, because servers compress differently.
    pub fn push_dump(&mut self, client: &mut Client, key: &str) {
        let payload = client.query::<Option<Vec<u8>>>(("DUMP", key));
        let value = match &payload {
            Some(payload) => without_trailer(payload),
            None => b"nil",
        };
        self.push(format!("DUMP {key}"), value);
    }

    /// Adds the chunks that `SCANDUMP` gave for a key.
    pub fn push_chunks(&mut self, key: &str, chunks: &[Chunk]) {
        for (iterator, data) in chunks {
            self.push(format!("chunk {iterator} of {key}"), data);
        }
    }

    /// All that a server holds. RedisBloom has no `DEBUG DIGEST`, so this takes what it would save.
    pub fn of_data(server: &Server) -> Self {
        let (mut transcript, mut client) = (Self::default(), server.client());
        client.ok("CONFIG SET rdbcompression no");
        for key in sorted_keys(&mut client) {
            let debug = format!("{}.DEBUG {key}", data_type_of(&key));
            transcript.push(&debug, client.show(&debug).as_bytes());
            transcript.push_dump(&mut client, &key);
            let expires = client.int(("TTL", &key)) >= 0;
            transcript.push(format!("{key} expires"), expires.to_string().as_bytes());
        }
        transcript
    }

    #[track_caller]
    pub fn assert_same_as(&self, other: &Self) {
        for (number, (own, other)) in self.entries.iter().zip(&other.entries).enumerate() {
            assert_eq!(own, other, "at command {number}");
        }
        assert_eq!(self.entries.len(), other.entries.len());
    }

    pub fn record(&self, name: &str) {
        let lines: String = self.blocks().map(|block| line_of(block) + "\n").collect();
        write_recording(&format!("{name}.txt"), lines.as_bytes());
    }

    #[track_caller]
    pub fn assert_recorded(&self, name: &str) {
        let recording = String::from_utf8(read_recording(&format!("{name}.txt"))).unwrap();
        for (number, (block, recorded)) in (1..).zip(self.blocks().zip(recording.lines())) {
            let line = line_of(block);
            let what = match line.split(' ').next() == recorded.split(' ').next() {
                true => "replies",
                false => "commands",
            };
            let shown = |(command, reply): &(String, String)| format!("{command}\n    {reply}\n");
            assert!(
                line == recorded,
                "{}These {what} differ from line {number} of {name}.txt. With REDISBLOOM_MODULE \
                 set, `scripts/write-fixtures redisbloom` records them anew from RedisBloom.",
                block.iter().map(shown).collect::<String>()
            );
        }
        assert_eq!(self.blocks().len(), recording.lines().count(), "{name}");
    }

    fn blocks(&self) -> impl ExactSizeIterator<Item = &[(String, String)]> {
        assert!(!self.entries.is_empty());
        self.entries.chunks(COMMANDS_PER_BLOCK)
    }
}

fn line_of(block: &[(String, String)]) -> String {
    let (mut commands, mut replies) = (Xxh3::new(), Xxh3::new());
    for (command, reply) in block {
        commands.update(format!("{command}\n").as_bytes());
        replies.update(format!("{reply}\n").as_bytes());
    }
    format!("{:08x} {:016x}", commands.digest() as u32, replies.digest())
}
