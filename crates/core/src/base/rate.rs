//! How a growing filter divides its error rate among its layers.

/// A higher requested rate is lowered to this one, as RedisBloom does.
pub const MAX_RATE: f64 = 0.25;

/// The share of the requested rate that layer `index` may spend. The shares sum to 1. They are part
/// of the stored formats, and may not change.
///
/// RedisBloom halves the rate at each layer, which costs 1.44 more bits per item every time. The
/// first four shares are the least that keep a layer within 1.12 of its size there (1.02 for the
/// first) at a rate of 1%. The rest fall polynomially, so deep layers are far smaller.
pub fn layer_share(index: usize) -> f64 {
    const HEAD: [f64; 4] = [0.59, 0.157, 0.075, 0.036];
    // The sum of 1 / (i (i + 1)) from 4 on is 1/4, and the head leaves 0.142.
    const TAIL: f64 = 0.568;
    let i = index as f64;
    HEAD.get(index).map_or(TAIL / (i * (i + 1.0)), |&head| head)
}

#[cfg(test)]
mod tests {
    #[test]
    fn shares_sum_to_just_under_one() {
        let sum: f64 = (0..1_000_000).map(super::layer_share).sum();
        assert!((0.999_99..1.0).contains(&sum), "{sum}");
    }
}
