//! How much memory the server and the machine have. Asking takes tens of microseconds.

use std::ffi::{CStr, CString};
use std::ptr::null_mut;

use redis_module::raw;
use sysinfo::{MemoryRefreshKind, System};

use super::server::has_flag;

/// Whether `maxmemory` applies. Unlike the figures below, this is quick to ask.
pub fn has_memory_limit() -> bool {
    has_flag(raw::REDISMODULE_CTX_FLAGS_MAXMEMORY)
}

pub struct ServerMemory {
    pub used: u64,
    /// The buffers of replicas and of the AOF, which the server leaves out when it checks its limit.
    pub not_counted: u64,
    /// What the server used before it held any data.
    pub at_startup: u64,
    /// `maxmemory`.
    pub limit: u64,
}

impl ServerMemory {
    pub fn read() -> Self {
        let info = Section::read(c"memory");
        Self {
            used: info.number(c"used_memory"),
            not_counted: info.number(c"mem_not_counted_for_evict"),
            at_startup: info.number(c"used_memory_startup"),
            limit: info.number(c"maxmemory"),
        }
    }
}

/// The share of its keys that the server would evict to stay under `maxmemory`.
pub fn evictable_share() -> f64 {
    /// The default number. Keys in later databases are not counted.
    const DATABASES: usize = 16;
    if !has_flag(raw::REDISMODULE_CTX_FLAGS_EVICT) {
        return 0.0;
    }
    let memory = Section::read(c"memory");
    if !memory.text(c"maxmemory_policy").starts_with("volatile") {
        return 1.0;
    }
    let keyspace = Section::read(c"keyspace");
    let total = |name: &str| -> u64 {
        let count = |database: usize| -> Option<u64> {
            // Such as `keys=3,expires=1,avg_ttl=0`.
            let line = keyspace.text(&CString::new(format!("db{database}")).ok()?);
            let count = line.split(',').find_map(|field| field.strip_prefix(name));
            count?.parse().ok()
        };
        (0..DATABASES).filter_map(count).sum()
    };
    total("expires=") as f64 / total("keys=").max(1) as f64
}

/// Whether the server keeps a backlog of writes: it has replicas, or had some that may come back.
pub fn has_backlog() -> bool {
    Section::read(c"replication").number(c"repl_backlog_active") == 1
}

/// One section of `INFO`.
struct Section(*mut raw::RedisModuleServerInfoData);

impl Section {
    fn read(name: &CStr) -> Self {
        // SAFETY: the server needs no context.
        Self(unsafe { api!(RedisModule_GetServerInfo)(null_mut(), name.as_ptr()) })
    }

    /// Empty if there is no such field.
    fn text(&self, field: &CStr) -> &str {
        // SAFETY: the server gives null, or a C string that lives as long as the data.
        unsafe {
            let text = api!(RedisModule_ServerInfoGetFieldC)(self.0, field.as_ptr());
            match text.is_null() {
                true => "",
                false => CStr::from_ptr(text).to_str().unwrap_or_default(),
            }
        }
    }

    fn number(&self, field: &CStr) -> u64 {
        self.text(field).parse().unwrap_or(0)
    }
}

impl Drop for Section {
    fn drop(&mut self) {
        // SAFETY: the data is ours, and is not used again.
        unsafe { api!(RedisModule_FreeServerInfo)(null_mut(), self.0) }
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
