//! Seeded random sketch commands, valid and not. They keep clear of RedisBloom's faults, except for
//! the `nan` that it can give for a quantile.

use std::collections::HashMap;

use fastrand::Rng;

use crate::rig::items;

/// How many keys each type uses.
const KEYS: usize = 5;

/// Merges multiply a t-digest's weight. Far above this, RedisBloom runs out of centroids at the
/// least compressions.
const MAX_WEIGHT: u64 = 10_000_000;

pub fn workload_keys() -> Vec<String> {
    ["cms", "topk", "tdigest"]
        .map(|name| items(name, 0..KEYS))
        .concat()
}

pub struct Workload {
    rng: Rng,
    decays: &'static str,
    /// For each t-digest, a number that its weight does not pass.
    weights: HashMap<String, u64>,
}

impl Workload {
    /// Its Top-Ks always or never decay, so RedisBloom's answers are repeatable.
    pub fn repeatable(seed: u64) -> Self {
        Self::new(seed, "1 1e-300")
    }

    pub fn with_ordinary_decay(seed: u64) -> Self {
        Self::new(seed, "0.9 0.5 0.99")
    }

    fn new(seed: u64, decays: &'static str) -> Self {
        let (rng, weights) = (Rng::with_seed(seed), HashMap::new());
        Self {
            rng,
            decays,
            weights,
        }
    }

    pub fn commands(&mut self, count: usize) -> Vec<String> {
        (0..count).map(|_| self.command()).collect()
    }

    fn command(&mut self) -> String {
        match self.rng.u16(..600) {
            0..6 => format!("DEL {}", self.rng.choice(workload_keys()).unwrap()),
            6..170 => self.count_min(),
            170..340 => self.top_k(),
            _ => self.t_digest(),
        }
    }

    fn count_min(&mut self) -> String {
        let key = self.key("cms");
        let arguments = match self.rng.u8(..40) {
            0..3 => format!("INITBYDIM {key} {}", self.pick("61,4 61,4 61,4 1100,3 1,9")),
            3 => {
                let (error, halvings) = (self.rng.f64().max(0.01), self.rng.i32(0..20));
                let probability = (1.0 - self.rng.f64() / f64::from(1 << self.rng.u8(..30)))
                    / f64::from(1 << halvings);
                format!("INITBYPROB {key} {} {probability}", self.or_bad(error))
            }
            4..20 => {
                let pairs = self.several(40, |this| {
                    let amount = match this.rng.u16(..5000) {
                        0 => this.rng.u64(..1 << 33),
                        _ => this.rng.u64(..20),
                    };
                    format!("{} {}", this.item(), this.or_bad(amount))
                });
                format!("INCRBY {key} {pairs}")
            }
            20..33 => format!("QUERY {key} {}", self.several(40, Self::item)),
            33..37 => {
                let (count, mut sources) = self.sources("cms");
                if self.rng.bool() {
                    sources += " WEIGHTS";
                    for _ in 0..count {
                        sources += &format!(" {}", self.pick("0 1 1 2 -1 4611686018427387904"));
                    }
                }
                format!("MERGE {key} {sources}")
            }
            _ => format!("INFO {key}"),
        };
        format!("CMS.{arguments}")
    }

    fn top_k(&mut self) -> String {
        let key = self.key("topk");
        let arguments = match self.rng.u8(..40) {
            0..3 => {
                let (k, width, depth) = (self.rng.u8(1..40), self.rng.u8(1..), self.rng.u8(1..10));
                let (k, decay) = (self.or_bad(k), self.pick(self.decays));
                format!("RESERVE {key} {k} {width} {depth} {decay}")
            }
            3..14 => format!("ADD {key} {}", self.several(40, Self::item)),
            14..22 => {
                let pairs =
                    self.several(20, |this| format!("{} {}", this.item(), this.rng.u8(..9)));
                let last = self.pick("1 2 3 50 300 x 100001");
                format!("INCRBY {key} {pairs} {} {last}", self.item())
            }
            22..28 => format!("QUERY {key} {}", self.several(20, Self::item)),
            28..34 => format!("COUNT {key} {}", self.several(20, Self::item)),
            34..39 => format!("LIST {key} {}", self.pick("WITHCOUNT withcount , w x")),
            _ => format!("INFO {key}"),
        };
        format!("TOPK.{arguments}")
    }

