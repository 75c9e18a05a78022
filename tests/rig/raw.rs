//! A connection that gives replies as the bytes that the server sent.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use super::Request;
use super::wait::PATIENCE;

/// A command as it goes over the wire, or into an AOF.
pub fn encode(request: impl Request) -> Vec<u8> {
    request.into_cmd().get_packed_command()
}

pub struct Raw(BufReader<TcpStream>);

impl Raw {
    /// Connects to a loopback port, in RESP `protocol` 2 or 3.
    pub fn connect(port: u16, protocol: u8) -> Self {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut raw = Self(BufReader::new(stream));
        if protocol == 3 {
            assert!(raw.call("HELLO 3").starts_with(b"%"));
        }
        raw
    }

    pub fn call(&mut self, request: impl Request) -> Vec<u8> {
        self.send(&encode(request));
        self.reply()
    }

    /// Sends encoded commands without waiting for their replies.
    pub fn send(&mut self, bytes: &[u8]) {
        self.0.get_mut().write_all(bytes).unwrap();
    }

    /// The next whole reply.
    pub fn reply(&mut self) -> Vec<u8> {
        let mut reply = Vec::new();
        let mut pending = 1;
        while pending > 0 {
            pending -= 1;
            let start = reply.len();
            let read = self.0.read_until(b'\n', &mut reply).unwrap();
            assert!(read > 0, "the server closed the connection");
            // A null has the length -1, and nothing follows it.
            let length = str::from_utf8(&reply[start + 1..]).map(|n| n.trim_end().parse::<u64>());
            match (reply[start], length) {
                (b'$' | b'=' | b'!', Ok(Ok(length))) => {
                    let mut body = (&mut self.0).take(length + 2);
                    body.read_to_end(&mut reply).unwrap();
                }
                (b'*' | b'~' | b'>', Ok(Ok(length))) => pending += length,
                (b'%', Ok(Ok(length))) => pending += 2 * length,
                _ => {}
            }
        }
        reply
    }
}
