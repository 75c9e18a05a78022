//! The module's section of `INFO`. It takes the same time however many filters there are.

use stackbloom_core::store::kernel_name;
use stackbloom_core::{BloomFilter, CuckooFilter};

use crate::default_format;
use crate::host::{self, Info, Loader};
use crate::metrics::{self, Counter};
use crate::totals;
use crate::types::FilterType;
use crate::words::format_name;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What the module holds before it has any filter.
static OWN_BYTES: Counter = Counter::zero();

/// Comes last in the module's loading.
pub fn register(loader: &Loader<'_>) {
    loader.add_info(fill);
    host::notice(&format!("version {VERSION}, {} kernel", kernel_name()));
    OWN_BYTES.add(host::allocated_bytes());
}

fn fill(info: &mut Info) {
    let bytes = host::allocated_bytes().saturating_sub(OWN_BYTES.get());
    let bloom_filters = BloomFilter::data_type().live_values();
    info.field(c"version", VERSION);
    info.field(c"kernel", kernel_name());
    info.field(c"format", format_name(default_format::get(false)));
    info.field(
        c"filters",
        bloom_filters + CuckooFilter::data_type().live_values(),
    );
    info.field(c"bytes", bytes);
    info.field(c"layers_added", metrics::LAYERS_ADDED.get());
    info.field(c"refusals", metrics::REFUSALS.get());
    info.field(c"unreserved_filters", metrics::UNRESERVED_FILTERS.get());
    info.field(c"missing_key_lookups", metrics::MISSING_KEY_LOOKUPS.get());
    let sums = totals::sums();
    info.field(c"filters_near_full", sums.near_full);
    // These are valkey-bloom's names, which Prometheus's redis_exporter knows.
    info.field(c"bloom_total_memory_bytes", sums.bytes);
    info.field(c"bloom_num_objects", bloom_filters);
    info.field(c"bloom_num_filters_across_objects", sums.layers);
    info.field(c"bloom_num_items_across_objects", sums.items);
    info.field(c"bloom_capacity_across_objects", sums.capacity);
}
