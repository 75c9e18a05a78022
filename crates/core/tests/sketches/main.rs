//! The count-min sketch, Top-K and t-digest, in process: against plain models, and at the edges
//! where RedisBloom goes wrong. Everything is seeded. The module's tests compare them with
//! RedisBloom itself.

mod count_min;
mod fields;
mod model;
mod storage;
mod t_digest;
mod top_k;
