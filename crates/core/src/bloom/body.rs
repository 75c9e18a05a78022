//! A filter that has layers, of any kind.

use super::counting::Counting;
use super::lines::Lines;
use super::redisbloom::RedisBloomStack;
use super::settings::Settings;
use super::stack::Stack;
use super::window::windowed::Windowed;

#[derive(Debug)]
pub enum Body {
    Plain(Plain),
    Window(Windowed),
    Counting(Counting),
    RedisBloom(RedisBloomStack),
}

/// A native filter whose items stay for good.
#[derive(Debug)]
pub struct Plain {
    pub settings: Settings,
    /// At least one.
    pub layers: Stack<Lines>,
}

/// Evaluates `$action` with `$layers` bound to a body's layers, whatever their shape.
macro_rules! with_layers {
    ($body:expr, |$layers:ident| $action:expr) => {{
        use $crate::bloom::body::{Body, Plain};
        use $crate::bloom::{counting, redisbloom, window::windowed};
        match $body {
            Body::Plain(Plain { $layers, .. }) => $action,
            Body::Window(windowed::Windowed { $layers, .. }) => $action,
            Body::Counting(counting::Counting { $layers, .. }) => $action,
            Body::RedisBloom(redisbloom::RedisBloomStack { $layers, .. }) => $action,
        }
    }};
}
pub(crate) use with_layers;
