//! The filter file: one filter of any size and format, with checksums.
