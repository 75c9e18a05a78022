//! The per-user workload: many keys, most of which hold a few items.

use std::f64::consts::TAU;

use crate::items::Shape;
use crate::node::Node;
use crate::request::{Call, Request};

/// The two ways to create the keys: a name, and the arguments of `BF.RESERVE` if it is used.
pub const VARIANTS: [(&str, Option<&str>); 2] =
    [("reserved", Some("0.001 1000")), ("first add", None)];

/// Key `user:n` holds the items from 0 to below `counts[n]`, mixed with `n`.
pub struct Users {
    pub counts: Vec<u64>,
}

impl Users {
    /// Items per key are log-normal, with median 12 and sigma 1.3.
    pub fn new(keys: u64) -> Users {
        let mut random = fastrand::Rng::with_seed(2);
        let counts = (0..keys).map(|_| {
            let normal = (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos();
            (12.0 * (1.3 * normal).exp()).round().max(1.0) as u64
        });
        Users {
            counts: counts.collect(),
        }
    }

    /// The number of a user's `index`th item.
    pub fn item(user: usize, index: u64) -> u64 {
        ((user as u64) << 20) + index
    }

    pub fn key(user: usize) -> String {
        format!("user:{user}")
    }

    pub fn fill(&self, node: &mut Node, reserve: Option<&str>) {
        if let Some(arguments) = reserve {
            let command = format!("BF.RESERVE user:{{n}} {arguments}");
            node.time(&Request::numbered(&command, self.counts.len() as u64));
        }
        let mut request = Request::default();
        for (user, &count) in self.counts.iter().enumerate() {
            let ids: Vec<u64> = (0..count).map(|index| Users::item(user, index)).collect();
            let add = Call::new(format!("BF.MADD {}", Users::key(user)), 100);
            request.push_items(&add, Shape::STANDARD, &ids);
        }
        node.time(&request);
    }
}
