//! Registers commands, with their flags, ACL categories, key specs and help.

use std::ffi::{CStr, CString, c_int};
use std::ptr::{null, null_mut};

use redis_module::raw::{self, RedisModuleCommandArg, RedisModuleCtx, RedisModuleString};

use super::loader::OK;
use super::{Arg, Call, Keys, Loader};

pub trait Handler {
    /// The number of arguments with the name; if negative, the least number.
    const ARITY: i32;

    fn run(call: &Call<'_>, keys: &mut Keys);
}

pub struct Entry {
    function: raw::RedisModuleCmdFunc,
    arity: i32,
}

/// What the server calls for the command of `H`.
pub const fn entry<H: Handler>() -> Entry {
    unsafe extern "C" fn function<H: Handler>(
        ctx: *mut RedisModuleCtx,
        argv: *mut *mut RedisModuleString,
        argc: c_int,
    ) -> c_int {
        // SAFETY: the server keeps the arguments for the length of the call.
        let args = unsafe { Arg::slice(argv, argc) };
        let call = Call { ctx, args };
        // Redis 6.2 and AOF replay don't check the arity.
        match argc == H::ARITY || (H::ARITY < 0 && argc >= -H::ARITY) {
            true => H::run(&call, &mut Keys { ctx }),
            false => call.reply_wrong_arity(),
        }
        OK
    }
    Entry {
        function: Some(function::<H>),
        arity: H::ARITY,
    }
}

/// What a command does to its keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// It takes no key.
    None,
    Read,
    Insert,
    /// It only removes, so it may run when the server is out of memory.
    Delete,
    /// It inserts into its first key, and reads all the others.
    Merge,
}

pub struct Command {
    pub name: &'static CStr,
    pub entry: Entry,
    pub access: Access,
    /// Whether it has the flag `fast`.
    pub fast: bool,
    /// ACL categories beside `read` or `write` and the module's own.
    pub categories: &'static str,
    pub summary: &'static CStr,
    pub complexity: &'static CStr,
    pub params: &'static [Param],
}

/// One element of a command's syntax, from which `redis-cli` makes its hints.
#[derive(Clone, Copy)]
pub struct Param {
    name: &'static CStr,
    kind: raw::RedisModuleCommandArgType,
    token: Option<&'static CStr>,
    flags: u32,
    choices: &'static [Param],
}

impl Param {
    const fn new(name: &'static CStr, kind: raw::RedisModuleCommandArgType) -> Self {
        Self {
            name,
            kind,
            token: None,
            flags: 0,
            choices: &[],
        }
    }

    pub const fn key(name: &'static CStr) -> Self {
        Self::new(
            name,
            raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY,
        )
    }

    pub const fn string(name: &'static CStr) -> Self {
        Self::new(
            name,
            raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING,
        )
    }

    pub const fn integer(name: &'static CStr) -> Self {
        Self::new(
            name,
            raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_INTEGER,
        )
    }

    pub const fn double(name: &'static CStr) -> Self {
        Self::new(
            name,
            raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_DOUBLE,
        )
    }

    /// A word that stands alone.
    pub const fn word(name: &'static CStr, token: &'static CStr) -> Self {
        Self::new(
            name,
            raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PURE_TOKEN,
        )
        .after(token)
    }

    pub const fn one_of(name: &'static CStr, choices: &'static [Self]) -> Self {
        let kind = raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF;
        Self {
            choices,
            ..Self::new(name, kind)
        }
    }

    pub const fn after(self, token: &'static CStr) -> Self {
        Self {
            token: Some(token),
            ..self
        }
    }

    pub const fn optional(self) -> Self {
        Self {
            flags: self.flags | raw::REDISMODULE_CMD_ARG_OPTIONAL,
            ..self
        }
    }

    pub const fn repeated(self) -> Self {
        Self {
            flags: self.flags | raw::REDISMODULE_CMD_ARG_MULTIPLE,
            ..self
        }
    }
}

/// The server's form of `params`: an array that ends with zeros, and that `arrays` keeps alive.
fn raw_params(
    params: &[Param],
    arrays: &mut Vec<Vec<RedisModuleCommandArg>>,
) -> *mut RedisModuleCommandArg {
    // SAFETY: the fields are numbers and pointers.
    let zeros: RedisModuleCommandArg = unsafe { std::mem::zeroed() };
    let mut key_specs = 0..;
    let convert = |param: &Param| RedisModuleCommandArg {
        name: param.name.as_ptr(),
        type_: param.kind,
        key_spec_index: match param.kind {
            raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY => {
                key_specs.next().unwrap_or(0)
            }
            _ => -1,
        },
        token: param.token.map_or(null(), CStr::as_ptr),
        flags: param.flags as c_int,
        subargs: if param.choices.is_empty() {
            null_mut()
        } else {
            raw_params(param.choices, arrays)
        },
        ..zeros
    };
    let mut array: Vec<_> = params.iter().map(convert).chain([zeros]).collect();
    let pointer = array.as_mut_ptr();
    arrays.push(array);
    pointer
}

