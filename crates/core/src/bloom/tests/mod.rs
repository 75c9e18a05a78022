//! Rates, sizes, golden values, and properties against exact models.

mod deferred;
mod drive;

mod counting;
mod error_rates;
mod estimates;
mod formats;
mod golden;
mod guide;
mod layout;
mod merge;
mod plain;
mod sizes;
mod window;
mod window_sizes;
