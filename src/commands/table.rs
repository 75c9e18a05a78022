//! Every command's name, arity, flags, ACL categories and help.

use super::bloom::{add, create, edit, inspect};
use super::{cuckoo, lookup, transfer};
use crate::host::{Access, Call, Command, Handler, Keys, Param, entry};
use stackbloom_core::bloom::Bloom;
use stackbloom_core::cuckoo::Cuckoo;

/// `name, arity, access, flags => handler; summary; complexity; syntax`
macro_rules! command {
    ($name:literal, $arity:literal, $access:ident, $flags:ident => $handler:expr;
     $summary:literal; $complexity:expr; $params:expr) => {{
        struct This;
        impl Handler for This {
            const ARITY: i32 = $arity;

            fn run(call: &Call<'_>, keys: &mut Keys) {
                if let Err(error) = $handler(call, keys) {
                    error.reply(call);
                }
            }
        }
        Command {
            name: $name,
            entry: entry::<This>(),
            access: Access::$access,
            fast: $flags.0,
            categories: $flags.1,
            summary: $summary,
            complexity: $complexity,
            params: &$params,
        }
    }};
}

// Whether a command has the flag `fast`, and the ACL category of that name. RedisBloom gives the
// two independently, and ACL rules that were written for it must keep their meaning.
const NEITHER: (bool, &str) = (false, "");
const FAST_FLAG: (bool, &str) = (true, "");
const FAST_ACL: (bool, &str) = (false, "fast");
const FAST_BOTH: (bool, &str) = (true, "fast");

const CONSTANT: &std::ffi::CStr = c"O(1)";
const PER_LAYER: &std::ffi::CStr = c"O(L) for a filter of L layers";
const PER_ITEM: &std::ffi::CStr = c"O(N*L) for N items and a filter of L layers";
const PER_CHUNK: &std::ffi::CStr = c"O(B) for a chunk of B bytes";
const PER_BYTE: &std::ffi::CStr = c"O(B) for B bytes of filters";

const KEY: Param = Param::key(c"key");
const ITEM: Param = Param::string(c"item");
const ITEM_LIST: Param = ITEM.repeated();
const ITEMS: Param = Param::word(c"items", c"ITEMS");
const ITERATOR: Param = Param::integer(c"iterator");
const DATA: Param = Param::string(c"data");
const RATE: Param = Param::double(c"error_rate");
const SIZE: Param = Param::integer(c"capacity");
const CAPACITY: Param = SIZE.after(c"CAPACITY").optional();
const ERROR: Param = Param::double(c"error").after(c"ERROR").optional();
const EXPANSION: Param = Param::integer(c"expansion").after(c"EXPANSION").optional();
const NOCREATE: Param = Param::word(c"nocreate", c"NOCREATE").optional();
const NONSCALING: Param = Param::word(c"nonscaling", c"NONSCALING").optional();
const BUCKETSIZE: Param = Param::integer(c"bucketsize")
    .after(c"BUCKETSIZE")
    .optional();
const MAXITERATIONS: Param = Param::integer(c"maxiterations")
    .after(c"MAXITERATIONS")
    .optional();
const TTL: Param = Param::integer(c"seconds").after(c"TTL").optional();
const SEED: Param = Param::string(c"seed").after(c"SEED").optional();
const COUNTING: Param = Param::word(c"counting", c"COUNTING").optional();
const WINDOW: Param = Param::integer(c"milliseconds").after(c"WINDOW").optional();
const NORENEW: Param = Param::word(c"norenew", c"NORENEW").optional();
const AT: Param = Param::integer(c"unix-time-milliseconds")
    .after(c"AT")
    .optional();
const ITEM_COUNT: Param = Param::integer(c"count").after(c"ITEMS").optional();
const LAYERS: Param = Param::word(c"layers", c"LAYERS").optional();
const DESTINATION: Param = Param::key(c"destination");
const SOURCES: Param = Param::key(c"source").repeated();

const FORMATS: &[Param] = &[
    Param::word(c"native", c"NATIVE"),
    Param::word(c"redisbloom", c"REDISBLOOM"),
];
const FORMAT: Param = Param::one_of(c"format", FORMATS)
    .after(c"FORMAT")
    .optional();
