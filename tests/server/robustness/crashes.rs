//! `kill -9` under writes, with `appendfsync always`.

use std::net::{Ipv4Addr, TcpListener};
use std::thread;

use fastrand::Rng;
use redis::ConnectionLike;

use crate::rig::{Client, Server, Setup, sized, wait_until};
use crate::support::ledger::{Ledger, Progress};

#[derive(Clone, Copy, PartialEq)]
enum Moment {
    Anywhere,
    InRewrite,
    InSave,
    AfterRewrite,
}

const MOMENTS: [Moment; 4] = [
    Moment::Anywhere,
    Moment::InRewrite,
    Moment::InSave,
    Moment::AfterRewrite,
];

/// Starts a fork that lasts for about a tenth of a second.
fn start_fork(client: &mut Client, command: &str) {
    let microseconds = 100_000 / client.int("DBSIZE");
    client.ok(("CONFIG SET rdb-key-save-delay", microseconds));
    client.ok(command);
}

/// Kills the server under writes. Tells whether it had a fork that it had not seen end.
fn crash(server: &mut Server, ledger: &mut Ledger, moment: Moment, rng: &mut Rng) -> bool {
    let (mut writer, mut admin) = (server.client(), server.client());
    let (progress, logged) = (Progress::default(), server.log().len());
    thread::scope(|scope| {
        scope.spawn(|| while ledger.write(&progress, |_, cmd| writer.req_command(cmd).ok()) {});
        /// Ends the writer also if a wait fails.
        struct Kill<'a>(&'a mut Server);
        impl Drop for Kill<'_> {
            fn drop(&mut self) {
                self.0.kill();
            }
        }
        let _kill = Kill(server);

        progress.wait_for(rng.usize(20..80));
        match moment {
            Moment::Anywhere => {}
            Moment::InRewrite => start_fork(&mut admin, "BGREWRITEAOF"),
            Moment::InSave => start_fork(&mut admin, "BGSAVE"),
            Moment::AfterRewrite => admin.rewrite_aof(),
        }
        progress.wait_for(rng.usize(..10));
    });
    // A fork shares the port for its first moments.
    wait_until("the port is free", || {
        TcpListener::bind((Ipv4Addr::LOCALHOST, server.port())).is_ok()
    });
    let log = server.log().split_off(logged);
    log.contains("started by pid") && !log.contains("terminated with success")
}

#[test]
fn no_acknowledged_item_is_lost() {
    let setup = Setup::ours()
        .option("appendonly yes")
        .option("appendfsync always");
    let mut server = setup.start();
    let (mut ledger, mut rng) = (Ledger::new(&["a"]), Rng::with_seed(1));
    let (mut interrupted, mut found, mut round) = (Vec::new(), 0, 0);
    let count = |all: &[Moment], moment| all.iter().filter(|&&it| it == moment).count();
    let forks = |all: &[Moment]| [Moment::InRewrite, Moment::InSave].map(|it| count(all, it));
    // On a busy machine a fork can end before the kill.
    while round < sized(8, 100) || forks(&interrupted).contains(&0) {
        assert!(round < 200, "no kill came during a fork");
        let moment = MOMENTS[round % MOMENTS.len()];
        let preamble = ["no", "yes"][round / MOMENTS.len() % 2];
        server
            .client()
            .ok(("CONFIG SET aof-use-rdb-preamble", preamble));
        if crash(&mut server, &mut ledger, moment, &mut rng) {
            interrupted.push(moment);
        }
        server.restart();
        let mut client = server.client();
        found = ledger.verify(|_, cmd| client.ints(cmd));
        round += 1;
    }
    // A server only logs a command of its AOF that fails.
    assert!(!server.log().contains("CRITICAL"));
    let [rewrites, saves] = forks(&interrupted);
    println!("{round} kills, {rewrites} in a rewrite and {saves} in a save; {found} items found");
}
