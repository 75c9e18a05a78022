//! Bloom and cuckoo filters as a Redis module.