const REPLIES: &[Param] = &[
    Param::word(c"count", c"COUNT"),
    Param::word(c"bitmap", c"BITMAP"),
];
const REPLY: Param = Param::one_of(c"reply", REPLIES).after(c"REPLY").optional();
const TRIM: Param = Param::word(c"trim", c"TRIM").optional();
const LAYOUTS: &[Param] = &[
    Param::integer(c"bytes").after(c"WIDTH"),
    Param::word(c"lines", c"LINES"),
];
const LAYOUT: Param = Param::one_of(c"layout", LAYOUTS);
const INFO_FIELDS: &[Param] = &[
    Param::word(c"capacity", c"CAPACITY"),
    Param::word(c"size", c"SIZE"),
    Param::word(c"filters", c"FILTERS"),
    Param::word(c"items", c"ITEMS"),
    Param::word(c"expansion", c"EXPANSION"),
    Param::word(c"error", c"ERROR"),
    Param::word(c"format", c"FORMAT"),
];
const INFO_FIELD: Param = Param::one_of(c"field", INFO_FIELDS).optional();

pub const BLOOM: &[Command] = &[
    command!(c"bf.reserve", -4, Insert, FAST_ACL => create::reserve;
        c"Makes an empty Bloom filter"; CONSTANT;
        [KEY, RATE, SIZE, EXPANSION, NONSCALING, FORMAT, TTL, SEED, COUNTING, WINDOW, NORENEW]),
    command!(c"bf.add", 3, Insert, NEITHER => add::add;
        c"Adds an item, and tells whether it was new"; PER_LAYER; [KEY, ITEM]),
    command!(c"bf.madd", -3, Insert, NEITHER => add::madd;
        c"Adds items, and tells which were new"; PER_ITEM; [KEY, ITEM_LIST]),
    command!(c"bf.insert", -4, Insert, NEITHER => add::insert;
        c"Adds items, with options for the filter if it must be made"; PER_ITEM;
        [KEY, CAPACITY, ERROR, EXPANSION, NOCREATE, NONSCALING, FORMAT, TTL, SEED, COUNTING,
         WINDOW, NORENEW, AT, ITEMS, ITEM_LIST]),
    command!(c"bf.bulkadd", -4, Insert, NEITHER => add::bulk_add;
        c"Adds the fixed-width items or the lines of one argument"; PER_ITEM;
        [KEY, CAPACITY, ERROR, EXPANSION, NOCREATE, NONSCALING, FORMAT, TTL, SEED, COUNTING,
         WINDOW, NORENEW, AT, REPLY, TRIM, LAYOUT, DATA]),
    command!(c"bf.exists", 3, Read, FAST_FLAG => lookup::exists::<Bloom>;
        c"Tells whether an item may have been added"; PER_LAYER; [KEY, ITEM]),
    command!(c"bf.mexists", -3, Read, FAST_FLAG => lookup::mexists::<Bloom>;
        c"Tells which items may have been added"; PER_ITEM; [KEY, ITEM_LIST]),
    command!(c"bf.query", -3, Read, FAST_FLAG => lookup::query;
        c"Tells which items may have been added, and fails if there is no filter"; PER_ITEM;
        [KEY, ITEM_LIST]),
    command!(c"bf.bulkexists", -4, Read, NEITHER => lookup::bulk_exists;
        c"Looks up the fixed-width items or the lines of one argument"; PER_ITEM;
        [KEY, REPLY, TRIM, LAYOUT, DATA]),
    command!(c"bf.del", 3, Delete, FAST_FLAG => edit::del;
        c"Undoes one add of an item in a counting filter"; CONSTANT; [KEY, ITEM]),
    command!(c"bf.mdel", -3, Delete, FAST_FLAG => edit::mdel;
        c"Undoes one add of each item in a counting filter"; c"O(N) for N items"; [KEY, ITEM_LIST]),
    command!(c"bf.clear", 2, Delete, NEITHER => edit::clear;
        c"Empties a filter, and keeps its parameters and expiry"; PER_BYTE; [KEY]),
    command!(c"bf.merge", -3, Merge, NEITHER => edit::merge;
        c"Adds the items of other filters to a filter"; PER_BYTE; [DESTINATION, SOURCES]),
    command!(c"bf.info", -2, Read, FAST_BOTH => inspect::info;
        c"Gives a filter's capacity, size and counts"; PER_LAYER; [KEY, INFO_FIELD]),
    command!(c"bf.card", 2, Read, FAST_BOTH => inspect::card;
        c"Gives the number of items that a filter has counted"; PER_LAYER; [KEY]),
    command!(c"bf.stats", -2, Read, NEITHER => inspect::stats;
        c"Gives a filter's parameters and health"; PER_LAYER; [KEY, LAYERS]),
    command!(c"bf.estimate", -3, None, FAST_BOTH => inspect::estimate;
        c"Gives the size that a filter would have, without making it"; PER_LAYER;
        [RATE, SIZE, EXPANSION, NONSCALING, FORMAT, SEED, COUNTING, WINDOW, NORENEW, ITEM_COUNT]),
    command!(c"bf.debug", 2, Read, FAST_FLAG => inspect::debug;
        c"Describes each layer of a filter"; PER_LAYER; [KEY]),
    command!(c"bf.scandump", 3, Read, FAST_FLAG => transfer::bloom_scandump;
        c"Gives a filter's next chunk"; PER_CHUNK; [KEY, ITERATOR]),
    command!(c"bf.loadchunk", 4, Insert, NEITHER => transfer::bloom_loadchunk;
        c"Takes a chunk that BF.SCANDUMP gave"; PER_CHUNK; [KEY, ITERATOR, DATA]),
];

