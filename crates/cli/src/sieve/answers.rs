//! What a filter says of a block's items, whichever parts they went to.

use anyhow::Error;
use stackbloom_core::file::part_of;

use crate::input::Block;

/// For each part, the positions of the block's items that belong to it.
pub fn group_by_part(block: &Block, parts: usize) -> Vec<Vec<u32>> {
    if parts == 1 {
        return vec![Vec::from_iter(0..block.len() as u32)];
    }
    let mut groups = vec![Vec::new(); parts];
    for (position, item) in block.items().enumerate() {
        groups[part_of(item, parts)].push(position as u32);
    }
    groups
}

pub struct Answers {
    /// For each item, whether it may be present, or for an add, whether it was new. `None` for one
    /// that was not taken.
    pub each: Vec<Option<bool>>,
    /// The first item that was not taken, and why.
    pub stop: Option<(usize, Error)>,
}

impl Answers {
    pub fn new(block: &Block) -> Self {
        Self {
            each: vec![None; block.len()],
            stop: None,
        }
    }

    #[inline]
    pub fn record(&mut self, positions: &[u32], answers: impl Iterator<Item = bool>) {
        for (&position, answer) in positions.iter().zip(answers) {
            self.each[position as usize] = Some(answer);
        }
    }

    pub fn stop_at(&mut self, position: u32, error: Error) {
        let position = position as usize;
        if self.stop.as_ref().is_none_or(|stop| position < stop.0) {
            self.stop = Some((position, error));
        }
    }
}
