//! A centroid, and the sort that puts centroids in RedisBloom's order.
//!
//! Centroids with equal means can have different weights, so their order shows in the answers. To
//! give RedisBloom's, this is its unstable sort: quicksort with the middle element as the pivot and
//! Lomuto's partition.

/// The mean of `weight` values that lie close together.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Centroid {
    pub mean: f64,
    pub weight: u64,
}

impl Centroid {
    #[inline(always)]
    pub fn mass(self) -> f64 {
        real(self.weight)
    }
}

/// A weight as a real number. No digest weighs 2^63, and a signed conversion is one instruction
/// where an unsigned one is several.
#[inline(always)]
pub(super) fn real(weight: u64) -> f64 {
    weight as i64 as f64
}

/// The point that lies `share` of the way from `low` to `high`, for when their difference or a
/// product with a weight overflows.
#[cold]
pub(super) fn between(low: f64, high: f64, share: f64) -> f64 {
    (low * (1.0 - share) + high * share).max(low).min(high)
}

/// Ordinary input needs about 1.4 scans of each element for each doubling of the length. An input
/// that needs this many is one of quicksort's quadratic cases. At the default compression there are
/// too few centroids to reach it.
const SCANS_PER_DOUBLING: usize = 40;

pub(super) fn sort(centroids: &mut [Centroid]) {
    let len = centroids.len();
    let mut allowance = SCANS_PER_DOUBLING * len * len.max(1).ilog2() as usize;
    quicksort(centroids, f64::NEG_INFINITY, &mut allowance);
}

/// No mean in `range` is below `floor`.
fn quicksort(mut range: &mut [Centroid], mut floor: f64, allowance: &mut usize) {
    while range.len() > 2 {
        let last = range.len() - 1;
        range.swap(last / 2, last);
        let (pivot, mut smaller) = (range[last].mean, 0);
        // Nothing is below a pivot at the floor. Without this, equal values take quadratic time.
        if pivot > floor {
            let Some(left) = allowance.checked_sub(last) else {
                return range.sort_by(|a, b| a.mean.total_cmp(&b.mean));
            };
            *allowance = left;
            for i in 0..last {
                // A swap with itself stands in for a branch that could not be predicted.
                let is_smaller = range[i].mean < pivot;
                range.swap(i, std::hint::select_unpredictable(is_smaller, smaller, i));
                smaller += usize::from(is_smaller);
            }
        }
        range.swap(smaller, last);
        let (below, rest) = range.split_at_mut(smaller);
        let above = &mut rest[1..];
        // Recursion into the shorter side keeps the stack shallow.
        if below.len() < above.len() {
            quicksort(below, floor, allowance);
            (range, floor) = (above, pivot);
        } else {
            quicksort(above, pivot, allowance);
            range = below;
        }
    }
    if let [first, second] = range
        && first.mean > second.mean
    {
        std::mem::swap(first, second);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(means: impl Iterator<Item = u32>) -> Vec<Centroid> {
        let centroid = |(weight, mean)| Centroid {
            mean: f64::from(mean),
            weight,
        };
        (0..).zip(means).map(centroid).collect()
    }

    fn textbook(range: &mut [Centroid]) {
        match range.len() {
            2 if range[0].mean > range[1].mean => range.swap(0, 1),
            0..=2 => {}
            len => {
                range.swap((len - 1) / 2, len - 1);
                let mut smaller = 0;
                for i in 0..len - 1 {
                    if range[i].mean < range[len - 1].mean {
                        range.swap(i, smaller);
                        smaller += 1;
                    }
                }
                range.swap(smaller, len - 1);
                textbook(&mut range[..smaller]);
                textbook(&mut range[smaller + 1..]);
            }
        }
    }

    #[test]
    fn equal_means_end_in_the_order_of_the_textbook_sort() {
        let mut rng = fastrand::Rng::with_seed(2);
        for len in 0..620 {
            let distinct = 1 << rng.u32(..10);
            let mut ours = numbered((0..len).map(|_| rng.u32(..distinct)));
            let mut expected = ours.clone();
            sort(&mut ours);
            textbook(&mut expected);
            assert!(ours.iter().zip(expected).all(|(a, b)| a.weight == b.weight));
        }
    }

    #[test]
    fn equal_means_take_a_linear_number_of_scans() {
        for distinct in [1, 2, 5] {
            let mut centroids = numbered((0..12_000).map(|i| i % distinct));
            let mut allowance = usize::MAX;
            quicksort(&mut centroids, f64::NEG_INFINITY, &mut allowance);
            assert!(usize::MAX - allowance < 12_000 * 8);
        }
    }

    #[test]
    fn a_quadratic_input_spends_its_allowance_and_is_still_sorted() {
        let mut rise_and_fall = numbered((0..5_000).chain((0..5_000).rev()));
        let mut allowance = 100_000;
        quicksort(&mut rise_and_fall, f64::NEG_INFINITY, &mut allowance);
        assert!(allowance < 10_000);
        assert!(rise_and_fall.is_sorted_by_key(|centroid| centroid.mean));
    }
}
