//! Registers commands, with their flags, ACL categories, key specs and help.

use std::ffi::{CStr, CString, c_int};
use std::ptr::{null, null_mut};

use redis_module::raw::{self, RedisModuleCommandKeySpec, RedisModuleCtx, RedisModuleString};

use super::call::{Arg, Call, OK};
use super::help::{Param, raw_params};
use super::keys::Keys;
use super::loader::Loader;

pub trait Handler {
    /// The number of arguments with the name; if negative, the least number.
    const ARITY: i32;
    const ACCESS: Access;

    fn run(call: &Call<'_>, keys: &mut Keys);
}

/// A handler, in the form in which the server calls it.
pub struct EntryPoint {
    function: raw::RedisModuleCmdFunc,
    arity: i32,
    access: Access,
}

impl EntryPoint {
    pub const fn of<H: Handler>() -> Self {
        unsafe extern "C" fn function<H: Handler>(
            ctx: *mut RedisModuleCtx,
            argv: *mut *mut RedisModuleString,
            argc: c_int,
        ) -> c_int {
            // SAFETY: the server keeps the arguments for the length of the call.
            let args = unsafe { Arg::slice(argv, argc) };
            let call = Call { ctx, args };
            // SAFETY: the context is live during the call.
            let asks_for_keys = || unsafe { api!(RedisModule_IsKeysPositionRequest)(ctx) != 0 };
            match H::ACCESS.key_count_position() {
                Some(position) if asks_for_keys() => declare_counted_keys(&call, position),
                // Redis 6.2 and AOF replay don't check the arity.
                _ if argc == H::ARITY || (H::ARITY < 0 && argc >= -H::ARITY) => {
                    H::run(&call, &mut Keys::new(ctx));
                }
                _ => call.reply_wrong_arity(),
            }
            OK
        }
        Self {
            function: Some(function::<H>),
            arity: H::ARITY,
            access: H::ACCESS,
        }
    }
}

/// To route a command in a cluster, some servers ask it for the keys that follow their number.
fn declare_counted_keys(call: &Call<'_>, position: usize) {
    let count = |arg: &Arg| str::from_utf8(arg.as_ref()).ok()?.parse::<usize>().ok();
    let count = call.args.get(position).and_then(count).unwrap_or(0);
    let counted = (position + 1..call.args.len()).take(count);
    for key in (1..position.min(call.args.len())).chain(counted) {
        // SAFETY: the context is live, and the server is asking for positions.
        unsafe { api!(RedisModule_KeyAtPos)(call.ctx, key as c_int) };
    }
}

/// What a command does to its keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// It takes no key.
    None,
    Read,
    /// It reads the keys that follow their number, which is its first argument.
    ReadCounted,
    Insert,
    /// It only removes, so it may run when the server is out of memory.
    Delete,
    /// It inserts into its first key, and reads all the other arguments.
    Merge,
    /// It inserts into its first key, and reads the keys that follow their number.
    MergeCounted,
}

impl Access {
    const fn key_count_position(self) -> Option<usize> {
        match self {
            Self::ReadCounted => Some(1),
            Self::MergeCounted => Some(2),
            _ => None,
        }
    }

    /// The key specs, in an array that ends with zeros.
    fn key_specs(self) -> Vec<RedisModuleCommandKeySpec> {
        // SAFETY: the fields are numbers and pointers.
        let zeros: RedisModuleCommandKeySpec = unsafe { std::mem::zeroed() };
        let range = |flags: u32, position: c_int, last_key: c_int| {
            let mut spec = zeros;
            spec.flags = flags.into();
            spec.begin_search_type =
                raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
            spec.bs.index.pos = position;
            spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_RANGE;
            (spec.fk.range.lastkey, spec.fk.range.keystep) = (last_key, 1);
            spec
        };
        let read = raw::REDISMODULE_CMD_KEY_RO | raw::REDISMODULE_CMD_KEY_ACCESS;
        let insert = raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_INSERT;
        let delete = raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_DELETE;
        let counted = |position| {
            let mut spec = range(read, position, 0);
            spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_KEYNUM;
            (spec.fk.keynum.keynumidx, spec.fk.keynum.firstkey) = (0, 1);
            spec.fk.keynum.keystep = 1;
            spec
        };
        match self {
            Self::None => vec![zeros],
            Self::Read => vec![range(read, 1, 0), zeros],
            Self::ReadCounted => vec![counted(1), zeros],
            Self::Insert => vec![range(insert, 1, 0), zeros],
            Self::Delete => vec![range(delete, 1, 0), zeros],
            Self::Merge => vec![range(insert, 1, 0), range(read, 2, -1), zeros],
            Self::MergeCounted => vec![range(insert, 1, 0), counted(2), zeros],
        }
    }
}

