//! A command's syntax, from which the server makes `COMMAND DOCS` and `redis-cli` its hints.

use std::ffi::{CStr, c_int};
use std::ptr::{null, null_mut};

use redis_module::raw::{
    self, RedisModuleCommandArg, RedisModuleCommandArgType,
    RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_DOUBLE as DOUBLE,
    RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_INTEGER as INTEGER,
    RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY as KEY,
    RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF as ONE_OF,
    RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PURE_TOKEN as WORD,
    RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING as STRING,
};

/// One element of a command's syntax. `R` tells the module's parser how to read it.
#[derive(Clone, Copy)]
pub struct Param<R: 'static> {
    /// The word that it begins with. An element without one is known by its position.
    pub token: Option<&'static CStr>,
    pub choices: &'static [Self],
    pub reader: Option<R>,
    name: &'static CStr,
    kind: RedisModuleCommandArgType,
    flags: u32,
    is_hidden: bool,
}

impl<R: Copy> Param<R> {
    const fn new(name: &'static CStr, kind: RedisModuleCommandArgType) -> Self {
        Self {
            token: None,
            choices: &[],
            reader: None,
            name,
            kind,
            flags: 0,
            is_hidden: false,
        }
    }

    pub const fn key(name: &'static CStr) -> Self {
        Self::new(name, KEY)
    }

    pub const fn string(name: &'static CStr) -> Self {
        Self::new(name, STRING)
    }

    pub const fn integer(name: &'static CStr) -> Self {
        Self::new(name, INTEGER)
    }

    pub const fn double(name: &'static CStr) -> Self {
        Self::new(name, DOUBLE)
    }

    /// A word that stands alone.
    pub const fn word(name: &'static CStr, token: &'static CStr) -> Self {
        Self::new(name, WORD).after(token)
    }

    pub const fn one_of(name: &'static CStr, choices: &'static [Self]) -> Self {
        Self {
            choices,
            ..Self::new(name, ONE_OF)
        }
    }

    pub const fn after(mut self, token: &'static CStr) -> Self {
        self.token = Some(token);
        self
    }

    pub const fn optional(mut self) -> Self {
        self.flags |= raw::REDISMODULE_CMD_ARG_OPTIONAL;
        self
    }

    pub const fn repeated(mut self) -> Self {
        self.flags |= raw::REDISMODULE_CMD_ARG_MULTIPLE;
        self
    }

    /// Leaves it out of the help, because only a primary sends it.
    pub const fn hidden(mut self) -> Self {
        self.is_hidden = true;
        self
    }

    pub const fn read_by(mut self, reader: R) -> Self {
        self.reader = Some(reader);
        self
    }

    pub fn is_key(&self) -> bool {
        self.kind == KEY
    }

    pub fn takes_value(&self) -> bool {
        self.kind != WORD
    }
}

/// The server's form of `params`: an array that ends with zeros, and that `arrays` keeps alive.
pub(super) fn raw_params<R>(
    params: &[Param<R>],
    arrays: &mut Vec<Vec<RedisModuleCommandArg>>,
) -> *mut RedisModuleCommandArg {
    if params.is_empty() {
        return null_mut();
    }
    // SAFETY: the fields are numbers and pointers.
    let zeros: RedisModuleCommandArg = unsafe { std::mem::zeroed() };
    let mut key_specs = 0..;
    let convert = |param: &Param<R>| RedisModuleCommandArg {
        name: param.name.as_ptr(),
        type_: param.kind,
        key_spec_index: (param.kind == KEY)
            .then(|| key_specs.next())
            .flatten()
            .unwrap_or(-1),
        token: param.token.map_or(null(), CStr::as_ptr),
        flags: param.flags as c_int,
        subargs: raw_params(param.choices, arrays),
        ..zeros
    };
    let shown = params.iter().filter(|param| !param.is_hidden);
    let mut array: Vec<_> = shown.map(convert).chain([zeros]).collect();
    let pointer = array.as_mut_ptr();
    arrays.push(array);
    pointer
}
