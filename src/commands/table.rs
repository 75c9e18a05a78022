//! How a command is declared: its name, arity, flags, handler, help and syntax, all in one place.

use std::ffi::CStr;

use crate::syntax::Reader;

pub type Command = crate::host::Command<Reader>;

/// `name, arity, access, flags => handler; summary; complexity; syntax`
///
/// The arity counts the name, and is the least number of arguments if negative. The handler gets
/// the call and the keyspace, and its error becomes the reply.
macro_rules! command {
    ($name:literal, $arity:literal, $access:ident, $flags:expr => $handler:expr;
     $summary:literal; $complexity:expr; $syntax:expr) => {{
        use $crate::host::{Access, Call, EntryPoint, Handler, Keys};
        struct This;
        impl Handler for This {
            const ARITY: i32 = $arity;
            const ACCESS: Access = Access::$access;

            fn run(call: &Call<'_>, keys: &mut Keys) {
                let handler: fn(&Call<'_>, &mut Keys) -> $crate::error::Result = $handler;
                if let Err(error) = handler(call, keys) {
                    error.reply(call);
                }
            }
        }
        $crate::commands::table::Command {
            name: $name,
            entry_point: EntryPoint::of::<This>(),
            flags: $flags,
            summary: $summary,
            complexity: $complexity,
            syntax: $syntax,
        }
    }};
}
pub(crate) use command;

pub const NO_FLAGS: u8 = 0;

pub const CONSTANT: &CStr = c"O(1)";
pub const PER_LAYER: &CStr = c"O(L) for a filter of L layers";
pub const PER_ITEM: &CStr = c"O(N*L) for N items and a filter of L layers";
pub const PER_BYTE: &CStr = c"O(B) for B bytes of filters";
