//! Adds while a child process exists: their bits wait in tables, and nobody can tell.

use std::collections::HashSet;
use std::fs;

use fastrand::Rng;

use crate::rig::{Client, Request, Server, Setup, items, sized, skip, wait_until};
use crate::support::cluster::Cluster;
use crate::support::fake_clock::{FakeClock, MINUTE_MS};
use crate::support::filters::{add, assert_holds, sorted_keys};
use crate::support::servers::{FORMATS, in_format, server_ms};

/// A rate and a capacity that make a layer of a little over a mebibyte, which gets a table.
const LARGE: &str = "1e-15 120000";

/// Has the child of the next save sleep for ten minutes after its first key.
const SLOW_SAVES: &str = "CONFIG SET rdb-key-save-delay 600000000";

/// A server whose child can be held, and does not outlive it.
struct Forking {
    server: Server,
    client: Client,
}

impl Forking {
    fn start(setup: Setup) -> Self {
        let server = setup.start();
        let mut client = server.client();
        client.ok("SET bystander here");
        Self { server, client }
    }

    /// Runs the commands with no housekeeping between them.
    fn at_once(&mut self, lines: &[&str]) {
        let mut pipeline = redis::pipe();
        for line in lines {
            pipeline.add_command(line.into_cmd());
        }
        pipeline.exec(&mut *self.client).unwrap();
    }

    /// Starts an AOF rewrite that does not end. If one is running, it is killed first.
    fn hold(&mut self) {
        self.at_once(&[
            "CONFIG SET appendonly no",
            SLOW_SAVES,
            "CONFIG SET aof-use-rdb-preamble yes",
            "CONFIG SET appendonly yes",
        ]);
        assert_eq!(self.client.info::<u8>("aof_rewrite_in_progress"), 1);
    }

    /// Starts a save that does not end. Unlike a rewrite, it needs no buffer on any server.
    fn hold_save(&mut self) {
        self.at_once(&[SLOW_SAVES, "BGSAVE"]);
    }

    /// Kills the rewrite's child, and runs `next` before any bits are written.
    fn release_and(&mut self, next: &[&str]) {
        let release = [
            "CONFIG SET appendonly no",
            "CONFIG SET rdb-key-save-delay 0",
        ];
        self.at_once(&[&release, next].concat());
        self.client.wait_for_forks();
    }

    fn table_bytes(&mut self) -> i64 {
        table_bytes(&mut self.client)
    }

    fn catch_up(&mut self) {
        wait_until("the tables are gone", || self.table_bytes() == 0);
    }
}

impl Drop for Forking {
    fn drop(&mut self) {
        for kills_a_child in ["CONFIG SET appendonly no", "FLUSHALL"] {
            _ = kills_a_child.into_cmd().exec(&mut *self.client);
        }
    }
}

/// What the module holds beside its filters' own sizes, if that is enough for a table.
fn table_bytes(client: &mut Client) -> i64 {
    let filters: i64 = client.info("bf_bloom_total_memory_bytes");
    let rest = client.info::<i64>("bf_bytes") - filters;
    if rest < 1 << 16 { 0 } else { rest }
}

/// The memory that the server has written since it forked.
fn private_bytes(server: &Server) -> i64 {
    let maps = fs::read_to_string(format!("/proc/{}/smaps_rollup", server.pid())).unwrap();
    let line = maps
        .lines()
        .find_map(|it| it.strip_prefix("Private_Dirty:"));
    1024 * line
        .unwrap()
        .replace("kB", "")
        .trim()
        .parse::<i64>()
        .unwrap()
}

fn digests(client: &mut Client) -> Vec<(String, String)> {
    let keys = sorted_keys(client).into_iter();
    keys.map(|key| (client.digest_of(&key), key)).collect()
}

