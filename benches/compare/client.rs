//! Clients that only copy bytes while the clock runs, so that the server is the limit.

use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::{Duration, Instant};

use crate::reply::Tally;
use crate::request::Request;

/// Sent after a pipeline. Its echo shows that all replies are in, without parsing them.
const LAST_COMMAND: &[u8] = b"*2\r\n$4\r\nECHO\r\n$15\r\nend of pipeline\r\n";
const LAST_REPLY: &[u8] = b"$15\r\nend of pipeline\r\n";

/// A pipeline polls. If it blocked on the socket, the server would pay to wake it for each write.
const POLL_INTERVAL: Duration = Duration::from_micros(20);
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Client {
    socket: TcpStream,
    /// Kept between uses, so that its pages are already mapped.
    buffer: Vec<u8>,
    received: usize,
}

impl Client {
    pub fn connect(port: u16) -> Client {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).expect("cannot connect");
        socket.set_nodelay(true).unwrap();
        socket.set_nonblocking(true).unwrap();
        Client {
            socket,
            buffer: vec![0; 1 << 16],
            received: 0,
        }
    }

    /// Sends all commands without waiting, and gives the nanoseconds until the last reply.
    pub fn pipeline(&mut self, request: &Request) -> (f64, Tally) {
        let mut unsent = request.bytes();
        let mut last = LAST_COMMAND;
        self.received = 0;
        let start = Instant::now();
        loop {
            self.send(&mut unsent);
            if unsent.is_empty() {
                self.send(&mut last);
            }
            self.receive(start);
            if let Some(replies) = self.buffer[..self.received].strip_suffix(LAST_REPLY) {
                return (nanoseconds_since(start), Tally::of(replies));
            }
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    /// Writes until `bytes` is empty or the socket is full.
    fn send(&mut self, bytes: &mut &[u8]) {
        while !bytes.is_empty() {
            match self.socket.write(bytes) {
                Ok(written) => *bytes = &bytes[written..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(error) => panic!("cannot write to the server: {error}"),
            }
        }
    }

    /// Reads what has arrived for a request that began at `start`.
    fn receive(&mut self, start: Instant) {
        assert!(start.elapsed() < PATIENCE, "the server does not reply");
        loop {
            match self.socket.read(&mut self.buffer[self.received..]) {
                Ok(0) => panic!("the server closed the connection"),
                Ok(read) => self.received += read,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return,
                Err(error) => panic!("cannot read from the server: {error}"),
            }
            if self.received < self.buffer.len() {
                return;
            }
            self.buffer.resize(2 * self.received, 0);
        }
    }
}

/// Shares the commands among clients that each wait for a reply before they send again.
/// Gives each command's nanoseconds.
pub fn converse(clients: &mut [Client], request: &Request) -> (Vec<f64>, Tally) {
    let mut commands = request.commands();
    let count = commands.len();
    let (mut waits, mut tally) = (Vec::with_capacity(count), Tally::default());
    let mut in_flight: Vec<Option<(Instant, &[u8])>> = vec![None; clients.len()];
    while waits.len() < count {
        for (client, slot) in clients.iter_mut().zip(&mut in_flight) {
            if let Some((start, _)) = *slot {
                client.receive(start);
                let mut with_reply = tally;
                if with_reply
                    .count(&client.buffer[..client.received])
                    .is_some()
                {
                    waits.push(nanoseconds_since(start));
                    (tally, *slot) = (with_reply, None);
                }
            }
            if slot.is_none() {
                client.received = 0;
                *slot = commands.next().map(|command| (Instant::now(), command));
            }
            if let Some((_, unsent)) = slot {
                client.send(unsent);
            }
        }
    }
    (waits, tally)
}

pub fn nanoseconds_since(start: Instant) -> f64 {
    start.elapsed().as_nanos() as f64
}
