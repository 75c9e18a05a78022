//! Starts real servers on loopback and talks to them, for the tests and the benchmark.
//!
//! | Variable | Meaning | Default |
//! |---|---|---|
//! | `REDIS_SERVER` | The server binary | `redis-server` on `PATH` |
//! | `STACKBLOOM_MODULE` | Our module | The one that cargo built beside this binary |
//! | `REDISBLOOM_MODULE` | A RedisBloom module | None: tests that need it are skipped |
//! | `STACKBLOOM_WRAPPER` | A command to run servers under, such as valgrind | None |
//! | `STACKBLOOM_FULL` | `1` selects the long form of each test | Short forms |
//!
//! ```ignore
//! let server = Setup::ours().args("bf-format redisbloom").option("appendonly yes").start();
//! let mut client = server.client();
//! assert_eq!(client.int("BF.ADD key item"), 1);
//! assert_eq!(client.show(("BF.MADD key", items("item", 0..2))), "[1, 1]");
//! ```

// Each binary that includes the rig uses a different part of it.
#![allow(dead_code, unused_imports)]

mod client;
mod environment;
mod port;
mod raw;
mod server;
mod setup;
mod storage;
mod wait;

pub use client::{Client, Request, error_text, items, show};
pub use environment::{Build, build, full, our_module, peer_module, sized, skip};
pub use raw::{Raw, encode};
pub use server::Server;
pub use setup::Setup;
pub use storage::Chunk;
pub use wait::wait_until;