/// The key specs of `access`, in an array that ends with zeros.
fn raw_key_specs(access: Access) -> Vec<raw::RedisModuleCommandKeySpec> {
    // SAFETY: the fields are numbers and pointers.
    let zeros: raw::RedisModuleCommandKeySpec = unsafe { std::mem::zeroed() };
    let spec = |flags: u32, position: c_int, last_key: c_int| {
        let mut spec = zeros;
        spec.flags = flags.into();
        spec.begin_search_type = raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
        spec.bs.index.pos = position;
        spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_RANGE;
        (spec.fk.range.lastkey, spec.fk.range.keystep) = (last_key, 1);
        spec
    };
    let read = raw::REDISMODULE_CMD_KEY_RO | raw::REDISMODULE_CMD_KEY_ACCESS;
    let insert = raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_INSERT;
    let delete = raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_DELETE;
    match access {
        Access::None => vec![zeros],
        Access::Read => vec![spec(read, 1, 0), zeros],
        Access::Insert => vec![spec(insert, 1, 0), zeros],
        Access::Delete => vec![spec(delete, 1, 0), zeros],
        Access::Merge => vec![spec(insert, 1, 0), spec(read, 2, -1), zeros],
    }
}

impl Loader<'_> {
    /// Registers `commands` in the ACL category `family`, as far as the server has such things.
    pub fn add_commands(&self, family: &CStr, commands: &[Command]) -> Result<(), String> {
        let mut own_category = String::new();
        if let Some(add_category) = optional_api!(RedisModule_AddACLCategory) {
            // SAFETY: the context is live while loading, and the server copies the name. If that
            // fails because the category exists, it can be used all the same.
            unsafe { add_category(self.ctx, family.as_ptr()) };
            own_category = family.to_string_lossy().into();
        }
        for command in commands {
            let added = self.add_command(command, &own_category);
            added.ok_or_else(|| format!("could not register the command {:?}", command.name))?;
        }
        Ok(())
    }

    fn add_command(&self, command: &Command, own_category: &str) -> Option<()> {
        let (flags, category, [first, last, step]) = match command.access {
            Access::None => ("", "", [0, 0, 0]),
            Access::Read => ("readonly", "read", [1, 1, 1]),
            Access::Insert => ("write deny-oom", "write", [1, 1, 1]),
            Access::Delete => ("write", "write", [1, 1, 1]),
            Access::Merge => ("write deny-oom", "write", [1, -1, 1]),
        };
        let words = |words: &[&str]| {
            let words: Vec<_> = words
                .iter()
                .copied()
                .filter(|word| !word.is_empty())
                .collect();
            CString::new(words.join(" ")).ok()
        };
        let flags = words(&[flags, if command.fast { "fast" } else { "" }])?;
        let categories = words(&[category, command.categories, own_category])?;
        let (mut arrays, mut key_specs) = (Vec::new(), raw_key_specs(command.access));
        let version = raw::RedisModuleCommandInfoVersion {
            version: 1,
            sizeof_historyentry: size_of::<raw::RedisModuleCommandHistoryEntry>(),
            sizeof_keyspec: size_of::<raw::RedisModuleCommandKeySpec>(),
            sizeof_arg: size_of::<RedisModuleCommandArg>(),
        };
        let info = raw::RedisModuleCommandInfo {
            version: &version,
            summary: command.summary.as_ptr(),
            complexity: command.complexity.as_ptr(),
            since: c"0.1.0".as_ptr(),
            history: null_mut(),
            tips: null(),
            arity: command.entry.arity,
            key_specs: if command.access == Access::None {
                null_mut()
            } else {
                key_specs.as_mut_ptr()
            },
            args: raw_params(command.params, &mut arrays),
        };
        let succeeded = |status: c_int| (status == OK).then_some(());
        let (name, function) = (command.name.as_ptr(), command.entry.function);
        // SAFETY: the context is live while loading, and the server copies all that it is given.
        unsafe {
            let create = api!(RedisModule_CreateCommand);
            succeeded(create(
                self.ctx,
                name,
                function,
                flags.as_ptr(),
                first,
                last,
                step,
            ))?;
            let Some(get_command) = optional_api!(RedisModule_GetCommand) else {
                return Some(());
            };
            let created = get_command(self.ctx, name);
            succeeded(api!(RedisModule_SetCommandInfo)(created, &info))?;
            let set_categories = optional_api!(RedisModule_SetCommandACLCategories);
            succeeded(set_categories.map_or(OK, |set| set(created, categories.as_ptr())))
        }
    }
}
