//! A `redis` crate connection with terse, panicking calls.

use std::fmt::Debug;
use std::ops::{Deref, DerefMut, Range};
use std::str::FromStr;

use redis::{Cmd, Connection, ConnectionLike, FromRedisValue, ServerError, ToRedisArgs, Value};

use super::build;
use super::wait::PATIENCE;

/// A command: a line that is split at spaces, or `(line, more)`, where `more` (bytes, a list, a
/// tuple) follows the line's words unsplit.
pub trait Request {
    fn into_cmd(self) -> Cmd;
}

impl Request for Cmd {
    fn into_cmd(self) -> Cmd {
        self
    }
}

impl Request for &str {
    fn into_cmd(self) -> Cmd {
        let mut cmd = Cmd::new();
        cmd.arg(self.split_whitespace().collect::<Vec<_>>());
        cmd
    }
}

impl Request for &String {
    fn into_cmd(self) -> Cmd {
        self.as_str().into_cmd()
    }
}

impl Request for String {
    fn into_cmd(self) -> Cmd {
        self.as_str().into_cmd()
    }
}

impl<Line: Request, More: ToRedisArgs> Request for (Line, More) {
    fn into_cmd(self) -> Cmd {
        let mut cmd = self.0.into_cmd();
        cmd.arg(self.1);
        cmd
    }
}

/// `prefix:n` for each n.
pub fn items(prefix: &str, numbers: Range<usize>) -> Vec<String> {
    numbers.map(|n| format!("{prefix}:{n}")).collect()
}

/// An error as the server sent it.
pub fn error_text(error: &ServerError) -> String {
    match error.details() {
        Some(details) => format!("{} {details}", error.code()),
        None => error.code().to_owned(),
    }
}

/// A reply on one line, such as `[1, 0, nil, -ERR non scaling filter is full]`.
pub fn show(reply: &Value) -> String {
    let list = |parts: Vec<String>| parts.join(", ");
    match reply {
        Value::Nil => "nil".into(),
        Value::Okay => "OK".into(),
        Value::Int(number) => number.to_string(),
        Value::Double(number) => number.to_string(),
        Value::Boolean(truth) => truth.to_string(),
        Value::SimpleString(text) | Value::VerbatimString { text, .. } => text.clone(),
        Value::BulkString(bytes) => bytes.escape_ascii().to_string(),
        Value::ServerError(error) => format!("-{}", error_text(error)),
        Value::Array(all) | Value::Set(all) => {
            format!("[{}]", list(all.iter().map(show).collect()))
        }
        Value::Map(pairs) => {
            let pair = |(name, value): &(Value, Value)| format!("{}: {}", show(name), show(value));
            format!("{{{}}}", list(pairs.iter().map(pair).collect()))
        }
        other => format!("{other:?}"),
    }
}

/// Dereferences to the crate's own connection, for pipelines and typed commands.
pub struct Client(Connection);

impl Client {
    /// Connects to a loopback port, in RESP `protocol` 2 or 3.
    pub fn connect(port: u16, protocol: u8) -> Self {
        let url = format!("redis://127.0.0.1:{port}/?protocol=resp{protocol}");
        let connection = redis::Client::open(url).unwrap().get_connection().unwrap();
        connection.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(connection)
    }

    /// The reply, which may be or hold an error.
    #[track_caller]
    pub fn call(&mut self, request: impl Request) -> Value {
        self.send(&request.into_cmd())
    }

    /// The reply as a `T`. Panics on an error.
    #[track_caller]
    pub fn query<T: FromRedisValue>(&mut self, request: impl Request) -> T {
        let cmd = request.into_cmd();
        match self.send(&cmd).extract_error() {
            Ok(reply) => match T::from_redis_value(reply) {
                Ok(value) => value,
                Err(error) => panic!("{}: {error}", describe(&cmd)),
            },
            Err(error) => panic!("{}: {error}", describe(&cmd)),
        }
    }

    /// Runs a command that must not fail.
    #[track_caller]
    pub fn ok(&mut self, request: impl Request) {
        self.query::<Value>(request);
    }

    #[track_caller]
    pub fn int(&mut self, request: impl Request) -> i64 {
        self.query(request)
    }

    #[track_caller]
    pub fn ints(&mut self, request: impl Request) -> Vec<i64> {
        self.query(request)
    }

    #[track_caller]
    pub fn text(&mut self, request: impl Request) -> String {
        self.query(request)
    }

    #[track_caller]
    pub fn bytes(&mut self, request: impl Request) -> Vec<u8> {
        self.query(request)
    }

    /// The reply as [`show`] prints it.
    #[track_caller]
    pub fn show(&mut self, request: impl Request) -> String {
        show(&self.call(request))
    }

    /// The text of the error that the command must give.
    #[track_caller]
    pub fn error(&mut self, request: impl Request) -> String {
        let cmd = request.into_cmd();
        match self.send(&cmd) {
            Value::ServerError(error) => error_text(&error),
            reply => panic!("{} gave {}, not an error", describe(&cmd), show(&reply)),
        }
    }

    /// A field of `INFO everything`, if the server has it now.
    pub fn try_info(&mut self, field: &str) -> Option<String> {
        let info = self.text("INFO everything");
        let value = |line: &str| Some(line.strip_prefix(field)?.strip_prefix(':')?.to_owned());
        info.lines().find_map(value)
    }

    #[track_caller]
    pub fn info<T: FromStr<Err: Debug>>(&mut self, field: &str) -> T {
        match self.try_info(field) {
            Some(value) => value.parse().unwrap(),
            None => panic!("INFO has no {field}"),
        }
    }

    /// Sets a module setting, given by its name on Redis 8. Needs Redis 7 or later.
    #[track_caller]
    pub fn set_config(&mut self, name: &str, value: &str) {
        let name = build().config_name(name).expect("module configs");
        self.ok(("CONFIG SET", (name, value)));
    }

    /// Gets a module setting, given by its name on Redis 8. Needs Redis 7 or later.
    #[track_caller]
    pub fn config(&mut self, name: &str) -> String {
        let name = build().config_name(name).expect("module configs");
        self.query::<(String, String)>(("CONFIG GET", name)).1
    }

    #[track_caller]
    fn send(&mut self, cmd: &Cmd) -> Value {
        match self.0.req_command(cmd) {
            Ok(reply) => reply,
            Err(error) => panic!("{}: {error}", describe(cmd)),
        }
    }
}

impl Deref for Client {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.0
    }
}

impl DerefMut for Client {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.0
    }
}

/// The start of a command, for a failure's message.
fn describe(cmd: &Cmd) -> String {
    let words = cmd.args_iter().take(12).map(|arg| match arg {
        redis::Arg::Simple(bytes) => bytes[..bytes.len().min(40)].escape_ascii().to_string(),
        _ => "?".into(),
    });
    words.collect::<Vec<_>>().join(" ")
}
