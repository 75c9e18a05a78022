//! The sections of the benchmark. Each gets two fresh servers.

mod across;
mod clients;
mod commands;
mod cuckoo;
mod forks;
mod kinds;
mod per_user;
mod shapes;
mod sketches;
mod stalls;
mod standard;
mod storage;
mod tool;

use crate::bench::Bench;

pub struct Section {
    pub name: &'static str,
    pub about: &'static str,
    /// For our module.
    pub load_arguments: &'static str,
    pub rounds: usize,
    pub run: fn(&mut Bench),
}

impl Section {
    const fn new(
        name: &'static str,
        rounds: usize,
        run: fn(&mut Bench),
        about: &'static str,
    ) -> Section {
        Section {
            name,
            about,
            load_arguments: "",
            rounds,
            run,
        }
    }

    const fn in_redisbloom_format(self) -> Section {
        Section {
            load_arguments: "bf-format redisbloom",
            ..self
        }
    }
}

pub const SECTIONS: &[Section] = &[
    Section::new(
        "standard",
        15,
        standard::run,
        "One pipelined connection, and items of 16 bytes. Bulk commands are set against the peer's batches of 100. Memory is `BF.INFO` Size.",
    ),
    Section::new(
        "redisbloom-format",
        7,
        standard::run,
        "The standard workloads, with stackbloom on `bf-format redisbloom`.",
    )
    .in_redisbloom_format(),
    Section::new(
        "per-user",
        9,
        per_user::run,
        "One filter per user, reserved at 0.001 for 1,000 or created by its first add. Each command goes to a random key. Memory is `used_memory`.",
    ),
    Section::new(
        "across",
        9,
        across::run,
        "`BF.EXISTSIN` on the per-user filters, against the peer's pipelined `BF.EXISTS`. Times are for each filter.",
    ),
    Section::new(
        "cuckoo",
        5,
        cuckoo::run_native,
        "Cuckoo filters with each module's defaults. Memory is `CF.INFO` Size.",
    ),
    Section::new(
        "cuckoo-redisbloom-format",
        5,
        cuckoo::run,
        "Cuckoo filters, with stackbloom on `bf-format redisbloom`.",
    )
    .in_redisbloom_format(),
    Section::new(
        "commands",
        7,
        commands::run,
        "The other Bloom commands, creation, and each kind of filter against the peer's plain one. A window's memory is its peak.",
    ),
    Section::new(
        "sketches",
        7,
        sketches::run,
        "Count-min sketches of depth 5, Top-Ks of a skewed stream, and t-digests. Items have 16 bytes.",
    ),
    Section::new(
        "storage",
        3,
        storage::run,
        "Saving, loading and moving one large filter, and many small ones.",
    ),
    Section::new(
        "stalls",
        3,
        stalls::run,
        "The longest wait of another client, which sends `PING` after `PING`.",
    ),
    Section::new(
        "forks",
        3,
        forks::run,
        "A filter of 512 MB while `BGSAVE`'s child is held. Memory is the PSS of both processes over `BF.INFO` Size.",
    ),
    Section::new(
        "forks-redisbloom-format",
        3,
        forks::run,
        "The same, with stackbloom on `bf-format redisbloom`.",
    )
    .in_redisbloom_format(),
    Section::new(
        "shapes",
        9,
        shapes::run,
        "Batch sizes, items, error rates and protocols. Adds fill a filter from empty.",
    ),
    Section::new(
        "clients",
        7,
        clients::run,
        "Clients that wait for each reply before they send again.",
    ),
    Section::new(
        "tool",
        3,
        tool::run,
        "The `stackbloom` program on a file of 30 million URLs, from its start to its exit. The peer gets them as ready-made, pipelined batches of 100.",
    ),
];
