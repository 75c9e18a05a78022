//! Damaged `RESTORE` payloads and chunks with valid checksums, sent to a server under a memory cap.

use std::panic::{self, AssertUnwindSafe};

use fastrand::Rng;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::rig::{Chunk, Client, Raw, Server, Setup, build, encode, items, sized, wait_until};
use crate::support::mutator::{damage, number};
use crate::support::payload::Payload;
use crate::support::samples::{SAMPLES, Sample, create_all};

/// How many mutations are in the server at once.
const BATCH: usize = 50;

/// The server's processor time for a batch, which is mostly a few milliseconds. Unlike the time on
/// the clock, it does not depend on how busy the machine is.
const STALL_SECONDS: f64 = 5.0;

/// Larger samples differ only in the length of their arrays.
const MAX_SAMPLE_BYTES: usize = 16 << 10;

struct Specimen {
    sample: &'static Sample,
    payload: Payload,
    /// Without their checksums. A half-loaded filter has none to give.
    chunks: Vec<Chunk>,
}

impl Specimen {
    fn take_all(client: &mut Client) -> Vec<Self> {
        create_all(client);
        let take = |sample: &'static Sample| {
            let dump = client.bytes(("DUMP", sample.key));
            let payload = (dump.len() <= MAX_SAMPLE_BYTES).then(|| Payload::parse(&dump))?;
            let mut chunks = Vec::new();
            if !sample.is_half_loaded() {
                chunks = client.scan_dump(&sample.data_type(), sample.key);
            }
            for (_, data) in chunks.iter_mut().filter(|_| sample.is_native()) {
                data.truncate(data.len() - 8);
            }
            Some(Self {
                sample,
                payload,
                chunks,
            })
        };
        SAMPLES.iter().filter_map(take).collect()
    }

    /// A `RESTORE` with this many changes.
    fn restore(&self, key: &str, changes: u8, rng: &mut Rng) -> Vec<Vec<u8>> {
        let mut payload = self.payload.clone();
        let in_framing = u8::from(changes > 0 && rng.u8(..8) == 0);
        (in_framing..changes).for_each(|_| payload.damage(rng));
        let dump = payload.encode(|body| (0..in_framing).for_each(|_| damage(rng, body)));
        vec![encode(("RESTORE", (key, 0, dump)))]
    }

    /// The `LOADCHUNK`s of a dump with this many changes.
    fn load_chunks(&self, key: &str, changes: u8, rng: &mut Rng) -> Vec<Vec<u8>> {
        let mut chunks = self.chunks.clone();
        for _ in 0..changes {
            let at = if rng.bool() {
                0
            } else {
                rng.usize(..chunks.len())
            };
            match rng.u8(..10) {
                0 => chunks[at].0 = number(rng, chunks[at].0 as u64) as i64,
                1 => chunks.insert(rng.usize(..=chunks.len()), chunks[at].clone()),
                _ => damage(rng, &mut chunks[at].1),
            }
        }
        let load = |(iterator, mut data): Chunk| {
            if self.sample.is_native() {
                data.extend(xxh3_64_with_seed(&data, iterator as u64).to_le_bytes());
            }
            encode((
                format!("{}.LOADCHUNK", self.sample.data_type()),
                (key, iterator, data),
            ))
        };
        chunks.into_iter().map(load).collect()
    }
}

type Transfer = fn(&Specimen, &str, u8, &mut Rng) -> Vec<Vec<u8>>;

/// Sends each group of commands, all in one pipeline, and gives each group's replies.
fn exchange(raw: &mut Raw, groups: &[Vec<Vec<u8>>]) -> Vec<Vec<Vec<u8>>> {
    raw.send(
        &groups
            .iter()
            .flatten()
            .flatten()
            .copied()
            .collect::<Vec<_>>(),
    );
    let replies = |group: &Vec<_>| group.iter().map(|_| raw.reply()).collect();
    groups.iter().map(replies).collect()
}

/// Reads and writes. The first two add an item and look for it.
fn uses(data_type: &str, key: &str) -> Vec<Vec<u8>> {
    let batch = items("item", 0..12).join(" ");
    let shared = [
        "ADD KEY new".into(),
        "EXISTS KEY new".into(),
        format!("MEXISTS KEY {batch}"),
        format!("INSERT KEY ITEMS a b c d {batch}"),
        "DEL KEY item:1".into(),
        "INFO KEY".into(),
        "DEBUG KEY".into(),
        "SCANDUMP KEY 0".into(),
        // An iterator past the end finishes the dump.
        "SCANDUMP KEY 999999999999".into(),
    ];
    let own = match data_type {
        "BF" => ["STATS KEY", "MERGE other KEY", "CLEAR KEY"],
        _ => ["COUNT KEY new", "COMPACT KEY", "ADDNX KEY newer"],
    };
    let lines = shared.iter().map(String::as_str).chain(own);
    let lines = lines.map(|line| format!("{data_type}.{}", line.replace("KEY", key)));
    lines
        .chain([format!("MEMORY USAGE {key}"), "DEL other".into()])
        .map(encode)
        .collect()
}

