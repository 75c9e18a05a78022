//! A cluster client that confirms each write with `WAIT`, on the connection that took it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use redis::{Cmd, Connection, ConnectionLike, Value};

use crate::rig::{Request, error_text};

pub struct ClusterClient {
    ports: Vec<u16>,
    connections: HashMap<u16, Connection>,
    /// How many writes were sent on by `ASK`, to a filter that had just moved.
    pub asked: usize,
    turn: usize,
}

impl ClusterClient {
    pub fn new(ports: Vec<u16>) -> Self {
        Self {
            ports,
            connections: HashMap::new(),
            asked: 0,
            turn: 0,
        }
    }

    /// The reply, if a primary and its replica both have the write.
    pub fn write(&mut self, cmd: &Cmd) -> Option<Value> {
        self.turn += 1;
        let mut port = self.ports[self.turn % self.ports.len()];
        for _ in 0..5 {
            let reply = self.send(port, cmd)?;
            let Value::ServerError(error) = &reply else {
                let replicas = self.send(port, &"WAIT 1 200".into_cmd())?;
                return (replicas == Value::Int(1)).then_some(reply);
            };
            let text = error_text(error);
            match error.code() {
                "MOVED" | "ASK" => port = text.rsplit(':').next().unwrap().parse().unwrap(),
                "CLUSTERDOWN" | "TRYAGAIN" | "LOADING" => return None,
                _ => return Some(reply),
            }
            assert!(self.ports.contains(&port), "{text}");
            if error.code() == "ASK" {
                self.asked += 1;
                self.send(port, &"ASKING".into_cmd())?;
            }
        }
        None
    }

    /// `None` if the node is down.
    fn send(&mut self, port: u16, cmd: &Cmd) -> Option<Value> {
        let connection = match self.connections.entry(port) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let client = redis::Client::open(("127.0.0.1", port)).unwrap();
                entry.insert(client.get_connection().ok()?)
            }
        };
        let reply = connection.req_command(cmd).ok();
        if reply.is_none() {
            self.connections.remove(&port);
        }
        reply
    }
}
