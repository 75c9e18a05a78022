//! Seeded damage, aimed at the sizes, counts and rates that stored bytes declare.

use fastrand::Rng;

/// A number at or beside a boundary, or near `old`.
pub fn number(rng: &mut Rng, old: u64) -> u64 {
    let rates = [
        0.0,
        -0.01,
        0.25,
        1.0,
        1e-18,
        5e-324,
        f64::NAN,
        f64::INFINITY,
    ];
    match rng.u8(..8) {
        0 => rng.u64(..10),
        1 | 2 => (1u64 << rng.u32(..64)).wrapping_add_signed(rng.i64(-1..=1)),
        3 => u64::MAX - rng.u64(..3),
        4 => old.wrapping_add_signed(rng.i64(-8..=8)),
        5 => old.rotate_left(rng.u32(..64)),
        6 => rng.choice(rates).unwrap().to_bits(),
        _ => rng.u64(..) >> rng.u32(..64),
    }
}

/// Makes one change, most often near the start, where the parameters are.
pub fn damage(rng: &mut Rng, bytes: &mut Vec<u8>) {
    if bytes.is_empty() {
        return bytes.push(rng.u8(..));
    }
    let reach = rng.choice([40, 200, usize::MAX]).unwrap();
    let at = rng.usize(..bytes.len().min(reach));
    let end = bytes.len().min(at + (1 << rng.u32(..4)));
    match rng.u8(..16) {
        0 => bytes.truncate(at),
        1 => drop(bytes.drain(at..end)),
        2 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
        3 => bytes[at..].fill(rng.choice([0, 0xff]).unwrap()),
        4..8 => bytes[at] ^= 1 << rng.u32(..8),
        _ => {
            let field = &mut bytes[at..end];
            let old = field
                .iter()
                .rfold(0, |old, &byte| old << 8 | u64::from(byte));
            field.copy_from_slice(&number(rng, old).to_le_bytes()[..end - at]);
        }
    }
}
