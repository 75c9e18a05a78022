//! An endless stream of writes to filters of every kind, with a record of the confirmed items,
//! which the filters must still hold after a crash or a failover.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use redis::{Cmd, Value};

use crate::rig::{Request, items, show, wait_until};
use crate::support::filters::data_type_of;

struct Template {
    name: &'static str,
    /// The options of the `INSERT` that creates it.
    options: &'static str,
    batch: usize,
}

/// After this many writes a filter rests and a new one begins, so that some filter is always being
/// created, leaving its sparse form or growing.
const WRITES_PER_FILTER: usize = 12;

/// The windows outlast any run.
#[rustfmt::skip]
const TEMPLATES: [Template; 10] = [
    Template { name: "bf:sparse", options: "CAPACITY 10000 ERROR 0.001", batch: 2 },
    Template { name: "bf:dense", options: "CAPACITY 1000 ERROR 0.001 NONSCALING SEED salt", batch: 40 },
    Template { name: "bf:grown", options: "CAPACITY 10 ERROR 0.001", batch: 30 },
    Template { name: "bf:window", options: "CAPACITY 40 ERROR 0.001 WINDOW 86400000", batch: 20 },
    Template { name: "bf:norenew", options: "CAPACITY 40 ERROR 0.001 WINDOW 86400000 NORENEW", batch: 5 },
    Template { name: "bf:counting", options: "CAPACITY 500 ERROR 0.001 COUNTING", batch: 20 },
    Template { name: "bf:rb", options: "CAPACITY 10 ERROR 0.001 FORMAT redisbloom", batch: 30 },
    Template { name: "cf:grown", options: "CAPACITY 32 ERROR 0.001", batch: 30 },
    Template { name: "cf:single", options: "CAPACITY 1000", batch: 5 },
    Template { name: "cf:rb", options: "CAPACITY 128 FORMAT redisbloom", batch: 30 },
];

struct Account {
    key: String,
    kind: &'static Template,
    writes: usize,
    held: VecDeque<String>,
}

pub struct Ledger {
    /// The first `width` are being written, and the others rest.
    accounts: Vec<Account>,
    width: usize,
    steps: usize,
}

/// How many writes have been confirmed, for another thread to wait on.
#[derive(Default)]
pub struct Progress(AtomicUsize);

impl Progress {
    pub fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    #[track_caller]
    pub fn wait_for(&self, more: usize) {
        let target = self.get() + more;
        wait_until("more writes are confirmed", || self.get() >= target);
    }
}

impl Ledger {
    /// Writes to every kind of filter under each hash tag.
    pub fn new(tags: &[&str]) -> Self {
        let of_tag = |tag| {
            TEMPLATES.iter().map(move |kind| Account {
                key: format!("{}:{{{tag}}}:0", kind.name),
                kind,
                writes: 0,
                held: VecDeque::new(),
            })
        };
        let accounts: Vec<_> = tags.iter().flat_map(of_tag).collect();
        Self {
            width: accounts.len(),
            accounts,
            steps: 0,
        }
    }

    /// Gives `send` the next write and its key. It returns the reply if the write was confirmed.
    /// Any other write may or may not have happened, and is not sent again.
    pub fn write(
        &mut self,
        progress: &Progress,
        send: impl FnOnce(&str, &Cmd) -> Option<Value>,
    ) -> bool {
        let index = self.next_account();
        let account = &mut self.accounts[index];
        let (cmd, added) = account.next_write();
        let Some(reply) = send(&account.key, &cmd) else {
            return false;
        };
        let reply = show(&reply);
        assert!(
            !reply.contains('-'),
            "{} refused a write: {reply}",
            account.key
        );
        assert!(
            !added.is_empty() || reply == "1",
            "{} had lost an item to delete",
            account.key
        );
        account.held.extend(added);
        progress.0.fetch_add(1, Relaxed);
        true
    }

    /// Asserts that every confirmed item is found by `query`. Returns how many there are.
    #[track_caller]
    pub fn verify(&self, mut query: impl FnMut(&str, Cmd) -> Vec<i64>) -> usize {
        let mut count = 0;
        for Account { key, held, .. } in self.accounts.iter().filter(|it| !it.held.is_empty()) {
            let line = format!("{}.MEXISTS {key}", data_type_of(key));
            let answers = query(key, (line, Vec::from_iter(held)).into_cmd());
            assert_eq!(answers, vec![1; held.len()], "{key} lost items");
            count += held.len();
        }
        count
    }

    fn next_account(&mut self) -> usize {
        let index = self.steps % self.width;
        self.steps += 1;
        let account = &mut self.accounts[index];
        // Filters rest at different times.
        if account.writes >= WRITES_PER_FILTER + index % 5 {
            let (stem, _) = account.key.rsplit_once(':').unwrap();
            let fresh = Account {
                key: format!("{stem}:{}", self.steps),
                kind: account.kind,
                writes: 0,
                held: VecDeque::new(),
            };
            let resting = std::mem::replace(account, fresh);
            self.accounts.push(resting);
        }
        index
    }
}

impl Account {
    /// The command, and the items that it adds.
    fn next_write(&mut self) -> (Cmd, Vec<String>) {
        self.writes += 1;
        let (key, data_type) = (&self.key, data_type_of(&self.key));
        let deletes = data_type == "CF" || self.kind.options.contains("COUNTING");
        let mut added = items(&self.writes.to_string(), 0..self.kind.batch);
        let insert = format!("{data_type}.INSERT {key} {} ITEMS", self.kind.options);
        let cmd = match self.writes % 5 {
            _ if self.held.is_empty() => (insert, &added).into_cmd(),
            0 if deletes => {
                added.clear();
                (format!("{data_type}.DEL {key}"), self.held.pop_front()).into_cmd()
            }
            1 => {
                added.truncate(1);
                (format!("{data_type}.ADD {key}"), &added).into_cmd()
            }
            2 if data_type == "BF" => (format!("BF.MADD {key}"), &added).into_cmd(),
            3 if data_type == "BF" => {
                (format!("BF.BULKADD {key} LINES"), added.join("\n")).into_cmd()
            }
            _ => (insert, &added).into_cmd(),
        };
        (cmd, added)
    }
}
