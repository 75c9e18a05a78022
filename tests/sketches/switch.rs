//! A RedisBloom server with all five types, ACL rules that name them, an AOF and a replica switches
//! to us and back, while a client goes on writing.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use std::{fs, thread};

use redis::{Connection, RedisResult};

use crate::rig::{Server, Setup, items, our_module, peer_module, wait_until};
use crate::samples::{DATABASES, saved_fields};
use crate::support::filters::{assert_holds, field, sorted_keys};

const USER: &str = "user app on >secret ~* +@bloom +@cuckoo +@cms +@topk +@tdigest -topk.count \
    +@transaction +@connection +get +incrby";
const HOT_ITEMS: usize = 3;

fn deployed(setup: Setup) -> Setup {
    let setup = setup
        .option(USER)
        .option("appendonly yes")
        .option("rdbcompression no");
    setup.option("repl-diskless-sync no")
}

/// Step `n` adds to all five types in each database, in one transaction. Every so often it also
/// makes new keys, which must be in a format that RedisBloom reads.
fn write_step(connection: &mut Connection, n: usize) -> RedisResult<()> {
    let mut lines = Vec::new();
    for database in DATABASES.into_iter().rev() {
        lines.extend([
            format!("SELECT {database}"),
            format!("BF.ADD bf:all item:{n}"),
            format!("CF.ADD cf:all item:{n}"),
            format!("CMS.INCRBY cms:all hot:{} {}", n % HOT_ITEMS, database + 1),
            format!("TOPK.ADD topk:all hot:{}", n % HOT_ITEMS),
            format!("TDIGEST.ADD tdigest:all {n} {n}.5"),
        ]);
    }
    if n.is_multiple_of(20) {
        lines.extend([
            format!("BF.ADD bf:{n} item"),
            format!("CF.ADD cf:{n} item"),
            format!("CMS.INITBYDIM cms:{n} 100 3"),
            format!("CMS.MERGE cms:{n} 1 cms:all"),
            format!("TOPK.RESERVE topk:{n} 3"),
        ]);
    }
    let mut transaction = redis::pipe();
    for line in &lines {
        transaction.add_command(crate::rig::Request::into_cmd(line));
    }
    transaction.atomic().incr("steps", 1).exec(connection)
}

/// A client that writes to whichever server is up and a primary.
#[derive(Default)]
struct Writer {
    acknowledged: AtomicUsize,
    is_done: AtomicBool,
}

impl Writer {
    fn write_to(&self, port: u16) -> RedisResult<()> {
        let url = format!("redis://app:secret@127.0.0.1:{port}");
        let mut connection = redis::Client::open(url)?.get_connection()?;
        // A step whose reply was lost may have happened.
        let done: usize = redis::cmd("GET").arg("steps").query(&mut connection)?;
        for n in (done..).take_while(|_| !self.is_done.load(SeqCst)) {
            write_step(&mut connection, n)?;
            let before = self.acknowledged.swap(n + 1, SeqCst);
            assert!(n >= before, "step {n} was acknowledged, and then lost");
            thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    fn wait_for_writes(&self) {
        let target = self.acknowledged.load(SeqCst) + 45;
        wait_until("the client has written more", || {
            self.acknowledged.load(SeqCst) >= target
        });
    }
}

/// Runs `operate` on a primary and its replica, both with RedisBloom, and checks what they end with.
fn under_writes(preamble: &str, operate: impl FnOnce(&mut Server, &mut Server, &Writer)) {
    struct Stop<'a>(&'a Writer);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.is_done.store(true, SeqCst);
        }
    }

    let Some(peer) = Setup::peer() else { return };
    let setup = deployed(peer).option(&format!("aof-use-rdb-preamble {preamble}"));
    let mut primary = setup.start();
    let mut replica = setup
        .option(&format!("replicaof 127.0.0.1 {}", primary.port()))
        .start();
    let mut client = primary.client();
    for database in DATABASES.into_iter().rev() {
        client.ok(("SELECT", database));
        client.ok("CMS.INITBYDIM cms:all 100 3");
        client.ok("TOPK.RESERVE topk:all 5 100 3 0.9");
        client.ok("TDIGEST.CREATE tdigest:all");
    }
    client.ok("SET steps 0");
    replica.catch_up_with(&primary);

    let (writer, ports) = (Writer::default(), [primary.port(), replica.port()]);
    thread::scope(|scope| {
        scope.spawn(|| {
            for port in ports.iter().cycle() {
                if writer.write_to(*port).is_ok() || writer.is_done.load(SeqCst) {
                    break;
                }
                thread::sleep(Duration::from_millis(5));
            }
        });
        let _stop = Stop(&writer);
        writer.wait_for_writes();
        operate(&mut primary, &mut replica, &writer);
        writer.wait_for_writes();
    });
    replica.catch_up_with(&primary);
    let data = [&primary, &replica].map(|server| check(server, writer.acknowledged.load(SeqCst)));
    assert!(data[0] == data[1]);
}

