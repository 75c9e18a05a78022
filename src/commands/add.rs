//! The one way in which every add command adds, to either type of filter.

use stackbloom_core::store::{Adding, Change};
use stackbloom_core::{Format, Outcome, Refusal};

use super::replies::reply_packed;
use super::resend::{self, Items};
use crate::budget::CommandBudget;
use crate::error::{Error, NOT_FOUND, Result};
use crate::host::{Arg, Call, Keys, Slot};
use crate::replication::{Replay, Write, check_expiry, check_replacement, commit};
use crate::syntax::bulk::Bulk;
use crate::syntax::{self, Element, Options};
use crate::types::{FilterType, FilterValue};
use crate::window_writes::WindowAdd;
use crate::{forks, huge_pages, metrics};

/// Where the add commands of Bloom and cuckoo filters differ.
pub trait Addable: FilterType {
    /// The lowest `CAPACITY` that RedisBloom is sure to take, which it checks even for an existing
    /// filter.
    const REDISBLOOM_MIN_CAPACITY: u64;

    /// The filter that an add makes under a vacant key.
    fn make(call: &Call<'_>, options: &Options<'_>) -> Result<Self>;

    /// Checks the options against the key's filter.
    #[inline(always)]
    fn check_existing(&self, _options: &Options<'_>) -> Result {
        Ok(())
    }

    /// Why the filter takes no add at all, which is then the whole reply.
    #[inline(always)]
    fn refuses_all(&self, _budget: &CommandBudget<'_>) -> Option<Refusal> {
        None
    }

    /// Adds the items. A window also tells of its time.
    fn add<'a>(
        call: &Call<'_>,
        value: &mut FilterValue<Self>,
        options: &Options<'_>,
        items: impl Items<'a>,
        adding: Adding<'_>,
    ) -> (Outcome, Option<WindowAdd>);

    /// The error of a refused item, if this filter words it in its own way.
    fn refusal_error(&self, _refusal: Refusal) -> Option<Error> {
        None
    }

    /// Replicates what an add did, for a filter that the replica has already.
    fn resend<'a>(
        &self,
        call: &Call<'a>,
        options: &Options<'_>,
        items: impl Items<'a>,
        added: &Added,
    );
}

/// What came of an add command.
pub struct Added {
    pub outcome: Outcome,
    pub window: Option<WindowAdd>,
    /// The error of the item that was refused.
    pub error: Option<Error>,
}

