//! A filter for five billion items, which takes 7 GB of memory and as much of disk.

use std::io::{Read, Seek, Write};
use std::sync::Mutex;

use crate::rig::{Client, Server, Setup, full, skip};

const CAPACITY: i64 = 5_000_000_000;

/// These leave few pages untouched.
const BATCHES: u64 = 10;
const BATCH_ITEMS: u64 = 1_000_000;

fn batch(number: u64) -> Vec<u8> {
    let numbers = number * BATCH_ITEMS..(number + 1) * BATCH_ITEMS;
    numbers.flat_map(u64::to_le_bytes).collect()
}

#[track_caller]
fn assert_whole(client: &mut Client) {
    assert_eq!(client.ints("BF.INFO k CAPACITY"), [CAPACITY]);
    for number in 0..=BATCHES {
        let found: u64 = client.query(("BF.BULKEXISTS k REPLY COUNT WIDTH 8", batch(number)));
        assert_eq!(found, if number < BATCHES { BATCH_ITEMS } else { 0 });
    }
}

/// The most memory that the server has had resident, as a multiple of the filter's size.
fn peak(server: &Server) -> f64 {
    let size = server.client().ints("BF.INFO k SIZE")[0];
    server.peak_resident_bytes() as f64 / size as f64
}

/// Moves the filter to a new server by way of a file, so that only one copy is in memory.
fn move_in_chunks(source: Server, setup: &Setup) -> Server {
    let (mut file, mut index) = (tempfile::tempfile().unwrap(), vec![(0, 0)]);
    let mut client = source.client();
    while let (next @ 1.., data) =
        client.query::<(i64, Vec<u8>)>(("BF.SCANDUMP k", index[index.len() - 1].0))
    {
        file.write_all(&data).unwrap();
        index.push((next, data.len()));
    }
    drop(source);
    let target = setup.start();
    let mut client = target.client();
    file.rewind().unwrap();
    for &(iterator, len) in &index[1..] {
        let mut data = vec![0; len];
        file.read_exact(&mut data).unwrap();
        client.ok(("BF.LOADCHUNK k", (iterator, data)));
    }
    target
}

/// Gives the peaks of saving and of loading, unless it is skipped.
fn write_save_load_and_move(format: &str) -> Option<[f64; 2]> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    if !full() {
        skip("it needs 9 GB of memory; set STACKBLOOM_FULL=1");
        return None;
    }
    let _turn = ONE_AT_A_TIME.lock();
    let setup = Setup::ours().args(&format!("bf-format {format}"));
    let mut server = setup.start();
    let mut client = server.client();
    client.ok(("BF.RESERVE k 0.01", CAPACITY));
    for number in 0..BATCHES {
        client.ok(("BF.BULKADD k REPLY COUNT WIDTH 8", batch(number)));
    }
    client.ok("SAVE");
    let saving = peak(&server);
    server.restart();
    let loading = peak(&server);
    println!("{format}: saving peaks at {saving:.3} times the size, and loading at {loading:.3}");
    assert_whole(&mut server.client());
    assert_whole(&mut move_in_chunks(server, &setup).client());
    Some([saving, loading])
}

#[test]
fn five_billion_in_the_native_format() {
    for peak in write_save_load_and_move("native").into_iter().flatten() {
        assert!(peak <= 1.1, "{peak}");
    }
}

#[test]
fn five_billion_in_the_redisbloom_format() {
    write_save_load_and_move("redisbloom");
}
