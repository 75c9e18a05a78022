//! A filter that both servers hold, and the timing of item commands on it.

use std::ops::Range;

use crate::bench::{Bench, Lane};
use crate::items::{FIRST_ABSENT, Shape};
use crate::node::Node;
use crate::reply::Expect;
use crate::report::{Space, Unit};
use crate::request::Call;

/// Absent items looked up to measure an error rate.
pub const ERROR_LOOKUPS: u64 = 1_000_000;

/// The items that a row sends.
#[derive(Clone, Copy, PartialEq)]
pub enum Items {
    Present,
    Absent,
    /// Items to add, which the filter has not seen.
    New,
    /// Items to delete, each added once.
    Old,
}

pub struct Row {
    pub label: String,
    pub items: Items,
    pub ours: Call,
    pub peer: Option<Call>,
    pub floor: Call,
    /// False where the replies are not one answer for each item.
    pub answers_each: bool,
}

impl Row {
    /// A row that sends both modules `command`, whose key is `f`, with `batch` items.
    pub fn new(command: &str, batch: usize, items: Items) -> Row {
        let name = command.split(' ').next().unwrap_or_default();
        let size = if batch > 1 {
            format!(" of {batch}")
        } else {
            String::new()
        };
        let which = match items {
            Items::Present => ", present",
            Items::Absent => ", absent",
            Items::New | Items::Old => "",
        };
        let ours = Call::new(command, batch);
        Row {
            label: format!("{name}{size}{which}"),
            items,
            peer: Some(ours.clone()),
            floor: ours.floor(),
            ours,
            answers_each: true,
        }
    }

    /// A bulk command, against the peer's batches of 100.
    pub fn bulk(options: &str, batch: usize, items: Items) -> Row {
        let (ours, peer) = match items {
            Items::New => ("BF.BULKADD", "BF.MADD f"),
            _ => ("BF.BULKEXISTS", "BF.MEXISTS f"),
        };
        Row {
            peer: Some(Call::new(peer, batch.min(100))),
            answers_each: !options.contains("REPLY"),
            ..Row::new(&format!("{ours} f {options}"), batch, items)
        }
    }

    pub fn labelled(self, detail: &str) -> Row {
        Row {
            label: format!("{}, {detail}", self.label),
            ..self
        }
    }

    pub fn ours_only(self) -> Row {
        Row { peer: None, ..self }
    }

    /// How many times the peer's items we get. A round of bulk lookups would be too short to time.
    fn stretch(&self) -> u64 {
        if self.ours.packed && self.items != Items::New {
            4
        } else {
            1
        }
    }

    pub fn expect(&self) -> Expect {
        match self.items {
            _ if !self.answers_each => Expect::NoError,
            Items::Present | Items::Old => Expect::AllOnes,
            Items::Absent => Expect::MostlyZeros,
            Items::New => Expect::MostlyOnes,
        }
    }
}

/// The filter at key `f`. It is built when the first row needs it.
#[derive(Clone)]
pub struct Filter {
    pub name: String,
    /// `BF` or `CF`.
    pub family: &'static str,
    /// Our arguments of `RESERVE` after the key. Empty for a filter that its first add creates.
    pub reserve: String,
    /// The peer's, if it can hold the items.
    pub peer_reserve: Option<String>,
    pub items: u64,
    /// How many more items the rows may add. Without room, each round of adds starts from empty.
    pub room: u64,
    pub shape: Shape,
    /// Fills our filter in place of plain adds, and gives the most bytes that it took.
    pub history: Option<fn(&Filter, &mut Node) -> u64>,
}

impl Filter {
    pub fn bloom(name: &str, reserve: &str, items: u64) -> Filter {
        Filter {
            name: name.to_owned(),
            family: "BF",
            reserve: reserve.to_owned(),
            peer_reserve: Some(reserve.to_owned()),
            items,
            room: 0,
            shape: Shape::STANDARD,
            history: None,
        }
    }

    /// Adds options of `RESERVE` that the peer doesn't have.
    pub fn with_options(self, options: &str) -> Filter {
        Filter {
            reserve: format!("{} {options}", self.reserve),
            ..self
        }
    }

    /// Builds the filter on both servers, reports its size and error, and times the chosen rows.
    pub fn measure(&self, bench: &mut Bench, rows: &[Row]) {
        let name = |row: &Row| format!("{}: {}", self.name, row.label);
        let chosen: Vec<&Row> = rows.iter().filter(|row| bench.wants(&name(row))).collect();
        if chosen.is_empty() && !bench.wants(&self.name) {
            return;
        }
        self.build(bench);
        let writes = rows
            .iter()
            .filter(|row| row.items == Items::New)
            .count()
            .max(1);
        let room_per_round = self.room / (writes * (bench.rounds + 1)) as u64;
        let mut held = 0..self.items;
        for row in chosen {
            // Rounds last some tens of milliseconds, at any scale where the filter allows it.
            let usual = match self.shape {
                Shape::Bytes(256..) => self.items,
                _ if row.ours.batch < 10 => 40_000,
                _ => 150_000,
            };
            let count = match row.items {
                Items::Present | Items::Absent => usual * row.stretch(),
                Items::New | Items::Old if self.room == 0 => self.items,
                Items::New | Items::Old => usual.min(room_per_round).max(1),
            };
            self.time(bench, &name(row), row, count, &mut held);
        }
    }

