#![no_main]

use stackbloom_fuzz::{plant, sketches};

libfuzzer_sys::fuzz_target!(init: plant(sketches::seeds()), |input: &[u8]| {
    sketches::check(input);
});