/// Adds the items, making the filter if need be, and has `reply` answer.
#[inline(always)]
pub fn add_items<'a, F: Addable>(
    call: &Call<'a>,
    keys: &mut Keys,
    options: &Options<'_>,
    items: impl Items<'a>,
    reply: impl FnOnce(&F, &Added),
) -> Result {
    if options.refresh {
        options.ttl_seconds.ok_or(c"ERR REFRESH needs TTL")?;
        check_expiry()?;
    }
    let (value, is_new) = match keys.write::<FilterValue<F>>(call.key())? {
        Slot::Filled(value) => {
            value.even_unfinished().check_existing(options)?;
            (value.writable(call)?, false)
        }
        Slot::Vacant(_) if options.no_create => return Err(NOT_FOUND),
        Slot::Vacant(vacant) => {
            options.ttl_seconds.map_or(Ok(()), |_| check_expiry())?;
            (vacant.fill(FilterValue::new(F::make(call, options)?)), true)
        }
    };
    // A small new filter is replicated whole, with its items. Any other gets its empty header first.
    let is_single = items.clone().into_iter().size_hint().1 == Some(1);
    let needs_header = is_new && !(is_single && value.arrays().is_empty());
    let empty_header = needs_header.then(|| value.header(0));

    forks::before_add(call, value);
    let budget = CommandBudget::of(call);
    let refusal = value.even_unfinished().refuses_all(&budget);
    let adding = Adding {
        now_ms: 0,
        only_absent: options.only_absent,
        stop_when_full: items.bulk().is_some(),
        budget: &budget,
    };
    let (outcome, window) = match refusal {
        None => F::add(call, value, options, items.clone(), adding),
        Some(_) => (
            Outcome {
                refusal,
                ..Outcome::default()
            },
            None,
        ),
    };
    if outcome.layers_added > 0 {
        forks::after_growth(value);
    }
    huge_pages::count(outcome.answers.len(), || value.arrays());

    let filter = value.even_unfinished();
    let error = outcome.refusal.map(|refusal| {
        let error = budget.refused(refusal);
        filter.refusal_error(refusal).unwrap_or(error)
    });
    let added = Added {
        outcome,
        window,
        error,
    };
    let Added { outcome, error, .. } = &added;
    match error.as_ref().filter(|_| refusal.is_some()) {
        Some(error) => error.reply(call),
        None => reply(filter, &added),
    }

    let is_full = !outcome.without_room.is_empty();
    metrics::REFUSALS.add(is_full.into());
    let is_refused = is_full || error.is_some();
    let has_added = outcome.change != Change::None;
    let changed = has_added || window.is_some_and(|window| window.step.changed);
    let can_go_as_it_came = !is_refused
        && window.is_none_or(|window| !window.needs_time)
        && (filter.format() == Format::Native || suits_redisbloom::<F>(options));
    let only_header = (is_new && value.arrays().is_empty()).then(|| value.header(0));
    let empty_header = empty_header.filter(|_| only_header.is_none());
    let is_lighter_whole = items.bulk().is_some() && is_lighter_whole(value, outcome);

    let whole = |keys: &Keys| match &only_header {
        Some(header) => resend::header::<F>(call, header),
        None => resend::whole_filter::<F>(call, keys),
    };
    let in_parts = |keys: &Keys| {
        empty_header
            .as_ref()
            .inspect(|header| resend::header::<F>(call, header));
        if let Ok(Some(value)) = keys.read::<FilterValue<F>>(call.key())
            && changed
        {
            value
                .even_unfinished()
                .resend(call, options, items.clone(), &added);
        }
    };
    let replay = match () {
        _ if is_new && (empty_header.is_none() || is_lighter_whole) => Replay::Commands(&whole),
        _ if is_lighter_whole && check_replacement(keys, call.key()).is_ok() => {
            Replay::Replacement(&whole)
        }
        // The server passes a command on quicker than it makes a marker.
        _ if !is_new && can_go_as_it_came && (changed || is_single) => Replay::Verbatim,
        _ if is_new || changed => Replay::Commands(&in_parts),
        _ => Replay::Marker(F::MARKER),
    };
    // An add that took no item leaves the time to live alone.
    let took_none = is_refused && outcome.answers.len() == outcome.without_room.len();
    let refreshes = || options.refresh && !took_none && !call.is_replayed();
    let write = Write {
        replay,
        changed: changed || is_new,
        made: is_new.then_some(F::EVENTS.reserve),
        // A replica is sent the very time at which the key expires.
        ttl_seconds: options.ttl_seconds.filter(|_| is_new || refreshes()),
        events: [
            has_added.then_some(F::EVENTS.add),
            (outcome.layers_added > 0).then_some(F::EVENTS.grow),
            is_refused.then_some(F::EVENTS.full),
        ],
        layers_added: outcome.layers_added,
        is_unreserved: is_new && options.creation.capacity.is_none(),
    };
    commit(call, keys, call.key(), write);
    Ok(())
}

/// Whether a replica that runs RedisBloom would take these options.
#[inline(always)]
fn suits_redisbloom<F: Addable>(options: &Options<'_>) -> bool {
    let is_in_range = |capacity| (F::REDISBLOOM_MIN_CAPACITY..=1 << 30).contains(&capacity);
    !options.has_our_own && options.creation.capacity.is_none_or(is_in_range)
}

/// RedisBloom has no bulk commands, and the server keeps every argument that is replicated until
/// the command ends. This tells whether the whole filter takes less than the new items would.
fn is_lighter_whole<F: FilterType>(value: &FilterValue<F>, outcome: &Outcome) -> bool {
    /// What the server holds for a short argument.
    const ARGUMENT_BYTES: u64 = 56;
    /// Fewer items take a few megabytes at most, and leave a replica's key in place.
    const MANY_ITEMS: usize = 1 << 16;
    outcome.answers.len() >= MANY_ITEMS
        && value.even_unfinished().format() == Format::RedisBloom
        && outcome.answers.count_yes() as u64 * ARGUMENT_BYTES > value.dump_bytes()
}

/// The options and items of an `INSERT`. Where we and RedisBloom both take its words, they mean
/// the same.
#[inline]
pub fn insert_arguments<'a>(
    call: &Call<'a>,
    table: &[Element],
) -> Result<(Options<'a>, &'a [Arg])> {
    match syntax::parse(table, &call.args[1..]) {
        Err(_) if call.is_replayed() => syntax::parse_as_redisbloom(table, &call.args[1..]),
        parsed => parsed,
    }
}

/// Adds bulk data. If an item is refused, the reply has the answers so far and then the error.
pub fn add_bulk<F: Addable>(
    call: &Call<'_>,
    keys: &mut Keys,
    options: &Options<'_>,
    data: &Arg,
) -> Result {
    let mut buffer = Vec::new();
    let bulk = Bulk::checked(options.layout, options.trim, data.as_ref(), &mut buffer)?;
    add_items::<F>(
        call,
        keys,
        options,
        bulk,
        |_, Added { outcome, error, .. }| {
            if error.is_some() {
                call.reply_array(2);
            }
            reply_packed(call, &outcome.answers, options.reply);
            error.as_ref().inspect(|error| error.reply(call));
        },
    )
}
