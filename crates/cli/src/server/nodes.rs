//! The connections to a server or to a cluster's nodes, and which node has which key.
//!
//! The `redis` crate's own cluster client sends a command again after any lost connection, and does
//! not tell which connection carried it. Adds are not all safe to repeat, and `WAIT` must follow
//! them on their connection. So this uses that crate's slots, redirects and plain connections.

use std::collections::{BTreeSet, HashMap};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail};
use redis::cluster_routing::Slot;
use redis::{Client, Cmd, Connection, ConnectionAddr, ConnectionLike, ErrorKind, Value, cmd};

use super::Address;
use super::reply::{self, Fields, Info};

/// An index into [`Server::nodes`]. Node 0 is the one that the URL names.
pub type NodeId = usize;

/// One connection to a node, as against a later one that takes its place.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Link {
    pub node: NodeId,
    number: u64,
}

struct Node {
    addr: ConnectionAddr,
    connection: Option<Connection>,
    /// How many connections have been made to it.
    connections: u64,
    last_used: Instant,
}

pub struct Server {
    pub(super) address: Address,
    database: i64,
    nodes: Vec<Node>,
    /// Each slot's primary. Empty unless this is a cluster.
    pub(super) owners: HashMap<Slot, NodeId>,
    pub is_cluster: bool,
    /// Counts lost connections and redirects, after which another process may be answering.
    pub(super) detours: u64,
    /// False once the server has refused the commands that wait for its replicas.
    pub(super) can_confirm: bool,
    /// For each node whose latest writes no replica has: their connection, and its replication ID.
    pub(super) unreplicated: HashMap<NodeId, (Link, String)>,
}

impl Server {
    pub fn connect(address: Address) -> Result<Self> {
        let first = address.info.addr().clone();
        let mut server = Self {
            database: address.info.redis_settings().db(),
            address,
            nodes: Vec::new(),
            owners: HashMap::new(),
            is_cluster: false,
            detours: 0,
            can_confirm: true,
            unreplicated: HashMap::new(),
        };
        server.node_at(first);
        // Every user may send HELLO.
        let hello = Fields::new(server.call_node(0, &cmd("HELLO"))?);
        let hello = hello.with_context(|| server.name(0))?;
        server.is_cluster = hello.get::<String>("mode")? == "cluster";
        server.refresh_owners()?;
        Ok(server)
    }

    pub fn name(&self, node: NodeId) -> String {
        self.nodes[node].addr.to_string()
    }

    /// Changes whenever requests for a key may have gone to another server process than before.
    pub fn detours(&self) -> u64 {
        self.detours
    }

    pub fn select(&mut self, database: i64) {
        if database != self.database {
            self.database = database;
            (self.nodes.iter_mut()).for_each(|node| node.connection = None);
        }
    }

    pub fn primaries(&self) -> Vec<NodeId> {
        match self.is_cluster {
            true => Vec::from_iter(BTreeSet::from_iter(self.owners.values().copied())),
            false => vec![0],
        }
    }

    pub(super) fn node_at(&mut self, addr: ConnectionAddr) -> NodeId {
        let known = self.nodes.iter().position(|node| node.addr == addr);
        known.unwrap_or_else(|| {
            self.nodes.push(Node {
                addr,
                connection: None,
                connections: 0,
                last_used: Instant::now(),
            });
            self.nodes.len() - 1
        })
    }

    /// Asks the first node that answers which primary has each slot.
    pub(super) fn refresh_owners(&mut self) -> Result<()> {
        if !self.is_cluster {
            return Ok(());
        }
        let mut nodes = Vec::from_iter(0..self.nodes.len());
        nodes.sort_by_key(|&node| self.nodes[node].connection.is_none());
        let mut ask = |&node: &NodeId| self.call_node(node, cmd("CLUSTER").arg("SLOTS")).ok();
        let ranges = (nodes.iter().find_map(&mut ask)).context("no node of the cluster answers")?;
        self.owners.clear();
        for range in reply::parse::<Vec<Vec<Value>>>(ranges)? {
            let [first, last, Value::Array(primary), ..] = &range[..] else {
                bail!("CLUSTER SLOTS gave {range:?}");
            };
            let [host, port, ..] = &primary[..] else {
                bail!("CLUSTER SLOTS gave {range:?}");
            };
            let host = reply::parse::<Option<String>>(host.clone())?.unwrap_or_default();
            let node = self.node_at(self.address.sibling(&host, reply::parse(port.clone())?));
            let slots = reply::parse::<u16>(first.clone())?..=reply::parse(last.clone())?;
            (self.owners).extend(slots.filter_map(Slot::new).map(|slot| (slot, node)));
        }
        Ok(())
    }