pub const CUCKOO: &[Command] = &[
    command!(c"cf.reserve", -3, Insert, FAST_ACL => cuckoo::reserve;
        c"Makes an empty cuckoo filter"; CONSTANT;
        [KEY, SIZE, BUCKETSIZE, MAXITERATIONS, EXPANSION, ERROR, FORMAT, TTL]),
    command!(c"cf.add", 3, Insert, NEITHER => cuckoo::add::<false>;
        c"Adds an item, even if it is present"; PER_LAYER; [KEY, ITEM]),
    command!(c"cf.addnx", 3, Insert, NEITHER => cuckoo::add::<true>;
        c"Adds an item unless it tests present"; PER_LAYER; [KEY, ITEM]),
    command!(c"cf.insert", -4, Insert, NEITHER => cuckoo::insert::<false>;
        c"Adds items, with options for the filter if it must be made"; PER_ITEM;
        [KEY, CAPACITY, NOCREATE, ERROR, FORMAT, TTL, ITEMS, ITEM_LIST]),
    command!(c"cf.insertnx", -4, Insert, NEITHER => cuckoo::insert::<true>;
        c"Adds the items that test absent, with options for the filter if it must be made"; PER_ITEM;
        [KEY, CAPACITY, NOCREATE, ERROR, FORMAT, TTL, ITEMS, ITEM_LIST]),
    command!(c"cf.exists", 3, Read, FAST_FLAG => lookup::exists::<Cuckoo>;
        c"Tells whether an item may be present"; PER_LAYER; [KEY, ITEM]),
    command!(c"cf.mexists", -3, Read, FAST_FLAG => lookup::mexists::<Cuckoo>;
        c"Tells which items may be present"; PER_ITEM; [KEY, ITEM_LIST]),
    command!(c"cf.count", 3, Read, FAST_FLAG => cuckoo::count;
        c"Gives how many times an item may be present"; PER_LAYER; [KEY, ITEM]),
    command!(c"cf.del", 3, Delete, FAST_FLAG => cuckoo::del;
        c"Undoes one add of an item"; PER_LAYER; [KEY, ITEM]),
    command!(c"cf.compact", 2, Delete, NEITHER => cuckoo::compact;
        c"Moves entries to earlier layers, and frees the layers that this empties"; PER_BYTE; [KEY]),
    command!(c"cf.info", 2, Read, FAST_BOTH => cuckoo::info;
        c"Gives a filter's size, counts and parameters"; PER_LAYER; [KEY]),
    command!(c"cf.debug", 2, Read, FAST_FLAG => cuckoo::debug;
        c"Describes a filter in one line"; CONSTANT; [KEY]),
    command!(c"cf.scandump", 3, Read, FAST_FLAG => transfer::cuckoo_scandump;
        c"Gives a filter's next chunk"; PER_CHUNK; [KEY, ITERATOR]),
    command!(c"cf.loadchunk", 4, Insert, NEITHER => transfer::cuckoo_loadchunk;
        c"Takes a chunk that CF.SCANDUMP gave"; PER_CHUNK; [KEY, ITERATOR, DATA]),
];
