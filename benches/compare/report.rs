//! Markdown tables. Timed rows are printed as they finish.

#[derive(Clone, Copy)]
pub enum Unit {
    PerItem,
    PerCommand,
    Microseconds,
    Milliseconds,
}

impl Unit {
    fn name_and_nanoseconds(self) -> (&'static str, f64) {
        match self {
            Unit::PerItem => ("ns/item", 1.0),
            Unit::PerCommand => ("ns/command", 1.0),
            Unit::Microseconds => ("µs", 1e3),
            Unit::Milliseconds => ("ms", 1e6),
        }
    }
}

/// Nanoseconds, one figure for each round. Empty where there is nothing to compare.
#[derive(Default)]
pub struct Samples {
    pub peer: Vec<f64>,
    pub ours: Vec<f64>,
    pub floor: Vec<f64>,
}

/// What one module spends on some items, and how often it is wrong.
#[derive(Clone, Copy)]
pub struct Space {
    pub bytes: u64,
    pub false_positives: u64,
    pub lookups: u64,
}

/// The tables of one section.
#[derive(Default)]
pub struct Report {
    /// The name of each row that both modules ran, and the peer's time over ours.
    pub ratios: Vec<(String, f64)>,
    has_times: bool,
    spaces: Vec<String>,
    notes: Vec<String>,
}

impl Report {
    pub fn time(&mut self, name: &str, unit: Unit, samples: &Samples) {
        if !std::mem::replace(&mut self.has_times, true) {
            println!("\n| Row | Unit | Peer | stackbloom | Ratio | Spread | Floor |");
            println!("|---|---|--:|--:|--:|--:|--:|");
        }
        let (unit, nanoseconds) = unit.name_and_nanoseconds();
        let [peer, ours, floor] =
            [&samples.peer, &samples.ours, &samples.floor].map(|rounds| quantile(rounds, 0.5));
        let ratio = peer.zip(ours).map(|(peer, ours)| peer / ours);
        self.ratios
            .extend(ratio.map(|ratio| (name.to_owned(), ratio)));

        let by_round: Vec<f64> = samples
            .peer
            .iter()
            .zip(&samples.ours)
            .map(|(p, o)| p / o)
            .collect();
        let quartiles = quantile(&by_round, 0.25).zip(quantile(&by_round, 0.75));
        let spread = cell(quartiles, |(low, high)| {
            format!("±{:.0}%", 100.0 * (high - low) / (high + low))
        });
        let [peer, ours, floor] =
            [peer, ours, floor].map(|time| cell(time, |t| figure(t / nanoseconds)));
        let ratio = cell(ratio, |ratio| format!("{ratio:.2}"));
        println!("| {name} | {unit} | {peer} | {ours} | {ratio} | {spread} | {floor} |");
    }

    pub fn space(&mut self, name: &str, items: u64, peer: Option<Space>, ours: Space) {
        let both =
            |show: &dyn Fn(Space) -> String| format!("{} | {}", cell(peer, show), show(ours));
        let megabytes = both(&|space| figure(space.bytes as f64 / 1e6));
        let share = cell(peer, |peer| {
            format!("{:.2}", ours.bytes as f64 / peer.bytes as f64)
        });
        let bits = both(&|space| format!("{:.2}", 8.0 * space.bytes as f64 / items as f64));
        let error = both(&|space| match space.false_positives {
            0 => format!("0 of {}", space.lookups),
            found => format!("{}%", figure(100.0 * found as f64 / space.lookups as f64)),
        });
        self.spaces.push(format!(
            "| {name} | {items} | {megabytes} | {share} | {bits} | {error} |"
        ));
    }

    /// Adds a paragraph below the tables.
    pub fn note(&mut self, text: String) {
        self.notes.push(text);
    }

    pub fn finish(&self) {
        if !self.spaces.is_empty() {
            println!(
                "\n| Filter | Items | MB, peer | MB, stackbloom | Share \
                 | Bits/item, peer | Bits/item, stackbloom | Error, peer | Error, stackbloom |"
            );
            println!(
                "|---|--:|--:|--:|--:|--:|--:|--:|--:|\n{}",
                self.spaces.join("\n")
            );
        }
        self.notes.iter().for_each(|note| println!("\n{note}"));
    }
}

pub fn quantile(values: &[f64], share: f64) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let last = sorted.len().checked_sub(1)?;
    Some(sorted[(last as f64 * share).round() as usize])
}

fn cell<T>(value: Option<T>, show: impl Fn(T) -> String) -> String {
    value.map_or_else(String::new, show)
}

/// Three significant digits, or all those before the point.
fn figure(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 6.0) as usize;
    format!("{value:.decimals$}")
}