    fn disconnect(&mut self, node: NodeId) {
        self.nodes[node].connection = None;
        self.detours += 1;
    }

    /// Drops a connection that the server closed while it was idle, so that no write is lost on it.
    pub(super) fn revive(&mut self, id: NodeId) {
        let node = &mut self.nodes[id];
        let is_dead = |connection: &mut Connection| connection.req_command(&cmd("PING")).is_err();
        if node.last_used.elapsed().as_secs() >= 1 && node.connection.as_mut().is_some_and(is_dead)
        {
            self.disconnect(id);
        }
    }

    /// The node's connection, which is made if there is none.
    pub(super) fn link(&mut self, node: NodeId) -> Result<Link> {
        if self.nodes[node].connection.is_none() {
            self.nodes[node].connection = Some(self.open(node)?);
            self.nodes[node].connections += 1;
        }
        self.nodes[node].last_used = Instant::now();
        let number = self.nodes[node].connections;
        Ok(Link { node, number })
    }

    fn open(&self, node: NodeId) -> Result<Connection> {
        let Address { info, timeout, .. } = &self.address;
        let login = info.redis_settings().clone().set_db(self.database);
        let info = info.clone().set_addr(self.nodes[node].addr.clone());
        let client = Client::open(info.set_redis_settings(login))?;
        let connection = client.get_connection_with_timeout(*timeout);
        let connection = connection.map_err(|error| {
            let advice = match error.kind() {
                ErrorKind::AuthenticationFailed => {
                    "Check the user, and the password in the URL or in REDISCLI_AUTH \
                     (for --to, STACKBLOOM_TO_AUTH)"
                }
                _ if error.to_string().contains("ertificate") => {
                    "Give its authority's certificate with --tls-ca, and yours with --tls-cert"
                }
                _ => "Check that it runs, and its URL: rediss:// is for TLS, and redis:// is not",
            };
            anyhow!("can't connect to {}: {error}. {advice}", self.name(node))
        })?;
        connection.set_read_timeout(Some(*timeout))?;
        connection.set_write_timeout(Some(*timeout))?;
        Ok(connection)
    }

    /// Uses a connection, and drops it if that fails.
    pub(super) fn on_link<T>(
        &mut self,
        Link { node, number }: Link,
        act: impl FnOnce(&mut Connection) -> redis::RedisResult<T>,
    ) -> Result<T> {
        let Node {
            connection,
            connections,
            ..
        } = &mut self.nodes[node];
        let Some(connection) = connection.as_mut().filter(|_| *connections == number) else {
            bail!("lost the connection to {}", self.name(node));
        };
        act(connection).map_err(|error| {
            self.disconnect(node);
            match error.is_timeout() {
                true => anyhow!("{} did not answer within --timeout", self.name(node)),
                false => anyhow!("lost the connection to {}: {error}", self.name(node)),
            }
        })
    }

    /// Sends a command that has no key, once. The reply may be an error.
    pub fn call_node(&mut self, node: NodeId, command: &Cmd) -> Result<Value> {
        let link = self.link(node)?;
        self.on_link(link, |connection| connection.req_command(command))
    }

    pub fn info(&mut self, node: NodeId, section: &str) -> Result<Info> {
        let reply = self.call_node(node, cmd("INFO").arg(section))?;
        Ok(Info(reply::parse(reply)?))
    }

    /// The module's settings, under their names on Redis 8. `None` if `CONFIG` is not allowed.
    pub fn module_settings(&mut self, node: NodeId) -> Result<Option<Vec<(String, String)>>> {
        let mut settings = Vec::new();
        for pattern in ["bf-*", "cf-*", "bf.*"] {
            let reply = self.call_node(node, cmd("CONFIG").arg("GET").arg(pattern))?;
            let Ok(found) = reply::parse::<Vec<(String, String)>>(reply) else {
                return Ok(None);
            };
            let rename = |name: String| name.replace("bf.cf-", "cf-").replace("bf.", "bf-");
            settings.extend(found.into_iter().map(|(name, value)| (rename(name), value)));
        }
        settings.sort();
        Ok(Some(settings))
    }
}
