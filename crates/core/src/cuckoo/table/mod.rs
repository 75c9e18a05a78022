//! One layer of a native cuckoo filter: buckets of fingerprints, and two side tables.

mod entries;
mod evict;
mod side;
mod slots;
mod swar;

pub use entries::Table;
pub use side::{SideShape, SideTable};
