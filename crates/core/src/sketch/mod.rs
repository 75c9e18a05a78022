//! RedisBloom's count-min sketch, Top-K and t-digest.
