//! The sums over all filters in `INFO` are what a scan gives, whatever has happened.

use fastrand::Rng;

use crate::rig::{Client, Setup, items, sized, wait_until};
use crate::support::fake_clock::{FakeClock, HOUR_MS};
use crate::support::filters::{data_type_of, fields, sorted_keys};
use crate::support::kinds::{COUNTING, KINDS, WINDOW};
use crate::support::samples::create_all;

const SUMS: [&str; 6] = [
    "bf_bloom_num_objects",
    "bf_bloom_total_memory_bytes",
    "bf_bloom_num_filters_across_objects",
    "bf_bloom_num_items_across_objects",
    "bf_bloom_capacity_across_objects",
    "bf_filters_near_full",
];

fn scan(client: &mut Client) -> [u64; 6] {
    let mut sums = [0; 6];
    for key in sorted_keys(client) {
        let stats = fields(client, format!("{}.STATS {key}", data_type_of(&key)));
        let [bytes, layers, items, capacity, expansion] =
            ["bytes", "layers", "items", "capacity", "expansion"]
                .map(|name| stats[name].parse::<u64>().unwrap());
        if key.starts_with("bf:") {
            (sums.iter_mut().zip([1, bytes, layers, items, capacity]))
                .for_each(|(sum, figure)| *sum += figure);
        }
        sums[5] += u64::from(expansion == 0 && 10 * items >= 9 * capacity);
    }
    sums
}

/// Background frees and visits to windows come a little later.
#[track_caller]
fn assert_sums_match(client: &mut Client) -> [u64; 6] {
    let mut tries = 0;
    wait_until("the sums match", || {
        let (told, scanned) = (SUMS.map(|name| client.info::<u64>(name)), scan(client));
        tries += 1;
        assert!(
            told == scanned || tries < 200,
            "INFO has {told:?}, and a scan {scanned:?}"
        );
        told == scanned
    });
    scan(client)
}

#[test]
fn the_sums_follow_random_commands_loads_and_background_frees() {
    let clock = FakeClock::new();
    let mut server = clock.drive(Setup::ours()).start();
    let (mut client, mut rng, mut near_full) = (server.client(), Rng::with_seed(1), 0);
    for step in 0..sized(1500, 30_000) {
        let kind = KINDS[rng.usize(..KINDS.len())];
        let [kind, other] = [(); 2].map(|()| kind.at(&rng.u8(..3).to_string()));
        let batch = items(&step.to_string(), 0..[1, 3, 70, 300][rng.usize(..4)]).join(" ");
        let capacity = [8, 100, 1000, 300_000][rng.usize(..4)];
        let line = match rng.u8(..20) {
            0 => format!("UNLINK {}", kind.key),
            1 => format!("COPY {} {} REPLACE", kind.key, other.key),
            2 => format!("RENAME {} {}", kind.key, other.key),
            3 => kind.line("CLEAR", ""),
            4 => kind.line(
                if kind.is_bloom() { "MERGE" } else { "COMPACT" },
                if kind.is_bloom() { other.key } else { "" },
            ),
            5 if kind.options == COUNTING.options => kind.line("MDEL", &format!("{}:0", step - 1)),
            5..9 if kind.options == WINDOW.options => {
                kind.line("RESERVE", &format!("0.01 {capacity} WINDOW {HOUR_MS}"))
            }
            5..7 => kind.reserve(capacity),
            7..9 => kind.reserve(capacity) + " EXPANSION 0",
            9 if kind != other && client.int(("EXISTS", kind.key)) == 1 => {
                let chunks = client.scan_dump(&kind.data_type(), kind.key);
                client.ok(("DEL", other.key));
                client.load_chunks(&kind.data_type(), other.key, &chunks);
                continue;
            }
            _ => kind.line("INSERT", &format!("NOCREATE ITEMS {batch}")),
        };
        client.call(line);
        if step % 100 == 99 {
            near_full += assert_sums_match(&mut client)[5];
            clock.pass(HOUR_MS / 3);
        }
    }
    assert!(near_full > 0);
    client.ok("FLUSHALL ASYNC");
    assert_eq!(assert_sums_match(&mut client), [0; 6]);

    create_all(&mut client);
    client.ok("SAVE");
    let sums = SUMS.map(|name| client.info::<u64>(name));
    assert_eq!(sums[..5], scan(&mut client)[..5]);
    server.restart();
    assert_eq!(SUMS.map(|name| server.client().info::<u64>(name)), sums);
}
