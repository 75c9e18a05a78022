//! Both ends of a replication link, to capture what a primary sends and to play it back later.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use redis::{Parser, from_redis_value};

use crate::rig::{Server, encode, wait_until};

const TIMEOUT: Duration = Duration::from_secs(120);

/// A command's name and arguments.
pub type Words = Vec<Vec<u8>>;

/// The next command, or none at the end of the input.
fn next_command(parser: &mut Parser, input: impl Read) -> Option<Words> {
    Some(from_redis_value(parser.parse_value(input).ok()?).unwrap())
}

/// The commands of an AOF or of a replication stream.
pub fn parse_commands(mut bytes: &[u8]) -> Vec<Words> {
    let mut parser = Parser::new();
    std::iter::from_fn(|| next_command(&mut parser, &mut bytes)).collect()
}

/// What a primary sends to a new replica.
pub struct FullSync {
    pub snapshot: Vec<u8>,
    /// The commands that follow the snapshot, in RESP.
    pub stream: Vec<u8>,
}

impl FullSync {
    /// Takes a snapshot from `primary`, then the commands that it sends while `write` runs.
    pub fn capture(primary: &Server, write: impl FnOnce()) -> Self {
        let mut client = primary.client();
        client.ok("CONFIG SET repl-diskless-sync no");
        let mut link = TcpStream::connect((Ipv4Addr::LOCALHOST, primary.port())).unwrap();
        link.set_read_timeout(Some(TIMEOUT)).unwrap();
        link.write_all(&encode("SYNC")).unwrap();
        let mut link = BufReader::new(link);
        // Empty lines keep the link alive until the snapshot's length comes.
        let mut lines = link.by_ref().lines().map(Result::unwrap);
        let length = lines.find(|line| !line.is_empty()).unwrap();
        let mut snapshot = vec![0; length.strip_prefix('$').unwrap().parse().unwrap()];
        link.read_exact(&mut snapshot).unwrap();

        write();
        client.ok("PUBLISH capture end");
        let (mut parser, mut stream) = (Parser::new(), Vec::new());
        loop {
            let words = next_command(&mut parser, &mut link).expect("a command");
            if words[0] == b"PUBLISH" && words[1] == b"capture" {
                return Self { snapshot, stream };
            }
            stream.extend(encode(("", words)));
        }
    }

    /// Acts as the primary of `replica` until it has applied all of this, and then promotes it.
    pub fn play_to(&self, replica: &Server) {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let mut client = replica.client();
        client.ok("CONFIG SET repl-diskless-load swapdb");
        client.ok(("REPLICAOF 127.0.0.1", listener.local_addr().unwrap().port()));
        let (mut link, _) = listener.accept().unwrap();
        link.set_read_timeout(Some(TIMEOUT)).unwrap();
        let mut parser = Parser::new();
        while next_command(&mut parser, &link).expect("a handshake")[0] != b"PSYNC" {
            link.write_all(b"+OK\r\n").unwrap();
        }
        let (id, length) = ("a".repeat(40), self.snapshot.len());
        write!(link, "+FULLRESYNC {id} 0\r\n${length}\r\n").unwrap();
        link.write_all(&self.snapshot).unwrap();
        link.write_all(&self.stream).unwrap();
        let end = Some(self.stream.len().to_string());
        wait_until("the replica has applied the stream", || {
            client.try_info("slave_repl_offset") == end
        });
        client.ok("REPLICAOF NO ONE");
    }
}
