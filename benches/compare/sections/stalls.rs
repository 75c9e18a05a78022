//! What another client waits while a filter of 1 GB is made, grown by, or removed.

use std::thread;
use std::time::{Duration, Instant};

use crate::bench::Bench;
use crate::client::nanoseconds_since;
use crate::items::Shape;
use crate::node::Node;
use crate::report::Unit;
use crate::request::Call;

/// Watching goes on this long after the command, since freeing goes on in the background.
const AFTERMATH: Duration = Duration::from_millis(200);

pub fn run(bench: &mut Bench) {
    // 11 bits for each item.
    let capacity = bench.scaled(750_000_000);
    let reserve = format!("BF.RESERVE f 0.01 {capacity}");
    let add = Call::new("BF.MADD f", 1000);

    bench.compare(
        "nothing (the machine's noise)",
        Unit::Milliseconds,
        |_, node| longest_wait(node, |_| ()),
    );
    bench.compare("reserve 1 GB", Unit::Milliseconds, |_, node| {
        node.ok("FLUSHALL");
        longest_wait(node, |node| node.ok(&reserve))
    });
    bench.compare("grow by 1 GB", Unit::Milliseconds, |_, node| {
        let first = 25_000;
        node.ok("FLUSHALL");
        node.ok(format!(
            "BF.RESERVE f 0.01 {first} EXPANSION {}",
            (capacity / first).clamp(1, 32_768)
        ));
        node.feed(&add, Shape::STANDARD, 0..first);
        let layers = |node: &mut Node| node.field("BF.INFO f", "Number of filters");
        assert_eq!(layers(node), 1, "the filter grew too soon");
        longest_wait(node, |node| {
            let mut item = 0;
            while layers(node) == 1 {
                node.ok(format!("BF.ADD f {item}"));
                item += 1;
            }
        })
    });
    let items = bench.scaled(1_000_000);
    bench.compare(
        "the first million items of 120 MB",
        Unit::Milliseconds,
        |_, node| {
            node.ok("FLUSHALL");
            node.ok(format!("BF.RESERVE f 0.001 {}", 60 * items));
            let batch = |first| {
                Call::new("BF.MADD f", 100)
                    .request(Shape::STANDARD, &Vec::from_iter(first..first + 100))
            };
            // Each batch waits for its reply, so that the other client waits for one at most.
            longest_wait(node, |node| {
                (0..items)
                    .step_by(100)
                    .for_each(|first| _ = node.time(&batch(first)))
            })
        },
    );
    bench.compare("UNLINK 1 GB", Unit::Milliseconds, |_, node| {
        node.ok("FLUSHALL");
        node.ok(&reserve);
        // Four items for each page of 4 KB touch 98% of the pages, or more.
        node.feed(&add, Shape::STANDARD, 0..capacity / 750);
        longest_wait(node, |node| node.ok("UNLINK f"))
    });
}

fn longest_wait(node: &mut Node, action: impl FnOnce(&mut Node) + Send) -> f64 {
    let mut other = node.server.client();
    let mut ping = || {
        let start = Instant::now();
        other.ok("PING");
        nanoseconds_since(start)
    };
    ping();
    thread::scope(|scope| {
        let actor = scope.spawn(|| {
            action(node);
            thread::sleep(AFTERMATH);
        });
        let mut longest = ping();
        while !actor.is_finished() {
            longest = longest.max(ping());
        }
        longest
    })
}
