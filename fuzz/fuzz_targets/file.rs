#![no_main]

use stackbloom_fuzz::{file, plant};

libfuzzer_sys::fuzz_target!(init: plant(file::seeds()), |input: &[u8]| {
    file::check(input);
});
