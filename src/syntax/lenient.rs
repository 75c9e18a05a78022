//! Reads a `RESERVE` or an `INSERT` from RedisBloom's replication stream or AOF, as RedisBloom read
//! it, so that both end with the same filter. It takes much that is an error from a client.

use super::options::Element;
use super::parse::{Parsed, is_insert, read_option, read_positional, read_words, token};
use crate::words::is;

/// Reads the arguments after the command's name.
pub fn parse_as_redisbloom<'a, A: AsRef<[u8]>>(syntax: &[Element], args: &'a [A]) -> Parsed<'a, A> {
    let (mut options, rest) = read_positional(syntax, args)?;
    let is_known = |it: &&Element| it.reader.is_none_or(|reader| reader.is_redisblooms);
    let known = || {
        syntax
            .iter()
            .filter(|it| it.token.is_some())
            .filter(is_known)
    };
    if is_insert(syntax) {
        let named = |name: &&str| known().find(|element| token(element) == *name);
        let recognise = |text: &[u8]| by_initials(text).iter().find_map(named);
        return read_words(options, syntax, rest, recognise);
    }
    // It finds the first of each of its words anywhere, the key included.
    for element in known() {
        if let Some(position) = args.iter().position(|arg| is(arg.as_ref(), token(element))) {
            read_option(&mut options, syntax, element, &mut &args[position + 1..])?;
        }
    }
    Ok((options, &[]))
}

/// The options that RedisBloom takes `text` for. The first one that the command has is meant.
fn by_initials(text: &[u8]) -> &'static [&'static str] {
    let letter = |at: usize| text.get(at).map_or(0, u8::to_ascii_lowercase);
    match [letter(0), letter(1), letter(2)] {
        [b'i', ..] => &["ITEMS"],
        [b'c', ..] => &["CAPACITY"],
        [b'n', _, b'c'] => &["NOCREATE"],
        [b'n', ..] => &["NONSCALING", "NOCREATE"],
        [b'e', b'r', _] => &["ERROR"],
        [b'e', ..] => &["EXPANSION"],
        _ => &[],
    }
}
