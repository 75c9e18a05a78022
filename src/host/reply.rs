//! Replies, in the form that suits the client's protocol.
//!
//! Every call here is sound for one reason: the context is live while the `Call` is, and the server
//! copies what it is given.

use std::ffi::CStr;

use redis_module::raw;

use super::call::Call;

/// Calls the reply function `$function` with the call's context.
macro_rules! reply {
    ($call:expr, $function:expr $(, $argument:expr)*) => {{
        // SAFETY: see the top of this file.
        unsafe { $function($call.ctx $(, $argument)*) };
    }};
}

impl Call<'_> {
    /// Not for hot paths. Redis 6.2 can't tell, and its modules reply in RESP2's types.
    pub fn is_resp3(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_RESP3)
    }

    pub fn reply_status(&self, text: &CStr) {
        reply!(self, api!(RedisModule_ReplyWithSimpleString), text.as_ptr());
    }

    pub fn reply_error(&self, text: &CStr) {
        reply!(self, api!(RedisModule_ReplyWithError), text.as_ptr());
    }

    pub fn reply_wrong_arity(&self) {
        reply!(self, api!(RedisModule_WrongArity));
    }

    #[inline]
    pub fn reply_integer(&self, number: i64) {
        reply!(self, api!(RedisModule_ReplyWithLongLong), number);
    }

    #[inline]
    pub fn reply_count(&self, count: u64) {
        self.reply_integer(count.try_into().unwrap_or(i64::MAX));
    }

    pub fn reply_double(&self, number: f64) {
        reply!(self, api!(RedisModule_ReplyWithDouble), number);
    }

    /// A boolean on RESP3, and 1 or 0 on RESP2.
    #[inline]
    pub fn reply_bool(&self, value: bool) {
        self.reply_bools(value.into(), 1);
    }

    /// The low `count` bits of `bits`, lowest first, each as by [`Self::reply_bool`].
    #[inline]
    pub fn reply_bools(&self, bits: u64, count: usize) {
        let values = (0..count).map(|i| (bits >> i & 1) as i32);
        match optional_api!(RedisModule_ReplyWithBool) {
            Some(reply_with_bool) => values.for_each(|value| reply!(self, reply_with_bool, value)),
            None => values.for_each(|value| self.reply_integer(value.into())),
        }
    }

    pub fn reply_bytes(&self, bytes: &[u8]) {
        reply!(
            self,
            api!(RedisModule_ReplyWithStringBuffer),
            bytes.as_ptr().cast(),
            bytes.len()
        );
    }

    pub fn reply_null(&self) {
        reply!(self, api!(RedisModule_ReplyWithNull));
    }

    /// The next `len` replies are its elements.
    #[inline]
    pub fn reply_array(&self, len: usize) {
        reply!(self, api!(RedisModule_ReplyWithArray), len as _);
    }

    /// The next `2 * len` replies are its keys and values.
    pub fn reply_map(&self, len: usize) {
        match optional_api!(RedisModule_ReplyWithMap) {
            Some(reply_with_map) => reply!(self, reply_with_map, len as _),
            None => self.reply_array(2 * len),
        }
    }
}