    fn t_digest(&mut self) -> String {
        let key = self.key("tdigest");
        let compressions = ", COMPRESSION,1 COMPRESSION,5 compression,20 COMPRESSION,300";
        let arguments = match self.rng.u8(..120) {
            _ if self.weight(&key) > MAX_WEIGHT => {
                self.weights.remove(&key);
                format!("RESET {key}")
            }
            0..6 => format!("CREATE {key} {}", self.pick(compressions)),
            6 => format!("RESET {key}"),
            // A digest with one value is among the faults, so an add has at least two.
            7..65 => {
                let shape = self.rng.u8(..4);
                let values = self.several(120, |this| this.value(shape));
                self.weights.insert(key.clone(), self.weight(&key) + 121);
                format!("ADD {key} {values} {}", self.value(shape))
            }
            65..69 => {
                let (_, sources) = self.sources("tdigest");
                let (compression, last) = (self.pick(compressions), self.pick(", OVERRIDE"));
                let added: u64 = sources.split(' ').map(|source| self.weight(source)).sum();
                self.weights.insert(key.clone(), self.weight(&key) + added);
                format!("MERGE {key} {sources} {compression} {last}")
            }
            69..78 => {
                let quantiles = self.several(8, |this| match this.rng.u8(..4) {
                    0 => this.pick("0 1 0.5 0.25 0.99"),
                    _ => {
                        let quantile = this.rng.f64();
                        this.or_bad(quantile)
                    }
                });
                format!("QUANTILE {key} {quantiles}")
            }
            78..94 => {
                let (name, shape) = (self.pick("CDF RANK REVRANK"), self.rng.u8(..4));
                format!("{name} {key} {}", self.several(8, |this| this.value(shape)))
            }
            94..102 => {
                let ranks = self.several(8, |this| {
                    let rank = this.rng.u32(..1 << 16) >> this.rng.u32(..16);
                    this.or_bad(rank)
                });
                format!("{} {key} {ranks}", self.pick("BYRANK BYREVRANK"))
            }
            102..107 => {
                let (low, high) = (self.rng.f64() * self.rng.f64(), self.rng.f64().sqrt());
                format!("TRIMMED_MEAN {key} {low} {}", self.or_bad(high))
            }
            _ => format!("{} {key}", self.pick("INFO INFO MIN MAX")),
        };
        format!("TDIGEST.{arguments}")
    }

    fn weight(&self, key: &str) -> u64 {
        self.weights.get(key).copied().unwrap_or(0)
    }

    /// Values of the first two shapes have many ties.
    fn value(&mut self, shape: u8) -> String {
        let value = match shape {
            0 => f64::from(self.rng.i8(-3..9)),
            1 => f64::from(self.rng.u16(..400)) / 8.0,
            2 => self.rng.f64() * 60.0 - 10.0,
            _ => 1.0 / (self.rng.f64() + 1e-9),
        };
        self.or_bad(value)
    }

    /// One of a type's keys, or seldom one that holds a string.
    fn key(&mut self, prefix: &str) -> String {
        match self.rng.u8(..100) {
            0 => "text".into(),
            _ => format!("{prefix}:{}", self.rng.usize(..KEYS)),
        }
    }

    /// A number of keys, and that number followed by the keys.
    fn sources(&mut self, prefix: &str) -> (usize, String) {
        let count = self.rng.usize(1..4);
        let keys: Vec<_> = (0..count).map(|_| self.key(prefix)).collect();
        (count, format!("{} {}", self.or_bad(count), keys.join(" ")))
    }

    /// A skewed choice among items of various lengths.
    fn item(&mut self) -> String {
        let rank = self.rng.u32(..2048) >> self.rng.u32(..11);
        format!("i{rank}{}", "-".repeat(rank as usize % 13))
    }

    fn several(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> String) -> String {
        let count = self.rng.usize(1..=most);
        (0..count).map(|_| make(self)).collect::<Vec<_>>().join(" ")
    }

    fn or_bad(&mut self, number: impl ToString) -> String {
        match self.rng.u16(..1000) {
            0 => self.pick("x -1 0 1.5 +1 01 nan inf 1e999 1e-999 0x10"),
            _ => number.to_string(),
        }
    }

    /// One of the words. A comma in it stands for a space.
    fn pick(&mut self, words: &str) -> String {
        let words: Vec<_> = words.split(' ').collect();
        self.rng.choice(words).unwrap().replace(',', " ")
    }
}
