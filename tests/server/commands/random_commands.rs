//! Seeded random commands on windows, counting filters and unions, against exact models, through
//! growth, restarts and replication.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use redis::Value;

use crate::rig::{Client, Setup, show, sized};
use crate::support::fake_clock::FakeClock;
use crate::support::filters::{assert_rate, stat};
use crate::support::replicas::ReplicatedPair;

/// At the first rate a filter must agree with its model exactly. At the second, items share bits.
const RATES: [f64; 2] = [1e-9, 0.02];

/// What a model knows of an item: that it is present, that it is absent, or neither.
type Known = Option<bool>;

/// One filter's key, and its answers for items that it does not have.
struct Subject {
    key: String,
    rate: f64,
    trials: usize,
    false_positives: usize,
}

impl Subject {
    fn reserve(client: &mut Client, key: String, rate: f64, rest: &str) -> Self {
        client.ok(format!("BF.RESERVE {key} {rate} {rest}"));
        Self {
            key,
            rate,
            trials: 0,
            false_positives: 0,
        }
    }

    fn judge(&mut self, item: u32, known: Known, present: bool) {
        assert!(present || known != Some(true), "{} lost {item}", self.key);
        self.trials += usize::from(known == Some(false));
        self.false_positives += usize::from(known == Some(false) && present);
    }

    /// Adds by any of the commands. Gives whether each item was new, up to one that was refused.
    fn add(&self, client: &mut Client, rng: &mut Rng, options: &str, items: &[u32]) -> Vec<bool> {
        let key = &self.key;
        let reply = match rng.u8(..3) {
            0 => {
                let lines: Vec<String> = items.iter().map(u32::to_string).collect();
                let add = format!("BF.BULKADD {key} {options} LINES");
                let digits = match client.call((add, lines.join("\n"))) {
                    Value::Array(refused) => show(&refused[0]),
                    digits => show(&digits),
                };
                assert!(digits.bytes().all(|d| b"01".contains(&d)), "{digits}");
                return digits.bytes().map(|digit| digit == b'1').collect();
            }
            1 if options.is_empty() => client.call(("BF.MADD", (key, items))),
            _ => client.call((format!("BF.INSERT {key} {options} ITEMS"), items)),
        };
        let answers = reply.into_sequence().unwrap().into_iter();
        let answers = answers.take_while(|answer| matches!(answer, Value::Int(_)));
        answers.map(|answer| answer == Value::Int(1)).collect()
    }

    fn look_up(&mut self, client: &mut Client, items: &[u32], known: impl Fn(u32) -> Known) {
        let answers: Vec<bool> = client.query(("BF.QUERY", (&self.key, items)));
        for (&item, present) in items.iter().zip(answers) {
            self.judge(item, known(item), present);
        }
    }

    /// Looks up all of a model's items, and some that it never had.
    fn audit<'a>(
        &mut self,
        client: &mut Client,
        rng: &mut Rng,
        items: impl Iterator<Item = &'a u32>,
        known: impl Fn(u32) -> Known,
    ) {
        let absent = (0..2000).map(|_| rng.u32(1 << 30..));
        let items: Vec<u32> = items.copied().chain(absent).collect();
        self.look_up(client, &items, known);
        assert_rate(&self.key, self.false_positives, self.trials, self.rate);
    }
}

/// From 1 to `most` items below `universe`.
fn draw(rng: &mut Rng, most: usize, universe: u32) -> Vec<u32> {
    (0..rng.usize(1..=most))
        .map(|_| rng.u32(..universe))
        .collect()
}

/// Each step tells what came of it, so that a run can show that it met every case.
trait Model {
    fn step(&mut self, client: &mut Client, rng: &mut Rng) -> &'static str;
    fn audit(&mut self, client: &mut Client, rng: &mut Rng);
}

/// Its times are in ticks, which are so long that the test's own running time is less than one.
struct Window<'a> {
    subject: Subject,
    renew: bool,
    clock: &'a FakeClock,
    /// For each item, until when it must be found, and from when it must be forgotten.
    bounds: BTreeMap<u32, (u64, u64)>,
}

impl<'a> Window<'a> {
    const TICKS: u64 = 1000;
    const TICK_MS: u64 = 1_000_000;

    fn now(&self) -> u64 {
        (FakeClock::START_MS + self.clock.passed_ms()) as u64 / Self::TICK_MS
    }

    fn new(client: &mut Client, clock: &'a FakeClock, rate: f64, renew: bool) -> Self {
        let option = if renew { "" } else { "NORENEW" };
        let rest = format!("100 WINDOW {} {option}", Self::TICKS * Self::TICK_MS);
        Self {
            subject: Subject::reserve(client, format!("window:{rate}:{renew}"), rate, &rest),
            renew,
            clock,
            bounds: BTreeMap::new(),
        }
    }

