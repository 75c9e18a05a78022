//! Reads a client's arguments by a command's table.

use super::options::{Element, Options};
use crate::error::{Error, Result};
use crate::words::{is, quoted};

/// The options, and the arguments that are left: the items of an `INSERT`, or bulk data.
pub type Parsed<'a, A> = Result<(Options<'a>, &'a [A])>;

pub(super) fn token(element: &Element) -> &'static str {
    let text = element.token.map(|token| token.to_str());
    text.and_then(std::result::Result::ok).unwrap_or_default()
}

/// Whether the options end at the word `ITEMS`, the one word that has nothing to read.
pub(super) fn is_insert(syntax: &[Element]) -> bool {
    matches!(syntax, [.., word, _] if word.token.is_some() && word.reader.is_none())
}

/// Reads the arguments after the command's name.
pub fn parse<'a, A: AsRef<[u8]>>(syntax: &[Element], args: &'a [A]) -> Parsed<'a, A> {
    let (options, rest) = read_positional(syntax, args)?;
    // A bulk command's data follows its options, and could be any word.
    let has_data = !is_insert(syntax) && syntax.last().is_some_and(|last| last.token.is_none());
    let end = rest
        .len()
        .checked_sub(has_data.into())
        .ok_or(Error::Arity)?;
    let (options, items) = read_words(options, syntax, &rest[..end], |text| find(syntax, text))?;
    Ok((options, if has_data { &rest[end..] } else { items }))
}

/// The same for `CF.RESERVE`, whose options all have a value. RedisBloom reads them in the order of
/// the table, and only the first of each.
pub fn parse_pairs<'a, A: AsRef<[u8]>>(syntax: &[Element], args: &'a [A]) -> Parsed<'a, A> {
    if !args.len().is_multiple_of(2) {
        return Err(Error::Arity);
    }
    let (mut options, rest) = read_positional(syntax, args)?;
    let place = |pair: &&[A]| {
        syntax
            .iter()
            .position(|it| is_named(it, pair[0].as_ref(), false))
    };
    let mut pairs: Vec<&[A]> = rest.chunks(2).collect();
    pairs.sort_by_cached_key(place);
    pairs.dedup_by_key(|pair| place(pair));
    for pair in pairs {
        (options, _) = read_words(options, syntax, pair, |text| find(syntax, text))?;
    }
    Ok((options, &[]))
}

/// Reads the key and the values that come before any option.
pub(super) fn read_positional<'a, A: AsRef<[u8]>>(
    syntax: &[Element],
    mut args: &'a [A],
) -> Parsed<'a, A> {
    let mut options = Options::default();
    let is_positional = |it: &&Element| it.token.is_none() && (it.is_key() || it.reader.is_some());
    for element in syntax.iter().take_while(is_positional) {
        let value = args.split_off_first().ok_or(Error::Arity)?;
        if let Some(reader) = element.reader {
            (reader.read)(&mut options, value.as_ref())?;
        }
    }
    Ok((options, args))
}

fn is_named(element: &Element, text: &[u8], may_be_short: bool) -> bool {
    let Some(name) = element.token.map(|token| token.to_bytes()) else {
        return false;
    };
    let is_short = may_be_short && element.reader.is_none_or(|reader| reader.is_redisblooms);
    let len = if is_short {
        text.len().max(3)
    } else {
        name.len()
    };
    name[..len.min(name.len())].eq_ignore_ascii_case(text)
}

/// The option that `text` names. The commands that add take three or more first letters of one of
/// RedisBloom's options, because its own `INSERT` commands need only the initials.
fn find<'s>(syntax: &'s [Element], text: &[u8]) -> Option<&'s Element> {
    let whole = syntax.iter().rev().find_map(|element| match element.token {
        Some(_) => is_named(element, text, false).then_some(element),
        None => element
            .choices
            .iter()
            .find(|choice| is_named(choice, text, false)),
    });
    let adds = || syntax.iter().any(|element| is(b"NOCREATE", token(element)));
    whole.or_else(|| {
        syntax
            .iter()
            .find(|it| is_named(it, text, true))
            .filter(|_| adds())
    })
}

/// Reads options, each of which `recognise` knows by its word, to the end or to `ITEMS`.
pub(super) fn read_words<'a, 's, A: AsRef<[u8]>>(
    mut options: Options<'a>,
    syntax: &'s [Element],
    mut args: &'a [A],
    recognise: impl Fn(&[u8]) -> Option<&'s Element>,
) -> Parsed<'a, A> {
    while let Some(text) = args.split_off_first().map(A::as_ref) {
        match recognise(text) {
            Some(element) if element.reader.is_none() => break,
            Some(element) => read_option(&mut options, syntax, element, &mut args)?,
            None if is_insert(syntax) => return Err(c"Unknown argument received".into()),
            None => return Err(Error::made(format!("ERR unknown option {}", quoted(text)))),
        }
    }
    match is_insert(syntax) && args.is_empty() {
        true => Err(Error::Arity),
        false => Ok((options, args)),
    }
}

/// Takes the option's value from `args`, if it has one.
pub(super) fn read_option<'a, A: AsRef<[u8]>>(
    options: &mut Options<'a>,
    syntax: &[Element],
    element: &Element,
    args: &mut &'a [A],
) -> Result {
    let value = match element.takes_value().then(|| args.split_off_first()) {
        None => &[],
        Some(Some(value)) => value.as_ref(),
        Some(None) if is_insert(syntax) => return Err(Error::Arity),
        Some(None) if token(element) == "EXPANSION" => return Err(c"ERR no expansion".into()),
        Some(None) => return Err(Error::made(format!("ERR {} needs a value", token(element)))),
    };
    element.reader.map_or(Ok(()), |reader| {
        options.has_our_own |= !reader.is_redisblooms;
        (reader.read)(options, value)
    })
}
