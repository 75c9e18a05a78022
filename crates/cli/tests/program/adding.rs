//! `add`, `check` and `info` on one server.

use std::io::{BufRead, BufReader, Write};
use std::process::Child;

use crate::program::{Ran, User, send_signal, urls};
use crate::rig::{Client, Server, Setup, sized, wait_until};

#[test]
fn lines_become_the_items_that_other_clients_see() {
    let server = Server::start();
    let (user, mut client) = (User::of(&server), server.client());
    user.write("items", urls(0..50_000) + "\n café \r\n");
    user.run("add -k seen items --error 1e-6 --ttl 500")
        .exits(0)
        .says("Added 50,001 items");
    assert_eq!(
        client.ints("BF.MEXISTS seen https://example.com/49999 café cafe"),
        [1, 1, 0]
    );
    assert!((400..=500).contains(&client.int("TTL seen")));
    let info = user.info("-k seen");
    assert_eq!(
        (&info["capacity"], &info["error_rate"]),
        (&50_001.into(), &1e-6.into())
    );
    assert!(
        user.ok("info -k seen")
            .contains("████ 100%  50,001 of 50,001")
    );

    user.write("mixed", urls(49_990..50_010));
    assert_eq!(user.ok("check -k seen mixed"), urls(49_990..50_000));
    assert_eq!(
        user.ok("check -k seen mixed --absent"),
        urls(50_000..50_010)
    );
    assert_eq!(
        user.run("check -k seen items --absent --count")
            .exits(1)
            .out,
        "0\n"
    );
    assert_eq!(
        user.ok("add -k seen --new mixed mixed"),
        urls(50_000..50_010)
    );

    // A file on standard input is counted too, and a pipe can't be.
    user.shell("stackbloom add -k redirected < items; cat items | stackbloom add -k piped")
        .exits(0);
    assert_eq!(user.info("-k redirected")["capacity"], 50_001);
    assert_eq!(user.info("-k piped")["capacity"], 1_000_000);
    assert_eq!(
        ["-k redirected", "-k piped"].map(|key| user.absent(key, "items")),
        [0, 0]
    );
}

#[test]
fn mistakes_change_nothing() {
    let server = Setup::ours().args("bf-max-filter-bytes 1mb").start();
    let (user, mut client) = (User::of(&server), server.client());
    user.write("items", "a\n");
    user.write("latin", b"b\n\xe9\n");
    client.ok("SET string x");
    user.ok("add -k window items --window 60000");
    user.ok("add -k split items --parts 3");
    let before = client.digest();
    user.fails("check -k missing items", "there is no filter missing");
    user.fails(
        "add -k missing items --nocreate",
        "there is no filter missing",
    );
    user.fails("add -k missing latin", "line 2 of latin");
    user.fails(
        "add -k missing items --parts 4 --capacity 1e9",
        "not enough memory",
    );
    user.fails(
        "add -k missing items --validatescaleto 1e9",
        "can't make the filter",
    );
    user.fails("add -k string items", "holds a string");
    user.fails("add -k window items --cuckoo", "is a window filter");
    user.fails("add -k window items --window 70000", "shorter window");
    user.fails("add -k split items --parts 4", "not in that many parts");
    assert_eq!(client.digest(), before);

    client.ok("DEL split:0/3");
    user.fails("add -k split items", "the part split:0/3 is missing");
    user.fails("check -k split items", "the part split:0/3 is missing");

    let bare = Setup::bare().start();
    User::of(&bare)
        .pipe("add -k seen", "a\n")
        .exits(2)
        .says("needs this release of the stackbloom");
}

