//! A thin, safe, zero-copy layer over the module API. Every call to the server is made here.
//!
//! It is built on the raw bindings of `redis-module`, because that crate's own wrappers allocate
//! for each command, and panic on servers that are older or newer than they expect. A feature is
//! detected by its function pointer, so one binary serves Redis 6.2 to 8 and Valkey.

/// The API function `$name`, which every supported server has. Expands to an unsafe read: the
/// pointers are written once, while the module loads, before anything here runs.
macro_rules! api {
    ($name:ident) => {{ redis_module::raw::$name }.expect(stringify!($name))};
}

/// The API function `$name`, if this server has it.
macro_rules! optional_api {
    ($name:ident) => {{
        #[allow(unused_unsafe)]
        // SAFETY: the pointers are written once, while the module loads, before any other thread
        // runs its code.
        let function = unsafe { redis_module::raw::$name };
        function
    }};
}

mod allocations;
mod allocator;
mod call;
mod command;
mod config;
mod doubles;
mod events;
mod help;
mod io;
mod keys;
mod loader;
mod log;
mod memory;
mod pages;
mod reply;
mod restore;
mod server;
mod value;

pub use allocator::allocated_bytes;
pub use call::{Arg, Call, Word};
pub use command::{Access, Command, DONT_CACHE, EntryPoint, FAST, FAST_ACL, Handler};
pub use config::Config;
pub use doubles::{format_general, parse_double, parse_double_in_range};
pub use help::Param;
pub use io::Io;
pub use keys::{Keys, ScanCursor, Slot, WrongType};
pub(crate) use loader::entry_point;
pub use loader::{Info, Loader, on_load};
pub use log::{notice, stop_server, warn};
pub use memory::{MachineMemory, ServerMemory, evictable_share, has_backlog, has_memory_limit};
pub use pages::{HUGE_PAGE_BYTES, collapse};
pub use restore::has_restore;
pub use server::{
    follows_a_primary, has_command, has_forked, is_connected, is_loading, is_paused, now_ms, random,
};
pub use value::{DataType, Value};
