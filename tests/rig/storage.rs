//! The ways in which data is stored and moved: digests, the AOF, chunks and replication.

use super::{Client, Server, Setup, wait_until};

/// An iterator and its data, as `SCANDUMP` gives them and `LOADCHUNK` takes them.
pub type Chunk = (i64, Vec<u8>);

impl Client {
    /// The digest of every key and value.
    pub fn digest(&mut self) -> String {
        self.text("DEBUG DIGEST")
    }

    /// The digest of one value, without its name.
    pub fn digest_of(&mut self, key: &str) -> String {
        self.query::<(String,)>(("DEBUG DIGEST-VALUE", key)).0
    }

    /// Rewrites the AOF and waits for the end.
    pub fn rewrite_aof(&mut self) {
        self.wait_for_forks();
        self.ok("BGREWRITEAOF");
        self.wait_for_forks();
        assert_eq!(self.info::<String>("aof_last_bgrewrite_status"), "ok");
    }

    /// Waits until no save or rewrite is running or due.
    pub fn wait_for_forks(&mut self) {
        let busy = [
            "aof_rewrite_in_progress:1",
            "aof_rewrite_scheduled:1",
            "rdb_bgsave_in_progress:1",
        ];
        wait_until("saves and rewrites end", || {
            let info = self.text("INFO persistence");
            !busy.iter().any(|field| info.contains(field))
        });
    }

    /// All chunks of a filter. `data_type` is `BF` or `CF`.
    #[track_caller]
    pub fn scan_dump(&mut self, data_type: &str, key: &str) -> Vec<Chunk> {
        let mut chunks: Vec<Chunk> = Vec::new();
        loop {
            let iterator = chunks.last().map_or(0, |chunk| chunk.0);
            let request = (format!("{data_type}.SCANDUMP"), (key, iterator));
            match self.query::<(i64, Option<Vec<u8>>)>(request) {
                (0, _) => return chunks,
                (next, data) => chunks.push((next, data.expect("a chunk's data"))),
            }
        }
    }

    #[track_caller]
    pub fn load_chunks(&mut self, data_type: &str, key: &str, chunks: &[Chunk]) {
        for (iterator, data) in chunks {
            self.ok((format!("{data_type}.LOADCHUNK"), (key, iterator, data)));
        }
    }
}

impl Setup {
    /// Starts a replica of `primary`, and waits for its first sync.
    pub fn start_replica_of(&self, primary: &Server) -> Server {
        let replica = self.start();
        replica.follow(primary);
        replica
    }
}

impl Server {
    /// Becomes a replica of `primary`, and waits for the sync.
    pub fn follow(&self, primary: &Server) {
        self.client().ok(("REPLICAOF 127.0.0.1", primary.port()));
        self.catch_up_with(primary);
    }

    /// Waits until this replica has applied all that `primary` has done so far.
    pub fn catch_up_with(&self, primary: &Server) {
        let (mut replica, mut primary) = (self.client(), primary.client());
        wait_until("the replica's link is up", || {
            replica.try_info("master_link_status").as_deref() == Some("up")
        });
        let target: u64 = primary.info("master_repl_offset");
        wait_until("the replica has caught up", || {
            replica.info::<u64>("slave_repl_offset") >= target
        });
    }
}
