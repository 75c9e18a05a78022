//! A large filter gets huge pages once it is busy, and not before.

use std::fs;

use crate::rig::{Server, Setup, skip, wait_until};
use crate::support::filters::{add, assert_holds, found};
use crate::support::kinds::{COUNTING, CUCKOO, PLAIN, REDISBLOOM};

fn system_collapses_pages() -> bool {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let release = read("/proc/sys/kernel/osrelease");
    let numbers = release
        .split('.')
        .map_while(|number| number.parse::<u32>().ok());
    numbers.ge([6, 1]) && read("/sys/kernel/mm/transparent_hugepage/enabled").contains("[madvise]")
}

fn has_huge_pages(server: &Server) -> bool {
    let memory = fs::read_to_string(format!("/proc/{}/smaps_rollup", server.pid())).unwrap();
    let (_, figure) = memory.split_once("AnonHugePages:").unwrap();
    !figure.trim_start().starts_with("0 ")
}

#[test]
fn a_busy_filter_gets_huge_pages_and_a_nearly_empty_one_does_not() {
    if !system_collapses_pages() {
        return skip("it needs Linux 6.1, with transparent huge pages on madvise");
    }
    for kind in [PLAIN, COUNTING, REDISBLOOM, CUCKOO] {
        let mut server = Server::start();
        let mut client = server.client();
        kind.create(&mut client, 8_000_000, 100);
        found(&mut client, kind.key, "absent", 0..200_000);
        client.ok(("COPY", (kind.key, "copy")));
        assert!(!has_huge_pages(&server), "{kind:?}");

        add(&mut client, kind.key, 100..70_000);
        wait_until("a page is huge", || {
            assert_holds(&mut client, kind.key, 0..70_000);
            has_huge_pages(&server)
        });

        // RedisBloom's arrays are read by the server.
        if kind != REDISBLOOM {
            client.ok("SAVE");
            server.restart();
            assert!(has_huge_pages(&server), "{kind:?} after loading");
            assert_holds(&mut server.client(), kind.key, 0..70_000);
        }
    }
}

#[test]
fn a_setting_turns_huge_pages_off() {
    if !system_collapses_pages() {
        return skip("it needs Linux 6.1, with transparent huge pages on madvise");
    }
    let server = Setup::ours().args("bf-huge-pages no").start();
    let mut client = server.client();
    PLAIN.create(&mut client, 8_000_000, 70_000);
    (0..5).for_each(|_| assert_holds(&mut client, PLAIN.key, 0..70_000));
    client.ok(("COPY", (PLAIN.key, "copy")));
    assert!(!has_huge_pages(&server));
}
