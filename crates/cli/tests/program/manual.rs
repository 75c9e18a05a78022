//! The examples of docs/tool.md print what the page shows.

use crate::program::User;
use crate::rig::Server;

/// The text without the time of each summary.
fn timeless(text: &str) -> String {
    let line = |line: &str| match line.split_once(" items in ") {
        Some((start, rest)) => format!("{start} items{}\n", rest.split_once(" s").unwrap().1),
        None => format!("{line}\n"),
    };
    text.lines().map(line).collect()
}

#[test]
fn the_examples_print_what_the_page_shows() {
    let server = Server::start();
    let user = User::of(&server);
    let blocks = include_str!("../../../../docs/tool.md").split("```console\n$ ");
    let blocks = blocks.skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let examples = Vec::from_iter(blocks.flat_map(|block| block.split("\n$ ")));
    assert!(examples.len() >= 7);
    for example in examples {
        let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
        let printed = user.shell(&format!("{command} 2>&1")).exits(0).out;
        assert_eq!(timeless(&printed), timeless(shown), "{command}");
    }
}
