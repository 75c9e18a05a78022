//! Pipelines of commands on keys, through redirects, lost connections and failovers.
//!
//! An attempt has three steps: send each node its requests, read the replies, and for writes wait
//! until the node's replicas have them. What that leaves unanswered gets another attempt.

use std::collections::{BTreeMap, HashMap};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, anyhow};
use redis::{FromRedisValue, RedisError, Value, cmd};

use super::nodes::{Link, NodeId, Server};
use super::replicas::Restarted;
use super::reply::{self, Refused};
use super::request::{Access, Request};
use crate::interrupt;

/// Small commands are gathered into writes of this size.
const WRITE_BYTES: usize = 16 << 10;

/// Requests, and their replies so far.
pub struct Exchange {
    access: Access,
    requests: Vec<Request>,
    pub replies: Vec<Option<Value>>,
    /// The attempt that is under way.
    pipelines: Option<BTreeMap<NodeId, Pipeline>>,
    /// The requests that a node has sent on to another with `ASK`.
    asked: HashMap<usize, NodeId>,
    /// Why the latest attempt left some requests unanswered, unless it was for redirects.
    trouble: Option<Error>,
}

/// The requests that one attempt sends to one node.
struct Pipeline {
    link: Link,
    indexes: Vec<usize>,
    unsent: Vec<u8>,
    state: State,
}

enum State {
    /// The replies are yet to be read. After writes, that of `INFO replication` follows them.
    Sent {
        with_info: bool,
    },
    /// The node has answered, and this many replicas are yet to confirm.
    Answered {
        replicas: usize,
    },
    Failed(Error),
}

impl Exchange {
    pub fn new(access: Access, requests: Vec<Request>) -> Self {
        Self {
            access,
            replies: vec![None; requests.len()],
            requests,
            pipelines: None,
            asked: HashMap::new(),
            trouble: None,
        }
    }

    fn is_done(&self) -> bool {
        let is_confirmed = |it: &Pipeline| matches!(it.state, State::Answered { replicas: 0 });
        let mut pipelines = self.pipelines.iter().flat_map(BTreeMap::values);
        self.trouble.is_none() && pipelines.all(is_confirmed) && !self.replies.contains(&None)
    }
}

impl Server {
    /// The reply to one request, which must not be an error.
    pub fn call<T: FromRedisValue>(&mut self, access: Access, request: Request) -> Result<T> {
        reply::parse(self.call_all(access, vec![request])?.remove(0))
    }

    /// The replies, which may be errors.
    pub fn call_all(&mut self, access: Access, requests: Vec<Request>) -> Result<Vec<Value>> {
        let mut exchange = Exchange::new(access, requests);
        self.exchange(&mut exchange, None)?;
        Ok(exchange.replies.into_iter().flatten().collect())
    }

    /// The replies to one command that reads, on each of the keys.
    pub fn read_each<K: AsRef<[u8]>>(&mut self, name: &str, keys: &[K]) -> Result<Vec<Value>> {
        let requests = keys.iter().map(|key| Request::of(name, key.as_ref()));
        self.call_all(Access::Read, requests.collect())
    }

    /// Gets each request's reply. All nodes work at once. After an error, the replies that did
    /// arrive are in place.
    ///
    /// If it is safe to repeat, `next` is sent too, so that the nodes have work while this one's
    /// replies are dealt with. It must then be the next that this server is given.
    pub fn exchange(&mut self, exchange: &mut Exchange, next: Option<&mut Exchange>) -> Result<()> {
        self.send(exchange);
        let mut next = next.filter(|next| next.access != Access::Write);
        next.iter_mut().for_each(|next| self.send(next));
        self.receive(exchange);
        if exchange.is_done() {
            return Ok(());
        }
        // Whatever is sent from here on would be answered after the next exchange's requests.
        next.iter_mut().for_each(|next| self.receive(next));
        let mut first_failure = None;
        loop {
            let may_retry = self.confirm(exchange);
            if exchange.is_done() {
                return Ok(());
            }
            let waited = first_failure.get_or_insert_with(Instant::now).elapsed();
            if !may_retry || waited > self.address.timeout {
                let endless = || anyhow!("the cluster's nodes disagree on which of them has a key");
                return Err(exchange.trouble.take().unwrap_or_else(endless));
            }
            interrupt::check()?;
            thread::sleep((waited / 4).min(Duration::from_millis(250)));
            if exchange.trouble.take().is_some() {
                // If no node answers now, the next attempt fails and says so.
                _ = self.refresh_owners();
            }
            self.send(exchange);
            self.receive(exchange);
        }
    }