/// One random command, or a few that belong together.
fn random_commands(rng: &mut Rng) -> Vec<redis::Cmd> {
    const KEYS: [(&str, &str); 5] = [
        ("a", "FORMAT native"),
        ("b", "FORMAT native"),
        ("c", "FORMAT redisbloom"),
        ("d", "FORMAT redisbloom"),
        ("window", "WINDOW 3600000"),
    ];
    let index = rng.usize(..KEYS.len());
    let ((key, options), (other, _)) = (KEYS[index], KEYS[(index ^ 1) % KEYS.len()]);
    // A window's layer is for a quarter of its capacity.
    let size = if key == "window" {
        "1e-15 480000"
    } else {
        LARGE
    };
    let first = rng.u32(..400_000);
    let mut numbers = |counts: &[u32]| first..first + counts[rng.usize(..counts.len())];
    let packed = Vec::from_iter(numbers(&[1, 100, 3000, 70_000]).flat_map(u32::to_le_bytes));
    let named = Vec::from_iter(numbers(&[1, 50]).map(|number| number % 1000));
    let lines = |lines: &[String]| lines.iter().map(Request::into_cmd).collect();
    let commands = match rng.u8(..40) {
        0..14 => vec![(format!("BF.BULKADD {key} WIDTH 4"), packed).into_cmd()],
        14..18 => vec![(format!("BF.MADD {key}"), named).into_cmd()],
        18..22 => vec![(format!("BF.BULKEXISTS {key} WIDTH 4"), packed).into_cmd()],
        22..25 => vec![(format!("BF.MEXISTS {key}"), named).into_cmd()],
        25..28 => lines(&[format!("BF.STATS {key}"), format!("BF.INFO {key}")]),
        28..31 => lines(&[format!("BF.MERGE {key} {other}")]),
        31..33 => lines(&[format!("BF.CLEAR {key}")]),
        33 => lines(&[format!("COPY {key} copy REPLACE")]),
        34 => lines(&[format!("DUMP {key}")]),
        35 => lines(&[format!("RENAME {key} renamed")]),
        36 => lines(&[format!("DEL {key}")]),
        37 => lines(&[format!("UNLINK {key}")]),
        _ => lines(&[format!("BF.CARD {key}")]),
    };
    let reserve = format!("BF.RESERVE {key} {size} {options}").into_cmd();
    [vec![reserve], commands].concat()
}

#[test]
fn a_server_that_forks_again_and_again_answers_as_one_that_never_does() {
    let clock = FakeClock::new();
    let setup = clock.drive(Setup::ours().option("rdbcompression no"));
    let (mut forking, calm) = (Forking::start(setup.clone()), setup.start());
    let mut calm = calm.client();
    calm.ok("SET bystander here");
    let (mut rng, mut rounds_with_tables) = (Rng::with_seed(1), 0);
    let (rounds, mut succeeded) = (sized(24, 600), HashSet::new());
    for round in 0..rounds {
        forking.hold();
        for command in (0..25).flat_map(|_| random_commands(&mut rng)) {
            let reply = calm.call(command.clone());
            let same = forking.client.call(command.clone()) == reply;
            assert!(same, "a reply differs in round {round}");
            if let Some(redis::Arg::Simple(name)) = command.args_iter().next()
                && reply.extract_error().is_ok()
            {
                succeeded.insert(name.to_vec());
            }
        }
        rounds_with_tables += u32::from(forking.table_bytes() > 0);

        let key = ["a", "c", "window"][rng.usize(..3)];
        let mut clients = [&mut forking.client, &mut calm];
        for client in &mut clients {
            if client.int(("EXISTS", key)) == 1 {
                let chunks = client.scan_dump("BF", key);
                client.ok("DEL loaded");
                client.load_chunks("BF", "loaded", &chunks);
                assert_eq!(client.digest_of("loaded"), client.digest_of(key));
            }
            client.ok("DEL loaded");
            client.ok("PEXPIRE b 1200000");
        }
        // Now and then a generation of the window ends, and `b` expires.
        clock.pass([0, 15, 30][rng.usize(..3)] * MINUTE_MS);
        for client in &mut clients {
            // Valkey reads the system's clock only once in a while.
            let now_ms = (FakeClock::START_MS + clock.passed_ms()) as u64;
            wait_until("the server sees the time", || server_ms(client) >= now_ms);
            client.ok("EXISTS b");
            for window in ["window", "copy", "renamed"] {
                client.call(format!("BF.INSERT {window} NOCREATE ITEMS now"));
            }
        }
        let digest = digests(&mut calm);
        assert_eq!(digests(&mut forking.client), digest, "in round {round}");

        match round % 4 {
            // The next round's fork begins at once.
            0 => continue,
            1 => forking.release_and(&[]),
            2 => {
                forking.release_and(&["BGSAVE"]);
                forking.client.ok("DEBUG RELOAD NOSAVE");
            }
            _ => {
                let as_commands = "CONFIG SET aof-use-rdb-preamble no";
                forking.release_and(&[as_commands, "CONFIG SET appendonly yes"]);
                forking.client.ok("DEBUG LOADAOF");
            }
        }
        if round % 8 == 1 {
            forking.catch_up();
        }
        assert_eq!(digests(&mut forking.client), digest, "after round {round}");
    }
    assert!(rounds_with_tables > rounds / 4 * 3, "{rounds_with_tables}");
    assert_eq!(succeeded.len(), 15, "some command only ever failed");
    assert!(calm.info::<u32>("bf_layers_added") > 5);
}

