//! Doubles as C reads and prints them, because that is how RedisBloom does.

use smallvec::SmallVec;

/// As [`parse_double`], but a number that is too large or too small for a double is none. That is
/// what Redis's own parser does. Servers differ in theirs, and a replica must take what its primary
/// took.
#[inline]
pub fn parse_double_in_range(text: &[u8]) -> Option<f64> {
    let number = parse_double(text)?;
    let has_nonzero_digit = || {
        let mut mantissa = text.iter().take_while(|byte| !b"eEpP".contains(byte));
        mantissa.any(|byte| matches!(byte, b'1'..=b'9'))
    };
    let is_out_of_range = match number {
        0.0 => has_nonzero_digit(),
        _ => number.is_infinite() && text.iter().any(u8::is_ascii_digit),
    };
    (!is_out_of_range).then_some(number)
}

/// The number that all of `text` spells, in any form that the server takes, hexadecimal too.
#[inline]
pub fn parse_double(text: &[u8]) -> Option<f64> {
    // Rust's parser is the faster, and takes no spelling that C's does not.
    let usual = str::from_utf8(text)
        .ok()
        .and_then(|text| text.parse::<f64>().ok());
    usual
        .filter(|number| !number.is_nan())
        .or_else(|| parse_as_c(text))
}

fn parse_as_c(text: &[u8]) -> Option<f64> {
    let c_text: SmallVec<[u8; 32]> = text.iter().copied().chain([0]).collect();
    let mut end = std::ptr::null_mut();
    // SAFETY: the text ends with a NUL, and `strtod` only reads it.
    let number = unsafe { libc::strtod(c_text.as_ptr().cast(), &mut end) };
    let read_all = end.addr() - c_text.as_ptr().addr() == text.len();
    let starts_well = text.first().is_some_and(u8::is_ascii_graphic);
    (read_all && starts_well && !number.is_nan()).then_some(number)
}

/// `number` as C's `%g` prints it.
pub fn format_general(number: f64) -> String {
    let mut text = [0u8; 32];
    // SAFETY: `snprintf` stays within the given length, and the format takes one double.
    let len =
        unsafe { libc::snprintf(text.as_mut_ptr().cast(), text.len(), c"%g".as_ptr(), number) };
    String::from_utf8_lossy(&text[..len as usize]).into_owned()
}
