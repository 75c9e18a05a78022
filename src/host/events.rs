//! What the server tells the module outside commands. Every callback runs on the main thread.

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

use redis_module::raw::{self, RedisModuleCtx, RedisModuleEvent};

use super::call::Call;
use super::keys::Keys;
use super::loader::Loader;
use super::server::IMPORTS;

/// Runs `work` as a call without arguments, in a context that the server has just passed in.
fn outside_command(ctx: *mut RedisModuleCtx, work: impl FnOnce(&Call<'_>, &mut Keys)) {
    work(&Call { ctx, args: &[] }, &mut Keys::new(ctx));
}

impl Loader<'_> {
    /// Calls `handle` with the subevent of each server event `id`, if the server has that event.
    fn subscribe<H>(&self, id: u64, handle: H)
    where
        H: Fn(&Call<'_>, u64) + Copy,
    {
        unsafe extern "C" fn callback<H: Fn(&Call<'_>, u64) + Copy>(
            ctx: *mut RedisModuleCtx,
            _event: RedisModuleEvent,
            subevent: u64,
            _data: *mut c_void,
        ) {
            // SAFETY: `subscribe` was given a value of this type, which has no bytes and is `Copy`.
            let handle: H = unsafe { std::mem::zeroed() };
            outside_command(ctx, |call, _| handle(call, subevent));
        }
        const {
            assert!(
                size_of::<H>() == 0,
                "the server passes no data to the callback"
            )
        };
        let (event, _) = (RedisModuleEvent { id, dataver: 1 }, handle);
        // SAFETY: the context is live while loading.
        unsafe { api!(RedisModule_SubscribeToServerEvent)(self.ctx, event, Some(callback::<H>)) };
    }

    /// Calls `tick` as often as the server's own housekeeping runs: ten times a second by default.
    pub fn on_tick(&self, tick: impl Fn(&Call<'_>) + Copy) {
        self.subscribe(raw::REDISMODULE_EVENT_CRON_LOOP, move |call, _| tick(call));
    }

    /// Calls `changed` in the server's own process, when a child process has begun or ended.
    pub fn on_fork(&self, changed: impl Fn() + Copy) {
        self.subscribe(raw::REDISMODULE_EVENT_FORK_CHILD, move |_, _| changed());
    }

    /// Calls `begin` before the server loads a snapshot, an AOF or a primary's data.
    pub fn on_new_dataset(&self, begin: impl Fn() + Copy) {
        self.subscribe(raw::REDISMODULE_EVENT_LOADING, move |_, subevent| {
            if subevent <= raw::REDISMODULE_SUBEVENT_LOADING_REPL_START {
                begin();
            }
        });
    }

    /// Keeps count of the imports of slots that are under way.
    pub fn watch_imports(&self) {
        /// Valkey's event for atomic slot migration. Its imports start at subevent 0, as Redis's
        /// do, and end at 2 or 4.
        const VALKEY_SLOT_MIGRATION: u64 = 19;
        fn count(subevent: u64, ends: [u64; 2]) {
            let running = IMPORTS.load(Relaxed) + u64::from(subevent == 0);
            IMPORTS.store(
                running.saturating_sub(ends.contains(&subevent).into()),
                Relaxed,
            );
        }
        if self.is_redis_8() {
            let id = raw::REDISMODULE_EVENT_CLUSTER_SLOT_MIGRATION;
            self.subscribe(id, |_, subevent| count(subevent, [1, 2]));
        } else {
            self.subscribe(VALKEY_SLOT_MIGRATION, |_, subevent| count(subevent, [2, 4]));
        }
    }
}

impl Call<'_> {
    /// Has the server run `task` once it has served the clients that are waiting. What the task
    /// replicates is a transaction of its own, so tasks may work on keys of different slots.
    pub fn run_soon<T: FnOnce(&Call<'_>, &mut Keys) + 'static>(&self, task: T) {
        unsafe extern "C" fn callback<T: FnOnce(&Call<'_>, &mut Keys)>(
            ctx: *mut RedisModuleCtx,
            task: *mut c_void,
        ) {
            // SAFETY: the server passes back the box that it was given, once.
            outside_command(ctx, unsafe { Box::from_raw(task.cast::<T>()) });
        }
        let task = Box::into_raw(Box::new(task)).cast();
        // SAFETY: the context is live during the call.
        unsafe { api!(RedisModule_CreateTimer)(self.ctx, 0, Some(callback::<T>), task) };
    }
}
