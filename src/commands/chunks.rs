//! `SCANDUMP` and `LOADCHUNK`, for both types of filter.

use std::ffi::CStr;
use std::num::NonZeroU64;

use stackbloom_core::store::{
    Chunk, ChunkError, Filter, HEADER_ITERATOR, LoadError, REDISBLOOM_CUCKOO_HEADER_BYTES, Stored,
};
use stackbloom_core::{BloomFilter, CuckooFilter, Format};

use super::table::{Command, NO_FLAGS, command};
use crate::budget::CommandBudget;
use crate::default_format;
use crate::error::{Error, NOT_FOUND, Result};
use crate::host::{self, Call, DONT_CACHE, FAST, Keys, Slot};
use crate::replication::{Replay, Write, commit};
use crate::syntax::Element;
use crate::syntax::elements::{DATA, KEY};
use crate::types::dumps::Dumps;
use crate::types::{FilterType, FilterValue, reason};
use crate::windows::Now;
use crate::words::{integer, quoted};

const ITERATOR: Element = Element::integer(c"iterator");
const PER_CHUNK: &CStr = c"O(B) for a chunk of B bytes";

pub const COMMANDS: &[Command] = &[
    command!(c"bf.scandump", 3, Read, FAST | DONT_CACHE => bloom_scandump;
        c"Gives a filter's next chunk"; PER_CHUNK; &[KEY, ITERATOR]),
    command!(c"cf.scandump", 3, Read, FAST | DONT_CACHE => cuckoo_scandump;
        c"Gives a filter's next chunk"; PER_CHUNK; &[KEY, ITERATOR]),
    command!(c"bf.loadchunk", 4, Insert, NO_FLAGS => bloom_loadchunk;
        c"Takes a chunk that BF.SCANDUMP gave"; PER_CHUNK; &[KEY, ITERATOR, DATA]),
    command!(c"cf.loadchunk", 4, Insert, NO_FLAGS => cuckoo_loadchunk;
        c"Takes a chunk that CF.SCANDUMP gave"; PER_CHUNK; &[KEY, ITERATOR, DATA]),
];

const BAD_DATA: &CStr = c"ERR received bad data";
const BAD_CUCKOO_POSITION: &CStr = c"Invalid position";
const OTHER_EPOCH: &CStr =
    c"ERR the chunk is from another dump than the header; delete the key and dump the filter again";

/// The command's filter, and its dumps.
fn open<'a, F: FilterType>(
    call: &Call<'_>,
    keys: &'a mut Keys,
) -> Result<(&'a mut FilterValue<F>, Dumps)> {
    let dumps = Dumps::of(keys.database(), call.key().as_ref(), call.client_id());
    let Some(value) = keys.read_mut::<FilterValue<F>>(call.key())? else {
        // This error ends the caller's dump, like any other.
        if call.args[2].as_ref() != b"0" {
            _ = dumps.resume(None, Format::Native);
        }
        return Err(NOT_FOUND);
    };
    value.readable()?;
    value
        .note()
        .inspect(|clock| clock.hold_for_dump(Now::read()));
    Ok((value, dumps))
}

fn bloom_scandump(call: &Call<'_>, keys: &mut Keys) -> Result {
    let (value, dumps) = open::<BloomFilter>(call, keys)?;
    let iterator = integer(call.args[2].as_ref()).ok_or(c"Second argument must be numeric")?;
    // A negative iterator is past every end.
    let chunk = next_chunk(value, &dumps, iterator as u64)?;
    reply_chunk(call, chunk, || call.reply_bytes(b""));
    Ok(())
}

fn cuckoo_scandump(call: &Call<'_>, keys: &mut Keys) -> Result {
    let iterator = integer(call.args[2].as_ref()).and_then(|iterator| u64::try_from(iterator).ok());
    let iterator = iterator.ok_or(BAD_CUCKOO_POSITION)?;
    let (value, dumps) = open::<CuckooFilter>(call, keys)?;
    let filter = value.even_unfinished();
    let is_empty = filter.items() == 0;
    let chunk = match (filter.format(), iterator.checked_sub(1)) {
        (Format::Native, _) => next_chunk(value, &dumps, iterator)?,
        // RedisBloom gives not even a header for a filter with no items.
        (_, None) if is_empty => None,
        (_, Some(_)) if is_empty => dumps
            .resume(value.epoch(), Format::RedisBloom)
            .map(|_| None)?,
        (_, None) => next_chunk(value, &dumps, iterator)?,
        (_, Some(offset)) => {
            let start = value.start_of_small_layer(offset);
            // RedisBloom counts on from the given iterator, even where it read from further back.
            next_chunk(value, &dumps, start + 1)?.map(|Chunk { data, .. }| Chunk {
                iterator: iterator + data.len() as u64,
                data,
            })
        }
    };
    reply_chunk(call, chunk, || call.reply_null());
    Ok(())
}

