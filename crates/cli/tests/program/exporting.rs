//! `export` and `import`.

use std::io::Write;
use std::process::Child;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, thread};

use crate::adding::peak_bytes;
use crate::program::{Ran, User, send_signal, url_of, urls};
use crate::rig::{Client, Server, Setup, items, sized, wait_until};

/// A filter of each kind and state that the server's module has. `ours` adds those of this module.
pub fn make_filters(client: &mut Client, ours: bool) -> Vec<&'static str> {
    let format = if ours { "FORMAT redisbloom" } else { "" };
    let mut filters = vec![
        ("rb", format!("BF.RESERVE rb 0.01 100 {format}"), 1000),
        (
            "rb-empty",
            format!("BF.RESERVE rb-empty 0.01 100 {format}"),
            0,
        ),
        (
            "rb-large",
            format!("BF.RESERVE rb-large 0.01 15000000 {format}"),
            1000,
        ),
        ("cf-rb", format!("CF.RESERVE cf-rb 256 {format}"), 1000),
        (
            "cf-rb-empty",
            format!("CF.RESERVE cf-rb-empty 256 BUCKETSIZE 3 {format}"),
            0,
        ),
        (
            "cf-rb-large",
            format!("CF.RESERVE cf-rb-large 2000000 {format}"),
            1000,
        ),
    ];
    let native = [
        ("empty", "BF.RESERVE empty 0.01 100", 0),
        ("list", "BF.RESERVE list 0.01 1000 SEED s", 5),
        ("grown", "BF.RESERVE grown 0.01 100", 1000),
        ("large", "BF.RESERVE large 0.01 3000000", 1000),
        ("counting", "BF.RESERVE counting 0.01 2000 COUNTING", 1000),
        ("window", "BF.RESERVE window 0.01 2000 WINDOW 6000000", 1000),
        ("cf", "CF.RESERVE cf 256", 1000),
        ("cf-large", "CF.RESERVE cf-large 2000000", 1000),
    ];
    filters
        .extend((native.into_iter().filter(|_| ours)).map(|(key, line, n)| (key, line.into(), n)));
    for (key, reserve, count) in &filters {
        client.ok(reserve);
        if *count > 0 {
            client.ok((
                format!("{}.INSERT {key} ITEMS", &reserve[..2]),
                items("item", 0..*count),
            ));
        }
    }
    filters.into_iter().map(|(key, ..)| key).collect()
}

#[test]
fn every_filter_comes_back_from_its_file() {
    let (source, target) = (Server::start(), Server::start());
    let user = User::of(&source);
    for key in make_filters(&mut source.client(), true) {
        user.ok(&format!("export -k {key} -f {key}"));
        user.ok(&format!("import -k {key} -f {key} -u {}", url_of(&target)));
        assert_eq!(
            user.info(&format!("-f {key}"))["items"],
            user.info(&format!("-k {key}"))["items"]
        );
    }
    // This covers the keys' names, and that none has a time to live.
    assert_eq!(source.client().digest(), target.client().digest());
}

#[test]
fn files_go_from_and_to_redisbloom() {
    let Some(peer) = Setup::peer() else { return };
    let (peer, ours) = (peer.start(), Server::start());
    let (user, peer_url) = (User::of(&ours), url_of(&peer));
    let mut client = peer.client();
    for key in make_filters(&mut client, false) {
        user.ok(&format!(
            "export -k {key} -f theirs --replace -u {peer_url}"
        ));
        user.ok(&format!("import -k {key} -f theirs"));
        user.ok(&format!("export -k {key} -f ours --replace"));
        user.ok(&format!("import -k back --replace -f ours -u {peer_url}"));
        assert!(
            client.bytes(("DUMP", key)) == client.bytes("DUMP back"),
            "{key}"
        );
    }
    user.pipe("add -f native", "a\n").exits(0);
    user.fails(
        &format!("import -k native -f native -u {peer_url}"),
        "redisbloom format",
    );
    user.fails(&format!("add -k native -u {peer_url}"), "stackbloom module");
    assert_eq!(client.show("KEYS native*"), "[]");
}

#[test]
fn nothing_is_overwritten_unasked() {
    let server = Server::start();
    let (user, mut client) = (User::of(&server), server.client());
    user.pipe("add -k whole", "a\n").exits(0);
    user.pipe("add -k split --parts 2", "b\n").exits(0);
    user.write("file", "precious");
    user.fails("export -k split -f file", "--replace");
    assert_eq!(user.read("file"), b"precious");
    user.ok("export -k split -f file --replace");
    let before = client.digest();
    user.fails("import -k whole -f file", "--replace");
    user.fails("import -k split -f file", "--replace");
    assert_eq!(client.digest(), before);
    user.ok("import -k whole -f file --replace");
    assert_eq!(user.pipe("check -k whole", "a\nb\n").out, "b\n");
    assert_eq!(client.int("EXISTS whole"), 0);
}

