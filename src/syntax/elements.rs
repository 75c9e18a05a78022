//! The elements of the filter commands' syntax: how each shows in the help, and how it is read.
//!
//! RedisBloom words its errors differently in each command, and clients match on them. So an option
//! of its has one element for `BF.RESERVE`, one for `BF.INSERT` and one for the cuckoo commands.

use std::ffi::CStr;
use std::ops::RangeInclusive;

use stackbloom_core::{MAX_CAPACITY, MAX_EXPANSION, MAX_RATE, MAX_WINDOW_MS};

use super::bulk::Layout;
use super::options::{Element, Options, Reader, ReplyForm};
use crate::error::{Error, Result};
use crate::host::parse_double;
use crate::words::{RATE_RANGE, format_named, integer, is};

/// About 300 years.
const MAX_TTL_SECONDS: u64 = 10_000_000_000;
const CAPACITIES: RangeInclusive<u64> = 1..=MAX_CAPACITY;
const EXPANSIONS: RangeInclusive<u64> = 0..=MAX_EXPANSION as u64;

/// `$element` with a reader that runs `$action`. `redisbloom` marks what RedisBloom has too.
macro_rules! read {
    ($origin:ident $element:expr, |$options:ident, $text:pat_param| $action:expr) => {
        $element.read_by(Reader {
            read: |$options, $text| {
                $action;
                Ok(())
            },
            is_redisblooms: read!($origin),
        })
    };
    (redisbloom) => {
        true
    };
    (ours) => {
        false
    };
}

/// An option that is a word and a whole number.
const fn number(name: &'static CStr, token: &'static CStr) -> Element {
    Element::integer(name).after(token).optional()
}

/// An option that is a word alone.
const fn flag(name: &'static CStr, token: &'static CStr) -> Element {
    Element::word(name, token).optional()
}

const fn choice(name: &'static CStr, token: &'static CStr, all: &'static [Element]) -> Element {
    Element::one_of(name, all).after(token).optional()
}

pub const KEY: Element = Element::key(c"key");
pub const ITEM: Element = Element::string(c"item");
pub const ITEM_LIST: Element = ITEM.repeated();
pub const ITEMS: Element = Element::word(c"items", c"ITEMS");
pub const DATA: Element = Element::string(c"data");

// BF.RESERVE
pub const RATE: Element = read!(redisbloom Element::double(c"error_rate"),
    |options, text| options.creation.rate = Some(rate(text)?));
pub const SIZE: Element = read!(redisbloom Element::integer(c"capacity"),
    |options, text| options.creation.capacity = Some(reserve_number("capacity", text, CAPACITIES)?));
pub const EXPANSION: Element = read!(redisbloom number(c"expansion", c"EXPANSION"),
    |options, text| options.creation.expansion = Some(reserve_number("expansion", text, EXPANSIONS)?));
pub const NONSCALING: Element = read!(redisbloom flag(c"nonscaling", c"NONSCALING"),
    |options, _| options.creation.non_scaling = true);

// BF.INSERT
const ERROR: Element = Element::double(c"error").after(c"ERROR").optional();
pub const INSERT_ERROR: Element = read!(redisbloom ERROR,
    |options, text| options.creation.rate = Some(rate(text).or(Err(c"Bad error rate"))?));
pub const INSERT_CAPACITY: Element = read!(redisbloom number(c"capacity", c"CAPACITY"),
    |options, text| options.creation.capacity = Some(within(text, CAPACITIES).ok_or(c"Bad capacity")?));
pub const INSERT_EXPANSION: Element = read!(redisbloom EXPANSION, |options, text| {
    options.creation.expansion = Some(within(text, EXPANSIONS).ok_or(c"Bad expansion")?);
    // To RedisBloom, a later EXPANSION does not undo this.
    options.creation.non_scaling |= text == b"0";
});
pub const NOCREATE: Element = read!(redisbloom flag(c"nocreate", c"NOCREATE"),
    |options, _| options.no_create = true);

// The cuckoo commands. A capacity's range depends on the bucket size, so it is checked later.
pub const CUCKOO_SIZE: Element = read!(redisbloom SIZE, |options, text| options.creation.capacity =
    Some(integer(text).ok_or(c"Bad capacity")?.max(0) as u64));
pub const CUCKOO_CAPACITY: Element = CUCKOO_SIZE.after(c"CAPACITY").optional();
pub const CUCKOO_ERROR: Element = read!(ours ERROR,
    |options, text| options.creation.rate = Some(rate(text)?));
pub const CUCKOO_EXPANSION: Element = read!(redisbloom EXPANSION,
    |options, text| options.creation.expansion = Some(cuckoo_number("EXPANSION", text, EXPANSIONS)?));
pub const BUCKETSIZE: Element = read!(redisbloom number(c"bucketsize", c"BUCKETSIZE"),
    |options, text| options.creation.bucket_size = Some(cuckoo_number("BUCKETSIZE", text, 1..=255)?));
pub const MAXITERATIONS: Element = read!(redisbloom number(c"maxiterations", c"MAXITERATIONS"),
    |options, text| options.creation.max_iterations = Some(cuckoo_number("MAXITERATIONS", text, 1..=65535)?));

// Our own options.
const FORMATS: &[Element] = &[
    Element::word(c"native", c"NATIVE"),
    Element::word(c"redisbloom", c"REDISBLOOM"),
];
pub const FORMAT: Element = read!(ours choice(c"format", c"FORMAT", FORMATS), |options, text|
    options.creation.format = Some(format_named(text).ok_or(c"ERR FORMAT must be native or redisbloom")?));
