//! The time of sliding windows, and the schedule on which idle ones are looked after.

mod clock;
pub mod schedule;

pub use clock::{Now, WindowClock, check_client_time};