    fn known(bounds: &BTreeMap<u32, (u64, u64)>, now: u64, item: u32) -> Known {
        let &(kept_until, gone_from) = bounds.get(&item).unwrap_or(&(0, 0));
        (now <= kept_until || now >= gone_from).then_some(now <= kept_until)
    }
}

impl Model for Window<'_> {
    fn step(&mut self, client: &mut Client, rng: &mut Rng) -> &'static str {
        let (outcome, later, most) = match rng.u8(..40) {
            0 => {
                client.ok(("BF.CLEAR", &self.subject.key));
                self.bounds.clear();
                ("window cleared", 0, 20)
            }
            1 => ("silence", rng.u64(..3 * Self::TICKS), 20),
            2..5 => ("burst", 0, 1000),
            _ => ("steady", rng.u64(..Self::TICKS / 5), 20),
        };
        self.clock.pass((later * Self::TICK_MS) as i64);
        let (now, bounds) = (self.now(), &mut self.bounds);
        // A second write may come with an earlier time.
        for at in [now, now - rng.u64(..Self::TICKS)] {
            let items = draw(rng, most, 20 * most as u32);
            let answers =
                self.subject
                    .add(client, rng, &format!("AT {}", at * Self::TICK_MS), &items);
            assert_eq!(answers.len(), items.len());
            for (item, new) in items.into_iter().zip(answers) {
                self.subject
                    .judge(item, Self::known(bounds, now, item), !new);
                if new || self.renew {
                    let (kept_until, gone_from) = bounds.entry(item).or_default();
                    *kept_until = (at + Self::TICKS).max(*kept_until);
                    *gone_from = now + Self::TICKS * 5 / 4;
                }
            }
        }
        let known = |item| Self::known(bounds, now, item);
        self.subject.look_up(client, &draw(rng, 100, 400), known);
        outcome
    }

    fn audit(&mut self, client: &mut Client, rng: &mut Rng) {
        let now = self.now();
        let known = |item| Self::known(&self.bounds, now, item);
        self.subject.audit(client, rng, self.bounds.keys(), known);
    }
}

struct Counting {
    subject: Subject,
    /// One entry for each add that no delete has answered.
    adds: Vec<u32>,
}

impl Counting {
    const CAPACITY: usize = 300;

    fn new(client: &mut Client, rate: f64) -> Self {
        let rest = format!("{} COUNTING SEED pepper", Self::CAPACITY);
        let subject = Subject::reserve(client, format!("counting:{rate}"), rate, &rest);
        Self {
            subject,
            adds: Vec::new(),
        }
    }
}

impl Model for Counting {
    fn step(&mut self, client: &mut Client, rng: &mut Rng) -> &'static str {
        let key = self.subject.key.clone();
        let mut outcome = "counted";
        if rng.u8(..5) < 2 && !self.adds.is_empty() {
            rng.shuffle(&mut self.adds);
            let deleted = self
                .adds
                .split_off(rng.usize(..self.adds.len()).max(self.adds.len() / 2));
            assert_eq!(client.int(("BF.DEL", (&key, deleted[0]))), 1, "{key}");
            if let rest @ [_, ..] = &deleted[1..] {
                assert_eq!(client.ints(("BF.MDEL", (&key, rest))), vec![1; rest.len()]);
            }
            outcome = "deleted";
        } else {
            let items = draw(rng, 120, 2000);
            let answers = self.subject.add(client, rng, "", &items);
            let room = Self::CAPACITY - self.adds.len();
            assert_eq!(answers.len(), items.len().min(room), "{key}");
            if answers.len() < items.len() {
                outcome = "counting full";
            }
            for (item, new) in items.into_iter().zip(answers) {
                self.subject
                    .judge(item, Some(self.adds.contains(&item)), !new);
                self.adds.push(item);
            }
        }
        assert_eq!(client.int(("BF.CARD", &key)), self.adds.len() as i64);
        let known = |item| Some(self.adds.contains(&item));
        self.subject.look_up(client, &draw(rng, 100, 2000), known);
        outcome
    }

    fn audit(&mut self, client: &mut Client, rng: &mut Rng) {
        let known = |item| Some(self.adds.contains(&item));
        self.subject.audit(client, rng, self.adds.iter(), known);
    }
}

/// Filters that were reserved alike, each with its items.
struct Unions(Vec<(Subject, BTreeSet<u32>)>);

impl Unions {
    const CAPACITY: usize = 500;

    fn new(client: &mut Client, rate: f64, format: &str) -> Self {
        let rest = format!("{} FORMAT {format}", Self::CAPACITY);
        let reserve = |n| Subject::reserve(client, format!("{format}:{rate}:{n}"), rate, &rest);
        Self(
            (0..4)
                .map(reserve)
                .map(|subject| (subject, BTreeSet::new()))
                .collect(),
        )
    }

