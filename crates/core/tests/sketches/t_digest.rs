use fastrand::Rng;
use stackbloom_core::sketch::{SketchError, TDigest};

use crate::fields::Field::{D, U};
use crate::fields::{Fields, digest, reloaded};

fn holding(compression: u64, values: &[f64]) -> TDigest {
    let mut digest = TDigest::new(compression).unwrap();
    digest.add(values).unwrap();
    digest
}

/// The fields of a digest of compression 100, with one unmerged value if `has_unmerged`.
fn saved(min: f64, max: f64, centroids: &[(f64, f64)], has_unmerged: bool) -> Fields {
    let (len, unmerged) = (centroids.len() as u64, u8::from(has_unmerged));
    let weight = centroids.iter().map(|centroid| centroid.1).sum();
    let head = [D(100.0), D(min), D(max), U(610), U(len), U(unmerged.into())];
    let mut fields = Fields(head.into());
    fields.0.extend([U(0), D(weight), D(unmerged.into())]);
    fields
        .0
        .extend(centroids.iter().map(|centroid| D(centroid.0)));
    fields
        .0
        .extend(centroids.iter().map(|centroid| D(centroid.1)));
    fields
}

#[test]
fn quantiles_are_close_and_closest_in_the_tails() {
    let mut rng = Rng::with_seed(1);
    let mut values: Vec<_> = (0..100_000).map(|_| -rng.f64().ln()).collect();
    let mut whole = holding(100, &values);
    let mut merged = holding(100, &[]);
    for part in values.chunks(10_000) {
        merged.merge(&mut holding(100, part)).unwrap();
    }
    values.sort_by(f64::total_cmp);
    for digest in [&mut whole, &mut merged] {
        for fraction in [0.001, 0.01, 0.5, 0.99, 0.999, 0.25] {
            let tolerance = 0.15 * f64::min(fraction, 1.0 - fraction);
            let estimate = digest.quantile(fraction).unwrap();
            let below = values.partition_point(|&value| value < estimate);
            assert!((below as f64 / 1e5 - fraction).abs() < tolerance);
            let cdf = digest.cdf(values[(fraction * 1e5) as usize]).unwrap();
            assert!((cdf - fraction).abs() < tolerance);
        }
        assert_eq!(digest.quantile(0.0), Some(values[0]));
        assert_eq!(digest.quantile(1.0), Some(values[99_999]));
        let mean = values.iter().sum::<f64>() / 1e5;
        assert!((digest.trimmed_mean(0.0, 1.0).unwrap() - mean).abs() < 1e-9);
    }
}

#[test]
fn an_answer_does_not_depend_on_the_questions_before_it() {
    let mut rng = Rng::with_seed(2);
    let values: Vec<_> = (0..5000).map(|_| f64::from(rng.u8(..40))).collect();
    let mut asked = holding(200, &values);
    let fresh = asked.clone();
    for _ in 0..300 {
        let (fraction, value) = (rng.f64(), f64::from(rng.i8(-2..84)) / 2.0);
        assert_eq!(asked.quantile(fraction), fresh.clone().quantile(fraction));
        assert_eq!(asked.cdf(value), fresh.clone().cdf(value));
    }
}

#[test]
fn an_empty_digest_has_no_answers() {
    let mut digest = holding(100, &[1.0, 2.0]);
    digest.reset();
    assert_eq!((digest.min(), digest.max()), (None, None));
    assert_eq!((digest.quantile(0.5), digest.cdf(1.0)), (None, None));
    assert_eq!((digest.rank(1.0), digest.reverse_rank(1.0)), (None, None));
    assert_eq!(digest.value_at_rank(0), None);
    assert_eq!(digest.trimmed_mean(0.0, 1.0), None);
    assert_eq!(Fields::of(&digest), saved(f64::MAX, f64::MIN, &[], false));
}

#[test]
fn a_single_value_answers_and_survives_a_save() {
    let single = holding(100, &[42.5]);
    assert_eq!(
        Fields::of(&single),
        saved(42.5, 42.5, &[(42.5, 1.0)], false)
    );
    let from_redisbloom = saved(42.5, 42.5, &[], true).load().unwrap();
    for mut digest in [reloaded(&single), from_redisbloom, single] {
        assert_eq!(digest.count(), 1);
        assert_eq!(digest.quantile(0.3), Some(42.5));
        assert_eq!(digest.trimmed_mean(0.1, 0.2), Some(42.5));
        let cdf = [42.0, 42.5, 43.0].map(|value| digest.cdf(value).unwrap());
        assert_eq!(cdf, [0.0, 0.5, 1.0]);
        assert_eq!(digest.rank(42.5), Some(0));
        assert_eq!(digest.reverse_rank(42.5), Some(0));
        digest.add(&[50.0, 60.0]).unwrap();
        assert_eq!(digest.quantile(0.5), Some(50.0));
    }
}

