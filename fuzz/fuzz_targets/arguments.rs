#![no_main]

use stackbloom_fuzz::{arguments, plant};

libfuzzer_sys::fuzz_target!(init: plant(arguments::seeds()), |input: &[u8]| {
    arguments::check(input);
});
