//! One item against many users' filters.

use crate::bench::{Bench, Lane};
use crate::items::Shape;
use crate::report::Unit;
use crate::request::Request;
use crate::users::{Users, VARIANTS};

const FILTERS: usize = 1000;
const QUESTIONS: usize = 30;

pub fn run(bench: &mut Bench) {
    let users = Users::new(bench.scaled(200_000));
    for (variant, reserve) in VARIANTS {
        let name = format!("{variant}: one item in {FILTERS} filters");
        if !bench.wants(&name) {
            continue;
        }
        for node in [&mut bench.peer, &mut bench.ours] {
            node.ok("FLUSHALL");
            users.fill(node, reserve);
        }
        let rounds: Vec<_> = (0..=bench.rounds)
            .map(|_| requests(bench, &users))
            .collect();
        bench.alternate([(&name, Unit::PerItem)], |lane, node, round| {
            let [peer, ours] = &rounds[round];
            let request = if lane == Lane::Peer { peer } else { ours };
            (lane != Lane::Floor).then(|| [node.time(request) / (QUESTIONS * FILTERS) as f64])
        });
    }
}

/// The same questions about random users, as the peer's `BF.EXISTS` and as our `BF.EXISTSIN`.
fn requests(bench: &mut Bench, users: &Users) -> [Request; 2] {
    let [mut peer, mut ours] = [(); 2].map(|()| Request::default());
    let count = FILTERS.to_string();
    for _ in 0..QUESTIONS {
        let asked = [(); FILTERS].map(|()| bench.random.usize(..users.counts.len()));
        let (keys, mut item) = (asked.map(Users::key), Vec::new());
        Shape::STANDARD.write(Users::item(asked[0], 0), &mut item);
        let mut words = vec![b"BF.EXISTSIN".as_slice(), count.as_bytes()];
        for key in &keys {
            peer.push(&[b"BF.EXISTS", key.as_bytes(), &item]);
            words.push(key.as_bytes());
        }
        ours.push(&[&words, &[b"ITEMS".as_slice(), &item][..]].concat());
    }
    [peer, ours]
}
