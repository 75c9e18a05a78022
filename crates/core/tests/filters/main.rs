//! The filters themselves, in process: rates, sizes, golden values, and properties against exact
//! models. Everything is seeded, so every run gives the same figures.
//!
//! `STACKBLOOM_FULL=1` runs the long forms, and `-- --nocapture` shows the tables.

mod drive;
mod items;
mod measure;
mod storage;

mod counting;
mod cuckoo;
mod error_rates;
mod estimates;
mod golden;
mod guide;
mod layout;
mod merge;
mod plain;
mod sizes;
mod window;
mod window_sizes;

/// The size for this run.
fn sized<T>(short: T, full: T) -> T {
    match std::env::var_os("STACKBLOOM_FULL") {
        Some(value) if !value.is_empty() && value != "0" => full,
        _ => short,
    }
}
