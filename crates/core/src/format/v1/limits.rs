//! The ranges of what a stored filter can hold.

/// The lowest rate of a native filter. The deepest layer's rate is then still a thousand times
/// the chance that one of 2^40 items shares a 128-bit hash.
pub const MIN_RATE: f64 = 1e-18;
pub const MAX_RATE: f64 = 0.25;

/// The most items in one layer.
pub const MAX_CAPACITY: u64 = 1 << 40;
pub const MAX_EXPANSION: u16 = 1 << 15;

/// The most layers in a filter. RedisBloom's halved rates reach zero before 1,100 layers, and each
/// of a window's five generations passes 2^40 items before 300.
pub const MAX_LAYERS: usize = 2047;

/// Enough for the deepest layer at the lowest rate.
pub const MAX_PROBES: u8 = 32;

/// The most lines in a region: a layer of 2^40 items needs fewer.
pub const MAX_ROWS: u64 = 1 << 38;

/// The longest window, and the latest time, in milliseconds: about 8,900 years.
pub const MAX_WINDOW_MS: u64 = 1 << 48;

/// How many generations make one window.
pub const QUARTERS: u64 = 4;

/// How many generations are alive at once. They share the error rate equally.
pub const GENERATIONS: u64 = QUARTERS + 1;

/// The generation of the latest time, in the shortest window.
pub const LAST_GENERATION: u64 = QUARTERS * MAX_WINDOW_MS;

/// Layers fit a window's memory well before its grids reach this size.
pub const MAX_GRID_BYTES: usize = 32 << 10;

/// What a grid needs at the highest rate.
pub const MIN_GRID_HASHES: u8 = 4;

/// From this many items a merge counts the union by its bits, which tell it to within 1%. Adding
/// the items would miss their false positives, which at a high rate are more than that.
pub const MERGE_ESTIMATED_FROM: u64 = 9000;