#[test]
fn adds_copy_no_pages_and_their_table_is_counted_until_the_child_is_killed() {
    for format in FORMATS {
        let mut forking = Forking::start(in_format(format));
        let client = &mut forking.client;
        client.ok("BF.RESERVE bf:key 0.01 25000000");
        add(client, "bf:key", 0..30_000);
        let usage = client.int("MEMORY USAGE bf:key");
        forking.hold_save();
        let private = private_bytes(&forking.server);
        let client = &mut forking.client;
        let used: i64 = client.info("used_memory");
        for start in (30_000..50_000).step_by(1000) {
            add(client, "bf:key", start..start + 1000);
        }
        // Without the table, nearly all of the filter would be copied.
        assert!(private_bytes(&forking.server) - private < usage / 4);
        let table = client.int("MEMORY USAGE bf:key") - usage;
        assert!((usage / 22..usage / 12).contains(&table), "{table}");
        assert!(client.info::<i64>("used_memory") - used > table / 2);

        let pid = forking.server.pid();
        let child = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
        let mut kill = std::process::Command::new("sh");
        kill.args(["-c", &format!("kill -KILL {child}")]);
        assert!(kill.status().unwrap().success());
        forking.catch_up();
        assert_eq!(forking.client.int("MEMORY USAGE bf:key"), usage);
        assert_holds(&mut forking.client, "bf:key", 0..50_000);
    }
}

#[test]
fn filters_catch_up_under_new_names_and_in_other_databases() {
    let mut forking = Forking::start(Setup::ours());
    forking.hold();
    let client = &mut forking.client;
    client.ok("SELECT 3");
    for key in ["bf:stays", "bf:old", "bf:moved"] {
        client.ok(format!("BF.RESERVE {key} {LARGE}"));
        add(client, key, 0..100);
    }
    client.ok("RENAME bf:old bf:new");
    client.ok("MOVE bf:moved 5");
    assert!(forking.table_bytes() > 3 << 16);
    forking.release_and(&[]);
    forking.catch_up();
    for (database, key) in [(3, "bf:stays"), (3, "bf:new"), (5, "bf:moved")] {
        forking.client.ok(("SELECT", database));
        assert_holds(&mut forking.client, key, 0..100);
    }
}

