//! A sketch of each type, and ways to compare sketches between servers and modules.

use crate::rig::{Client, Server, items};
use crate::support::filters::sorted_keys;
use crate::support::payload::{Payload, without_trailer};

pub const SAMPLE_KEYS: [&str; 3] = ["cms:a", "topk:a", "tdigest:a"];

/// Makes the sketches of [`SAMPLE_KEYS`]. Their contents depend on `variant`.
pub fn create_samples(client: &mut Client, variant: usize) {
    client.ok("CMS.INITBYDIM cms:a 50 3");
    client.ok("TOPK.RESERVE topk:a 6");
    client.ok("TDIGEST.CREATE tdigest:a COMPRESSION 10");
    for key in SAMPLE_KEYS {
        add_to(client, key, variant);
    }
}

/// Adds to a sketch whose name begins with its type.
pub fn add_to(client: &mut Client, key: &str, variant: usize) {
    let numbers = variant..variant + 100;
    match key.split(':').next().unwrap() {
        // A counter that is full gives an error element.
        "cms" => assert!(
            client
                .show(("CMS.INCRBY", (key, Vec::from_iter(numbers))))
                .starts_with('[')
        ),
        "topk" => client.ok(("TOPK.ADD", (key, items("item", numbers)))),
        _ => client.ok(("TDIGEST.ADD", (key, Vec::from_iter(numbers)))),
    }
}

/// In a payload that [`Payload::encode`] wrote, a number takes this many bytes, and so does the
/// start of a string.
pub const NUMBER_BYTES: usize = 10;
pub const DOUBLE_BYTES: usize = 9;

/// What the server would save of `key`, with a Top-K's memory addresses blanked. The server must
/// have `rdbcompression no`.
pub fn saved_fields(client: &mut Client, key: &str) -> Vec<u8> {
    let Some(dump) = client.query::<Option<Vec<u8>>>(("DUMP", key)) else {
        return Vec::new();
    };
    let is_top_k = client.text(("TYPE", key)) == "TopK-TYPE";
    let payload = Payload::parse(&dump).encode(|fields| {
        if is_top_k {
            let number = |at: usize| u64::from_be_bytes(fields[at + 2..][..8].try_into().unwrap());
            let cells = 3 * NUMBER_BYTES + DOUBLE_BYTES;
            let (k, slots) = (number(0), cells + 2 * NUMBER_BYTES + number(cells) as usize);
            let slots = fields[slots..].chunks_mut(24).take(k as usize);
            slots.for_each(|slot| slot[8..16].fill(0));
        }
    });
    without_trailer(&payload).to_vec()
}

/// Each key of each database that the tests use, its `DUMP`, and whether it expires.
pub fn dump_all(server: &Server) -> Vec<(u8, String, Vec<u8>, bool)> {
    let (mut client, mut all) = (server.client(), Vec::new());
    for database in DATABASES {
        client.ok(("SELECT", database));
        for key in sorted_keys(&mut client) {
            let (dump, ttl) = (client.bytes(("DUMP", &key)), client.int(("TTL", &key)));
            all.push((database, key, dump, ttl >= 0));
        }
    }
    all
}

pub const DATABASES: [u8; 3] = [0, 3, 15];

/// A raw reply in a form that does not depend on the server: those differ in how they print
/// doubles, and in how they spell a command in an arity error.
pub fn portable(command: &str, reply: &[u8]) -> String {
    let command = command.to_uppercase();
    let has_doubles = command.starts_with("TDIGEST.") || command.starts_with("TOPK.INFO");
    let reply = String::from_utf8_lossy(reply);
    let line = |line: &str| {
        let (marker, rest) = line.split_at(usize::from(line.starts_with(',')));
        match rest.parse::<f64>() {
            Ok(number) if has_doubles => format!("{marker}{number:?}"),
            _ if has_doubles && line.starts_with('$') => "$".into(),
            _ if line.starts_with("-ERR wrong number") => line.to_lowercase(),
            _ => line.into(),
        }
    };
    reply.lines().map(line).collect::<Vec<_>>().join(" ")
}
