//! A batch's answers, and the forms in which they are replied.

use bitvec::order::Lsb0;
use bitvec::slice::BitSlice;
use bitvec::view::BitView;
use smallvec::SmallVec;

use super::options::ReplyForm;
use crate::host::Call;
use stackbloom_core::base::{BATCH_ITEMS, Batch, Mask, Refusal, Written};

/// One bit for each item, up to the one that was refused.
#[derive(Default)]
pub struct Answers {
    batches: SmallVec<[Mask; 2]>,
    pub len: usize,
    pub changed: bool,
    pub layers_added: u32,
    pub refusal: Option<Refusal>,
}

impl Answers {
    #[inline]
    pub fn push(&mut self, ones: Mask, len: usize) {
        self.batches.push(ones);
        self.len += len;
    }

    /// Takes what came of a batch, and tells whether the batch goes on.
    #[inline]
    pub fn record(&mut self, batch: Batch<'_>, written: Written) -> bool {
        self.push(
            written.ones,
            written.stop.map_or(batch.hashes.len(), |(at, _)| at),
        );
        self.changed |= written.changed;
        self.layers_added += written.layers_added;
        self.refusal = written.stop.map(|(_, refusal)| refusal);
        self.refusal.is_none()
    }

    pub fn bits(&self) -> &BitSlice<Mask, Lsb0> {
        &self.batches.view_bits()[..self.len]
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = bool> {
        (0..self.len).map(|i| self.batches[i / BATCH_ITEMS] >> (i % BATCH_ITEMS) & 1 == 1)
    }

    /// Each answer as a reply of its own.
    #[inline]
    pub fn reply_each(&self, call: &Call<'_>) {
        let mut left = self.len;
        for &ones in &self.batches {
            call.reply_bools(ones, left.min(BATCH_ITEMS));
            left = left.saturating_sub(BATCH_ITEMS);
        }
    }

    /// All answers in one reply.
    pub fn reply_packed(&self, call: &Call<'_>, form: ReplyForm) {
        let bytes = self.batches.iter().flat_map(|ones| ones.to_le_bytes());
        match form {
            ReplyForm::Count => call.reply_count(self.bits().count_ones() as u64),
            ReplyForm::Bitmap => {
                let bitmap: Vec<u8> = bytes.map(u8::reverse_bits).collect();
                call.reply_bytes(&bitmap[..self.len.div_ceil(8)]);
            }
            ReplyForm::Text => {
                let digits: Vec<[u8; 8]> = bytes.map(digits).collect();
                call.reply_bytes(&digits.as_flattened()[..self.len]);
            }
        }
    }
}

/// A byte's bits as the characters `0` and `1`, lowest first.
#[inline]
fn digits(byte: u8) -> [u8; 8] {
    const EACH_BYTE: u64 = u64::from_le_bytes([1; 8]);
    // Byte i keeps bit i of its copy. Adding 127 carries any bit that is set into the top one.
    let own_bits =
        (u64::from(byte) * EACH_BYTE) & u64::from_le_bytes([1, 2, 4, 8, 16, 32, 64, 128]);
    let ones = ((own_bits + 127 * EACH_BYTE) >> 7) & EACH_BYTE;
    (ones + u64::from(b'0') * EACH_BYTE).to_le_bytes()
}

#[cfg(test)]
mod tests {
    #[test]
    fn digits_match_formatting() {
        for byte in 0..=u8::MAX {
            let text = format!("{:08b}", byte.reverse_bits());
            assert_eq!(super::digits(byte), text.as_bytes());
        }
    }
}
