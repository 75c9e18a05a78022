//! A batch's answers, in the forms in which they are replied.

use stackbloom_core::Answers;

use crate::host::Call;
use crate::syntax::ReplyForm;

/// Each answer as a reply of its own.
#[inline]
pub fn reply_each(call: &Call<'_>, answers: &Answers) {
    let mut left = answers.len();
    for &word in answers.words() {
        call.reply_bools(word, left.min(64));
        left = left.saturating_sub(64);
    }
}

/// All answers in one reply.
pub fn reply_packed(call: &Call<'_>, answers: &Answers, form: ReplyForm) {
    let bytes = answers.words().iter().flat_map(|word| word.to_le_bytes());
    match form {
        ReplyForm::Count => call.reply_count(answers.count_yes() as u64),
        ReplyForm::Bitmap => {
            let bitmap: Vec<u8> = bytes.map(u8::reverse_bits).collect();
            call.reply_bytes(&bitmap[..answers.len().div_ceil(8)]);
        }
        ReplyForm::Text => {
            let digits: Vec<[u8; 8]> = bytes.map(digits).collect();
            call.reply_bytes(&digits.as_flattened()[..answers.len()]);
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