    /// Begins an attempt at the unanswered requests, unless one is under way.
    fn send(&mut self, exchange: &mut Exchange) {
        if exchange.pipelines.is_some() {
            return;
        }
        let with_info = exchange.access != Access::Read && self.can_confirm;
        // A node that can't be reached has `None`. Nothing is sent to it, so nothing is in doubt.
        let mut pipelines = BTreeMap::<NodeId, Option<Pipeline>>::new();
        let unanswered = |(index, _): &(usize, _)| exchange.replies[*index].is_none();
        for (index, request) in exchange.requests.iter().enumerate().filter(unanswered) {
            let asked = exchange.asked.get(&index);
            let node = *asked.or(self.owners.get(&request.slot)).unwrap_or(&0);
            let pipeline = pipelines.entry(node).or_insert_with(|| {
                if exchange.access == Access::Write {
                    self.revive(node);
                }
                let link = self
                    .link(node)
                    .map_err(|error| exchange.trouble = Some(error));
                Some(Pipeline {
                    link: link.ok()?,
                    indexes: Vec::new(),
                    unsent: Vec::new(),
                    state: State::Sent { with_info },
                })
            });
            let Some(pipeline) = pipeline else {
                exchange.asked.remove(&index);
                continue;
            };
            pipeline.indexes.push(index);
            if asked.is_some() {
                pipeline.unsent.extend(cmd("ASKING").get_packed_command());
            }
            match pipeline.unsent.len() + request.bytes.len() < WRITE_BYTES {
                true => pipeline.unsent.extend_from_slice(&request.bytes),
                false => self.flush(pipeline, &request.bytes),
            }
        }
        for pipeline in pipelines.values_mut().flatten() {
            if with_info {
                (pipeline.unsent).extend(cmd("INFO").arg("replication").get_packed_command());
            }
            self.flush(pipeline, &[]);
        }
        let reached = pipelines
            .into_iter()
            .filter_map(|(node, it)| Some((node, it?)));
        exchange.pipelines = Some(reached.collect());
    }

    /// Sends what the pipeline has gathered, and then `more`.
    fn flush(&mut self, pipeline: &mut Pipeline, more: &[u8]) {
        for bytes in [&pipeline.unsent, more] {
            if matches!(pipeline.state, State::Sent { .. })
                && !bytes.is_empty()
                && let Err(error) = self.on_link(pipeline.link, |it| it.send_packed_command(bytes))
            {
                pipeline.state = State::Failed(error);
            }
        }
        pipeline.unsent.clear();
    }

    /// Reads the replies of the attempt that is under way, unless they have been read.
    fn receive(&mut self, exchange: &mut Exchange) {
        let mut pipelines = exchange.pipelines.take();
        for pipeline in pipelines.iter_mut().flat_map(BTreeMap::values_mut) {
            let State::Sent { with_info } = pipeline.state else {
                continue;
            };
            let link = pipeline.link;
            let read =
                (pipeline.indexes.iter()).try_for_each(|&i| self.read_reply(link, i, exchange));
            let replicas = read.and_then(|()| match with_info {
                true => self.read_replica_count(link),
                false => Ok(0),
            });
            pipeline.state =
                replicas.map_or_else(State::Failed, |replicas| State::Answered { replicas });
        }
        exchange.pipelines = pipelines;
    }

    fn read_reply(&mut self, link: Link, index: usize, exchange: &mut Exchange) -> Result<()> {
        if exchange.asked.remove(&index).is_some() {
            self.on_link(link, |it| it.recv_response())?;
        }
        let reply = self.on_link(link, |it| it.recv_response())?;
        let Value::ServerError(error) = &reply else {
            exchange.replies[index] = Some(reply);
            return Ok(());
        };
        match (error.code(), self.redirect(error.clone().into())) {
            ("MOVED", Some(owner)) => _ = self.owners.insert(exchange.requests[index].slot, owner),
            ("ASK", Some(target)) => _ = exchange.asked.insert(index, target),
            ("TRYAGAIN" | "CLUSTERDOWN" | "LOADING" | "MASTERDOWN" | "BUSY", _) => {
                exchange.trouble = Some(Refused::from(error).into());
            }
            _ => exchange.replies[index] = Some(reply),
        }
        Ok(())
    }

    /// The node to which an error sends its request on.
    fn redirect(&mut self, error: RedisError) -> Option<NodeId> {
        let (host, port) = error.redirect_node()?.0.rsplit_once(':')?;
        self.detours += 1;
        Some(self.node_at(self.address.sibling(host, port.parse().ok()?)))
    }

    /// Ends the attempt, and tells whether it is safe to make another.
    fn confirm(&mut self, exchange: &mut Exchange) -> bool {
        let mut may_retry = true;
        for (_, pipeline) in exchange.pipelines.take().unwrap_or_default() {
            let outcome = match pipeline.state {
                State::Answered { replicas } => self.wait_for_replicas(pipeline.link, replicas),
                State::Failed(error) => Err(error),
                State::Sent { .. } => unreachable!("the replies have been read"),
            };
            let Err(error) = outcome else { continue };
            // The node may have answered, and then failed before its replicas had the writes.
            if exchange.access == Access::RepeatableWrite {
                (pipeline.indexes.iter()).for_each(|&index| exchange.replies[index] = None);
            }
            if may_retry {
                may_retry = exchange.access != Access::Write && !error.is::<Restarted>();
                exchange.trouble = Some(error);
            }
        }
        may_retry
    }
}
