//! Filters of more than 2^32 bits. Filling one for five billion items takes 7 GB of memory and as
//! much of disk, so only the long form of the tests does that.

use std::io::{Read, Seek, Write};
use std::sync::Mutex;

use crate::rig::{Client, Server, Setup, full, skip};
use crate::support::filters::{add, assert_holds};
use crate::support::servers::{for_each_format, in_format};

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
    let setup = in_format(format);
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

#[test]
fn a_layer_of_more_than_2_to_the_32_bits_is_used_to_its_end() {
    const FIRST_2_TO_THE_32_BITS: i64 = 1 << 29;
    /// A native chunk has this many bytes that are not the array's.
    const FRAME_BYTES: (usize, usize) = (16, 8);
    for_each_format(|server, format| {
        let mut client = server.client();
        client.ok("BF.RESERVE bf:k 0.01 480000000 NONSCALING");
        assert_eq!(client.ints("BF.MADD bf:k a b"), [1, 1]);
        assert_eq!(client.ints("BF.MEXISTS bf:k a b c"), [1, 1, 0]);
        // About 70 places either way.
        let native = format == "native";
        let (added, (head, tail)) = match native {
            true => (70, FRAME_BYTES),
            false => (10, (0, 0)),
        };
        add(&mut client, "bf:k", 0..added);
        assert_holds(&mut client, "bf:k", 0..added);

        client.ok("BF.SCANDUMP bf:k 0");
        for start in [0, FIRST_2_TO_THE_32_BITS] {
            let mut iterator = start + 1;
            loop {
                let (next, data): (i64, Vec<u8>) = client.query(("BF.SCANDUMP bf:k", iterator));
                let nearby = next != 0 && next - start < FIRST_2_TO_THE_32_BITS / 4;
                assert!(nearby, "no bit is set soon after byte {start}");
                if data[head..data.len() - tail].iter().any(|&byte| byte != 0) {
                    break;
                }
                iterator = next;
            }
        }
    });
}

/// The pages are not touched, so this takes only address space.
#[test]
fn a_capacity_of_five_billion_is_reserved() {
    for_each_format(|server, _| {
        let mut client = server.client();
        match client.show("BF.RESERVE k 0.01 5000000000") {
            reply if reply.ends_with("machine or container") => skip(&reply),
            reply => {
                assert_eq!(reply, "OK");
                assert_eq!(client.ints("BF.INFO k CAPACITY"), [5_000_000_000]);
                assert_eq!(client.ints("BF.MADD k a b a"), [1, 1, 0]);
            }
        }
    });
}

/// Redis 6.2 compresses strings with 32-bit lengths, and a `redisbloom` layer is one string.
#[test]
fn a_redisbloom_layer_of_over_4_gib_is_saved_so_that_it_loads() {
    if !full() {
        return skip("it needs up to 9 GB of memory; set STACKBLOOM_FULL=1");
    }
    let mut server = Server::start();
    let mut client = server.client();
    client.ok("BF.RESERVE bf:big 0.01 3120000000 FORMAT redisbloom");
    add(&mut client, "bf:big", 0..1000);
    client.ok("SAVE");
    server.restart();
    assert_holds(&mut server.client(), "bf:big", 0..1000);
    assert_eq!(
        server.client().show("BF.INFO bf:big FORMAT"),
        "[redisbloom]"
    );
}
