//! Compares stackbloom with a peer module. `scripts/bench` builds and runs it.

mod bench;
mod chart;
mod client;
mod filter;
mod items;
mod node;
mod reply;
mod report;
mod request;
#[path = "../../tests/rig/mod.rs"]
mod rig;
mod sections;
mod users;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use bench::Bench;
use sections::{SECTIONS, Section};

const USAGE: &str = "\
usage: scripts/bench PEER.so [section...] [option...]

  --rows TEXT    only the rows whose names contain TEXT; may be repeated
  --scale X      multiply the number of items and keys by X (default 1)
  --rounds N     timed rounds for each row
  --config LINE  a setting for both servers, such as 'io-threads 2'; may be repeated
  --replica      attach a replica to each server
  --chart FILE   write an SVG chart of the first section's ratios

REDIS_SERVER selects the server, and STACKBLOOM_MODULE another build of stackbloom.";

pub struct Options {
    peer: PathBuf,
    module: PathBuf,
    sections: Vec<&'static Section>,
    rows: Vec<String>,
    scale: f64,
    rounds: Option<usize>,
    config: Vec<String>,
    has_replicas: bool,
    chart: Option<PathBuf>,
}

impl Options {
    fn parse() -> Result<Options, Box<dyn Error>> {
        let mut arguments = pico_args::Arguments::from_env();
        // `cargo bench` passes this.
        arguments.contains("--bench");
        let mut options = Options {
            rows: arguments.values_from_str("--rows")?,
            scale: arguments.opt_value_from_str("--scale")?.unwrap_or(1.0),
            rounds: arguments.opt_value_from_str("--rounds")?,
            config: arguments.values_from_str("--config")?,
            has_replicas: arguments.contains("--replica"),
            chart: arguments.opt_value_from_str("--chart")?,
            peer: peer_path(arguments.opt_free_from_str()?)?,
            module: rig::our_module(),
            sections: Vec::new(),
        };
        if !(options.scale.is_finite() && options.scale > 0.0) || options.rounds == Some(0) {
            return Err("--scale and --rounds must be above 0".into());
        }
        for name in arguments.finish() {
            let section = SECTIONS.iter().find(|section| name == section.name);
            options
                .sections
                .push(section.ok_or(format!("no section or option {name:?}"))?);
        }
        if options.sections.is_empty() {
            options.sections.extend(SECTIONS);
        }
        Ok(options)
    }
}

fn peer_path(argument: Option<String>) -> Result<PathBuf, String> {
    let path = argument.ok_or("no peer module was given")?;
    std::fs::canonicalize(&path).map_err(|error| format!("{path}: {error}"))
}

fn run(options: &Options) -> std::io::Result<()> {
    print_preamble(options);
    for (index, section) in options.sections.iter().enumerate() {
        let start = Instant::now();
        let mut bench = Bench::start(options, section.load_arguments, section.rounds);
        println!("\n## {}\n\n{}", section.name, section.about);
        (section.run)(&mut bench);
        bench.report.finish();
        eprintln!("({} took {:.0?})", section.name, start.elapsed());
        if let (0, Some(path)) = (index, &options.chart) {
            std::fs::write(path, chart::svg(&bench.report.ratios))?;
        }
    }
    Ok(())
}

fn print_preamble(options: &Options) {
    let rig::Build {
        valkey,
        version: (major, minor),
        ..
    } = rig::build();
    let cpuinfo = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpuinfo
        .lines()
        .find_map(|line| line.strip_prefix("model name\t: "));
    println!(
        "{} {major}.{minor}, {} cores of {}. Peer: {}. Scale: {}.\n\n\
         Times are wall times, and medians of alternating rounds. Ratio is the peer's time over \
         stackbloom's, and Spread is half the interquartile range of the rounds' ratios. Floor \
         sends the same items to a missing key. Share is stackbloom's memory over the peer's. \
         Error is measured on absent items.",
        if *valkey { "Valkey" } else { "Redis" },
        std::thread::available_parallelism().map_or(1, usize::from),
        model.unwrap_or(std::env::consts::ARCH),
        options.peer.file_name().unwrap_or_default().display(),
        options.scale,
    );
}

fn main() -> ExitCode {
    match Options::parse().map(|options| run(&options)) {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error)) => eprintln!("cannot write the chart: {error}"),
        Err(error) => {
            let names: Vec<&str> = SECTIONS.iter().map(|section| section.name).collect();
            eprintln!("{error}\n\n{USAGE}\n\nSections: {}", names.join(", "));
        }
    }
    ExitCode::FAILURE
}
