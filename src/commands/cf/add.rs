//! `CF.RESERVE`, and the commands that add to a cuckoo filter.

use stackbloom_core::store::{Adding, Budget, Filter};
use stackbloom_core::{CuckooFilter, Format, Outcome, Refusal};

use super::create;
use crate::budget::CommandBudget;
use crate::commands::add::{Addable, Added, add_bulk, add_items, insert_arguments};
use crate::commands::creation;
use crate::commands::replies::reply_each;
use crate::commands::resend::{self, Items};
use crate::commands::table::{CONSTANT, Command, NO_FLAGS, PER_ITEM, PER_LAYER, command};
use crate::error::{Error, Result};
use crate::host::{Call, FAST_ACL, Keys, Word};
use crate::syntax::elements::*;
use crate::syntax::{self, Element, Options};
use crate::types::FilterValue;
use crate::window_writes::WindowAdd;

const FULL: &std::ffi::CStr = c"Filter is full";

#[rustfmt::skip]
const RESERVE: &[Element] = &[
    KEY, CUCKOO_SIZE, MAXITERATIONS, BUCKETSIZE, CUCKOO_EXPANSION, CUCKOO_ERROR, FORMAT, TTL, SEED,
    SCALE_TO,
];
#[rustfmt::skip]
const INSERT: &[Element] = &[
    KEY, CUCKOO_CAPACITY, NOCREATE, CUCKOO_ERROR, FORMAT, TTL, REFRESH, SEED, SCALE_TO, ITEMS,
    ITEM_LIST,
];
#[rustfmt::skip]
const BULK_ADD: &[Element] = &[
    KEY, CUCKOO_CAPACITY, NOCREATE, CUCKOO_ERROR, FORMAT, TTL, REFRESH, SEED, SCALE_TO, NX, REPLY,
    TRIM, LAYOUT, DATA,
];

pub const COMMANDS: &[Command] = &[
    command!(c"cf.reserve", -3, Insert, FAST_ACL => reserve;
        c"Makes an empty cuckoo filter"; CONSTANT; RESERVE),
    command!(c"cf.add", 3, Insert, NO_FLAGS => add::<false>;
        c"Adds an item, even if it is present"; PER_LAYER; &[KEY, ITEM]),
    command!(c"cf.addnx", 3, Insert, NO_FLAGS => add::<true>;
        c"Adds an item unless it tests present"; PER_LAYER; &[KEY, ITEM]),
    command!(c"cf.insert", -4, Insert, NO_FLAGS => |call, keys| insert(call, keys, false);
        c"Adds items, with options for the filter if it must be made"; PER_ITEM; INSERT),
    command!(c"cf.insertnx", -4, Insert, NO_FLAGS => |call, keys| insert(call, keys, true);
        c"Adds the items that test absent, with options for the filter if it must be made";
        PER_ITEM; INSERT),
    command!(c"cf.bulkadd", -4, Insert, NO_FLAGS => bulk_add;
        c"Adds the many items of one argument"; PER_ITEM; BULK_ADD),
];

fn reserve(call: &Call<'_>, keys: &mut Keys) -> Result {
    // Our own reservations are replicated as headers, so a replayed one is RedisBloom's.
    let is_replayed = call.is_replayed();
    let parse = if is_replayed {
        syntax::parse_as_redisbloom
    } else {
        syntax::parse_pairs
    };
    let (options, _) = parse(RESERVE, &call.args[1..])?;
    let format = create::format(&options.creation, is_replayed);
    if format == Format::RedisBloom && !is_replayed {
        create::check_redisbloom_bucket_size(&options.creation)?;
    }
    create::check_capacity(call, &options.creation, "2 * BUCKETSIZE")?;
    let builder = create::builder(&options.creation, format);
    creation::reserve(call, keys, &options, || {
        create::make(call, &options.creation, builder)
    })
}

