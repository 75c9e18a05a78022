//! Finding all line ends of a block in one pass, which also tells whether the text needs checking.
//!
//! A search for each line's end mispredicts a branch on every line, and was a third of the
//! program's time. This makes a bit mask of each 64 bytes and unpacks it without branching, as
//! simdjson does (Langdale and Lemire, "Parsing Gigabytes of JSON per Second").

use wide::i8x16;

const CHUNK_BYTES: usize = 64;

/// So many offsets are written for each chunk, whether it has them or not.
const USUAL_ENDS: usize = 3;

pub struct LineEnds {
    /// The offset of each line feed and each `other_end`.
    pub offsets: Vec<u32>,
    /// Whether all bytes are ASCII, and none is NUL.
    pub is_ascii_text: bool,
}

impl LineEnds {
    pub fn find(text: &[u8], other_end: u8) -> Self {
        let (chunks, rest) = text.as_chunks::<CHUNK_BYTES>();
        let mut last = [b' '; CHUNK_BYTES];
        last[..rest.len()].copy_from_slice(rest);
        let [line_feed, other_end, one] = [b'\n', other_end, 1].map(|b| i8x16::splat(b as i8));
        let (mut offsets, mut odd_bytes) = (Vec::with_capacity(text.len() / 16), i8x16::ZERO);
        for (number, chunk) in chunks.iter().chain([&last]).enumerate() {
            let mut mask = 0;
            for (lane, bytes) in chunk.as_chunks::<16>().0.iter().enumerate() {
                let bytes = i8x16::new(bytes.map(|byte| byte as i8));
                // As signed numbers, the bytes that are not ASCII are negative.
                odd_bytes |= bytes.simd_lt(one);
                let ends = bytes.simd_eq(line_feed) | bytes.simd_eq(other_end);
                mask |= u64::from(ends.to_bitmask()) << (16 * lane);
            }
            let (start, count) = ((number * CHUNK_BYTES) as u32, mask.count_ones() as usize);
            let len = offsets.len() + count;
            let mut take = || {
                let offset = start + mask.trailing_zeros();
                mask &= mask.wrapping_sub(1);
                offset
            };
            offsets.extend_from_slice(&[(); USUAL_ENDS].map(|()| take()));
            offsets.extend((USUAL_ENDS..count).map(|_| take()));
            offsets.truncate(len);
        }
        let is_ascii_text = odd_bytes.to_bitmask() == 0;
        Self {
            offsets,
            is_ascii_text,
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_agrees_with_a_look_at_each_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in 0..2000 {
            let alphabet = &b"\n\n\ra a a a a a a a a a\x7f\x00\x80"[random.usize(..3)..];
            let alphabet = &alphabet[..alphabet.len() - random.usize(..3)];
            let text = Vec::from_iter((0..len % 300).map(|_| *random.choice(alphabet).unwrap()));
            let found = super::LineEnds::find(&text, b'\r');
            let ends = (0..text.len() as u32).filter(|&at| b"\r\n".contains(&text[at as usize]));
            assert_eq!(found.offsets, Vec::from_iter(ends));
            assert_eq!(found.is_ascii_text, text.is_ascii() && !text.contains(&0));
        }
    }
}
