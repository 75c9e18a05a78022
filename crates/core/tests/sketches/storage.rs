//! What the three types share: saving, copying, budgets, and the refusal of damaged fields.

use stackbloom_core::Refusal;
use stackbloom_core::sketch::{CountMin, SketchError, TDigest, TopK, TopKShape};
use stackbloom_core::store::{Budget, Limit, LoadError, Persistent, Unlimited};

use crate::fields::Field::{D, S, U};
use crate::fields::{Fields, digest, reloaded};

struct AtMost(u64);

impl Budget for AtMost {
    fn admit(&self, held: u64, extra: u64) -> Result<(), Refusal> {
        let (bytes, limit) = (held.saturating_add(extra), Limit::PerFilter);
        (bytes <= self.0)
            .then_some(())
            .ok_or(Refusal::Memory { bytes, limit })
    }
}

fn samples() -> (CountMin, TopK, TDigest) {
    let mut counts = CountMin::new(20, 3).unwrap();
    let mut top = TopK::new(TopKShape::new(4)).unwrap();
    let mut values = TDigest::new(5).unwrap();
    for n in 0..100u32 {
        counts.increment((n % 9).to_string(), 2);
        top.add((n % 9).to_string(), 2);
        values.add(&[n.into()]).unwrap();
    }
    (counts, top, values)
}

fn check_storage<T: Persistent>(value: &T, exercise: impl Fn(T) -> T) {
    let fields = Fields::of(value);
    for equal in [reloaded(value), value.copy(&Unlimited).unwrap()] {
        assert_eq!(Fields::of(&equal), fields);
        assert_eq!(digest(&equal), digest(value));
        assert_ne!(digest(&exercise(equal)), digest(value));
    }
    assert!(matches!(
        value.copy(&AtMost(99)),
        Err(LoadError::Refused(_))
    ));
    assert!(T::load(&mut fields.clone(), 1, &Unlimited).is_err());

    let numbers = [0, 1, 2, 1 << 32, 1 << 62, u64::MAX].map(U);
    let doubles = [0.0, -1.0, 0.5, 1.0, 9e18, 1e300, f64::INFINITY, f64::NAN].map(D);
    let strings = [0, 1, 2, 96, 240].map(|len| S(vec![0xff; len]));
    for position in 0..fields.0.len() {
        let short = Fields(fields.0.iter().take(position).cloned().collect());
        assert!(short.load::<T>().is_err());
        // Whatever still loads must work, and must load again.
        for field in numbers.iter().chain(&doubles).chain(&strings) {
            if let Ok(loaded) = fields.clone().with(position, field.clone()).load() {
                reloaded(&exercise(loaded));
            }
        }
    }
}

#[test]
fn sketches_save_and_copy_whole_and_survive_damaged_fields() {
    let (counts, top, values) = samples();
    check_storage(&counts, |mut counts| {
        counts.increment("a", 1);
        counts
    });
    check_storage(&top, |mut top| {
        (0..50).for_each(|n| drop(top.add(n.to_string(), 1000 * n)));
        top
    });
    check_storage(&values, |mut values| {
        values.add(&[3.0; 100]).unwrap();
        assert!(values.quantile(0.4).unwrap().is_finite());
        assert!((0.0..=1.0).contains(&values.cdf(20.0).unwrap()));
        values
    });
}

#[test]
fn sizes_that_do_not_match_the_data_are_refused() {
    let (counts, top, values) = samples();
    for size in [0, 21, 1 << 32, u64::MAX] {
        for position in 0..2 {
            assert!(
                Fields::of(&counts)
                    .with(position, U(size))
                    .load::<CountMin>()
                    .is_err()
            );
        }
        for position in 0..3 {
            assert!(
                Fields::of(&top)
                    .with(position, U(size))
                    .load::<TopK>()
                    .is_err()
            );
        }
        assert!(
            Fields::of(&values)
                .with(0, D(size as f64))
                .load::<TDigest>()
                .is_err()
        );
    }
    let mut huge = Fields::of(&values)
        .with(0, D(1e12))
        .with(3, U(6_000_000_000_010));
    let refusal = TDigest::load(&mut huge, 0, &AtMost(1 << 30));
    assert!(matches!(refusal, Err(LoadError::Refused(_))));
}

#[test]
fn a_size_past_the_budget_or_the_address_space_is_refused() {
    let budget = AtMost(1 << 20);
    let wide = |width, depth| TopKShape {
        width,
        depth,
        ..TopKShape::new(1)
    };
    for error in [
        CountMin::new_within(1 << 18, 2, &budget).err(),
        CountMin::new(1 << 62, 1).err(),
        TopK::new_within(TopKShape::new(1 << 15), &budget).err(),
        TopK::new_within(wide(1 << 17, 1), &budget).err(),
        TopK::new(wide(u32::MAX, 1 << 30)).err(),
        TDigest::new_within(11_000, &budget).err(),
    ] {
        assert!(matches!(error, Some(SketchError::Refused(_))), "{error:?}");
    }
    for error in [
        CountMin::new(0, 1).err(),
        CountMin::new(1 << 62, 2).err(),
        TopK::new(TopKShape::new(0)).err(),
        TopK::new(wide(1, 0)).err(),
        TDigest::new(0).err(),
        TDigest::new(u64::MAX).err(),
    ] {
        assert!(
            matches!(error, Some(SketchError::OutOfRange(_))),
            "{error:?}"
        );
    }
}