#[test]
fn centroids_that_redisbloom_damaged_are_dropped_and_the_bounds_kept() {
    let centroids = [(0.0, 0.0), (7.0, 1.0), (f64::NAN, 3.0), (9.0, 1.0)];
    let mut digest: TDigest = saved(5.0, 9.0, &centroids, false).load().unwrap();
    let repaired = saved(5.0, 9.0, &[(7.0, 1.0), (9.0, 1.0)], false);
    assert_eq!(Fields::of(&digest), repaired);
    let mut union = holding(100, &[]);
    union.merge(&mut digest).unwrap();
    assert_eq!((union.min(), union.count()), (Some(5.0), 2));
}

#[test]
fn an_end_centroid_of_weight_two_gives_numbers() {
    let centroids = [(1.0, 2.0), (2.0, 2.0), (3.0, 2.0)];
    let mut digest: TDigest = saved(1.0, 3.0, &centroids, false).load().unwrap();
    let answers = [1, 2, 3, 4, 5].map(|rank| digest.value_at_rank(rank).unwrap());
    assert_eq!(answers, [1.0, 1.5, 2.0, 2.5, 3.0]);
}

#[test]
fn values_near_the_largest_double_give_finite_answers_in_order() {
    let mut rng = Rng::with_seed(3);
    let sign = |rng: &mut Rng| if rng.bool() { 1.0 } else { -1.0 };
    let values: Vec<_> = (0..20_000)
        .map(|_| sign(&mut rng) * f64::MAX * (1.0 - rng.f64() / 4.0))
        .collect();
    for compression in [1, 20, 100] {
        let mut digest = reloaded(&holding(compression, &values));
        assert_eq!(digest.count(), 20_000);
        let steps = || (0..=200).map(|step| f64::from(step) / 200.0);
        let quantiles: Vec<_> = steps().map(|q| digest.quantile(q).unwrap()).collect();
        assert!(quantiles.iter().all(|value| value.is_finite()) && quantiles.is_sorted());
        let at = |step| digest.cdf((2.0 * step - 1.0) * f64::MAX).unwrap();
        let cdf: Vec<_> = steps().map(at).collect();
        assert!(cdf.is_sorted() && cdf[0] == 0.0 && cdf[200] == 1.0);
        assert!(digest.trimmed_mean(0.7, 1.0).unwrap() > 0.0);
        assert!(digest.trimmed_mean(0.0, 1.0).unwrap().abs() < f64::MAX / 20.0);
    }
}

#[test]
fn a_refused_add_or_merge_changes_nothing() {
    let mut digest = holding(10, &[1.0, 2.0, 3.0]);
    for bad in [f64::NAN, f64::INFINITY] {
        assert!(digest.add(&[4.0, bad]).is_err());
    }
    assert_eq!(digest.count(), 3);
    // Doubling and adding one reaches the greatest weight, 2^63 - 1.
    for _ in 0..61 {
        digest.merge(&mut digest.clone()).unwrap();
        digest.add(&[2.5]).unwrap();
    }
    assert_eq!(digest.count(), i64::MAX as u64);
    assert_eq!(digest.add(&[9.0]), Err(SketchError::Overflow));
    assert_eq!(
        digest.merge(&mut digest.clone()),
        Err(SketchError::Overflow)
    );
    assert_eq!(reloaded(&digest).max(), Some(3.0));
}

#[test]
fn reading_changes_the_centroids_but_not_the_digest_for_comparison() {
    let (mut read, mut unread) = (holding(20, &[]), holding(20, &[]));
    for step in 0..500 {
        let value = [f64::from(step * 37 % 101)];
        read.add(&value).and(unread.add(&value)).unwrap();
        read.quantile(0.5);
    }
    assert_ne!(Fields::of(&read), Fields::of(&unread));
    assert_eq!(digest(&read), digest(&unread));
    read.add(&[1.0]).unwrap();
    assert_ne!(digest(&read), digest(&unread));
}

#[test]
fn a_loaded_digest_that_is_full_of_merged_centroids_takes_more() {
    let centroids: Vec<_> = (0..610).map(|mean| (f64::from(mean), 1.0)).collect();
    let mut digest: TDigest = saved(0.0, 609.0, &centroids, false).load().unwrap();
    digest.add(&[1.5; 2000]).unwrap();
    assert_eq!(reloaded(&digest).count(), 2610);
}

#[test]
fn a_tiny_compression_with_a_huge_weight_stays_within_its_capacity() {
    let mut rng = Rng::with_seed(4);
    for compression in 1..5 {
        let mut digest = holding(compression, &[0.0, 1.0]);
        while digest.merge(&mut digest.clone()).is_ok() {
            // The sixth power piles values up in the tails.
            let mut value = || (rng.f64() - 0.5) / rng.f64().powi(6);
            digest.add(&[(); 200].map(|()| value())).unwrap();
            digest = reloaded(&digest);
            assert!(digest.info().merged_centroids < digest.info().capacity);
        }
        assert!(digest.count() > 1 << 62);
    }
}
