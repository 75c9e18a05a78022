//! Reading replies, and turning a server's errors into advice.

use std::fmt::{self, Display};

use anyhow::{Result, bail};
use redis::{FromRedisValue, ServerError, Value};

/// An error reply, as the server sent it.
#[derive(Debug)]
pub struct Refused(pub String);

impl From<&ServerError> for Refused {
    fn from(error: &ServerError) -> Self {
        let text = format!("{} {}", error.code(), error.details().unwrap_or_default());
        Self(text.trim_end().into())
    }
}

impl std::error::Error for Refused {}

const FULL: &str = "is full";
const AT_LAST_LAYER: &str = "Maximum expansions";

impl Refused {
    /// Whether the filter has no room, and will not grow.
    pub fn is_full(&self) -> bool {
        self.0.contains(FULL) || self.0.contains(AT_LAST_LAYER)
    }
}

/// What to do about an error that holds each text.
const ADVICE: [(&str, &str); 11] = [
    ("NOAUTH", "Put the password in REDISCLI_AUTH"),
    ("NOPERM", "Allow the user that with ACL SETUSER"),
    ("READONLY", "Give the primary's URL"),
    (
        "unknown command",
        "The server needs this release of the stackbloom module",
    ),
    (
        FULL,
        "Make a new filter with a larger --capacity, or one that grows",
    ),
    (AT_LAST_LAYER, "Make a new filter with a larger --capacity"),
    ("not enough memory", "Free memory, or raise that limit"),
    ("OOM", "Free memory, or raise maxmemory"),
    (
        "still being loaded",
        "Wait for the load to end, or delete the key and load it again",
    ),
    (
        "Bad data format",
        "The target needs a module that reads this type and format",
    ),
    (
        "received bad data",
        "RedisBloom reads only filters in the redisbloom format",
    ),
];

impl Display for Refused {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A server that does not know a command repeats its arguments, which can be long.
        let (text, _) = (self.0.split_once(", with args")).unwrap_or((&self.0, ""));
        write!(out, "the server said \"{text}\"")?;
        match ADVICE.iter().find(|(cause, _)| text.contains(cause)) {
            Some((_, advice)) => write!(out, ". {advice}"),
            None => Ok(()),
        }
    }
}

/// The reply as a `T`. An error reply gives [`Refused`].
pub fn parse<T: FromRedisValue>(reply: Value) -> Result<T> {
    match reply {
        Value::ServerError(error) => Err(Refused::from(&error).into()),
        reply => Ok(T::from_redis_value(reply)?),
    }
}

/// Whether the reply is an error that holds this text.
pub fn is_error(reply: &Value, text: &str) -> bool {
    matches!(reply, Value::ServerError(error) if Refused::from(error).0.contains(text))
}

/// Whether the reply says that the key is missing, or has become one of another type.
pub fn is_gone(reply: &Value) -> bool {
    is_error(reply, "not found") || is_error(reply, "WRONGTYPE")
}

/// A map, which RESP2 gives as a flat array.
pub struct Fields(Vec<Value>);

impl Fields {
    pub fn new(reply: Value) -> Result<Self> {
        match reply {
            Value::Array(fields) => Ok(Self(fields)),
            reply => bail!("a reply is not a map: {:?}", parse::<Value>(reply)?),
        }
    }

    /// A field that is missing counts as nil.
    pub fn get<T: FromRedisValue>(&self, name: &str) -> Result<T> {
        let is_named = |pair: &&[Value]| match &pair[0] {
            Value::SimpleString(text) => text == name,
            Value::BulkString(bytes) => bytes == name.as_bytes(),
            _ => false,
        };
        let pair = self.0.chunks_exact(2).find(is_named);
        match T::from_redis_value_ref(pair.map_or(&Value::Nil, |pair| &pair[1])) {
            Ok(value) => Ok(value),
            Err(error) => bail!("the field \"{name}\" of a reply: {error}"),
        }
    }
}

/// The `name:value` lines of an `INFO` reply.
pub struct Info(pub String);

impl Info {
    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.lines().filter_map(|line| line.split_once(':'))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.fields().find(|field| field.0 == name).map(|f| f.1)
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.get(name)?.parse().ok()
    }

    /// For `INFO replication`: each replica's `ip=...,port=...,state=...` text.
    pub fn replicas(&self) -> impl Iterator<Item = &str> {
        let values = self.fields().map(|(_, value)| value);
        values.filter(|value| value.starts_with("ip="))
    }
}
