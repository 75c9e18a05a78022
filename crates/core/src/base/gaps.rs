//! What a chunked load still lacks.

use std::collections::BTreeMap;
use std::ops::Range;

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

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// About what this takes: each range has its share of a B-tree node that is half full.
    pub fn heap_bytes(&self) -> u64 {
        (size_of::<Self>() + 32 * self.ranges.len()) as u64
    }

    pub fn fill(&mut self, filled: Range<u64>) {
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
            let mut gaps = Gaps::new(7, Some(0..100));
            let mut missing: Vec<u64> = (0..100).collect();
            while !missing.is_empty() {
                assert_eq!(gaps.ranges().flatten().collect::<Vec<_>>(), missing);
                let start = rng.u64(0..100);
                let range = start..start + rng.u64(0..20);
                missing.retain(|byte| !range.contains(byte));
                gaps.fill(range);
            }
            assert!(gaps.is_empty());
        }
    }
}