#[test]
fn a_replica_defers_during_its_own_rewrite() {
    let primary = Setup::ours().option("repl-diskless-sync no").start();
    let mut client = primary.client();
    client.ok(format!("BF.RESERVE bf:key {LARGE}"));
    let mut replica = Forking::start(Setup::ours());
    replica.server.follow(&primary);
    replica.hold();
    add(&mut client, "bf:key", 0..1000);
    replica.server.catch_up_with(&primary);
    assert!(replica.table_bytes() > 0);
    assert_eq!(replica.client.digest(), client.digest());
    replica.release_and(&[]);
    replica.catch_up();
    assert_eq!(replica.client.digest(), client.digest());
}

#[test]
fn tables_give_way_to_the_memory_limit() {
    for policy in ["noeviction", "allkeys-lru"] {
        let mut forking = Forking::start(Setup::ours());
        forking.client.ok(("CONFIG SET maxmemory-policy", policy));
        forking.client.ok("BF.RESERVE bf:key 0.01 50000000");
        forking.hold_save();
        let used: i64 = forking.client.info("used_memory");
        let mut add_within = |limit: i64, numbers| {
            forking.client.ok(("CONFIG SET maxmemory", limit));
            add(&mut forking.client, "bf:key", numbers);
            forking.table_bytes()
        };
        // A table would not fit, and then it would leave under a tenth of the limit.
        assert_eq!(add_within(used + used / 32, 0..100), 0);
        assert_eq!(add_within(used + used / 7, 100..200), 0);
        wait_until("a table is taken", || add_within(2 * used, 200..300) > 0);
        add_within(used + used / 8, 300..400);
        forking.catch_up();
        assert_eq!(forking.client.info::<u8>("rdb_bgsave_in_progress"), 1);
        assert_eq!(forking.client.info::<u8>("evicted_keys"), 0);
        assert_holds(&mut forking.client, "bf:key", 0..400);
    }
}

#[test]
fn a_layer_that_fits_only_without_the_table_is_made_and_later_writes_pass() {
    let fill = |client: &mut Client, numbers: std::ops::Range<u32>| {
        for start in numbers.step_by(1000) {
            let packed = Vec::from_iter((start..start + 1000).flat_map(u32::to_le_bytes));
            client.ok(("BF.BULKADD key REPLY COUNT WIDTH 4", packed));
        }
    };
    let mut forking = Forking::start(Setup::ours());
    forking.client.ok("BF.RESERVE key 1e-15 700000");
    fill(&mut forking.client, 0..699_000);
    forking.client.ok("COPY key grown");
    fill(&mut forking.client, 699_000..701_000);
    let grown = forking.client.int("MEMORY USAGE key");
    forking.client.ok("RENAME grown key");
    let layer = grown - forking.client.int("MEMORY USAGE key");

    forking.hold_save();
    fill(&mut forking.client, 699_000..700_000);
    let (table, client) = (forking.table_bytes(), &mut forking.client);
    let used = client.info::<i64>("used_memory") - client.info::<i64>("mem_not_counted_for_evict");
    assert!(table > 0);
    client.ok(("CONFIG SET maxmemory", used + layer - table / 2));
    forking.at_once(&["BF.MADD key a b c", "SET later write", "BF.ADD key d"]);
    assert_eq!(forking.client.int("MEMORY USAGE key"), grown);
}

#[test]
fn the_child_of_a_slot_migration_is_a_fork_like_any_other() {
    if !Cluster::migrates_atomically() {
        return skip("this server has no atomic slot migration");
    }
    let cluster = Cluster::start();
    let key = "bf:key";
    let source = &cluster.shards[cluster.shard_of(key)].primary;
    let mut client = source.client();
    client.ok(format!("BF.RESERVE {key} {LARGE}"));
    client.ok("CONFIG SET rdb-key-save-delay 500000");
    let mut added = 0;
    std::thread::scope(|scope| {
        scope.spawn(|| cluster.migrate_atomically(key));
        wait_until("an add is deferred", || {
            client.ok(("BF.MADD", (key, items("item", added..added + 1))));
            added += 1;
            table_bytes(&mut client) > 0
        });
    });
    let target = &cluster.shards[cluster.shard_of(key)].primary;
    assert_holds(&mut target.client(), key, 0..added);
}
