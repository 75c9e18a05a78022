//! Seeded random commands, valid and not, that RedisBloom and we are meant to take alike.

use fastrand::Rng;

use crate::rig::{Raw, Server, encode, items};

/// How many keys each data type uses.
const KEYS: usize = 12;

/// Every key that a workload can touch.
pub fn workload_keys() -> Vec<String> {
    [items("bf", 0..KEYS), items("cf", 0..KEYS)].concat()
}

/// Sends the commands of a workload in pipelines, and gives their replies.
///
/// A workload abandons its dumps, which would stop later ones. So each `SCANDUMP key 0`, with the
/// `SCANDUMP` that follows it, gets a last call whose reply is dropped.
pub fn pipeline(server: &Server, protocol: u8, commands: &[String]) -> Vec<Vec<u8>> {
    let send = |raw: &mut Raw, commands: &[String]| -> Vec<Vec<u8>> {
        raw.send(&commands.iter().flat_map(encode).collect::<Vec<_>>());
        commands.iter().map(|_| raw.reply()).collect()
    };
    let is_dump = |command: &String| command.contains("SCANDUMP");
    let (mut shared, mut replies) = (server.raw(protocol), Vec::new());
    for run in commands.chunk_by(|a, b| is_dump(a) == is_dump(b)) {
        if is_dump(&run[0]) {
            for dump in run.chunks(2) {
                let first = send(&mut shared, &dump[..1]);
                // A dump that ends at once, as an empty cuckoo filter's does, has no second call.
                let rest = match first[0].starts_with(b"*2\r\n:0") {
                    true => vec![first[0].clone(); dump.len() - 1],
                    false => send(&mut shared, &dump[1..]),
                };
                replies.extend(first.into_iter().chain(rest));
                for start in dump.iter().filter_map(|line| line.strip_suffix(" 0")) {
                    send(&mut shared, &[format!("{start} {}", 1u64 << 50)]);
                }
            }
        } else {
            replies.extend(send(&mut shared, run));
        }
    }
    replies
}

pub fn write_randomly(server: &Server, seed: u64) {
    pipeline(server, 2, &Workload::new(seed).commands(3000));
}

pub struct Workload(Rng);