/// Sends a batch, uses each filter that it makes, and deletes them. Returns how many took an add.
fn run_batch(raw: &mut Raw, specimens: &[Specimen], transfer: Transfer, seed: u64) -> usize {
    let (mut rng, keys) = (Rng::with_seed(seed), items("key", 0..BATCH));
    let chosen: Vec<_> = keys
        .iter()
        .map(|key| (key, rng.choice(specimens).unwrap()))
        .collect();
    let send = |&(key, specimen): &(&String, _)| transfer(specimen, key, rng.u8(1..=3), &mut rng);
    let replies = exchange(raw, &Vec::from_iter(chosen.iter().map(send)));

    let accepted = chosen.iter().zip(replies);
    let accepted = accepted.filter(|(_, replies)| replies.iter().any(|reply| reply == b"+OK\r\n"));
    let work: Vec<_> = accepted
        .map(|((key, it), _)| uses(&it.sample.data_type(), key))
        .collect();
    let mut usable = 0;
    for replies in exchange(raw, &work)
        .iter()
        .filter(|replies| replies[0][0] == b':')
    {
        assert_eq!(replies[1], b":1\r\n", "an added item is not found");
        usable += 1;
    }
    let deleted = format!(":{}\r\n", work.len());
    assert_eq!(
        raw.call(("DEL", keys)),
        deleted.as_bytes(),
        "a refusal left a key"
    );
    usable
}

fn cpu_seconds(client: &mut Client) -> f64 {
    let info = client.text("INFO cpu");
    let seconds = |line: &str| {
        let (name, value) = line.split_once(':')?;
        matches!(name, "used_cpu_sys" | "used_cpu_user").then(|| value.parse::<f64>().unwrap())
    };
    info.lines().filter_map(seconds).sum()
}

/// The server's memory, once the module has given back all of its own.
fn idle_memory(server: &Server) -> u64 {
    let mut client = server.client();
    client.ok("CLIENT KILL TYPE normal");
    wait_until("the module holds nothing", || {
        client.info::<u64>("bf_bytes") + client.info::<u64>("bf_filters") == 0
    });
    client.info("used_memory")
}

fn withstands(transfer: Transfer, suits: fn(&Specimen) -> bool) {
    let server = Setup::ours()
        .option("rdbcompression no")
        .option("slowlog-log-slower-than -1")
        .start();
    let mut client = server.client();
    let mut specimens = Specimen::take_all(&mut client);
    specimens.retain(suits);
    for specimen in &specimens {
        let intact = transfer(specimen, "intact", 0, &mut Rng::new());
        exchange(&mut server.raw(2), &[intact]);
        assert_eq!(
            client.digest_of("intact"),
            client.digest_of(specimen.sample.key)
        );
        client.ok("DEL intact");
    }
    client.ok("FLUSHALL");
    client.ok("CONFIG SET maxmemory 32mb");
    if build().since(7, 2) {
        // Each refused value writes two lines.
        client.ok("CONFIG SET loglevel nothing");
    }

    let batches = sized(10_000, 1_000_000) / BATCH as u64;
    let (mut usable, mut slowest) = (0, 0f64);
    // The first part gives the server its tables for each command.
    let [warm, after] = [0..batches / 10, batches / 10..batches].map(|seeds| {
        let (mut raw, mut client) = (server.raw(2), server.client());
        let mut clock = cpu_seconds(&mut client);
        for seed in seeds {
            let run = AssertUnwindSafe(|| run_batch(&mut raw, &specimens, transfer, seed));
            usable += panic::catch_unwind(run).unwrap_or_else(|_| panic!("in batch {seed}"));
            let start = std::mem::replace(&mut clock, cpu_seconds(&mut client));
            slowest = slowest.max(clock - start);
            assert!(slowest < STALL_SECONDS, "batch {seed} took {slowest} s");
        }
        idle_memory(&server)
    });
    let count = batches as usize * BATCH;
    let resident: u64 = server.client().info("used_memory_rss");
    println!("{count} mutations, {usable} usable; slowest batch {slowest:.3} s");
    println!("used_memory from {warm} to {after}; {resident} resident");
    assert!(after < warm + (128 << 10));
    assert!((count / 20..count * 3 / 4).contains(&usable));
}

#[test]
fn damaged_restore_payloads_do_no_harm() {
    withstands(Specimen::restore, |_| true);
}

#[test]
fn damaged_chunks_do_no_harm() {
    withstands(Specimen::load_chunks, |specimen| {
        !specimen.chunks.is_empty()
    });
}
