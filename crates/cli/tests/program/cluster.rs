//! One filter in parts over a cluster, and docs/cluster.md.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use crate::cluster_nodes::{Cluster, Shard};
use crate::program::{Ran, User, has_tool, url_of, urls};
use crate::rig::{Server, sized, wait_until};

/// Debian's, which sees the packages that apt installs.
const PYTHON: &str = "/usr/bin/python3";

/// How many items each primary has in the parts of `seen`.
fn items_by_node(cluster: &Cluster) -> Vec<i64> {
    let items = |shard: &Shard| {
        let mut client = shard.primary.client();
        let keys: Vec<String> = client.query("KEYS seen:*");
        keys.iter().map(|key| client.int(("BF.CARD", key))).sum()
    };
    cluster.shards.iter().map(items).collect()
}

#[test]
fn no_item_is_lost_while_slots_move_and_a_primary_fails() {
    const PIECE: usize = 500;
    let mut cluster = Cluster::start();
    // The node that is killed is the very one that the URL names.
    let victim = cluster.shard_of("seen:0/48");
    let user = User::of(&cluster.shards[victim].primary);
    let mut child = user
        .command("add -k seen --parts 48 --capacity 300000")
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let (sent, is_done) = (AtomicUsize::new(0), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                let first = sent.load(Ordering::Relaxed);
                stdin
                    .write_all(urls(first..first + PIECE).as_bytes())
                    .unwrap();
                sent.fetch_add(PIECE, Ordering::Relaxed);
                thread::sleep(Duration::from_millis(5));
            }
        });
        let more_lines = || {
            let goal = sent.load(Ordering::Relaxed) + 20 * PIECE;
            wait_until("more lines are sent", || {
                sent.load(Ordering::Relaxed) >= goal
            });
        };
        wait_until("the parts have items", || {
            !items_by_node(&cluster).contains(&0)
        });
        for round in 0..sized(1, 8) {
            for part in [1 + round, 20 + round] {
                cluster.migrate(&format!("seen:{part}/48"), more_lines);
            }
            if Cluster::migrates_atomically() {
                cluster.migrate_atomically(&format!("seen:{}/48", 40 + round));
            }
            more_lines();
            cluster.fail_over((victim + round) % 3, round % 3 != 1);
            more_lines();
        }
        is_done.store(true, Ordering::Relaxed);
    });
    drop(stdin);
    Ran::wait_for(child).exits(0);

    let (user, sent) = (User::of(&cluster.shards[0].primary), sent.into_inner());
    user.write("sent", urls(0..sent));
    assert_eq!(user.absent("-k seen", "sent"), 0);
    user.write("others", urls(sent..sent + 200_000));
    let false_positives = 200_000 - user.absent("-k seen", "others");
    assert!(false_positives <= 2000, "{false_positives} in 200,000");
}

#[test]
fn parts_load_the_nodes_evenly_and_every_command_follows_them() {
    const ITEMS: usize = 200_000;
    let cluster = Cluster::start();
    let user = User::of(&cluster.shards[1].replica);
    user.write("items", urls(0..ITEMS));
    user.ok("add -k seen items --parts 48 --nonscaling");
    for items in items_by_node(&cluster) {
        let share = 3.0 * items as f64 / ITEMS as f64;
        assert!(
            (0.85..1.15).contains(&share),
            "{:?}",
            items_by_node(&cluster)
        );
    }
    user.write("others", urls(ITEMS..2 * ITEMS));
    let false_positives = ITEMS - user.absent("-k seen", "others");
    assert!((500..=2000).contains(&false_positives), "{false_positives}");
    assert_eq!(user.info("-k seen")["parts"], 48);
    user.run("health").exits(1).says("Read 48 filters");

    // Out of the cluster and back in, by a file and by a copy. The keys have odd braces.
    user.ok("export -k seen -f file");
    for key in ["again", "a{b", "{tag}c"] {
        user.ok(&format!("import -k {key} -f file"));
        assert_eq!(user.absent(&format!("-k {key}"), "items"), 0);
    }
    user.ok("add -k large items --capacity 2e6");
    let single = Server::start();
    let (node, other) = (url_of(&cluster.shards[0].primary), url_of(&single));
    user.run(&format!("copy --to {other}"))
        .exits(0)
        .says("Copied 193 keys");
    user.run(&format!("copy -u {other} --to {node} --replace"))
        .exits(0)
        .says("Copied 193 keys");
    user.run(&format!("migrate verify --to {other}"))
        .exits(0)
        .says("193 the same");
    let survey = user.ok("migrate check");
    assert_eq!(survey.matches("MBbloom--").count(), 3, "{survey}");
    assert_eq!(survey.matches("follows").count(), 3, "{survey}");

    single.client().ok("MOVE large 2");
    user.fails(
        &format!("copy -u {other} --to {node} --match large"),
        "database 2",
    );
    user.ok(&format!("copy -u {other}/2 --to {node} --replace"));
}

#[test]
fn the_documented_python_finds_the_same_items() {
    if !has_tool(PYTHON, &["-c", "import redis.cluster"]) {
        return;
    }
    let page = include_str!("../../../../docs/cluster.md");
    let block = |language: &str| {
        let (_, rest) = page.split_once(&format!("```{language}\n")).unwrap();
        rest.split_once("```").unwrap().0
    };
    let cluster = Cluster::start();
    let node = &cluster.shards[0].primary;
    let user = User::of(node);
    user.write("urls.txt", urls(0..2000));
    user.shell(block("sh")).exits(0);

    let example = block("python").replace("6379", &node.port().to_string());
    let more = r#"
found = [seen(f"https://example.com/{n}") for n in range(2100)]
assert all(found[:2000]) and sum(found[2000:]) < 5, found
assert see("from Python é") and not see("from Python é")
PARTS += 1
try:
    seen("anything")
    raise AssertionError("a wrong number of parts got an answer")
except redis.ResponseError:
    pass
"#;
    let python = user.tool(PYTHON).args(["-c", &(example + more)]).output();
    Ran::from(python.unwrap()).exits(0);
    user.pipe("check -k seen", "from Python é\n").exits(0);
}
