//! Filters in files, which must be those that a server has.

use std::io::{BufRead, BufReader, Write};

use crate::program::{Ran, User, send_signal, urls};
use crate::rig::Server;

#[test]
fn a_file_and_a_server_hold_the_same_filter_and_give_the_same_answers() {
    let server = Server::start();
    let (user, mut client) = (User::of(&server), server.client());
    user.write("items", urls(0..6000) + &urls(0..100));
    user.write("probes", urls(3000..30_000));
    let kinds = [
        "",
        "--capacity 100",
        "--nonscaling --error 0.1% --seed s",
        "--counting",
        "--format redisbloom --capacity 1000 --expansion 4",
        "--cuckoo --capacity 1000 --error 0.02 --bucketsize 2 --maxiterations 50 --seed s",
        "--cuckoo --format redisbloom",
        "--parts 5",
    ];
    for (n, options) in kinds.into_iter().enumerate() {
        let (key, file) = (format!("-k k{n}"), format!("-f f{n}"));
        let both =
            |command: &str| [&key, &file].map(|target| user.ok(&format!("{command} {target}")));
        let [online, offline] = both(&format!("add items --new {options}"));
        assert!(
            online == offline && online.lines().count() > 5800,
            "{options}"
        );
        let [online, offline] = both("check probes");
        assert!(
            online == offline && online.lines().count() > 3000,
            "{options}"
        );
        let [online, offline] = both("info");
        assert_eq!(
            online.split_once(' ').unwrap().1,
            offline.split_once(' ').unwrap().1
        );

        user.ok(&format!("import -k imported --replace {file}"));
        let part = if options.contains("--parts") {
            ":4/5"
        } else {
            ""
        };
        let digests =
            [format!("k{n}{part}"), format!("imported{part}")].map(|key| client.digest_of(&key));
        assert_eq!(digests[0], digests[1], "{options}");
    }
}

#[test]
fn a_window_in_a_file_forgets() {
    let user = User::offline();
    user.write("items", urls(0..100));
    user.ok("add -f long items --window 600000");
    user.ok("add -f short items --window 40");
    std::thread::sleep(std::time::Duration::from_millis(60));
    assert_eq!(
        ["-f long", "-f short"].map(|file| user.absent(file, "items")),
        [0, 100]
    );
}

#[test]
fn a_file_takes_all_of_the_input_or_none() {
    let user = User::offline();
    user.write("few", urls(0..10));
    user.write("many", urls(0..5000));
    user.ok("add -f made few --nonscaling --error 1e-9");
    let before = user.read("made");
    user.fails("add -f made many", "full")
        .says("line 1001 of many. made is unchanged");
    user.fails("add -f made few --counting", "is a plain filter");
    user.fails("add -f few few", "not a filter file");
    user.fails("add -f other few --nocreate", "there is no filter other");
    user.fails("check -f other few", "can't read other");

    let mut child = user.command("add -f made --new").spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(b"another\n").unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "another");
    user.fails("add -f made few", "another run is adding");
    send_signal("INT", child.id());
    Ran::wait_for(child).exits(2).says("interrupted");
    assert!(user.read("made") == before);
    assert_eq!(user.files(), ["few", "made", "many"]);
}

#[test]
fn help_has_examples_and_shells_get_completions() {
    let user = User::offline();
    for command in [
        "",
        "add",
        "check",
        "info",
        "export",
        "import",
        "copy",
        "health",
        "migrate check",
    ] {
        assert!(
            user.ok(&format!("{command} --help")).contains("Example"),
            "{command}"
        );
    }
    let script = "source <(stackbloom completions bash) && complete -p stackbloom";
    assert!(user.shell(script).exits(0).out.contains("_stackbloom"));
    user.fails("add", "--key");
    user.fails("add -f made --error 5", "between 0 and 1");
}
