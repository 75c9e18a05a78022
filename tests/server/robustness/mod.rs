//! Crashes and damaged data do no harm.

mod crashes;
mod damaged_payloads;
mod fuzzing;
mod random_damage;