    /// Fills the filter on both servers at once, and reports its size and error.
    pub fn build(&self, bench: &mut Bench) {
        let lookups = bench.scaled(ERROR_LOOKUPS);
        let (peer, ours) = std::thread::scope(|scope| {
            let peer = self.peer_reserve.as_ref();
            let peer =
                peer.map(|_| scope.spawn(|| self.space(Lane::Peer, &mut bench.peer, lookups)));
            let ours = self.space(Lane::Ours, &mut bench.ours, lookups);
            (
                peer.map(|thread| thread.join().expect("the peer failed")),
                ours,
            )
        });
        bench.report.space(&self.name, self.items, peer, ours);
    }

    /// The next `count` items for a row. `held` follows the items that the filter holds.
    pub fn draw(bench: &mut Bench, items: Items, count: u64, held: &mut Range<u64>) -> Vec<u64> {
        let mut random =
            |ids: Range<u64>| (0..count).map(|_| bench.random.u64(ids.clone())).collect();
        match items {
            Items::Present => random(held.clone()),
            Items::Absent => random(FIRST_ABSENT..u64::MAX),
            Items::New => {
                held.end += count;
                (held.end - count..held.end).collect()
            }
            Items::Old => {
                held.start += count;
                (held.start - count..held.start).collect()
            }
        }
    }

    pub fn size(&self, node: &mut Node) -> u64 {
        node.field(&format!("{}.INFO f", self.family), "Size")
    }

    fn time(&self, bench: &mut Bench, name: &str, row: &Row, count: u64, held: &mut Range<u64>) {
        let from_scratch = self.room == 0 && matches!(row.items, Items::New | Items::Old);
        let rounds: Vec<Vec<u64>> = (0..=bench.rounds)
            .map(|_| match from_scratch {
                true => held.clone().collect(),
                false => Filter::draw(bench, row.items, count, held),
            })
            .collect();
        bench.alternate([(name, Unit::PerItem)], |lane, node, round| {
            // A peer that is another build of ours has our commands.
            let is_like_ours = lane != Lane::Peer || node.knows(&row.ours.command);
            let (call, expect) = match lane {
                Lane::Peer if is_like_ours && row.ours.packed => (&row.ours, row.expect()),
                Lane::Peer => (
                    self.peer_reserve.as_ref().and(row.peer.as_ref())?,
                    row.expect(),
                ),
                Lane::Ours => (&row.ours, row.expect()),
                Lane::Floor => (&row.floor, Expect::NoError),
            };
            let share = if is_like_ours { 1 } else { row.stretch() };
            let ids = &rounds[round][..(count / share) as usize];
            let request = call.request(self.shape, ids);
            let rebuild = from_scratch && lane != Lane::Floor;
            if rebuild && row.items == Items::New {
                self.create(lane, node);
            }
            let nanoseconds = node.time_items(&request, expect, ids.len());
            if rebuild && row.items == Items::Old {
                self.create(lane, node);
                self.fill(node);
            }
            Some([nanoseconds])
        });
    }

    fn space(&self, lane: Lane, node: &mut Node, lookups: u64) -> Space {
        self.create(lane, node);
        let bytes = match self.history {
            Some(history) if lane == Lane::Ours => history(self, node),
            _ => {
                self.fill(node);
                self.size(node)
            }
        };
        let lookup = Call::new(format!("{}.MEXISTS f", self.family), 1000);
        let false_positives = node.feed(&lookup, self.shape, FIRST_ABSENT..FIRST_ABSENT + lookups);
        Space {
            bytes,
            false_positives,
            lookups,
        }
    }

    fn create(&self, lane: Lane, node: &mut Node) {
        node.ok("FLUSHALL");
        let reserve = self.peer_reserve.as_ref().filter(|_| lane == Lane::Peer);
        let reserve = reserve.unwrap_or(&self.reserve);
        if !reserve.is_empty() {
            node.ok(format!("{}.RESERVE f {reserve}", self.family));
        }
    }

    fn fill(&self, node: &mut Node) {
        let command = match self.family {
            "BF" if node.knows("BF.BULKADD") => "BF.BULKADD f LINES".to_owned(),
            family => format!("{family}.INSERT f ITEMS"),
        };
        let added = node.feed(&Call::new(command, 1000), self.shape, 0..self.items);
        assert!(
            added >= self.items / 10 * 9,
            "{} took only {added} items",
            self.name
        );
    }
}
