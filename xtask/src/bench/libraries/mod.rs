//! Speed and coverage on real libraries, beside libFuzzer and AFL++ with hand-written drivers.

pub mod catalogue;
mod coverage;
pub mod fetch;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use clap::builder::PossibleValuesParser;

use self::catalogue::{LIBRARIES, Library};
use self::coverage::{Count, Replayer};
use self::fetch::Fetcher;
use super::callsmith::{self, Campaign};
use super::peers::{self, Fuzzer, Peer};
use super::table::{self, count, geometric_mean, median, ratio, share};
use super::{Bench, Options, fresh_folder};
use crate::shell;

pub fn names() -> PossibleValuesParser {
    LIBRARIES.map(|library| library.name).into()
}

pub fn print_commands(options: &Options) -> Result<()> {
    for library in fetch_chosen(options)? {
        let mut command = Command::new("callsmith");
        command.arg("fuzz").args(library.fuzz_arguments());
        println!("# {}\n{}\n", library.name, shell::describe(&command));
    }
    Ok(())
}

pub fn run(bench: &Bench) -> Result<()> {
    let libraries = fetch_chosen(bench.options)?;
    println!("## Libraries\n");
    compare_speed(bench, &libraries)?;
    compare_coverage(bench, &libraries)
}

fn fetch_chosen(options: &Options) -> Result<Vec<Library>> {
    let names = &options.libraries;
    let mut libraries = Vec::from(LIBRARIES);
    libraries.retain(|library| names.is_empty() || names.iter().any(|name| name == library.name));
    let mut fetcher = Fetcher::default();
    for library in &libraries {
        fetcher.fetch(library)?;
    }
    Ok(libraries)
}

fn build_peers(bench: &Bench, driver: &[OsString], folder: &Path) -> Result<[Fuzzer; 2]> {
    let build = |peer| Fuzzer::build(peer, &bench.clang, driver, folder);
    Ok([build(Peer::LibFuzzer)?, build(Peer::Afl)?])
}

/// Fuzzes `functions`, or the whole API if there are none. Returns the run's folder too.
fn fuzz(
    bench: &Bench,
    library: &Library,
    functions: &[&str],
    seed: u32,
    seconds: u32,
) -> Result<(Campaign, PathBuf)> {
    let folder = fresh_folder(&format!("libraries/{}/callsmith", library.name))?;
    let mut command = callsmith::command(bench, "fuzz")?;
    command.args(library.fuzz_arguments());
    command.args(
        functions
            .iter()
            .flat_map(|function| ["--function", function]),
    );
    command.arg(format!("--time={seconds}s"));
    Ok((callsmith::campaign(&mut command, &folder, seed)?, folder))
}

fn compare_speed(bench: &Bench, libraries: &[Library]) -> Result<()> {
    let (seeds, seconds) = (bench.seeds(5), bench.seconds(10));
    let mut rows = Vec::new();
    for library in libraries.iter().filter(|library| library.has_driver()) {
        eprintln!("Timing {}", library.name);
        let folder = fresh_folder(&format!("libraries/{}/speed", library.name))?;
        let mut driver = peers::with_driver(library.name, library.compiler_arguments());
        driver.push("-DPARSE_ONLY".into());
        let [libfuzzer, afl] = build_peers(bench, &driver, &folder)?;
        let mut runs = Vec::new();
        for seed in seeds.clone() {
            let (campaign, _) = fuzz(bench, library, library.parsing_functions, seed, seconds)?;
            runs.push([
                campaign.cases[0].rate(),
                libfuzzer.run(seed, seconds)?.rate,
                afl.run(seed, seconds)?.rate,
            ]);
        }
        let [ours, libfuzzer, afl] = [0, 1, 2].map(|tool| median(runs.iter().map(|run| run[tool])));
        rows.push(vec![
            library.name.to_owned(),
            count(ours),
            count(libfuzzer),
            count(afl),
            ratio(ours / libfuzzer.max(afl)),
        ]);
    }
    println!(
        "Executions a second on one parsing function: the median of {} seeds, {seconds} s each. \
         Each fuzzer starts from nothing and chooses its own input sizes. \
         The ratio is to the better peer.\n",
        seeds.end()
    );
    let headings = ["Library", "callsmith", "libFuzzer + ASan", "AFL++", "Ratio"];
    table::print(&headings, &rows);
    Ok(())
}

fn median_count(counts: &[Count]) -> Count {
    Count {
        covered: median(counts.iter().map(|count| count.covered)),
        total: median(counts.iter().map(|count| count.total)),
    }
}

/// The branches that libFuzzer and AFL++ cover with the library's driver.
fn branches_of_peers(
    bench: &Bench,
    library: &Library,
    seeds: &[u32],
    seconds: u32,
) -> Result<Vec<Count>> {
    let folder = fresh_folder(&format!("libraries/{}/coverage", library.name))?;
    let driver = peers::with_driver(library.name, library.compiler_arguments());
    let replayer = Replayer::build(&bench.clang, &driver, &folder)?;
    let mut medians = Vec::new();
    for peer in build_peers(bench, &driver, &folder)? {
        let branches = |&seed| Ok(replayer.measure(&peer.run(seed, seconds)?.corpus)?.branches);
        let counts: Result<Vec<_>> = seeds.iter().map(branches).collect();
        medians.push(median_count(&counts?));
    }
    Ok(medians)
}

fn compare_coverage(bench: &Bench, libraries: &[Library]) -> Result<()> {
    let (seeds, seconds) = (Vec::from_iter(bench.seeds(1)), bench.seconds(60));
    let describe = |count: &Count| share(count.covered, count.total);
    let (mut rows, mut ratios) = (Vec::new(), Vec::new());
    for library in libraries {
        eprintln!("Covering {}", library.name);
        let (mut lines, mut branches) = (Vec::new(), Vec::new());
        for &seed in &seeds {
            let (_, folder) = fuzz(bench, library, &[], seed, seconds)?;
            let coverage = coverage::of_campaign(bench, &folder)?;
            lines.push(coverage.lines);
            branches.push(coverage.branches);
        }
        let (lines, branches) = (median_count(&lines), median_count(&branches));
        let mut row = vec![library.name.into(), describe(&lines), describe(&branches)];
        if library.has_driver() {
            let peers = branches_of_peers(bench, library, &seeds, seconds)?;
            let best = peers.iter().map(|count| count.covered).fold(0.0, f64::max);
            row.extend(peers.iter().map(describe));
            row.push(ratio(branches.covered / best));
            ratios.push(branches.covered / best);
        }
        row.resize(6, "no driver".into());
        rows.push(row);
    }
    println!(
        "Coverage after {seconds} s, the whole API beside a hand-written driver: \
         the median of {} seeds. The ratio is of branches covered, to the better peer.\n",
        seeds.len()
    );
    let headings = [
        "Library",
        "callsmith, lines",
        "callsmith, branches",
        "libFuzzer + ASan, branches",
        "AFL++, branches",
        "Ratio",
    ];
    table::print(&headings, &rows);
    if !ratios.is_empty() {
        let mean = ratio(geometric_mean(&ratios));
        println!("The geometric mean of the ratios is {mean}.\n");
    }
    Ok(())
}
