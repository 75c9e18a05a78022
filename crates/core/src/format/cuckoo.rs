//! What a cuckoo filter of any format gives the stored formats. docs/cuckoo-format.md has the bytes.

use super::codec::{Codec, Version};
use super::error::Result;
use super::fields::{Reader, Writer};
use super::wire::Input;
use super::{cuckoo_redisbloom, cuckoo_v1, cuckoo_v2};
use crate::base::Budget;
use crate::cuckoo::filter::{Body, CuckooFilter};
use crate::cuckoo::plan::Rules;

/// How many of a table's arrays are stored as arrays. Format 1 describes its side tables instead.
fn stored_arrays(rules: Rules) -> usize {
    match rules {
        Rules::V1 => 1,
        Rules::V2 => 3,
    }
}

impl Codec for CuckooFilter {
    const MAGIC: [u8; 8] = *b"stackb\xffC";
    const ZERO_FIELDS: usize = cuckoo_redisbloom::ZERO_FIELDS;

    fn version(&self) -> Version {
        match self.spec().map(|spec| spec.rules) {
            None => Version::RedisBloom,
            Some(Rules::V1) => Version::V1,
            Some(Rules::V2) => Version::V2,
        }
    }

    fn describe(&self, out: &mut Vec<u8>) {
        match &self.body {
            Body::List(list) => cuckoo_v2::describe_list(self, list, out),
            Body::Stack(stack) => match stack.spec.rules {
                Rules::V1 => cuckoo_v1::describe(self, stack, out),
                Rules::V2 => cuckoo_v2::describe_stack(self, stack, out),
            },
            Body::RedisBloom(_) => cuckoo_redisbloom::describe(self, out),
        }
    }

    fn from_description(version: Version, description: &[u8], budget: &dyn Budget) -> Result<Self> {
        let input = Input(description);
        match version {
            Version::V1 => cuckoo_v1::from_description(input, budget),
            Version::V2 => cuckoo_v2::from_description(input, budget),
            Version::RedisBloom => cuckoo_redisbloom::from_description(input, budget),
        }
    }

    fn arrays(&self) -> Vec<&[u8]> {
        match &self.body {
            Body::List(_) => Vec::new(),
            Body::Stack(stack) => {
                let (count, tables) = (stored_arrays(stack.spec.rules), stack.tables.iter());
                let arrays = tables.flat_map(|table| table.arrays().into_iter().take(count));
                arrays
                    .map(|array| &**array)
                    .filter(|array| !array.is_empty())
                    .collect()
            }
            Body::RedisBloom(stack) => stack.layers.iter().map(|l| &*l.array).collect(),
        }
    }

    fn arrays_mut(&mut self) -> Vec<&mut [u8]> {
        match &mut self.body {
            Body::List(_) => Vec::new(),
            Body::Stack(stack) => {
                let (count, tables) = (stored_arrays(stack.spec.rules), stack.tables.iter_mut());
                let arrays = tables.flat_map(|table| table.arrays_mut().into_iter().take(count));
                arrays
                    .map(|array| &mut **array)
                    .filter(|array| !array.is_empty())
                    .collect()
            }
            Body::RedisBloom(stack) => stack.layers.iter_mut().map(|l| &mut *l.array).collect(),
        }
    }

    fn is_blank(&self) -> bool {
        match &self.body {
            Body::List(_) => true,
            Body::Stack(stack) => stack.tables.iter().all(|table| table.entries == 0),
            Body::RedisBloom(_) => self.items() == 0,
        }
    }

    fn save_redisbloom(&self, out: &mut impl Writer) {
        if let Body::RedisBloom(stack) = &self.body {
            cuckoo_redisbloom::save(self, stack, out);
        }
    }

    fn load_redisbloom(input: &mut impl Reader, encoding: u32) -> Result<Option<Self>> {
        cuckoo_redisbloom::load(input, encoding)
    }
}
