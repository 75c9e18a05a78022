//! Filters are saved, loaded and moved without a change.

mod fixtures;
mod large_filters;
mod loadchunk;
mod persistence;
mod scandump;
