//! The server's time and random numbers.

/// The Unix time in milliseconds.
pub fn now_ms() -> u64 {
    // SAFETY: the function takes nothing.
    unsafe { api!(RedisModule_Milliseconds)() }.max(0) as u64
}

pub fn random() -> u64 {
    let mut bytes = [0; 8];
    // SAFETY: the server fills the given length.
    unsafe { api!(RedisModule_GetRandomBytes)(bytes.as_mut_ptr(), bytes.len()) };
    u64::from_ne_bytes(bytes)
}
