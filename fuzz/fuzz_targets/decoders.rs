#![no_main]

use stackbloom_fuzz::{decoders, plant};

libfuzzer_sys::fuzz_target!(init: plant(decoders::seeds()), |input: &[u8]| {
    decoders::check(input);
});