impl Workload {
    pub fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed))
    }

    pub fn commands(&mut self, count: usize) -> Vec<String> {
        let mut commands = Vec::new();
        while commands.len() < count {
            let command = self.command();
            // We refuse to go on with a dump that writes have spoilt, so each one starts afresh.
            if command.contains("SCANDUMP") {
                commands.push(format!("{} 0", command.rsplit_once(' ').unwrap().0));
            }
            commands.push(command);
        }
        commands
    }

    /// A change to one of the defaults, by its name on Redis 8.
    pub fn config_change(&mut self) -> String {
        let (name, values) = match self.0.u8(..8) {
            0 => ("bf-error-rate", "0.01 0.2 0.5 0.0001"),
            1 => ("bf-initial-size", "1 10 100"),
            2 => ("bf-expansion-factor", "0 1 2 3"),
            3 => ("cf-bucket-size", "1 2 3 8"),
            4 => ("cf-initial-size", "510 1024 3000"),
            5 => ("cf-max-iterations", "1 5 20"),
            6 => ("cf-expansion-factor", "0 1 2"),
            _ => ("cf-max-expansions", "1 4 8 32"),
        };
        format!("CONFIG SET {name} {}", self.pick(values))
    }

    fn command(&mut self) -> String {
        let bloom = self.0.bool();
        // Now and then a command meets the other data type's filter.
        let prefix = if bloom != (self.0.u8(..100) == 0) {
            "bf"
        } else {
            "cf"
        };
        let key = format!("{prefix}:{}", self.0.usize(..KEYS));
        let crossed = bloom != (prefix == "bf");
        match self.0.u16(..1000) {
            _ if crossed => {
                let verb = self.pick("EXISTS MEXISTS SCANDUMP");
                format!("{}.{verb} {key} 0", if bloom { "BF" } else { "CF" })
            }
            // A key that is deleted is often reserved again before an add creates it.
            0..12 => format!("DEL {key}"),
            _ if bloom => self.bloom_command(&key),
            _ => self.cuckoo_command(&key),
        }
    }

    fn bloom_command(&mut self, key: &str) -> String {
        let rates = "0.3 0.25 0.1 0.01 0.003 1e-3 0.000001 1e-12 0.01 0.02 0 1 x";
        let capacities = "1 2 3 10 17 64 100 333 1000 5000 0 -1 x";
        let expansions = "0 1 1 2 3 4 7 x";
        match self.0.u8(..100) {
            0..20 => {
                let head = format!(
                    "BF.RESERVE {key} {} {}",
                    self.pick(rates),
                    self.pick(capacities)
                );
                head + &self.options(&[("EXPANSION", expansions), ("NONSCALING", "")])
            }
            20..32 => format!("BF.ADD {key} {}", self.item()),
            32..44 => format!("BF.MADD {key} {}", self.items()),
            44..60 => {
                let options = self.options(&[
                    ("CAPACITY", capacities),
                    ("ERROR", rates),
                    ("EXPANSION", expansions),
                    ("NOCREATE", ""),
                    ("NONSCALING", ""),
                ]);
                format!("BF.INSERT {key} {options} ITEMS {}", self.items())
            }
            60..70 => format!("BF.EXISTS {key} {}", self.item()),
            70..82 => format!("BF.MEXISTS {key} {}", self.items()),
            82..86 => format!(
                "BF.INFO {key} {}",
                self.pick("CAPACITY size FILTERS ITEMS EXPANSION x")
            ),
            86..94 => format!("BF.{} {key}", self.pick("INFO CARD DEBUG")),
            _ => format!("BF.SCANDUMP {key} {}", self.iterator()),
        }
    }

    fn cuckoo_command(&mut self, key: &str) -> String {
        let capacities = "4 5 8 16 30 64 100 256 1000 1 -1 x";
        match self.0.u8(..100) {
            0..18 => {
                let head = format!("CF.RESERVE {key} {}", self.pick(capacities));
                head + &self.options(&[
                    ("BUCKETSIZE", "1 2 3 4 8 13 0 x"),
                    ("MAXITERATIONS", "1 2 7 20 100 0 x"),
                    ("EXPANSION", "0 1 1 2 3 -1 x"),
                ])
            }
            18..32 => format!("CF.{} {key} {}", self.pick("ADD ADDNX"), self.item()),
            32..44 => {
                let verb = self.pick("INSERT INSERTNX");
                let options = self.options(&[("CAPACITY", capacities), ("NOCREATE", "")]);
                format!("CF.{verb} {key} {options} ITEMS {}", self.items())
            }
            44..72 => format!("CF.DEL {key} {}", self.item()),
            72..82 => format!("CF.{} {key} {}", self.pick("EXISTS COUNT"), self.item()),
            82..88 => format!("CF.MEXISTS {key} {}", self.items()),
            88..96 => format!("CF.{} {key}", self.pick("INFO DEBUG COMPACT")),
            _ => format!("CF.SCANDUMP {key} {}", self.iterator()),
        }
    }

    /// Some of the options, in any order and either case, each with one of its values.
    fn options(&mut self, options: &[(&str, &str)]) -> String {
        let mut options = options.to_vec();
        self.0.shuffle(&mut options);
        options.retain(|_| self.0.u8(..3) == 0);
        let text: String = options
            .iter()
            .map(|(name, values)| format!(" {name} {}", self.pick(values)))
            .collect();
        if self.0.bool() {
            text
        } else {
            text.to_lowercase()
        }
    }

    /// One of 400 items, with every length that a hash's tail can have.
    fn item(&mut self) -> String {
        let number = self.0.usize(..400);
        format!("{number}{}", "é-".repeat(number % 11))
    }

    fn items(&mut self) -> String {
        let most = if self.0.u8(..8) == 0 { 60 } else { 8 };
        let items: Vec<_> = (0..self.0.u8(1..most)).map(|_| self.item()).collect();
        items.join(" ")
    }

    fn iterator(&mut self) -> i32 {
        if self.0.bool() {
            self.0.i32(-1..3)
        } else {
            self.0.i32(0..400)
        }
    }

    fn pick<'a>(&mut self, words: &'a str) -> &'a str {
        let words: Vec<_> = words.split(' ').collect();
        words[self.0.usize(..words.len())]
    }
}

/// A reply of RedisBloom's, where a range error names our higher limit on capacity.
pub fn with_our_limit(reply: &str) -> String {
    reply.replace("1073741824]", "1099511627776]")
}
