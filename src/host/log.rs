//! The server's log.

use std::ffi::{CStr, c_int};

fn log(level: &CStr, text: &str) {
    let (format, len) = (c"stackbloom: %.*s".as_ptr(), text.len() as c_int);
    // SAFETY: the text is an argument, not the format, and is given with its length. The server
    // needs no context.
    unsafe {
        api!(RedisModule_Log)(
            std::ptr::null_mut(),
            level.as_ptr(),
            format,
            len,
            text.as_ptr(),
        )
    }
}

pub fn notice(text: &str) {
    log(c"notice", text);
}

pub fn warn(text: &str) {
    log(c"warning", text);
}

/// For when going on would lose data that a primary or an AOF holds.
pub fn stop_server(reason: &str) -> ! {
    warn(reason);
    std::process::exit(1)
}