#[test]
fn a_full_filter_names_its_last_line_and_says_to_start_again() {
    let server = Server::start();
    let user = User::of(&server);
    user.write("items", format!("\n\n{}", urls(0..60_000)));
    user.fails(
        "add -k one items --nonscaling --capacity 45000 --error 1e-9",
        "is full",
    )
    .says("line 45003 of items");
    user.fails(
        "add -k layered items --cuckoo --capacity 10 --expansion 1",
        "Maximum expansions",
    )
    .says("Make a new filter")
    .says("Start again");
    for (n, options) in ["--parts 4", "--counting", "--cuckoo"]
        .into_iter()
        .enumerate()
    {
        let add = format!("add -k k{n} items --nonscaling --capacity 45000 {options}");
        let ran = user.fails(&add, "Make a new filter").says("Start again");
        assert!(!ran.err.contains("--from-line"), "{}", ran.err);
        let (_, rest) = ran.err.split_once("Stopped at line ").unwrap();
        let line: usize = rest.split(' ').next().unwrap().parse().unwrap();
        assert!((45_000..60_000).contains(&line), "{options}: {line}");
        user.write("taken", urls(0..line - 3));
        assert_eq!(user.absent(&format!("-k k{n}"), "taken"), 0, "{options}");
    }
}

#[test]
fn a_load_goes_on_from_where_it_stopped() {
    let server = Setup::ours().option("maxmemory 6mb").start();
    let (user, mut client) = (User::of(&server), server.client());
    user.write("items", urls(0..30_000));
    let first = user.fails(
        "add -k seen items --new --error 1e-9 --capacity 20000 --expansion 1000",
        "memory",
    );
    client.ok("CONFIG SET maxmemory 0");
    let second = user.ok(&format!(
        "add -k seen items --new --from-line {}",
        first.next_line()
    ));
    assert!(first.out + &second == urls(0..30_000));
}

/// Starts an add, and has the server drop its connection while a write is waiting on it.
fn lose_a_write(user: &User, client: &mut Client, options: &str) -> Ran {
    client.ok("FLUSHALL");
    let mut child = user
        .command(&format!("add -k seen {options}"))
        .spawn()
        .unwrap();
    let feed =
        |child: &mut Child, text: &[u8]| child.stdin.as_ref().unwrap().write_all(text).unwrap();
    feed(&mut child, b"first\n");
    wait_until("the line is in", || {
        ["BF", "CF"]
            .iter()
            .any(|family| client.show(format!("{family}.EXISTS seen first")) == "1")
    });
    client.ok("CLIENT PAUSE 100000 WRITE");
    feed(&mut child, b"second\n");
    wait_until("the write waits", || {
        client.info::<u32>("blocked_clients") == 1
    });
    client.ok("CLIENT KILL TYPE normal");
    client.ok("CLIENT UNPAUSE");
    Ran::wait_for(child)
}

#[test]
fn after_a_lost_connection_only_what_is_safe_is_repeated() {
    let server = Server::start();
    let (user, mut client) = (User::of(&server), server.client());
    lose_a_write(&user, &mut client, "").exits(0);
    assert_eq!(client.ints("BF.MEXISTS seen first second"), [1, 1]);
    for options in ["--counting", "--cuckoo", "--new"] {
        let ran = lose_a_write(&user, &mut client, options).exits(2);
        let ran = ran.says("If a server has restarted").says("start again");
        assert_eq!(ran.says("lost the connection").next_line(), 2);
        assert_eq!(user.info("-k seen")["items"], 1);
    }
}

#[test]
fn a_stream_outlives_an_idle_connection_but_not_its_filter_or_ctrl_c() {
    let server = Server::start();
    let (user, mut client) = (User::of(&server), server.client());
    for is_deleted in [true, false] {
        let mut child = user.command("add -k seen --new").spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        stdin.write_all(b"first\n").unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), "first");
        if is_deleted {
            client.ok("DEL seen");
            stdin.write_all(b"second\n").unwrap();
            let ran = Ran::wait_for(child)
                .exits(2)
                .says("deleted")
                .says("Start again");
            assert!(!ran.err.contains("--from-line"), "{}", ran.err);
            for target in ["-k seen", "-f made"] {
                user.pipe(&format!("add {target} --from-line 2"), "first\nsecond\n")
                    .exits(2)
                    .says("start again");
            }
            assert!(user.files().is_empty());
            assert_eq!(client.int("DBSIZE"), 0);
        } else {
            client.ok("CLIENT KILL TYPE normal");
            std::thread::sleep(std::time::Duration::from_millis(1100));
            stdin.write_all(b"second\n").unwrap();
            assert_eq!(lines.next().unwrap().unwrap(), "second");
            send_signal("INT", child.id());
            assert_eq!(
                Ran::wait_for(child)
                    .exits(2)
                    .says("interrupted")
                    .next_line(),
                3
            );
        }
    }
}

