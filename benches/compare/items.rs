//! Items, each derived from a number, so that 50 million of them need no storage.

use std::io::Write;

/// Numbers from here up are never added to a filter.
pub const FIRST_ABSENT: u64 = 1 << 40;

/// What items look like. All are printable, so that they can also travel as lines.
#[derive(Clone, Copy)]
pub enum Shape {
    /// This many bytes (8 or more), alike but for the last 16.
    Bytes(usize),
    Uuid,
    /// 45 to 108 bytes.
    Url,
}

impl Shape {
    pub const STANDARD: Shape = Shape::Bytes(16);

    /// Appends item number `id`.
    pub fn write(self, id: u64, out: &mut Vec<u8>) {
        let hash = mix(id);
        match self {
            // Six bits a byte: 8 hexadecimal digits would collide within a workload.
            Shape::Bytes(width @ ..16) => {
                let digit = |i| b'0' + (hash.rotate_right(6 * i as u32) & 63) as u8;
                out.extend((0..width).map(digit));
            }
            Shape::Bytes(width) => {
                out.resize(out.len() + width - 16, b'x');
                out.extend_from_slice(&hexadecimal(hash));
            }
            Shape::Uuid => {
                let start = out.len();
                out.extend_from_slice(&hexadecimal(hash));
                out.extend_from_slice(&hexadecimal(mix(hash)));
                for offset in [8, 13, 18, 23] {
                    out.insert(start + offset, b'-');
                }
            }
            Shape::Url => {
                const PATH: &str =
                    "catalog/bikes/mountain/full-suspension/reviews/newest-first/page";
                let (shop, path) = (hash % 900 + 100, &PATH[..(hash >> 58) as usize]);
                write!(out, "https://shop{shop}.example.com/{path}?{hash:016x}").unwrap();
            }
        }
    }
}

fn hexadecimal(value: u64) -> [u8; 16] {
    std::array::from_fn(|i| b"0123456789abcdef"[(value >> (4 * i)) as usize & 15])
}

/// The output function of SplitMix64. It is a bijection, so distinct numbers stay distinct.
fn mix(id: u64) -> u64 {
    let x = id.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}
