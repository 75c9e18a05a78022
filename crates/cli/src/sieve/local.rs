//! A filter in memory. Lookups run on every worker. Adds run on the main thread, in input order,
//! which gives the filter that a server would have; the workers find its items meanwhile.

use std::time::SystemTime;

use anyhow::Result;
use stackbloom_core::file::FilterFile;
use stackbloom_core::store::{Adding, Storable, Unlimited};

use super::Run;
use super::answers::{Answers, group_by_part};
use crate::input::Block;

pub fn now_ms() -> u64 {
    (SystemTime::UNIX_EPOCH.elapsed()).map_or(0, |since| since.as_millis() as u64)
}

fn items<'a>(block: &'a Block, positions: &'a [u32]) -> impl Iterator<Item = &'a [u8]> {
    positions.iter().map(|&at| block.item(at as usize))
}

pub fn check<F: Storable>(run: &mut Run, file: FilterFile<F>) -> Result<()> {
    let look_up = move |block: &Block| {
        let (mut answers, now_ms) = (Answers::new(block), now_ms());
        let groups = group_by_part(block, file.parts().len());
        for (part, positions) in file.parts().iter().zip(groups) {
            let found = part.find_items(items(block, &positions), now_ms);
            answers.record(&positions, found.iter());
        }
        answers
    };
    run.pass(look_up, |_, answers, _| answers)
}

/// With `only_absent`, a cuckoo filter skips the items that test present. `expire` frees what a
/// part has forgotten by a time.
pub fn add<F: Storable>(
    run: &mut Run,
    file: &mut FilterFile<F>,
    only_absent: bool,
    expire: impl Fn(&mut F, u64),
) -> Result<()> {
    let parts = file.parts_mut();
    let count = parts.len();
    let add = |block: &Block, groups: Vec<Vec<u32>>, _: Option<&mut _>| {
        let mut answers = Answers::new(block);
        let adding = Adding {
            now_ms: now_ms(),
            only_absent,
            stop_when_full: true,
            budget: &Unlimited,
        };
        for (part, positions) in parts.iter_mut().zip(groups) {
            expire(part, adding.now_ms);
            let outcome = part.add_items(items(block, &positions), adding);
            answers.record(&positions, outcome.answers.iter());
            if let Some(refusal) = outcome.refusal {
                answers.stop_at(positions[outcome.answers.len()], refusal.into());
            }
        }
        answers
    };
    run.pass(move |block| group_by_part(block, count), add)
}
