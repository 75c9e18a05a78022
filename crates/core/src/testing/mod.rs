//! Helpers for the unit tests of every type of filter. Everything is seeded, so every run gives
//! the same figures.
//!
//! `STACKBLOOM_FULL=1` runs the long forms, and `-- --nocapture` shows the tables.

pub mod golden;
pub mod items;
pub mod lookups;
pub mod measure;
pub mod storage;

/// The size for this run.
pub fn sized<T>(short: T, full: T) -> T {
    match std::env::var_os("STACKBLOOM_FULL") {
        Some(value) if !value.is_empty() && value != "0" => full,
        _ => short,
    }
}
