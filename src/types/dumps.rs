//! The chunked dumps that are under way.
//!
//! A dump is safe while its filter keeps the epoch that it had at the header. But a `SCANDUMP` call
//! brings only an offset, and RedisBloom's chunks have no room for an epoch. So the server keeps a
//! cursor for each dump, and knows it by its key and its connection. A client with a pool may call
//! from any connection, so a call could belong to a dump that a change has spoilt. Native chunks
//! name their dump, and `LOADCHUNK` then refuses them. RedisBloom's don't, so there the call is
//! refused whenever it is in doubt.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use stackbloom_core::Format;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::error::Result;
use crate::host;

/// Past these numbers, other dumps are forgotten, and get an error if they go on.
const MAX_KEYS: usize = 1 << 16;
const MAX_DUMPS_OF_A_KEY: usize = 64;

/// A dump that has waited this long has been given up.
const PATIENCE: Duration = Duration::from_secs(3600);
/// A spoilt dump that has waited this long no longer casts doubt on the calls of another.
const DOUBT: Duration = Duration::from_secs(10);

const SPOILT: &CStr = c"ERR the filter has changed in a way that this dump would not survive; start again at 0, or dump a COPY";
const IN_DOUBT: &CStr = c"ERR the filter has changed during another dump, which can't be told from this one; wait 10 seconds and start again at 0";

#[derive(Clone, Copy)]
pub struct Cursor {
    client: u64,
    used: Instant,
    pub epoch: NonZeroU64,
    /// The offset at which the dump is complete, whatever the filter has gained since.
    pub end: u64,
    /// From this offset on, the dump's header may have no place for a chunk. It is before `end`
    /// if the dump can't be told from one that began when the filter was smaller.
    pub optional_from: u64,
}

thread_local! {
    static CURSORS: RefCell<BTreeMap<u64, Vec<Cursor>>> = const { RefCell::new(BTreeMap::new()) };
}

/// Forgets the dumps that have been given up. It looks only once a minute.
pub fn forget_abandoned() {
    thread_local!(static LAST_LOOK: Cell<Instant> = Cell::new(Instant::now()));
    if LAST_LOOK.get().elapsed() >= Duration::from_secs(60) {
        LAST_LOOK.set(Instant::now());
        let is_in_use = |cursors: &[Cursor]| cursors.iter().any(|it| it.used.elapsed() < PATIENCE);
        CURSORS.with_borrow_mut(|all| all.retain(|_, cursors| is_in_use(cursors)));
    }
}

/// The dumps of one key, as one connection sees them.
pub struct Dumps {
    key_hash: u64,
    client: u64,
}

impl Dumps {
    pub fn of(database: i32, key: &[u8], client: u64) -> Self {
        let key_hash = xxh3_64_with_seed(key, database as u64);
        Self { key_hash, client }
    }

    /// Lets `change` work on the key's cursors, oldest first.
    fn with<R>(&self, change: impl FnOnce(&mut Vec<Cursor>) -> R) -> R {
        CURSORS.with_borrow_mut(|all| {
            let mut cursors = all.remove(&self.key_hash).unwrap_or_default();
            let result = change(&mut cursors);
            if all.len() == MAX_KEYS {
                all.pop_first();
            }
            match cursors.is_empty() {
                true if all.is_empty() => all.clear(),
                true => {}
                false => _ = all.insert(self.key_hash, cursors),
            }
            result
        })
    }

    /// A test for the cursors that a call from this connection could mean.
    fn could_mean(&self, cursors: &[Cursor]) -> impl Fn(&Cursor) -> bool + use<> {
        let (client, has_own) = (
            self.client,
            cursors.iter().any(|it| it.client == self.client),
        );
        move |cursor| !has_own || cursor.client == client
    }

    /// Records a dump of `bytes` whose header has just been given.
    pub fn begin(&self, epoch: NonZeroU64, bytes: u64) {
        let (client, used) = (self.client, Instant::now());
        self.with(|cursors| {
            cursors.drain(..cursors.len().saturating_sub(MAX_DUMPS_OF_A_KEY - 1));
            cursors.push(Cursor {
                client,
                used,
                epoch,
                end: bytes,
                optional_from: bytes,
            });
        });
    }

    /// The dump that a call goes on with, if any is under way, in a filter that has `epoch` now.
    /// An error ends one dump, as it does for the caller.
    pub fn resume(&self, epoch: Option<NonZeroU64>, format: Format) -> Result<Option<Cursor>> {
        self.with(|cursors| {
            let is_meant = self.could_mean(cursors);
            let is_sound = |cursor: &Cursor| Some(cursor.epoch) == epoch;
            let goes_on = |cursor: &Cursor| is_meant(cursor) && is_sound(cursor);
            let Some(first) = cursors.iter().position(&is_meant) else {
                return Ok(None);
            };
            let Some(sound) = cursors.iter().position(goes_on) else {
                cursors.remove(first);
                return Err(SPOILT.into());
            };
            let may_be_calling = |cursor: &Cursor| {
                cursor.used.elapsed() < DOUBT
                    && (is_meant(cursor) || host::is_connected(cursor.client))
            };
            if format == Format::RedisBloom
                && cursors.iter().any(|it| !is_sound(it) && may_be_calling(it))
            {
                cursors.remove(sound);
                return Err(IN_DOUBT.into());
            }
            let candidates = cursors.iter().copied().filter(goes_on);
            let merged = candidates.fold(cursors[sound], |all, next| Cursor {
                end: all.end.max(next.end),
                optional_from: all.optional_from.min(next.optional_from),
                used: Instant::now(),
                ..all
            });
            for cursor in cursors.iter_mut().filter(|cursor| goes_on(cursor)) {
                let client = cursor.client;
                *cursor = Cursor { client, ..merged };
            }
            Ok(Some(merged))
        })
    }

    /// Records that a dump has given its last chunk, and tells whether it was the last of `epoch`.
    pub fn finish(&self, epoch: Option<NonZeroU64>) -> bool {
        self.with(|cursors| {
            let is_meant = self.could_mean(cursors);
            let is_sound = |cursor: &Cursor| Some(cursor.epoch) == epoch;
            if let Some(position) = cursors.iter().position(|it| is_meant(it) && is_sound(it)) {
                cursors.remove(position);
            }
            !cursors.iter().any(is_sound)
        })
    }
}
