//! Loading the module, and its section of `INFO`.

use std::ffi::{CStr, c_int, c_void};
use std::sync::OnceLock;

use redis_module::raw::{self, RedisModuleCtx, RedisModuleInfoCtx, RedisModuleString};

use super::call::{self, Arg, ERR, OK};
use super::log;

/// Client libraries look for RedisBloom's name and version.
const MODULE_NAME: &CStr = c"bf";
const MODULE_VERSION: c_int = 80800;

/// Valkey 9 refuses atomic slot migration unless every module sets this option.
const VALKEY_HANDLES_SLOT_MIGRATION: c_int = 1 << 5;

/// Exports the function that the server calls first, which hands a [`Loader`] to `$load`.
macro_rules! entry_point {
    ($load:path) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn RedisModule_OnLoad(
            ctx: *mut redis_module::raw::RedisModuleCtx,
            argv: *mut *mut redis_module::raw::RedisModuleString,
            argc: std::ffi::c_int,
        ) -> std::ffi::c_int {
            // SAFETY: these are the server's own arguments.
            unsafe { $crate::host::on_load(ctx, argv, argc, $load) }
        }
    };
}
pub(crate) use entry_point;

/// The server, while it loads the module.
pub struct Loader<'a> {
    pub(super) ctx: *mut RedisModuleCtx,
    /// The load arguments.
    pub args: &'a [Arg],
}

/// # Safety
/// The first three arguments are those of `RedisModule_OnLoad`.
pub unsafe fn on_load(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
    load: fn(&Loader<'_>) -> Result<(), String>,
) -> c_int {
    let api_version = raw::REDISMODULE_APIVER_1 as c_int;
    // SAFETY: by the contract. This fills in the API's function pointers, also if it fails.
    if unsafe {
        raw::Export_RedisModule_Init(ctx, MODULE_NAME.as_ptr(), MODULE_VERSION, api_version)
    } != OK
    {
        log::warn("a module named bf is already loaded; stackbloom takes RedisBloom's place");
        return ERR;
    }
    if optional_api!(RedisModule_DefragAlloc).is_none() {
        log::warn("this server is too old; Redis 6.2 or later is needed");
        return ERR;
    }
    std::panic::set_hook(Box::new(|panic| log::warn(&panic.to_string())));
    // SAFETY: by the contract.
    let args = unsafe { Arg::slice(argv, argc) };
    let loader = Loader { ctx, args };
    loader.set_options();
    match load(&loader) {
        Ok(()) => OK,
        Err(reason) => {
            log::warn(&reason);
            ERR
        }
    }
}

impl Loader<'_> {
    pub(super) fn is_redis_8(&self) -> bool {
        optional_api!(RedisModule_LoadDefaultConfigs).is_some()
    }

    fn set_options(&self) {
        // Without the first, a short RESTORE payload stops the server.
        let mut options = (raw::REDISMODULE_OPTIONS_HANDLE_IO_ERRORS
            | raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED
            | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD) as c_int;
        let mut must_obey = None;
        // SAFETY: the context is live while loading. `GetApi` writes the named function's address,
        // if the server has it, and that function has the type of `MUST_OBEY`.
        unsafe {
            let place: *mut c_void = (&raw mut must_obey).cast();
            api!(RedisModule_GetApi)(c"ValkeyModule_MustObeyClient".as_ptr(), place);
            if let Some(must_obey) = must_obey {
                call::MUST_OBEY.get_or_init(|| must_obey);
                options |= VALKEY_HANDLES_SLOT_MIGRATION;
            }
            api!(RedisModule_SetModuleOptions)(self.ctx, options);
            super::server::OPTIONS.get_or_init(|| options);
        }
    }

    /// Has `fill` write the module's section of `INFO`.
    pub fn add_info(&self, fill: fn(&mut Info)) {
        static FILL: OnceLock<fn(&mut Info)> = OnceLock::new();
        unsafe extern "C" fn info(ctx: *mut RedisModuleInfoCtx, _for_crash_report: c_int) {
            // SAFETY: the context is live during the callback.
            let wanted = unsafe { api!(RedisModule_InfoAddSection)(ctx, c"".as_ptr()) } == OK;
            if let Some(fill) = FILL.get().filter(|_| wanted) {
                fill(&mut Info(ctx));
            }
        }
        FILL.get_or_init(|| fill);
        // SAFETY: the context is live while loading.
        unsafe { api!(RedisModule_RegisterInfoFunc)(self.ctx, Some(info)) };
    }
}

/// The module's section of `INFO`. The server puts `bf_` before each field's name.
pub struct Info(*mut RedisModuleInfoCtx);

impl Info {
    pub fn field(&mut self, name: &CStr, value: impl ToString) {
        let value = call::OwnedString::new(value.to_string().as_bytes());
        // SAFETY: the context is live during the callback, and the server copies both strings.
        unsafe { api!(RedisModule_InfoAddFieldString)(self.0, name.as_ptr(), value.0) };
    }
}
