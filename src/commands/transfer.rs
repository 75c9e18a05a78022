//! `SCANDUMP` and `LOADCHUNK`, for both families.

use std::ffi::CStr;

use super::dumps::{self, Dump};
use super::effects::{self, key};
use super::error::{Error, NOT_FOUND, Result};
use super::family::{Family, reason};
use super::lookup::{existing, finished};
use super::options::{Options, integer};
use super::policy::CommandBudget;
use crate::host::{self, Call, Keys, Slot};
use stackbloom_core::base::{Filter, Format, Transfer};
use stackbloom_core::bloom::Bloom;
use stackbloom_core::cuckoo::Cuckoo;
use stackbloom_core::format;
use stackbloom_core::format::chunks::{self, Chunk, ChunkError, HEADER_ITERATOR};

const BAD_DATA: &CStr = c"ERR received bad data";
const BAD_CUCKOO_POSITION: &CStr = c"Invalid position";
const OTHER_EPOCH: &CStr =
    c"ERR the chunk is from another dump than the header; delete the key and dump the filter again";
const START_AGAIN: &CStr =
    c"ERR the filter has changed in a way that this dump would not survive; start again at 0, or dump a COPY";

pub fn bloom_scandump(call: &Call<'_>, keys: &mut Keys) -> Result {
    let filter: &Bloom = finished(existing(call, keys)?)?;
    let iterator = integer(call.args[2].as_ref()).ok_or(c"Second argument must be numeric")?;
    // A negative iterator is past every end.
    reply_chunk(call, next_chunk(call, filter, iterator as u64)?, || {
        call.reply_bytes(b"")
    });
    Ok(())
}

pub fn cuckoo_scandump(call: &Call<'_>, keys: &mut Keys) -> Result {
    let iterator = integer(call.args[2].as_ref()).and_then(|iterator| u64::try_from(iterator).ok());
    let iterator = iterator.ok_or(BAD_CUCKOO_POSITION)?;
    let filter: &Cuckoo = finished(existing(call, keys)?)?;
    let chunk = match (filter.format(), iterator.checked_sub(1)) {
        (Format::RedisBloom, Some(offset)) => {
            let chunk = next_chunk(
                call,
                filter,
                chunks::layer_start_if_small(filter, offset) + 1,
            )?;
            // RedisBloom counts on from the given iterator, even where it read from further back.
            chunk.map(|Chunk { data, .. }| Chunk {
                iterator: iterator + data.len() as u64,
                data,
            })
        }
        _ => next_chunk(call, filter, iterator)?,
    };
    // RedisBloom gives not even a header for a filter with no items.
    let chunk = chunk.filter(|_| filter.format() == Format::Native || filter.items != 0);
    reply_chunk(call, chunk, || call.reply_null());
    Ok(())
}

fn first_chunk<F: Family>(call: &Call<'_>, filter: &F) -> Chunk<'static> {
    let epoch = filter
        .transfer()
        .map_or(0, |transfer| transfer.begin_dump(host::random));
    let end = match filter.format() {
        // RedisBloom goes on into layers that its header did not have.
        Format::RedisBloom => u64::MAX,
        Format::Native if filter.is_blank() => 0,
        Format::Native => filter.array_bytes(),
    };
    let reached = HEADER_ITERATOR;
    dumps::record(
        call,
        Dump {
            epoch,
            end,
            reached,
        },
    );
    Chunk {
        iterator: HEADER_ITERATOR,
        data: chunks::header(filter, epoch).into(),
    }
}

fn next_chunk<'a, F: Family>(
    call: &Call<'_>,
    filter: &'a F,
    iterator: u64,
) -> Result<Option<Chunk<'a>>> {
    let Some(offset) = iterator.checked_sub(1) else {
        return Ok(Some(first_chunk(call, filter)));
    };
    let dump = dumps::latest(call).filter(|dump| iterator <= dump.reached);
    if dump.is_some_and(|dump| offset >= dump.end) {
        return Ok(None);
    }
    let epoch = filter.transfer().map_or(Some(0), Transfer::continue_dump);
    let epoch = epoch.filter(|&epoch| dump.is_none_or(|dump| dump.epoch == epoch));
    let epoch = epoch.ok_or(START_AGAIN)?;
    let chunk = chunks::chunk(filter, epoch, offset..u64::MAX);
    if let (Some(dump), Some(chunk)) = (dump, &chunk) {
        let reached = dump.reached.max(chunk.iterator);
        dumps::record(call, Dump { reached, ..dump });
    }
    match chunk {
        // The dump began elsewhere or before a restart, so its header would not take this chunk.
        Some(_) if epoch == 0 && filter.format() == Format::Native => Err(START_AGAIN.into()),
        chunk => Ok(chunk),
    }
}