pub const TTL: Element = read!(ours number(c"seconds", c"TTL"),
    |options, text| options.ttl_seconds = Some(own_number("TTL", text, 1..=MAX_TTL_SECONDS)?));
pub const REFRESH: Element =
    read!(ours flag(c"refresh", c"REFRESH"), |options, _| options.refresh = true);
pub const SCALE_TO: Element = read!(ours number(c"items", c"VALIDATESCALETO"),
    |options, text| options.creation.scale_to = Some(own_number("VALIDATESCALETO", text, 1..=i64::MAX as u64)?));
pub const NX: Element = read!(ours flag(c"nx", c"NX"), |options, _| options.only_absent = true);
pub const SEED: Element = read!(ours Element::string(c"seed").after(c"SEED").optional(),
    |options, text| options.creation.seed = Some(text));
pub const COUNTING: Element = read!(ours flag(c"counting", c"COUNTING"),
    |options, _| options.creation.counting = true);
pub const WINDOW: Element = read!(ours number(c"milliseconds", c"WINDOW"),
    |options, text| options.creation.window_ms = Some(own_number("WINDOW", text, 1..=MAX_WINDOW_MS)?));
pub const NORENEW: Element = read!(ours flag(c"norenew", c"NORENEW"),
    |options, _| options.creation.no_renew = true);
pub const AT: Element = read!(ours number(c"unix-time-milliseconds", c"AT"),
    |options, text| options.at_ms = Some(own_number("AT", text, 0..=MAX_WINDOW_MS)?));
pub const SHIFT: Element = read!(ours number(c"generations", c"SHIFT").hidden(),
    |options, text| options.shift = integer(text).ok_or(c"ERR SHIFT must be a whole number")?);
pub const ITEM_COUNT: Element = read!(ours number(c"count", c"ITEMS"),
    |options, text| options.item_count = Some(own_number("ITEMS", text, 0..=MAX_CAPACITY)?));

// The bulk commands.
const REPLIES: &[Element] = &[
    Element::word(c"count", c"COUNT"),
    Element::word(c"bitmap", c"BITMAP"),
];
pub const REPLY: Element = read!(ours choice(c"reply", c"REPLY", REPLIES),
    |options, text| options.reply = reply_form(text)?);
pub const TRIM: Element = read!(ours flag(c"trim", c"TRIM"), |options, _| options.trim = true);
const WIDTH: Element = read!(ours Element::integer(c"bytes").after(c"WIDTH"), |options, text|
    set_layout(options, Layout::Width(own_number("WIDTH", text, 1..=u32::MAX.into())?))?);
const LINES: Element = read!(ours Element::word(c"lines", c"LINES"),
    |options, _| set_layout(options, Layout::Lines)?);
const PREFIXED: Element = read!(ours Element::word(c"prefixed", c"PREFIXED"),
    |options, _| set_layout(options, Layout::Prefixed)?);
pub const LAYOUT: Element = Element::one_of(c"layout", &[WIDTH, LINES, PREFIXED]);

fn set_layout(options: &mut Options<'_>, layout: Layout) -> Result {
    let earlier = options.layout.replace(layout);
    earlier.map_or(Ok(()), |_| {
        Err(c"ERR give only one of WIDTH, LINES and PREFIXED".into())
    })
}

fn reply_form(text: &[u8]) -> Result<ReplyForm> {
    match text {
        _ if is(text, "COUNT") => Ok(ReplyForm::Count),
        _ if is(text, "BITMAP") => Ok(ReplyForm::Bitmap),
        _ => Err(c"ERR REPLY must be COUNT or BITMAP".into()),
    }
}

fn rate(text: &[u8]) -> Result<f64> {
    match parse_double(text).ok_or(c"ERR bad error rate")? {
        rate if rate > 0.0 && rate < 1.0 => Ok(rate.min(MAX_RATE)),
        _ => Err(Error::made(format!(
            "ERR error rate must be in the range {RATE_RANGE}"
        ))),
    }
}

fn within<N: TryFrom<u64>>(text: &[u8], range: RangeInclusive<u64>) -> Option<N> {
    let number = u64::try_from(integer(text)?).ok();
    number
        .filter(|number| range.contains(number))?
        .try_into()
        .ok()
}

/// A whole number in `range`, or an error that begins with `start` and names the range.
fn ranged<N: TryFrom<u64>>(
    text: &[u8],
    range: RangeInclusive<u64>,
    start: std::fmt::Arguments<'_>,
) -> Result<N> {
    let (least, most) = range.clone().into_inner();
    within(text, range)
        .ok_or_else(|| Error::made(format!("{start} in the range [{least}, {most}]")))
}

fn own_number<N: TryFrom<u64>>(name: &str, text: &[u8], range: RangeInclusive<u64>) -> Result<N> {
    ranged(
        text,
        range,
        format_args!("ERR {name} must be a whole number"),
    )
}

fn reserve_number<N: TryFrom<u64>>(
    name: &str,
    text: &[u8],
    range: RangeInclusive<u64>,
) -> Result<N> {
    integer(text).ok_or_else(|| Error::made(format!("ERR bad {name}")))?;
    ranged(text, range, format_args!("ERR {name} must be"))
}

fn cuckoo_number<N: TryFrom<u64>>(
    name: &str,
    text: &[u8],
    range: RangeInclusive<u64>,
) -> Result<N> {
    integer(text).ok_or_else(|| Error::made(format!("Couldn't parse {name}")))?;
    ranged(text, range, format_args!("{name}: value must be"))
}