    /// Merges into the first of these filters, which may be among its own sources.
    fn merge(&mut self, client: &mut Client, chosen: &[u32]) -> &'static str {
        let chosen = || chosen.iter().map(|&n| &self.0[n as usize]);
        let keys: Vec<String> = chosen().map(|(subject, _)| subject.key.clone()).collect();
        let union: BTreeSet<u32> = chosen().flat_map(|(_, items)| items).copied().collect();
        let grown = keys
            .iter()
            .any(|key| stat::<u64>(client, key, "layers") > 1);
        let before = client.digest_of(&keys[0]);
        let reply = client.show(("BF.MERGE", &keys));
        let fill = union.len() as f64 / Self::CAPACITY as f64;
        if reply == "OK" {
            assert!(!grown && fill < 1.15, "{keys:?} merged at {fill}");
            self.0
                .iter_mut()
                .find(|(subject, _)| subject.key == keys[0])
                .unwrap()
                .1 = union;
            return "merged";
        }
        assert_eq!(client.digest_of(&keys[0]), before, "{reply}");
        if grown {
            assert!(reply.contains("has grown"), "{reply}");
            return "merge of a grown filter";
        }
        assert!(
            reply.contains("capacity") && fill > 1.0,
            "{reply} at {fill}"
        );
        "union too large"
    }
}

impl Model for Unions {
    fn step(&mut self, client: &mut Client, rng: &mut Rng) -> &'static str {
        let (target, count) = (rng.usize(..self.0.len()), self.0.len() as u32);
        let (subject, items) = &mut self.0[target];
        let outcome = match rng.u8(..10) {
            0..2 => {
                client.ok(("BF.CLEAR", &subject.key));
                items.clear();
                "cleared"
            }
            2..6 => self.merge(client, &[vec![target as u32], draw(rng, 3, count)].concat()),
            _ => {
                let most = [10, 100, 400][rng.usize(..3)];
                let batch = draw(rng, most, 5000);
                for (&item, new) in batch.iter().zip(subject.add(client, rng, "", &batch)) {
                    subject.judge(item, Some(items.contains(&item)), !new);
                    items.insert(item);
                }
                "added"
            }
        };
        let (subject, items) = &mut self.0[target];
        let asked: Vec<u32> = items.iter().copied().chain(draw(rng, 50, 5000)).collect();
        subject.look_up(client, &asked, |item| Some(items.contains(&item)));
        outcome
    }

    fn audit(&mut self, client: &mut Client, rng: &mut Rng) {
        for (subject, items) in &mut self.0 {
            subject.audit(client, rng, items.iter(), |item| {
                Some(items.contains(&item))
            });
        }
    }
}

/// Runs rounds of random commands. `store` comes between each and the restart that follows it.
fn run(
    mut servers: ReplicatedPair,
    clock: &FakeClock,
    seed: u64,
    store: impl Fn(&mut Client, usize),
) {
    let (mut client, rng) = (servers.primary.client(), &mut Rng::with_seed(seed));
    let mut models: Vec<Box<dyn Model>> = Vec::new();
    for rate in RATES {
        models.push(Box::new(Window::new(&mut client, clock, rate, true)));
        models.push(Box::new(Window::new(&mut client, clock, rate, false)));
        models.push(Box::new(Counting::new(&mut client, rate)));
        models.push(Box::new(Unions::new(&mut client, rate, "native")));
    }
    // RedisBloom's format does not reach the lower rate in a filter this small.
    models.push(Box::new(Unions::new(&mut client, RATES[1], "redisbloom")));

    let mut outcomes = BTreeSet::new();
    for round in 0..sized(3, 60) {
        if round > 0 {
            servers.replica.follow(&servers.primary);
        }
        for _ in 0..60 {
            outcomes.extend(models.iter_mut().map(|model| model.step(&mut client, rng)));
        }
        // Once every window has had a write at the present time, none has anything left to free.
        for key in client.query::<Vec<String>>("KEYS window:*") {
            client.ok(("BF.BULKADD", (key, "LINES", "")));
        }
        store(&mut client, round);
        servers.assert_copies_agree();
        client = servers.primary.client();
        for model in &mut models {
            model.audit(&mut client, rng);
            model.audit(&mut servers.replica.client(), rng);
        }
    }
    assert_eq!(outcomes.len(), 12, "only {outcomes:?}");
}

#[test]
fn filters_agree_with_their_models_through_aof_restarts() {
    let clock = FakeClock::new();
    run(
        ReplicatedPair::on_clock(&clock),
        &clock,
        1,
        |client, round| {
            if round % 3 == 1 {
                client.rewrite_aof();
            }
        },
    );
}

#[test]
fn filters_agree_with_their_models_through_rdb_restarts() {
    let clock = FakeClock::new();
    let setup = clock.drive(Setup::ours());
    run(
        ReplicatedPair::of_both(setup.clone(), setup),
        &clock,
        2,
        |client, _| {
            client.wait_for_forks();
            client.ok("SAVE");
        },
    );
}
