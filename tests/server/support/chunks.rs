//! Filters whose dumps have several chunks, and chunks of other sizes than `SCANDUMP` gives.

use crate::rig::{Chunk, Client};
use crate::support::filters::add;
use crate::support::kinds::{COUNTING, Kind};

/// How many items [`create_in_chunks`] adds.
pub const ITEM_COUNT: usize = 2000;

/// Makes a filter whose dump has at least three chunks after the header.
pub fn create_in_chunks(client: &mut Client, kind: Kind) {
    kind.create(client, chunked_capacity(kind), ITEM_COUNT);
}

/// A counting filter has one layer, so it needs a large one.
pub fn chunked_capacity(kind: Kind) -> u64 {
    match kind.options == COUNTING.options {
        true => 450_000,
        false => 256,
    }
}

/// Makes a filter of the same layers as [`create_in_chunks`] does, with other items.
pub fn create_other(client: &mut Client, kind: Kind) {
    client.ok(kind.reserve(chunked_capacity(kind)));
    add(client, kind.key, ITEM_COUNT..2 * ITEM_COUNT);
}

/// The header, then the same data in shuffled pieces of at most `max_len` bytes.
pub fn recut(chunks: &[Chunk], max_len: usize, rng: &mut fastrand::Rng) -> Vec<Chunk> {
    let mut pieces = vec![chunks[0].clone()];
    for (end, data) in &chunks[1..] {
        let mut iterator = end - data.len() as i64;
        for piece in data.chunks(max_len) {
            iterator += piece.len() as i64;
            pieces.push((iterator, piece.to_vec()));
        }
    }
    rng.shuffle(&mut pieces[1..]);
    pieces
}
