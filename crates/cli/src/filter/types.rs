//! The module's data types, as a server names them.

use stackbloom_core::file::FilterType;

#[derive(Clone, Copy, PartialEq)]
pub enum ValueType {
    Filter(FilterType),
    CountMin,
    TopK,
    TDigest,
}

const NAMES: [(&str, ValueType); 5] = [
    ("MBbloom--", ValueType::Filter(FilterType::Bloom)),
    ("MBbloomCF", ValueType::Filter(FilterType::Cuckoo)),
    ("CMSk-TYPE", ValueType::CountMin),
    ("TopK-TYPE", ValueType::TopK),
    ("TDIS-TYPE", ValueType::TDigest),
];

impl ValueType {
    /// The type for a reply of `TYPE`, if it is one of the module's.
    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|each| each.0 == name).map(|each| each.1)
    }

    pub fn name(self) -> &'static str {
        (NAMES.iter().find(|each| each.1 == self)).map_or("", |each| each.0)
    }
}

/// The name of a command, such as `RESERVE`, for one type of filter.
pub fn command(filter_type: FilterType, verb: &str) -> String {
    match filter_type {
        FilterType::Bloom => format!("BF.{verb}"),
        FilterType::Cuckoo => format!("CF.{verb}"),
    }
}

/// The type's name in JSON and in metrics.
pub fn label(filter_type: FilterType) -> &'static str {
    match filter_type {
        FilterType::Bloom => "bloom",
        FilterType::Cuckoo => "cuckoo",
    }
}
