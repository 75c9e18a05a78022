//! Making sure that writes would outlive a failover, and noticing when they may not have.

use std::fmt::{self, Display};
use std::time::Instant;

use anyhow::{Result, ensure};
use redis::{FromRedisValue, Value, cmd};

use super::nodes::{Link, Server};
use super::reply::{self, Info, is_error};
use crate::interrupt;
use crate::output::note;

/// Between waits of this length, the node is asked which replicas it still has.
const WAIT_MS: u64 = 500;

/// A server has come back as another process, after writes that no replica had.
#[derive(Debug)]
pub struct Restarted(String);

impl Display for Restarted {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{} has restarted, and may have lost earlier writes. Start again",
            self.0
        )
    }
}

impl std::error::Error for Restarted {}

impl Server {
    /// Reads the reply to `INFO replication`, and gives the number of replicas that are in sync.
    pub(super) fn read_replica_count(&mut self, link: Link) -> Result<usize> {
        let reply = self.on_link(link, |it| it.recv_response())?;
        let Some(info) = self.if_allowed(reply)?.map(Info) else {
            return Ok(0);
        };
        let name = self.name(link.node);
        let online = info.replicas().filter(|it| it.contains("state=online"));
        let replicas = online.count();
        // The replication ID is new after a restart. It also is once a first replica has come,
        // which is why it is compared only across a lost connection.
        let id = info.get("master_replid").unwrap_or_default().to_owned();
        let earlier = match replicas {
            0 => self.unreplicated.insert(link.node, (link, id.clone())),
            _ => self.unreplicated.remove(&link.node),
        };
        let is_same = earlier.is_none_or(|(old_link, old_id)| old_link == link || old_id == id);
        ensure!(is_same, Restarted(name));
        if info.get("role") == Some("master") {
            return Ok(replicas);
        }
        // A lone replica has refused the writes. One of a cluster may have just been demoted.
        ensure!(!self.is_cluster, "{name} is no longer a primary");
        Ok(0)
    }

    /// Waits until the node's replicas have all that was written over this connection.
    pub(super) fn wait_for_replicas(&mut self, link: Link, mut replicas: usize) -> Result<()> {
        let start = Instant::now();
        while replicas > 0 {
            let wait = cmd("WAIT").arg(replicas).arg(WAIT_MS).get_packed_command();
            self.on_link(link, |it| it.send_packed_command(&wait))?;
            let reply = self.on_link(link, |it| it.recv_response())?;
            if (self.if_allowed::<usize>(reply)?).is_none_or(|confirmed| confirmed >= replicas) {
                break;
            }
            interrupt::check()?;
            ensure!(
                start.elapsed() < self.address.timeout,
                "a replica of {} has not confirmed the writes within --timeout",
                self.name(link.node)
            );
            let info = cmd("INFO").arg("replication").get_packed_command();
            self.on_link(link, |it| it.send_packed_command(&info))?;
            replicas = self.read_replica_count(link)?;
        }
        Ok(())
    }

    /// The reply, or `None` if this user can't have confirmations, and so goes on without.
    fn if_allowed<T: FromRedisValue>(&mut self, reply: Value) -> Result<Option<T>> {
        if !is_error(&reply, "NOPERM") && !is_error(&reply, "unknown command") {
            return reply::parse(reply).map(Some);
        }
        if std::mem::take(&mut self.can_confirm) {
            note(
                "This user may not run both INFO and WAIT, so a failover can lose its last writes.",
            );
        }
        Ok(None)
    }
}
