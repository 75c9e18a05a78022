//! The commands that describe a cuckoo filter.

use stackbloom_core::CuckooFilter;

use crate::commands::fields::{Field::Count, reply_map};
use crate::commands::lookup::existing;
use crate::commands::table::{CONSTANT, Command, PER_LAYER, command};
use crate::error::Result;
use crate::host::{Call, FAST, FAST_ACL, Keys};
use crate::syntax::elements::KEY;

pub const COMMANDS: &[Command] = &[
    command!(c"cf.info", 2, Read, FAST | FAST_ACL => info;
        c"Gives a filter's size, counts and parameters"; PER_LAYER; &[KEY]),
    command!(c"cf.debug", 2, Read, FAST => debug;
        c"Describes a filter in one line"; CONSTANT; &[KEY]),
];

fn info(call: &Call<'_>, keys: &mut Keys) -> Result {
    let filter: &CuckooFilter = existing(call, keys)?.even_unfinished();
    let settings = filter.settings();
    let fields = [
        (c"Size", Count(filter.bytes())),
        (c"Number of buckets", Count(filter.buckets())),
        (c"Number of filters", Count(filter.layer_count() as u64)),
        (c"Number of items inserted", Count(filter.items())),
        (c"Number of items deleted", Count(filter.deletes())),
        (c"Bucket size", Count(settings.bucket_size.into())),
        (c"Expansion rate", Count(settings.expansion.into())),
        (c"Max iterations", Count(settings.max_iterations.into())),
    ];
    reply_map(call, &fields);
    Ok(())
}

fn debug(call: &Call<'_>, keys: &mut Keys) -> Result {
    let filter: &CuckooFilter = existing(call, keys)?.even_unfinished();
    let (settings, buckets, layers) = (filter.settings(), filter.buckets(), filter.layer_count());
    let (items, deletes) = (filter.items(), filter.deletes());
    let mut text = format!(
        "bktsize:{} buckets:{buckets} items:{items} deletes:{deletes} filters:{layers} max_iterations:{} expansion:{}",
        settings.bucket_size, settings.max_iterations, settings.expansion
    );
    if let Some(rate) = filter.requested_rate() {
        text += &format!(" format:native error_rate:{rate:?}");
    }
    call.reply_bytes(text.as_bytes());
    Ok(())
}