fn reply_chunk(call: &Call<'_>, chunk: Option<Chunk<'_>>, reply_end: impl FnOnce()) {
    call.reply_array(2);
    call.reply_count(chunk.as_ref().map_or(0, |chunk| chunk.iterator));
    chunk.map_or_else(reply_end, |chunk| call.reply_bytes(&chunk.data));
}

pub fn bloom_loadchunk(call: &Call<'_>, keys: &mut Keys) -> Result {
    let iterator = integer(call.args[2].as_ref()).ok_or(c"ERR Second argument must be numeric")?;
    // A negative iterator is before every start.
    let iterator = u64::try_from(iterator).unwrap_or(0);
    load::<Bloom>(call, keys, iterator, BAD_DATA, |error| match error {
        ChunkError::Bad => BAD_DATA,
        ChunkError::PastTheEnd => c"ERR invalid offset - no link found",
        ChunkError::CrossesLayers => c"ERR invalid chunk - Too big for current filter",
        ChunkError::OtherEpoch => OTHER_EPOCH,
    })
}

pub fn cuckoo_loadchunk(call: &Call<'_>, keys: &mut Keys) -> Result {
    let iterator = integer(call.args[2].as_ref()).filter(|&iterator| iterator != 0);
    let iterator = u64::try_from(iterator.ok_or(BAD_CUCKOO_POSITION)?).unwrap_or(0);
    // RedisBloom has one error for a header of another length, and one for bad fields.
    let bad_header = match call.args[3].as_ref().len() {
        format::REDISBLOOM_CUCKOO_HEADER_BYTES => c"Couldn't create filter!",
        _ => c"Invalid header",
    };
    load::<Cuckoo>(call, keys, iterator, bad_header, |error| match error {
        _ if iterator == HEADER_ITERATOR => c"ERR item exists",
        ChunkError::OtherEpoch => OTHER_EPOCH,
        _ => c"Couldn't load chunk!",
    })
}

fn load<F: Family>(
    call: &Call<'_>,
    keys: &mut Keys,
    iterator: u64,
    bad_header: &'static CStr,
    bad_chunk: impl Fn(ChunkError) -> &'static CStr,
) -> Result {
    let (data, policy) = (call.args[3].as_ref(), CommandBudget::of(call));
    let (created, changed) = match keys.write::<F>(key(call))? {
        Slot::Filled(filter) => (
            false,
            chunks::apply(filter, iterator, data, call.is_replayed()).map_err(bad_chunk)?,
        ),
        Slot::Vacant(_) if iterator != HEADER_ITERATOR => return Err(NOT_FOUND),
        Slot::Vacant(vacant) => {
            let filter = chunks::from_header::<F>(data, &policy).map_err(|error| match error {
                format::Error::Corrupt(_) => bad_header.into(),
                format::Error::Version(_) => {
                    Error::made(format!("ERR cannot load the header: {}", reason(error)))
                }
                format::Error::Refused(refusal) => policy.refused(refusal),
            })?;
            vacant.fill(policy.admit_deferred(filter)?);
            (true, true)
        }
    };
    if changed {
        call.replicate_verbatim();
    }
    if created {
        effects::created::<F>(call, keys, &Options::default());
    } else if changed {
        keys.signal_modified(key(call));
    }
    call.reply_status(c"OK");
    Ok(())
}
