//! `BF.ADD`, `BF.MADD`, `BF.INSERT` and `BF.BULKADD`: one way to add, and their replies.

use super::create;
use super::travel::{Travelling, is_lighter_whole};
use crate::commands::answers::Answers;
use crate::commands::effects::{self, key};
use crate::commands::error::{Error, NOT_FOUND, Result};
use crate::commands::options::{Options, Verb};
use crate::commands::policy::CommandBudget;
use crate::commands::{arguments, config, lookup, warming};
use crate::host::{Arg, Call, Keys, Slot};
use stackbloom_core::base::{Filter, Format, Refusal};
use stackbloom_core::bloom::{Bloom, Kind};

/// Options that would make a filter of another kind than the key has are a mistake, unlike another
/// capacity or rate: the filter would never forget, or never delete.
fn check_kind(options: &Options, kind: Kind) -> Result {
    let fault = match kind {
        Kind::Window(_) | Kind::Plain if options.counting => {
            c"ERR COUNTING was given, but the key has another kind of filter"
        }
        Kind::Window(_) => return Ok(()),
        _ if options.window_ms.is_some() => {
            c"ERR WINDOW was given, but the key has another kind of filter"
        }
        _ if options.at_ms.is_some() => c"ERR AT needs a WINDOW filter",
        _ => return Ok(()),
    };
    Err(fault.into())
}

/// Adds the items, making the filter if need be, and has `reply` answer. The error is that of the
/// item that was refused, if one was.
#[inline(always)]
fn add_items<I: Travelling>(
    call: &Call<'_>,
    keys: &mut Keys,
    options: &Options,
    items: I,
    reply: impl FnOnce(&Bloom, &Answers, Option<Error>),
) -> Result {
    let asked_kind = create::kind(options)?;
    let (filter, created) = match keys.write::<Bloom>(key(call))? {
        Slot::Filled(filter) => {
            check_kind(options, filter.kind())?;
            (lookup::writable(call, filter)?, false)
        }
        Slot::Vacant(_) if options.no_create => return Err(NOT_FOUND),
        Slot::Vacant(vacant) => {
            check_kind(options, asked_kind)?;
            let blueprint =
                create::blueprint(options, config::format_for(options, call.is_replayed()))?;
            (vacant.fill(create::make(call, blueprint)?), true)
        }
    };
    // A list is complete at its header, so one command can carry a new filter and its first items.
    let travels_whole = created
        && matches!(filter, Bloom::Sparse(list) if list.stays_a_list_at(items.at_most() as u64));
    if created && !travels_whole {
        effects::replicate_header(call, filter);
    }

    let policy = CommandBudget::of(call);
    let now_ms = options.at_ms.unwrap_or_else(|| lookup::now_for(filter));
    let at_ms = filter.is_timed().then_some(now_ms);
    let mut answers = Answers::default();
    answers.changed = at_ms.is_some() && filter.expire(now_ms);
    items.for_each_batch(
        filter.hasher(),
        #[inline(always)]
        |batch| answers.record(batch, filter.add(batch, now_ms, &policy)),
    );

    warming::count(filter, answers.len);
    let is_resent = is_lighter_whole::<I>(filter, &answers);
    if travels_whole {
        effects::replicate_header(call, filter);
    } else if answers.changed && !is_resent {
        let as_it_came = at_ms.is_none() && answers.refusal.is_none();
        let is_understood = filter.format() == Format::Native
            || (I::KNOWN_TO_REDISBLOOM && options.suit_redisbloom(Verb::Insert));
        match as_it_came && is_understood {
            true => call.replicate_verbatim(),
            false => items.replicate(call, &answers, filter.format(), at_ms),
        }
    }
    let error = answers
        .refusal
        .map(|refusal| match (policy.refused(refusal), filter.kind()) {
            (_, Kind::Counting) => c"ERR counting filter is full".into(),
            (error, _) => error,
        });
    reply(filter, &answers, error);
    if is_resent {
        effects::replicate_replacement::<Bloom>(call, keys);
    }
    effects::added::<Bloom>(call, keys, created.then_some(options), &answers);
    Ok(())
}

pub fn add(call: &Call<'_>, keys: &mut Keys) -> Result {
    add_items(
        call,
        keys,
        &Options::default(),
        &call.args[2..3],
        |_, answers, error| match error {
            Some(error) => error.reply(call),
            None => answers.reply_each(call),
        },
    )
}

pub fn madd(call: &Call<'_>, keys: &mut Keys) -> Result {
    add_batch(call, keys, &Options::default(), &call.args[2..])
}

pub fn insert(call: &Call<'_>, keys: &mut Keys) -> Result {
    let (options, items) = arguments::of_insert(call, Verb::Insert)?;
    add_batch(call, keys, &options, items)
}

fn add_batch(call: &Call<'_>, keys: &mut Keys, options: &Options, items: &[Arg]) -> Result {
    add_items(call, keys, options, items, |filter, answers, error| {
        // RedisBloom goes on when its arithmetic can't make a layer. Nothing more can be added, so
        // each later item is present or gets the error.
        let goes_on = answers.refusal == Some(Refusal::CannotGrow);
        let errors = usize::from(error.is_some());
        call.reply_array(if goes_on {
            items.len()
        } else {
            answers.len + errors
        });
        let unanswered = &items[answers.len..];
        answers.reply_each(call);
        match error {
            Some(error) if goes_on => lookup::find(filter, unanswered, |present, len| {
                (0..len).for_each(|i| match present >> i & 1 {
                    0 => error.reply(call),
                    _ => call.reply_bool(false),
                });
            }),
            Some(error) => error.reply(call),
            None => {}
        }
    })
}

pub fn bulk_add(call: &Call<'_>, keys: &mut Keys) -> Result {
    let mut buffer = Vec::new();
    let (options, bulk) = arguments::of_bulk(call, Verb::BulkAdd, &mut buffer)?;
    add_items(call, keys, &options, bulk, |_, answers, error| {
        if error.is_some() {
            call.reply_array(2);
        }
        answers.reply_packed(call, options.reply);
        error.inspect(|error| error.reply(call));
    })
}