pub struct Command<R: 'static> {
    pub name: &'static CStr,
    pub entry_point: EntryPoint,
    /// A sum of [`FAST`], [`FAST_ACL`] and [`DONT_CACHE`].
    pub flags: u8,
    pub summary: &'static CStr,
    pub complexity: &'static CStr,
    pub syntax: &'static [Param<R>],
}

/// The command flag `fast`. RedisBloom gives it and the ACL category of that name independently,
/// and ACL rules that were written for it must keep their meaning.
pub const FAST: u8 = 1;
/// The ACL category `@fast`.
pub const FAST_ACL: u8 = 2;
/// The reply can change without a write, so clients must not cache it.
pub const DONT_CACHE: u8 = 4;

impl Loader<'_> {
    /// Registers `command`, which came with the release `since`, in the ACL category `category`, as
    /// far as the server has such things.
    pub fn add_command<R>(
        &self,
        category: &CStr,
        since: &CStr,
        command: &Command<R>,
    ) -> Result<(), String> {
        let mut own_category = "";
        if let Some(add_category) = optional_api!(RedisModule_AddACLCategory) {
            // SAFETY: the context is live while loading, and the server copies the name. If that
            // fails because the category exists, it can be used all the same.
            unsafe { add_category(self.ctx, category.as_ptr()) };
            own_category = category.to_str().unwrap_or_default();
        }
        let added = self.register(command, since, own_category);
        added.ok_or_else(|| format!("could not register the command {:?}", command.name))
    }

    fn register<R>(&self, command: &Command<R>, since: &CStr, own_category: &str) -> Option<()> {
        let EntryPoint {
            function,
            arity,
            access,
        } = command.entry_point;
        let (flags, category, [first, last, step]) = match access {
            Access::None => ("", "", [0, 0, 0]),
            Access::Read => ("readonly", "read", [1, 1, 1]),
            Access::ReadCounted => ("readonly", "read", [2, 2, 1]),
            Access::Insert | Access::MergeCounted => ("write deny-oom", "write", [1, 1, 1]),
            Access::Delete => ("write", "write", [1, 1, 1]),
            Access::Merge => ("write deny-oom", "write", [1, -1, 1]),
        };
        let get_command = optional_api!(RedisModule_GetCommand);
        let when = |holds: bool, word| if holds { word } else { "" };
        let has = |flag: u8| command.flags & flag != 0;
        let join = |words: [&str; 3]| {
            let words: Vec<_> = words.into_iter().filter(|word| !word.is_empty()).collect();
            CString::new(words.join(" ")).ok()
        };
        let names_its_keys = access.key_count_position().is_some();
        let flags = join([
            flags,
            when(has(FAST), "fast"),
            when(names_its_keys, "getkeys-api"),
        ])?;
        let categories = join([category, when(has(FAST_ACL), "fast"), own_category])?;
        let (mut arrays, mut key_specs) = (Vec::new(), access.key_specs());
        let version = raw::RedisModuleCommandInfoVersion {
            version: 1,
            sizeof_historyentry: size_of::<raw::RedisModuleCommandHistoryEntry>(),
            sizeof_keyspec: size_of::<RedisModuleCommandKeySpec>(),
            sizeof_arg: size_of::<raw::RedisModuleCommandArg>(),
        };
        let info = raw::RedisModuleCommandInfo {
            version: &version,
            summary: command.summary.as_ptr(),
            complexity: command.complexity.as_ptr(),
            since: since.as_ptr(),
            history: null_mut(),
            tips: if has(DONT_CACHE) {
                c"dont_cache".as_ptr()
            } else {
                null()
            },
            arity,
            key_specs: if access == Access::None {
                null_mut()
            } else {
                key_specs.as_mut_ptr()
            },
            args: raw_params(command.syntax, &mut arrays),
        };
        let succeeded = |status: c_int| (status == OK).then_some(());
        let (ctx, name, flags) = (self.ctx, command.name.as_ptr(), flags.as_ptr());
        // SAFETY: the context is live while loading, and the server copies all that it is given.
        unsafe {
            let create = api!(RedisModule_CreateCommand);
            succeeded(create(ctx, name, function, flags, first, last, step))?;
            let Some(created) = get_command.map(|get| get(ctx, name)) else {
                return Some(());
            };
            succeeded(api!(RedisModule_SetCommandInfo)(created, &info))?;
            let set_categories = optional_api!(RedisModule_SetCommandACLCategories);
            succeeded(set_categories.map_or(OK, |set| set(created, categories.as_ptr())))
        }
    }
}
