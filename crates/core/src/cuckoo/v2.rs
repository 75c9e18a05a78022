//! Where native format 2 sizes a filter differently from format 1. Replicas and AOF replays repeat
//! these rules, so nothing here may change.

/// A first table above this size is allocated at once, so that a refusal comes at reservation.
pub const MAX_DEFERRED_BYTES: u64 = 1 << 20;

/// Scanning a longer list would be much slower than probing the table.
pub const MAX_LIST_BYTES: u64 = 1020;

/// The error rate that a table may spend. Fingerprints have whole bits, so each table spends less
/// than it may. The later ones divide what is left in proportion to their shares, which shortens a
/// deep table's fingerprints by a bit or two.
pub fn layer_rate(rate_left: f64, share: f64, shares_left: f64) -> f64 {
    rate_left * (share / shares_left)
}

/// The fewest cells of a side table that hold `records`. Past 80%, linear probing gets slow.
pub fn least_cells(records: u64) -> u64 {
    (records * 5).div_ceil(4)
}

/// The cells of a side table that has just grown to hold `records`: it is 60% full.
pub fn roomy_cells(records: u64) -> u64 {
    (records * 5).div_ceil(3).max(4)
}