#[test]
fn a_damaged_file_a_full_disk_and_ctrl_c_leave_nothing_half_written() {
    let server = Server::start();
    let (user, mut client) = (User::of(&server), server.client());
    user.pipe("add -k seen --capacity 4e6 --parts 2", urls(0..1000))
        .exits(0);
    user.ok("export -k seen -f good");
    let (good, before) = (user.read("good"), client.digest());
    let mut flipped = good.clone();
    flipped[good.len() * 3 / 4] ^= 1;
    let faults = [
        (flipped, "damaged"),
        (good[..good.len() - 1].into(), "cut short"),
        (good[..good.len() / 2].into(), "cut short"),
        (b"a list\n".into(), "not a filter file"),
    ];
    for (bytes, words) in faults {
        user.write("bad", bytes);
        for command in ["import -k new", "import -k seen --replace", "check", "info"] {
            user.fails(&format!("{command} -f bad"), words);
        }
    }
    assert_eq!(client.digest(), before);

    for command in [
        "export -k seen -f new",
        "export -k seen -f good --replace",
        "add -f good",
    ] {
        let ran = user.shell(&format!("ulimit -f 1000; stackbloom {command}"));
        ran.exits(2).says("was not written");
    }

    let mut import = user.command("import -k new -f /dev/stdin").spawn().unwrap();
    let (start, rest) = good.split_at(good.len() / 3);
    import.stdin.as_mut().unwrap().write_all(start).unwrap();
    wait_until("the load has begun", || client.int("DBSIZE") == 3);
    assert_eq!(client.int("EXISTS new new:0/2"), 0);
    send_signal("INT", import.id());
    _ = import.stdin.as_mut().unwrap().write_all(rest);
    Ran::wait_for(import).exits(2).says("interrupted");
    assert_eq!(client.digest(), before);

    client.ok("BF.INSERT huge CAPACITY 1000000000 ITEMS a");
    let export = user.command("export -k huge -f new").spawn().unwrap();
    wait_until("the export has begun", || user.files().len() == 3);
    send_signal("INT", export.id());
    Ran::wait_for(export).exits(2).says("interrupted");
    assert_eq!(user.files(), ["bad", "good"]);
    assert!(user.read("good") == good);
}

/// Runs `action` while another client adds new items to the key.
fn under_writes<T>(server: &Server, insert: &str, action: impl FnOnce() -> T) -> T {
    let (is_done, mut client) = (AtomicBool::new(false), server.client());
    thread::scope(|scope| {
        scope.spawn(|| {
            for round in (0..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                client.ok((insert, items(&format!("later:{round}"), 0..100)));
            }
        });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(action));
        is_done.store(true, Ordering::Relaxed);
        outcome.unwrap()
    })
}

/// Waits for the program, and checks that it succeeded in little memory.
fn succeeds_in_bounded_memory(mut child: Child) {
    let mut peak = 0;
    while child.try_wait().unwrap().is_none() {
        peak = peak.max(peak_bytes(&child).unwrap_or(0));
        thread::sleep(std::time::Duration::from_millis(5));
    }
    Ran::wait_for(child).exits(0);
    println!("peak: {peak} bytes");
    assert!((1..100_000_000).contains(&peak), "{peak}");
}

/// The long form moves 2 GB. `STACKBLOOM_TARGET_URL` names another server than one like the source.
#[test]
fn a_large_filter_moves_under_writes_in_bounded_memory() {
    let (source, target) = (Server::start(), Server::start());
    let target_url = env::var("STACKBLOOM_TARGET_URL").unwrap_or(url_of(&target));
    let user = User::of(&source);
    user.write("items", urls(0..sized(100_000, 5_000_000)));
    user.ok(&format!(
        "add -k seen items --capacity {}",
        sized(1e8, 1.5e9)
    ));
    under_writes(&source, "BF.MADD seen", || {
        succeeds_in_bounded_memory(user.command("export -k seen -f file").spawn().unwrap());
    });
    assert!(user.path("file").metadata().unwrap().len() > sized(130_000_000, 2_000_000_000));
    let moved = format!("-k moved -u {target_url}");
    succeeds_in_bounded_memory(
        user.command(&format!("import -f file {moved}"))
            .spawn()
            .unwrap(),
    );
    assert_eq!(user.absent(&moved, "items"), 0);
}

#[test]
fn a_dump_under_writes_keeps_every_item_or_says_what_to_do() {
    for setup in [
        Some(Setup::ours().args("bf-format redisbloom")),
        Setup::peer(),
    ] {
        let Some(server) = setup.map(|setup| setup.start()) else {
            continue;
        };
        let (user, mut client) = (User::of(&server), server.client());
        user.write("items", items("item", 0..1000).join("\n"));
        client.ok("BF.RESERVE growing 0.01 100 EXPANSION 1");
        client.ok(("BF.MADD growing", items("item", 0..1000)));
        under_writes(&server, "BF.MADD growing", || {
            user.ok("export -k growing -f file")
        });
        assert_eq!(user.absent("-f file", "items"), 0);

        client.ok("CF.INSERT busy CAPACITY 60000000 ITEMS a");
        under_writes(&server, "CF.INSERT busy ITEMS", || {
            user.fails("export -k busy -f busy", "COPY")
        });
        assert_eq!(user.files(), ["file", "items"]);
    }
}
