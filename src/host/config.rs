//! Settings that `CONFIG GET`, `SET` and `REWRITE` reach, from Redis 7.0.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::ManuallyDrop;

use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

use super::call::{Arg, ERR, OK, OwnedString};
use super::loader::Loader;

pub trait Config: Sync {
    fn text(&self) -> String;
    fn set(&self, text: &[u8]) -> Result<(), String>;
    /// Checks the setting against the others, once a `CONFIG SET` has changed all that it names.
    fn check(&self) -> Result<(), String>;
}

struct Registered {
    setting: &'static dyn Config,
    /// The server copies from the string that a getter returns, and leaves it to us.
    last_text: RefCell<Option<OwnedString>>,
}

impl Loader<'_> {
    /// Registers `setting` as `own_name` on Redis 8, and as `module.suffix` on other servers.
    ///
    /// Its present value becomes the default, so a load argument holds unless the config file says
    /// otherwise.
    pub fn add_setting(
        &self,
        own_name: &str,
        suffix: &str,
        setting: &'static dyn Config,
    ) -> Result<(), String> {
        let Some(register) = optional_api!(RedisModule_RegisterStringConfig) else {
            return Ok(());
        };
        // Valkey gives this flag's bit another meaning.
        let (name, flags) = match self.is_redis_8() {
            true => (own_name, raw::REDISMODULE_CONFIG_UNPREFIXED),
            false => (suffix, raw::REDISMODULE_CONFIG_DEFAULT),
        };
        let c_string = |text: &str| CString::new(text).map_err(|error| error.to_string());
        let (c_name, default) = (c_string(name)?, c_string(&setting.text())?);
        let last_text = RefCell::new(None);
        let data = Box::into_raw(Box::new(Registered { setting, last_text })).cast();
        // SAFETY: the context is live while loading, the server copies both strings, and the data
        // is never freed.
        let status = unsafe {
            register(
                self.ctx,
                c_name.as_ptr(),
                default.as_ptr(),
                flags,
                Some(get),
                Some(set),
                Some(apply),
                data,
            )
        };
        (status == OK)
            .then_some(())
            .ok_or_else(|| format!("could not register the config {name}"))
    }

    /// Gives the registered settings the values of the config file.
    pub fn load_settings(&self) -> Result<(), String> {
        // SAFETY: the context is live while loading.
        let status =
            optional_api!(RedisModule_LoadConfigs).map_or(OK, |load| unsafe { load(self.ctx) });
        (status == OK)
            .then_some(())
            .ok_or_else(|| "a config has a bad value".into())
    }
}

/// # Safety
/// `data` is what `add_setting` registered. The server calls back on its main thread only.
unsafe fn registered<'a>(data: *mut c_void) -> &'a Registered {
    // SAFETY: by the contract.
    unsafe { &*data.cast() }
}

/// # Safety
/// `error` is where the server takes over a string.
unsafe fn report(outcome: Result<(), String>, error: *mut *mut RedisModuleString) -> c_int {
    let Err(text) = outcome else { return OK };
    // SAFETY: by the contract.
    unsafe { *error = ManuallyDrop::new(OwnedString::new(text.as_bytes())).0 };
    ERR
}

unsafe extern "C" fn get(_name: *const c_char, data: *mut c_void) -> *mut RedisModuleString {
    // SAFETY: the server passes what was registered.
    let Registered { setting, last_text } = unsafe { registered(data) };
    last_text
        .borrow_mut()
        .insert(OwnedString::new(setting.text().as_bytes()))
        .0
}

unsafe extern "C" fn set(
    _name: *const c_char,
    value: *mut RedisModuleString,
    data: *mut c_void,
    error: *mut *mut RedisModuleString,
) -> c_int {
    // SAFETY: the server passes what was registered, a live string, and a place for the error.
    unsafe { report(registered(data).setting.set(Arg(value).as_ref()), error) }
}

unsafe extern "C" fn apply(
    _ctx: *mut RedisModuleCtx,
    data: *mut c_void,
    error: *mut *mut RedisModuleString,
) -> c_int {
    // SAFETY: the server passes what was registered, and a place for the error.
    unsafe { report(registered(data).setting.check(), error) }
}
