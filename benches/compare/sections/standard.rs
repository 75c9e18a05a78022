//! The standard workloads: a small, a grown and a large filter.

use crate::bench::Bench;
use crate::filter::{Filter, Items, Row};

const STANDARD_ROWS: usize = 16;

pub fn small(bench: &Bench) -> Filter {
    let items = bench.scaled(100_000);
    Filter::bloom("small", &format!("0.01 {items}"), items)
}

/// Has 16 layers, which hold 6.55 million items.
pub fn grown(bench: &Bench) -> Filter {
    Filter {
        room: bench.scaled(1_500_000),
        ..Filter::bloom("grown", "", bench.scaled(5_000_000))
    }
}

pub fn large(bench: &Bench) -> Filter {
    let (items, room) = (bench.scaled(50_000_000), bench.scaled(10_000_000));
    Filter {
        room,
        ..Filter::bloom("large", &format!("0.001 {}", items + room), items)
    }
}

pub fn run(bench: &mut Bench) {
    for filter in [small(bench), grown(bench), large(bench)] {
        let mut rows = Vec::new();
        for (command, batch) in [("BF.EXISTS f", 1), ("BF.MEXISTS f", 100)] {
            rows.extend(
                [Items::Present, Items::Absent].map(|items| Row::new(command, batch, items)),
            );
        }
        rows.extend(
            [Items::Present, Items::Absent].map(|items| Row::bulk("WIDTH 16", 1000, items)),
        );
        if filter.room > 0 {
            rows.push(Row::new("BF.ADD f", 1, Items::New));
            rows.push(Row::new("BF.MADD f", 100, Items::New));
            rows.push(Row::bulk("WIDTH 16", 1000, Items::New));
        }
        filter.measure(bench, &rows);
    }
    let standard = bench
        .report
        .ratios
        .iter()
        .filter(|(name, _)| !name.contains("BULK"));
    let logarithms: Vec<f64> = standard.map(|(_, ratio)| ratio.ln()).collect();
    if logarithms.len() == STANDARD_ROWS {
        let mean = (logarithms.iter().sum::<f64>() / STANDARD_ROWS as f64).exp();
        bench.report.note(format!(
            "Geometric mean of the {STANDARD_ROWS} standard rows (all but the bulk ones): **{mean:.2}**."
        ));
    }
}
