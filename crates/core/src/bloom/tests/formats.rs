//! A filter keeps its native format for life, and formats 1 and 2 work together.

use fastrand::Rng;

use super::drive::*;
use crate::base::Unlimited;
use crate::format::codec::{Codec, Version};
use crate::testing::items::random_hashes;
use crate::testing::storage::{assert_same, reload};

#[test]
fn a_filter_keeps_its_format_through_every_change() {
    let mut rng = Rng::with_seed(30);
    let items = random_hashes(&mut rng, 3000);
    for version in [Version::V1, Version::V2] {
        for builder in [
            native(0.01, 100, 2),
            native(1e-18, 100, 2),
            counting(0.01, 3000),
            window(0.01, 100, 1000, true),
        ] {
            let builder = in_version(builder, version);
            let mut filter = filled(builder, &items[..5]);
            reload(&mut filter, &mut rng);
            let mut others = [filter.clone(), filter.empty_like(&Unlimited).unwrap()];
            add(&mut filter, &items[5..], 0);
            reload(&mut filter, &mut rng);
            filter.clear();
            for filter in others.iter_mut().chain([&mut filter]) {
                filter.clear();
                add(filter, &items, 0);
                assert_eq!(filter.version(), version);
                assert_same(filter, &filled(builder, &items));
            }
        }
    }
}

#[test]
fn formats_1_and_2_merge_and_the_destination_keeps_its_own() {
    let items = random_hashes(&mut Rng::with_seed(31), 900);
    for [own, other] in [[Version::V1, Version::V2], [Version::V2, Version::V1]] {
        for (expansion, split) in [(FIXED, 5), (2, 5), (2, 450), (2, 895)] {
            let builder = native(0.01, 1000, expansion);
            let mut filter = filled(in_version(builder, own), &items[..split]);
            let source = filled(in_version(builder, other), &items[split..]);
            assert_eq!(filter.merge(&[&source]), Ok(true));
            assert_eq!(filter.version(), own);
            assert_has_all(&filter, &items, 0);
        }
    }
}
