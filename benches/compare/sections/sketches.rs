//! The `CMS.*`, `TOPK.*` and `TDIGEST.*` commands.

use std::ops::Range;

use fastrand::Rng;

use crate::bench::{Bench, Lane};
use crate::items::Shape;
use crate::report::Unit;
use crate::request::Request;

/// Makes the arguments for one item of a batch.
type Entry<'a> = &'a dyn Fn(&mut Rng) -> Vec<Vec<u8>>;

fn item(id: u64) -> Vec<u8> {
    let mut item = Vec::new();
    Shape::STANDARD.write(id, &mut item);
    item
}

/// An item whose chance falls about as one over its rank, among a million.
fn skewed(random: &mut Rng) -> Vec<u8> {
    item(random.u64(..1 << 20) >> random.u32(..20))
}

fn request(random: &mut Rng, command: &str, batch: usize, items: usize, entry: Entry) -> Request {
    let mut request = Request::default();
    for _ in 0..items / batch {
        let entries: Vec<_> = (0..batch).flat_map(|_| entry(random)).collect();
        let words = command.split(' ').map(str::as_bytes);
        request.push(&Vec::from_iter(
            words.chain(entries.iter().map(Vec::as_slice)),
        ));
    }
    request
}

/// Times `command` with each of `batches` entries. Both modules get the same new items each round.
fn rows(bench: &mut Bench, subject: &str, command: &str, batches: &[usize], entry: Entry) {
    for &batch in batches {
        let name = command.split(' ').next().unwrap();
        let items = bench.scaled(if batch == 1 { 20_000 } else { 100_000 }) as usize;
        let (name, seed) = (
            format!("{subject}: {name} ×{batch}"),
            bench.random.u64(..1 << 60),
        );
        let mut current = None;
        bench.alternate([(&name, Unit::PerItem)], |lane, node, round| {
            current.take_if(|(made_for, _)| *made_for != round);
            let (_, request) = current.get_or_insert_with(|| {
                let mut random = Rng::with_seed(seed + round as u64);
                (round, request(&mut random, command, batch, items, entry))
            });
            (lane != Lane::Floor).then(|| [node.time(request) / items as f64])
        });
    }
}

/// Times copies of one command on the data that the servers have.
fn whole(bench: &mut Bench, name: &str, command: &str, count: u64) {
    let request = Request::numbered(command, count);
    bench.compare(name, Unit::PerCommand, |_, node| {
        node.time(&request) / count as f64
    });
}

/// Empties both servers, and gives them a sketch and `items` entries for it.
fn start(bench: &mut Bench, create: &str, command: &str, items: u64, entry: Entry) {
    let items = bench.scaled(items) as usize;
    for lane in [Lane::Peer, Lane::Ours] {
        bench.node(lane).ok("FLUSHALL");
        bench.node(lane).ok(create);
    }
    for Range { start, end } in (0..items)
        .step_by(100_000)
        .map(|at| at..items.min(at + 100_000))
    {
        let request = request(&mut bench.random, command, 100, end - start, entry);
        bench.peer.time(&request);
        bench.ours.time(&request);
    }
}

fn count_min(bench: &mut Bench) {
    let any: Entry = &|random| vec![item(random.u64(..1 << 30))];
    let once: Entry = &|random| vec![item(random.u64(..1 << 30)), b"1".into()];
    for (subject, width, items) in [
        ("100 MB", bench.scaled(5_000_000), 3_000_000),
        ("40 KB", 2000, 10_000),
    ] {
        start(
            bench,
            &format!("CMS.INITBYDIM s {width} 5"),
            "CMS.INCRBY s",
            items,
            once,
        );
        rows(bench, subject, "CMS.INCRBY s", &[1, 100], once);
        rows(bench, subject, "CMS.QUERY s", &[1, 100], any);
    }
    whole(bench, "CMS.INFO", "CMS.INFO s", 20_000);
    for lane in [Lane::Peer, Lane::Ours] {
        bench.node(lane).ok("CMS.INITBYDIM sum 2000 5");
    }
    whole(
        bench,
        "40 KB: CMS.MERGE of 2",
        "CMS.MERGE sum 2 s s WEIGHTS 1 2",
        200,
    );
}

fn top_k(bench: &mut Bench) {
    let one: Entry = &|random| vec![skewed(random)];
    let few: Entry = &|random| vec![skewed(random), random.u8(1..10).to_string().into()];
    for (subject, shape) in [("k = 1000", "1000 8000 7 0.9"), ("k = 10", "10")] {
        start(
            bench,
            &format!("TOPK.RESERVE s {shape}"),
            "TOPK.ADD s",
            300_000,
            one,
        );
        rows(bench, subject, "TOPK.ADD s", &[1, 100], one);
        rows(bench, subject, "TOPK.INCRBY s", &[100], few);
        rows(bench, subject, "TOPK.QUERY s", &[1, 100], one);
        rows(bench, subject, "TOPK.COUNT s", &[100], one);
        whole(
            bench,
            &format!("{subject}: TOPK.LIST"),
            "TOPK.LIST s WITHCOUNT",
            300,
        );
    }
    whole(bench, "TOPK.INFO", "TOPK.INFO s", 20_000);
    whole(
        bench,
        "k = 10: TOPK.INCRBY by 100,000",
        "TOPK.INCRBY s new{n} 100000",
        4,
    );
}

fn t_digest(bench: &mut Bench) {
    let value: Entry = &|random| vec![format!("{:.3}", 1.0 / (random.f64() + 1e-3)).into()];
    let equal: Entry = &|_| vec![b"5".into()];
    let fraction: Entry = &|random| vec![format!("{:.3}", random.f64()).into()];
    let rank: Entry = &|random| vec![random.u32(..100_000).to_string().into()];
    start(bench, "TDIGEST.CREATE s", "TDIGEST.ADD s", 2000, equal);
    rows(bench, "equal values", "TDIGEST.ADD s", &[100], equal);
    start(bench, "TDIGEST.CREATE s", "TDIGEST.ADD s", 100_000, value);
    for (command, batches, entry) in [
        ("TDIGEST.ADD s", &[1, 100][..], value),
        ("TDIGEST.QUANTILE s", &[1, 100], fraction),
        ("TDIGEST.CDF s", &[100], value),
        ("TDIGEST.RANK s", &[100], value),
        ("TDIGEST.REVRANK s", &[100], value),
        ("TDIGEST.BYRANK s", &[100], rank),
        ("TDIGEST.BYREVRANK s", &[100], rank),
    ] {
        rows(bench, "compression 100", command, batches, entry);
    }
    for command in [
        "TDIGEST.TRIMMED_MEAN s 0.1 0.9",
        "TDIGEST.MIN s",
        "TDIGEST.MAX s",
        "TDIGEST.INFO s",
        "TDIGEST.MERGE sum 2 s s OVERRIDE",
        "TDIGEST.RESET sum",
    ] {
        whole(bench, command.split(' ').next().unwrap(), command, 10_000);
    }
}

pub fn run(bench: &mut Bench) {
    count_min(bench);
    top_k(bench);
    t_digest(bench);
    for command in [
        "CMS.INITBYDIM s{n} 2000 5",
        "CMS.INITBYPROB s{n} 0.01 0.01",
        "TOPK.RESERVE s{n} 10",
        "TDIGEST.CREATE s{n}",
    ] {
        let name = format!("create: {}", command.split(' ').next().unwrap());
        bench.repeat(&name, command, bench.scaled(5000), |_| ());
    }
}
