//! How much memory the server and the machine have. Asking takes tens of microseconds.

use std::ffi::CStr;
use std::ptr::null_mut;

use redis_module::raw;
use sysinfo::{MemoryRefreshKind, System};

fn server_has_flag(flags: u32) -> bool {
    // SAFETY: the server needs no context for the flags that are not about a client.
    unsafe { api!(RedisModule_GetContextFlags)(null_mut()) as u32 & flags != 0 }
}

/// Whether the server is a replica or is loading, for callbacks that have no command to ask about.
pub fn follows_a_primary() -> bool {
    server_has_flag(raw::REDISMODULE_CTX_FLAGS_SLAVE | raw::REDISMODULE_CTX_FLAGS_LOADING)
}

/// Whether `maxmemory` applies. Unlike the figures below, this is quick to ask.
pub fn has_memory_limit() -> bool {
    server_has_flag(raw::REDISMODULE_CTX_FLAGS_MAXMEMORY)
}

pub struct ServerMemory {
    pub used: u64,
    /// What the server used before it held any data.
    pub at_startup: u64,
    /// `maxmemory`.
    pub limit: u64,
    /// Whether the server evicts keys to stay under the limit.
    pub evicts: bool,
}

impl ServerMemory {
    pub fn read() -> Self {
        let names = [c"used_memory", c"used_memory_startup", c"maxmemory"];
        // SAFETY: the server needs no context. The data is read before it is freed, once.
        let [used, at_startup, limit] = unsafe {
            let info = api!(RedisModule_GetServerInfo)(null_mut(), c"memory".as_ptr());
            let get = api!(RedisModule_ServerInfoGetFieldUnsigned);
            let fields = names.map(|name: &CStr| get(info, name.as_ptr(), null_mut()));
            api!(RedisModule_FreeServerInfo)(null_mut(), info);
            fields
        };
        Self {
            used,
            at_startup,
            limit,
            evicts: server_has_flag(raw::REDISMODULE_CTX_FLAGS_EVICT),
        }
    }
}

pub struct MachineMemory {
    /// The machine's memory, or the container's if that is less.
    pub total: u64,
    /// What the machine can still give without swapping.
    pub available: u64,
}

impl MachineMemory {
    /// `None` on a system that does not tell.
    pub fn read() -> Option<Self> {
        let mut system = System::new();
        system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        let machine = Some(system.total_memory()).filter(|&total| total > 0)?;
        let container = system
            .cgroup_limits()
            .map_or(machine, |limits| limits.total_memory);
        Some(Self {
            total: machine.min(container),
            available: system.available_memory(),
        })
    }
}