#[test]
fn an_add_ends_only_once_the_replicas_have_it() {
    let primary = Server::start();
    let replica = Setup::ours().start_replica_of(&primary);
    let user = User::of(&primary);
    user.write("items", urls(0..100));
    user.ok("add -k seen items");
    assert_eq!(
        User::of(&replica).pipe("check -k seen", urls(0..100)).out,
        urls(0..100)
    );
    User::of(&replica)
        .pipe("add -k seen", "a\n")
        .exits(2)
        .says("Give the primary's URL");
    send_signal("STOP", replica.pid());
    let ran = user.pipe("add -k seen --new --timeout 1", "late\n");
    send_signal("CONT", replica.pid());
    assert_eq!(ran.exits(2).says("has not confirmed").next_line(), 1);
}

#[test]
fn a_restart_that_may_have_lost_lines_is_an_error() {
    let mut server = Server::start();
    let user = User::of(&server);
    user.pipe("add -k seen", "saved\n").exits(0);
    server.client().ok("SAVE");
    let mut child = user.command("add -k seen --new").spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    stdin.write_all(b"lost\n").unwrap();
    assert_eq!(lines.next().unwrap().unwrap(), "lost");
    server.restart();
    std::thread::sleep(std::time::Duration::from_millis(1100));
    stdin.write_all(b"later\n").unwrap();
    let ran = Ran::wait_for(child).exits(2).says("has restarted");
    assert!(!ran.err.contains("--from-line"));
}

#[test]
fn a_server_that_stays_away_may_come_back_without_the_lines() {
    let server = Server::start();
    let user = User::of(&server);
    let mut child = user.command("add -k seen --timeout 1").spawn().unwrap();
    let (mut stdin, mut client) = (child.stdin.take().unwrap(), server.client());
    stdin.write_all(b"first\n").unwrap();
    wait_until("the line is in", || client.int("BF.EXISTS seen first") == 1);
    send_signal("STOP", server.pid());
    stdin.write_all(b"second\n").unwrap();
    let ran = Ran::wait_for(child);
    send_signal("CONT", server.pid());
    ran.exits(2)
        .says("If a server has restarted")
        .says("start again");
}

/// The most memory that a running process has had.
pub fn peak_bytes(child: &Child) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(1024 * line.trim_end_matches("kB").trim().parse::<u64>().ok()?)
}

#[test]
fn memory_does_not_grow_with_the_input() {
    let server = Server::start();
    let user = User::of(&server);
    let mut child = user.command("add -k seen").spawn().unwrap();
    let piece = format!("{}\n", "x".repeat(199)).repeat(5000);
    for _ in 0..sized(300, 20_000) {
        child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(piece.as_bytes())
            .unwrap();
    }
    assert!(peak_bytes(&child).unwrap() < 100_000_000);
    Ran::wait_for(child).exits(0);
}

#[test]
fn missing_parts_are_made_only_while_the_others_are_empty() {
    let server = Server::start();
    let (user, mut client) = (User::of(&server), server.client());
    user.write("items", urls(0..1000));
    user.ok("add -k seen items --parts 4");
    client.ok("DEL seen:0/4 seen:3/4");
    user.fails(
        "add -k seen items --parts 4",
        "the part seen:0/4 is missing",
    );
    user.fails("check -k seen items", "lost the first and the last");
    assert_eq!(client.int("DBSIZE"), 2);

    for part in [0, 1] {
        client.ok("FLUSHALL");
        client.ok(format!("BF.RESERVE seen:{part}/4 0.01 1000"));
        user.ok("add -k seen items --parts 4");
        assert_eq!(user.absent("-k seen", "items"), 0);
    }

    client.ok("FLUSHALL");
    let adds = [(); 4].map(|()| {
        user.command("add -k seen items --parts 512")
            .spawn()
            .unwrap()
    });
    for ran in adds.map(Ran::wait_for) {
        ran.exits(0);
    }
    assert_eq!(user.absent("-k seen", "items"), 0);
}
