//! `BF.RESERVE`, and the commands that add to a Bloom filter.

use stackbloom_core::store::{Adding, Filter};
use stackbloom_core::{BloomFilter, Format, Kind, Outcome, Refusal};

use super::create;
use crate::commands::add::{Addable, Added, add_bulk, add_items, insert_arguments};
use crate::commands::creation;
use crate::commands::replies::reply_each;
use crate::commands::resend::{self, Items};
use crate::commands::table::{CONSTANT, Command, NO_FLAGS, PER_ITEM, PER_LAYER, command};
use crate::error::{Error, Result};
use crate::host::{Arg, Call, FAST_ACL, Keys, Word};
use crate::syntax::bulk::Bulk;
use crate::syntax::elements::*;
use crate::syntax::{self, Element, Options};
use crate::types::FilterValue;
use crate::window_writes::WindowAdd;
use crate::windows::check_client_time;

#[rustfmt::skip]
const RESERVE: &[Element] = &[
    KEY, RATE, SIZE, EXPANSION, NONSCALING, FORMAT, TTL, SEED, COUNTING, WINDOW, NORENEW, SCALE_TO,
];
#[rustfmt::skip]
const INSERT: &[Element] = &[
    KEY, INSERT_CAPACITY, INSERT_ERROR, INSERT_EXPANSION, NOCREATE, NONSCALING, FORMAT, TTL,
    REFRESH, SEED, COUNTING, WINDOW, NORENEW, SCALE_TO, SHIFT, AT, ITEMS, ITEM_LIST,
];
#[rustfmt::skip]
const BULK_ADD: &[Element] = &[
    KEY, INSERT_CAPACITY, INSERT_ERROR, INSERT_EXPANSION, NOCREATE, NONSCALING, FORMAT, TTL,
    REFRESH, SEED, COUNTING, WINDOW, NORENEW, SCALE_TO, SHIFT, AT, REPLY, TRIM, LAYOUT, DATA,
];

pub const COMMANDS: &[Command] = &[
    command!(c"bf.reserve", -4, Insert, FAST_ACL => reserve;
        c"Makes an empty Bloom filter"; CONSTANT; RESERVE),
    command!(c"bf.add", 3, Insert, NO_FLAGS => add;
        c"Adds an item, and tells whether it was new"; PER_LAYER; &[KEY, ITEM]),
    command!(c"bf.madd", -3, Insert, NO_FLAGS => madd;
        c"Adds items, and tells which were new"; PER_ITEM; &[KEY, ITEM_LIST]),
    command!(c"bf.insert", -4, Insert, NO_FLAGS => insert;
        c"Adds items, with options for the filter if it must be made"; PER_ITEM; INSERT),
    command!(c"bf.bulkadd", -4, Insert, NO_FLAGS => bulk_add;
        c"Adds the many items of one argument"; PER_ITEM; BULK_ADD),
];

fn reserve(call: &Call<'_>, keys: &mut Keys) -> Result {
    // Our own reservations are replicated as headers, so a replayed one is RedisBloom's.
    let is_replayed = call.is_replayed();
    let parse = if is_replayed {
        syntax::parse_as_redisbloom
    } else {
        syntax::parse
    };
    let (options, _) = parse(RESERVE, &call.args[1..])?;
    let format = create::format(&options.creation, is_replayed);
    // The primary checked this against its own default.
    if !is_replayed {
        create::check_scaling(&options.creation, format)?;
    }
    let builder = create::builder(&options.creation, format)?;
    creation::reserve(call, keys, &options, || {
        create::make(call, &options.creation, builder)
    })
}

fn add(call: &Call<'_>, keys: &mut Keys) -> Result {
    let reply = |_: &BloomFilter, added: &Added| match &added.error {
        Some(error) => error.reply(call),
        None => reply_each(call, &added.outcome.answers),
    };
    add_items(call, keys, &Options::default(), &call.args[2..3], reply)
}

fn madd(call: &Call<'_>, keys: &mut Keys) -> Result {
    add_batch(call, keys, &Options::default(), &call.args[2..])
}

fn insert(call: &Call<'_>, keys: &mut Keys) -> Result {
    let (options, items) = insert_arguments(call, INSERT)?;
    check_options(call, &options)?;
    add_batch(call, keys, &options, items)
}

fn bulk_add(call: &Call<'_>, keys: &mut Keys) -> Result {
    let (options, data) = syntax::parse(BULK_ADD, &call.args[1..])?;
    check_options(call, &options)?;
    add_bulk::<BloomFilter>(call, keys, &options, &data[0])
}

