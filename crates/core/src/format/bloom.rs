//! A Bloom filter as a description and arrays, in whichever format it has.

use super::bloom_redisbloom;
use super::codec::{Codec, Version};
use super::error::Result;
use super::fields::{Reader, Writer};
use super::rdb;
use super::v1::description;
use super::wire::Input;
use crate::base::{Budget, Unlimited};
use crate::bloom::body::{Body, with_layers};
use crate::bloom::deferred::ArrayView;
use crate::bloom::filter::{BloomFilter, View};

impl Codec for BloomFilter {
    const MAGIC: [u8; 8] = *b"stackb\xffB";
    const ZERO_FIELDS: usize = bloom_redisbloom::LEADING_FIELDS;

    fn version(&self) -> Version {
        self.settings()
            .map_or(Version::RedisBloom, |settings| settings.version)
    }

    fn describe(&self, out: &mut Vec<u8>) {
        match self.view() {
            View::Sparse(sparse) => description::put_sparse(sparse, out),
            View::Plain(plain) => description::put_plain(plain, out),
            View::Counting(counting) => description::put_counting(counting, out),
            View::Window(windowed) => description::put_window(windowed, out),
            View::RedisBloom(stack) => bloom_redisbloom::describe(stack, out),
        }
    }

    fn from_description(version: Version, description: &[u8], budget: &dyn Budget) -> Result<Self> {
        let planned = match version {
            Version::V1 | Version::V2 => description::take(Input(description), version)?,
            Version::RedisBloom => bloom_redisbloom::from_description(Input(description))?,
        };
        Ok(planned.allocate(budget)?)
    }

    fn arrays(&self) -> Vec<&[u8]> {
        assert!(!self.is_deferring(), "the arrays lack the bits that wait");
        self.views().into_iter().map(ArrayView::memory).collect()
    }

    fn views(&self) -> Vec<ArrayView<'_>> {
        let mut arrays = Vec::new();
        if let Some(body) = self.body() {
            with_layers!(body, |layers| arrays
                .extend(layers.iter().map(|l| l.array.view())));
        }
        arrays
    }

    fn arrays_mut(&mut self) -> Vec<&mut [u8]> {
        let mut arrays = Vec::new();
        if let Some(body) = self.body_mut() {
            with_layers!(body, |layers| arrays
                .extend(layers.iter_mut().map(|l| l.array.bytes_mut())));
        }
        arrays
    }

    fn is_blank(&self) -> bool {
        match self.body() {
            None => true,
            Some(Body::Counting(counting)) => !counting.used,
            Some(body) => with_layers!(body, |layers| layers.iter().all(|layer| layer.items == 0)),
        }
    }

    fn save_redisbloom(&self, out: &mut impl Writer) {
        if let View::RedisBloom(stack) = self.view() {
            bloom_redisbloom::save(stack, out);
        }
    }

    fn load_redisbloom(input: &mut impl Reader, encoding: u32) -> Result<Option<Self>> {
        bloom_redisbloom::load(input, encoding)
    }

    fn layer_items(&self, layer: usize) -> u64 {
        match self.view() {
            View::Plain(plain) => plain.layers[layer].items,
            View::Window(windowed) => windowed.layers[layer].items,
            _ => 0,
        }
    }

    fn raise_layer_items(&mut self, layer: usize, items: u64) {
        let layer = match self.body_mut() {
            Some(Body::Plain(plain)) => &mut plain.layers[layer],
            Some(Body::Window(windowed)) => &mut windowed.layers[layer],
            _ => return,
        };
        layer.items = items.clamp(layer.items, layer.capacity);
    }
}

impl Clone for BloomFilter {
    fn clone(&self) -> Self {
        rdb::copy(self, &Unlimited).expect("memory for a copy of the filter")
    }
}
