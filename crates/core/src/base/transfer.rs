//! What a filter remembers of chunked dumps from it, and of a chunked load into it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;

use super::AllocationVisitor;

/// The epoch once bits have moved or been cleared during a dump. Before any dump it is 0.
const DISTURBED: u64 = 1;

#[derive(Debug, Default)]
pub struct Transfer {
    /// A random number that names this filter for as long as its bits are only being set. Chunks
    /// of different epochs don't load together. It is not stored, so a copy, a restart or another
    /// filter renamed over this one all get a new epoch.
    epoch: Cell<u64>,
    gaps: Option<Box<Gaps>>,
}

impl Transfer {
    /// The epoch for a dump that begins now.
    pub fn begin_dump(&self, random: impl FnOnce() -> u64) -> u64 {
        if self.epoch.get() <= DISTURBED {
            self.epoch.set(random().max(DISTURBED + 1));
        }
        self.epoch.get()
    }

    /// The epoch for a dump's next chunk, or `None` if the dump must start again.
    pub fn continue_dump(&self) -> Option<u64> {
        Some(self.epoch.get()).filter(|&epoch| epoch != DISTURBED)
    }

    /// Records a change that a dump under way would not survive.
    #[inline]
    pub fn disturb_if(&mut self, changed: bool) {
        if changed {
            self.epoch.set(self.epoch.get().min(DISTURBED));
        }
    }

    #[inline]
    pub fn gaps(&self) -> Option<&Gaps> {
        self.gaps.as_deref()
    }

    /// Marks the filter as unfinished until `gaps` are filled.
    pub fn expect(&mut self, gaps: Gaps) {
        self.gaps = (!gaps.ranges.is_empty()).then(|| Box::new(gaps));
    }

    pub fn receive(&mut self, range: Range<u64>) {
        if let Some(gaps) = &mut self.gaps {
            gaps.fill(range);
        }
        self.gaps.take_if(|gaps| gaps.ranges.is_empty());
    }

    pub fn visit(&mut self, heap: &mut impl AllocationVisitor) {
        if let Some(gaps) = &mut self.gaps {
            heap.one(gaps);
            // A B-tree node that is half full.
            heap.opaque(32 * gaps.ranges.len() as u64);
        }
    }
}

/// The byte ranges, in the layers' arrays laid end to end, that have not arrived.
#[derive(Clone, Debug)]
pub struct Gaps {
    /// The epoch of the dump that is being loaded.
    pub epoch: u64,
    /// Start to end. The ranges are not empty and do not touch.
    ranges: BTreeMap<u64, u64>,
}

impl Gaps {
    /// Takes ranges that do not overlap or touch.
    pub fn new(epoch: u64, ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        let ranges = ranges.into_iter().filter(|range| !range.is_empty());
        let ranges = ranges.map(|range| (range.start, range.end)).collect();
        Self { epoch, ranges }
    }

    pub fn ranges(&self) -> impl ExactSizeIterator<Item = Range<u64>> {
        self.ranges.iter().map(|(&start, &end)| start..end)
    }

    /// Whether some of these bytes have not arrived.
    pub fn overlap(&self, range: Range<u64>) -> bool {
        let last = self.ranges.range(..range.end).next_back();
        !range.is_empty() && last.is_some_and(|(_, &end)| end > range.start)
    }

    fn fill(&mut self, filled: Range<u64>) {
        while let Some((&start, &end)) = self.ranges.range(..filled.end).next_back()
            && end > filled.start
            && !filled.is_empty()
        {
            self.ranges.remove(&start);
            let remains = [(start, filled.start), (filled.end, end)];
            let remains = remains.into_iter().filter(|(start, end)| start < end);
            self.ranges.extend(remains);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_match_a_byte_map() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut transfer = Transfer::default();
            transfer.expect(Gaps::new(7, Some(0..100)));
            let mut missing: Vec<u64> = (0..100).collect();
            while !missing.is_empty() {
                let gaps = transfer.gaps().expect("bytes are missing");
                assert_eq!(gaps.ranges().flatten().collect::<Vec<_>>(), missing);
                let start = rng.u64(0..100);
                let range = start..start + rng.u64(0..20);
                missing.retain(|byte| !range.contains(byte));
                transfer.receive(range);
            }
            assert!(transfer.gaps().is_none());
        }
    }
}