/// Checks that the server holds each step once, and gives the saved fields of database 0. Those of
/// the t-digest depend on when it was saved, and are left out.
fn check(server: &Server, steps: usize) -> Vec<Vec<u8>> {
    let mut client = server.client();
    assert_eq!(client.int("GET steps"), steps as i64);
    let hot = items("hot", 0..HOT_ITEMS);
    for database in DATABASES.into_iter().rev() {
        client.ok(("SELECT", database));
        assert_holds(&mut client, "bf:all", 0..steps);
        assert_holds(&mut client, "cf:all", 0..steps);
        let counted: i64 = client.ints(("CMS.QUERY cms:all", &hot)).iter().sum();
        assert_eq!(counted, steps as i64 * i64::from(database + 1));
        assert_eq!(
            client
                .ints(("TOPK.COUNT topk:all", &hot))
                .iter()
                .sum::<i64>(),
            steps as i64
        );
        assert_eq!(
            field::<usize>(&mut client, "TDIGEST.INFO tdigest:all", "Observations"),
            2 * steps
        );
        let mean: f64 = client.query("TDIGEST.TRIMMED_MEAN tdigest:all 0 1");
        assert!((mean - (steps as f64 / 2.0 - 0.25)).abs() < 1e-6);
    }
    let mut keys = sorted_keys(&mut client);
    assert_eq!(keys.len(), 6 + 4 * steps.div_ceil(20));
    assert!(!server.log().contains("CRITICAL"));
    keys.retain(|key| key != "steps" && key != "tdigest:all");
    let fields = keys
        .iter()
        .map(|key| saved_fields(&mut client, key))
        .collect();
    client.ok("AUTH app secret");
    assert!(
        client
            .error("TOPK.COUNT topk:all item")
            .starts_with("NOPERM")
    );
    fields
}

/// Restarts the server with another module, and with nothing else changed.
fn restart_with(server: &mut Server, module: &Path) {
    let path = server.dir().join("server.conf");
    let swap = |line: &str| match line.starts_with("loadmodule") {
        true => format!("loadmodule {module:?}\n"),
        false => format!("{line}\n"),
    };
    let config: String = fs::read_to_string(&path)
        .unwrap()
        .lines()
        .map(swap)
        .collect();
    fs::write(path, config).unwrap();
    // A replica does not shut down while it writes its first AOF after a sync.
    server.client().wait_for_forks();
    server.restart();
    let is_ours = server.client().try_info("bf_format").is_some();
    assert_eq!(is_ours, module == our_module());
}

fn by_restart(preamble: &str) {
    under_writes(preamble, |primary, replica, writer| {
        for module in [our_module(), peer_module().unwrap()] {
            // RedisBloom's own rewrite without a preamble loses the sketches of other databases,
            // and a full sync makes a replica rewrite. So only our servers rewrite in that form.
            if preamble == "yes" || module != our_module() {
                primary.client().rewrite_aof();
            }
            writer.wait_for_writes();
            restart_with(primary, &module);
            writer.wait_for_writes();
            replica.catch_up_with(primary);
            restart_with(replica, &module);
            writer.wait_for_writes();
        }
    });
}

#[test]
fn by_restart_with_a_preamble() {
    by_restart("yes");
}

#[test]
fn by_restart_without_a_preamble() {
    by_restart("no");
}

fn fail_over(from: &Server, to: &Server) {
    to.catch_up_with(from);
    let mut client = from.client();
    wait_until("the failover starts", || {
        client.show(("FAILOVER TO 127.0.0.1", to.port())) == "OK"
    });
    wait_until("the roles have swapped", || {
        client.info::<String>("master_failover_state") == "no-failover"
    });
    assert_eq!(to.client().info::<String>("role"), "master");
}

#[test]
fn by_failover() {
    under_writes("yes", |primary, replica, writer| {
        restart_with(replica, &our_module());
        writer.wait_for_writes();
        fail_over(primary, replica);
        writer.wait_for_writes();
        fail_over(replica, primary);
    });
}