fn add_batch<'a>(
    call: &Call<'a>,
    keys: &mut Keys,
    options: &Options<'_>,
    items: &'a [Arg],
) -> Result {
    add_items(
        call,
        keys,
        options,
        items,
        |filter: &BloomFilter, Added { outcome, error, .. }| {
            // RedisBloom goes on when its arithmetic can't make a layer. Nothing more can be added, so
            // each later item is present or gets the error.
            let goes_on = outcome.refusal == Some(Refusal::CannotGrow);
            let answered = outcome.answers.len();
            let rest = &items[answered..if goes_on {
                items.len()
            } else {
                answered + error.iter().len()
            }];
            call.reply_array(answered + rest.len());
            reply_each(call, &outcome.answers);
            if let Some(error) = error {
                for is_present in filter.find_items(rest, 0).iter() {
                    if is_present && goes_on {
                        call.reply_bool(false)
                    } else {
                        error.reply(call)
                    }
                }
            }
        },
    )
}

/// Checks what does not depend on the key's filter.
fn check_options(call: &Call<'_>, options: &Options<'_>) -> Result {
    create::kind(&options.creation)?;
    match options.at_ms {
        None if options.shift == 0 => Ok(()),
        _ if call.is_replayed() => Ok(()),
        Some(at_ms) if options.shift == 0 => check_client_time(at_ms),
        _ => Err(c"ERR only a primary sends SHIFT".into()),
    }
}

/// Options that ask for another kind of filter than the key has are a mistake, unlike another
/// capacity or rate: the filter would forget too soon or never, or would never delete.
#[inline(always)]
fn check_kind(options: &Options<'_>, kind: Kind) -> Result {
    let asked_ms = options.creation.window_ms;
    let fault = match kind {
        Kind::Window(_) | Kind::Plain if options.creation.counting => {
            c"ERR COUNTING was given, but the key has another kind of filter"
        }
        Kind::Window(window) if asked_ms > Some(window.ms) => {
            let ms = window.ms;
            let text = format!(
                "ERR the filter's window of {ms} ms is shorter than the WINDOW that was given"
            );
            return Err(Error::made(text));
        }
        Kind::Window(_) => return Ok(()),
        _ if asked_ms.is_some() => c"ERR WINDOW was given, but the key has another kind of filter",
        _ if options.at_ms.is_some() => c"ERR AT needs a WINDOW filter",
        _ => return Ok(()),
    };
    Err(fault.into())
}

impl Addable for BloomFilter {
    const REDISBLOOM_MIN_CAPACITY: u64 = 1;

    fn make(call: &Call<'_>, options: &Options<'_>) -> Result<Self> {
        let asked = &options.creation;
        check_kind(options, create::kind(asked)?)?;
        create::make(
            call,
            asked,
            create::builder(asked, create::format(asked, call.is_replayed()))?,
        )
    }

    #[inline(always)]
    fn check_existing(&self, options: &Options<'_>) -> Result {
        check_kind(options, self.kind())
    }

    #[inline(always)]
    fn add<'a>(
        call: &Call<'_>,
        value: &mut FilterValue<Self>,
        options: &Options<'_>,
        items: impl Items<'a>,
        mut adding: Adding<'_>,
    ) -> (Outcome, Option<WindowAdd>) {
        let window = WindowAdd::begin(call, value, options);
        adding.now_ms = window.map_or(0, |window| window.step.at_ms);
        let outcome = value.add(items, adding);
        if let Some(window) = window {
            window.end(call, value);
        }
        (outcome, window)
    }

    fn refusal_error(&self, _: Refusal) -> Option<Error> {
        (self.kind() == Kind::Counting).then(|| c"ERR counting filter is full".into())
    }

    fn resend<'a>(&self, call: &Call<'a>, _: &Options<'_>, items: impl Items<'a>, added: &Added) {
        /// Well within the number of arguments that any server takes from its primary.
        const BATCH: usize = 1024;
        let (outcome, step) = (&added.outcome, added.window.map(|window| window.step));
        let time = step.into_iter().flat_map(|step| step.words());
        // No item was taken, but expired generations were freed, and the replica must free them
        // too. `BF.INSERT` needs an item, so that takes an empty `BF.BULKADD`.
        let bulk = items
            .bulk()
            .or(outcome.answers.is_empty().then_some(Bulk::EMPTY));
        if let Some(bulk) = bulk.filter(|_| self.format() == Format::Native) {
            return resend::bulk(call, c"BF.BULKADD", time, bulk, outcome);
        }
        // An item that was present still counts in a counting filter, and is renewed in a window.
        let answered = items.words().zip(outcome.answers.iter());
        let taken = answered.filter(|&(_, is_new)| is_new || self.kind() != Kind::Plain);
        let command = if step.is_some() {
            c"BF.INSERT"
        } else {
            c"BF.MADD"
        };
        let options = time.chain(step.map(|_| Word::Bytes(b"ITEMS")));
        resend::items(
            call,
            (command, BATCH),
            options,
            taken.filter_map(|(word, _)| word),
        );
    }
}