fn next_chunk<'a, F: FilterType>(
    value: &'a mut FilterValue<F>,
    dumps: &Dumps,
    iterator: u64,
) -> Result<Option<Chunk<'a>>> {
    let Some(offset) = iterator.checked_sub(1) else {
        let epoch = value.begin_dump(NonZeroU64::MIN.saturating_add(host::random()));
        dumps.begin(epoch, value.dump_bytes());
        let data = value.header(epoch.get()).into();
        return Ok(Some(Chunk {
            iterator: HEADER_ITERATOR,
            data,
        }));
    };
    match dumps.resume(value.epoch(), value.even_unfinished().format())? {
        Some(cursor) if offset < cursor.end => {
            let optional = offset >= cursor.optional_from;
            Ok(value.chunk(cursor.epoch.get(), offset..cursor.end, optional))
        }
        None if offset < value.dump_bytes() => Err(c"ERR no dump of this key is under way on this server; start again at 0, and send all of a dump's calls to one node".into()),
        _ => {
            if dumps.finish(value.epoch()) {
                value.end_dumps();
            }
            Ok(None)
        }
    }
}

fn reply_chunk(call: &Call<'_>, chunk: Option<Chunk<'_>>, reply_end: impl FnOnce()) {
    call.reply_array(2);
    call.reply_count(chunk.as_ref().map_or(0, |chunk| chunk.iterator));
    chunk.map_or_else(reply_end, |chunk| call.reply_bytes(&chunk.data));
}

/// The iterator of a `LOADCHUNK`. A negative one is before every start.
fn load_iterator<F: FilterType>(call: &Call<'_>, not_a_number: &'static CStr) -> Result<i64> {
    let iterator = integer(call.args[2].as_ref()).ok_or(not_a_number)?;
    match iterator < 1 && Stored::<F>::is_native_header(call.args[3].as_ref()) {
        true => Err(
            c"ERR pass the iterator that SCANDUMP returned with the data, which for a header is 1"
                .into(),
        ),
        false => Ok(iterator),
    }
}

fn bloom_loadchunk(call: &Call<'_>, keys: &mut Keys) -> Result {
    let iterator = load_iterator::<BloomFilter>(call, c"ERR Second argument must be numeric")?;
    load::<BloomFilter>(
        call,
        keys,
        iterator.max(0) as u64,
        BAD_DATA,
        |error| match error {
            ChunkError::Bad => BAD_DATA,
            ChunkError::PastTheEnd => c"ERR invalid offset - no link found",
            ChunkError::CrossesLayers => c"ERR invalid chunk - Too big for current filter",
            ChunkError::OtherEpoch => OTHER_EPOCH,
        },
    )
}

fn cuckoo_loadchunk(call: &Call<'_>, keys: &mut Keys) -> Result {
    let iterator = match load_iterator::<CuckooFilter>(call, BAD_CUCKOO_POSITION)? {
        0 => return Err(BAD_CUCKOO_POSITION.into()),
        iterator => iterator.max(0) as u64,
    };
    // RedisBloom has one error for a header of another length, and one for bad fields.
    let bad_header = match call.args[3].as_ref().len() {
        REDISBLOOM_CUCKOO_HEADER_BYTES => c"Couldn't create filter!",
        _ => c"Invalid header",
    };
    load::<CuckooFilter>(call, keys, iterator, bad_header, |error| match error {
        _ if iterator == HEADER_ITERATOR => c"ERR item exists",
        ChunkError::OtherEpoch => OTHER_EPOCH,
        _ => c"Couldn't load chunk!",
    })
}

/// The filter that the call's header announces.
fn from_header<F: FilterType>(
    call: &Call<'_>,
    bad_header: &'static CStr,
) -> Result<FilterValue<F>> {
    let (key, budget) = (call.key().as_ref(), CommandBudget::of(call));
    let stored = Stored::from_header(call.args[3].as_ref(), &budget).map_err(|error| match error {
        // The next add would make an empty filter under this name, which would answer 0.
        _ if call.is_replayed() => host::stop_server(&format!(
            "stopping, because the primary or the AOF holds a filter {} that can't be loaded: {}",
            quoted(key),
            reason(error)
        )),
        LoadError::Corrupt(_) => bad_header.into(),
        LoadError::Version(_) => Error::made(format!("ERR cannot load the header: {error}")),
        LoadError::Refused(refusal) => budget.refused(refusal),
    })?;
    let filter: &F = stored.even_unfinished();
    budget.admit_deferred(filter.is_timed(), || filter.deferred_bytes())?;
    if call.is_replayed() {
        default_format::inherit(filter.format());
    }
    Ok(FilterValue::arrived(stored, || key.into()))
}

fn load<F: FilterType>(
    call: &Call<'_>,
    keys: &mut Keys,
    iterator: u64,
    bad_header: &'static CStr,
    bad_chunk: impl Fn(ChunkError) -> &'static CStr,
) -> Result {
    let (is_new, changed) = match keys.write::<FilterValue<F>>(call.key())? {
        Slot::Filled(value) => {
            let (data, budget) = (call.args[3].as_ref(), CommandBudget::of(call));
            (
                false,
                value
                    .update(|stored| stored.load_chunk(iterator, data, call.is_replayed(), &budget))
                    .map_err(bad_chunk)?,
            )
        }
        Slot::Vacant(_) if iterator != HEADER_ITERATOR => return Err(NOT_FOUND),
        Slot::Vacant(vacant) => {
            vacant.fill(from_header(call, bad_header)?);
            (true, true)
        }
    };
    let replay = if changed {
        Replay::Verbatim
    } else {
        Replay::Marker(F::MARKER)
    };
    let made = is_new.then_some(F::EVENTS.reserve);
    commit(
        call,
        keys,
        call.key(),
        Write {
            replay,
            changed,
            made,
            ..Write::default()
        },
    );
    call.reply_status(c"OK");
    Ok(())
}