fn add<const ONLY_ABSENT: bool>(call: &Call<'_>, keys: &mut Keys) -> Result {
    let options = Options {
        only_absent: ONLY_ABSENT,
        ..Options::default()
    };
    let reply = |_: &CuckooFilter, Added { outcome, error, .. }: &Added| match error {
        Some(error) => error.reply(call),
        None if !outcome.without_room.is_empty() => call.reply_error(FULL),
        None => reply_each(call, &outcome.answers),
    };
    add_items(call, keys, &options, &call.args[2..3], reply)
}

fn insert(call: &Call<'_>, keys: &mut Keys, only_absent: bool) -> Result {
    let (options, items) = insert_arguments(call, INSERT)?;
    create::check_capacity(call, &options.creation, "cf-bucket-size * 2")?;
    let options = Options {
        only_absent,
        ..options
    };
    add_items(
        call,
        keys,
        &options,
        items,
        |_: &CuckooFilter, Added { outcome, error, .. }| {
            call.reply_array(outcome.answers.len() + error.iter().len());
            let mut without_room = outcome.without_room.iter().peekable();
            // CF.INSERT has booleans on RESP3. Elsewhere an item that found no room answers -1.
            if only_absent || (without_room.len() > 0 && !call.is_resp3()) {
                for (i, is_added) in outcome.answers.iter().enumerate() {
                    call.reply_integer(
                        without_room.next_if_eq(&&i).map_or(is_added.into(), |_| -1),
                    );
                }
            } else {
                reply_each(call, &outcome.answers);
            }
            error.as_ref().inspect(|error| error.reply(call));
        },
    )
}

fn bulk_add(call: &Call<'_>, keys: &mut Keys) -> Result {
    let (options, data) = syntax::parse(BULK_ADD, &call.args[1..])?;
    create::check_capacity(call, &options.creation, "cf-bucket-size * 2")?;
    add_bulk::<CuckooFilter>(call, keys, &options, &data[0])
}

impl Addable for CuckooFilter {
    /// Twice its default bucket size, which we can't know, and which is at most 255.
    const REDISBLOOM_MIN_CAPACITY: u64 = 2 * 255;

    fn make(call: &Call<'_>, options: &Options<'_>) -> Result<Self> {
        let asked = &options.creation;
        create::make(
            call,
            asked,
            create::builder(asked, create::format(asked, call.is_replayed())),
        )
    }

    /// RedisBloom checks its limit on layers before each command, and not as it grows.
    #[inline(always)]
    fn refuses_all(&self, budget: &CommandBudget<'_>) -> Option<Refusal> {
        let is_checked = self.format() == Format::RedisBloom;
        is_checked.then(|| budget.admit_cuckoo_layer(self.layer_count()).err())?
    }

    #[inline(always)]
    fn add<'a>(
        _: &Call<'_>,
        value: &mut FilterValue<Self>,
        _: &Options<'_>,
        items: impl Items<'a>,
        adding: Adding<'_>,
    ) -> (Outcome, Option<WindowAdd>) {
        (value.add(items, adding), None)
    }

    fn refusal_error(&self, refusal: Refusal) -> Option<Error> {
        (refusal == Refusal::Full).then(|| FULL.into())
    }

    fn resend<'a>(
        &self,
        call: &Call<'a>,
        options: &Options<'_>,
        items: impl Items<'a>,
        added: &Added,
    ) {
        /// RedisBloom could refuse a second command for its layers, so there are as few as the
        /// million arguments that Redis 6.2 takes allow.
        const BATCH: usize = 1_000_000;
        if let Some(bulk) = items.bulk().filter(|_| self.format() == Format::Native) {
            let only_absent = options.only_absent.then_some(Word::Bytes(b"NX"));
            return resend::bulk(
                call,
                c"CF.BULKADD",
                only_absent.into_iter(),
                bulk,
                &added.outcome,
            );
        }
        let answered = items.words().zip(added.outcome.answers.iter());
        let taken = answered.filter_map(|(word, is_added)| word.filter(|_| is_added));
        resend::items(
            call,
            (c"CF.INSERT", BATCH),
            [Word::Bytes(b"ITEMS")].into_iter(),
            taken,
        );
    }
}
