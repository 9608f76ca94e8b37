//! The benchmarks. Each prints Markdown, and keeps its files under `target/bench`.

mod callsmith;
mod diff;
mod grade;
mod learner;
mod libraries;
mod measure;
mod peers;
mod speed;
mod suite;
mod table;

use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum, value_parser};

use crate::setup::{self, Clang, Need};
use crate::shell;

#[derive(Debug, Args)]
pub struct Options {
    /// What to run
    #[arg(default_values = ["speed", "suite", "learner", "grade", "diff", "libraries"])]
    names: Vec<Name>,
    /// How many seeds to run [default: each benchmark's own, which it prints]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    seeds: Option<u32>,
    /// The length of each timed run [default: each benchmark's own, which it prints]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    seconds: Option<u32>,
    /// Limit `libraries` and `fetch` to this library; may be repeated
    #[arg(long = "library", value_name = "NAME", value_parser = libraries::names())]
    libraries: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Name {
    /// Executions a second beside libFuzzer, on three small functions
    Speed,
    /// Passes, executions, CPU time and build time over the test suite
    Suite,
    /// Precision and recall of learned rules, on generated functions
    Learner,
    /// What grading costs beside valgrind, a plain build and the compiler
    Grade,
    /// `callsmith diff` on saved outputs, beside a shell loop
    Diff,
    /// Speed and coverage beside libFuzzer and AFL++, on real libraries
    Libraries,
    /// Only fetch the real libraries, and print the command that fuzzes each
    Fetch,
}

impl Name {
    fn needs(self) -> &'static [Need] {
        const SANDBOX: Need = ("bwrap", "bubblewrap");
        const UNPACKER: Need = ("dpkg-source", "dpkg-dev");
        match self {
            Name::Speed => &[SANDBOX],
            Name::Grade => &[SANDBOX, ("valgrind", "valgrind")],
            Name::Suite | Name::Learner | Name::Diff => &[],
            Name::Libraries => &[SANDBOX, UNPACKER, ("afl-fuzz", "afl++")],
            Name::Fetch => &[UNPACKER],
        }
    }
}

/// What every benchmark works with.
struct Bench<'a> {
    options: &'a Options,
    clang: Clang,
    callsmith: PathBuf,
}

impl Bench<'_> {
    fn seeds(&self, default: u32) -> RangeInclusive<u32> {
        1..=self.options.seeds.unwrap_or(default)
    }

    fn seconds(&self, default: u32) -> u32 {
        self.options.seconds.unwrap_or(default)
    }
}

pub fn run(options: &Options) -> Result<()> {
    let needs = options.names.iter().flat_map(|name| name.needs());
    let clang = setup::ensure(&needs.copied().collect::<Vec<_>>())?;
    if options.names == [Name::Fetch] {
        return libraries::print_commands(options);
    }
    let bench = Bench {
        options,
        clang,
        callsmith: crate::suite::build_callsmith()?,
    };
    print_machine(&bench.clang)?;
    options.names.iter().try_for_each(|name| match name {
        Name::Speed => speed::run(&bench),
        Name::Suite => suite::run(&bench),
        Name::Learner => learner::run(&bench),
        Name::Grade => grade::run(&bench),
        Name::Diff => diff::run(&bench),
        Name::Libraries => libraries::run(&bench),
        Name::Fetch => libraries::print_commands(options),
    })
}

fn print_machine(clang: &Clang) -> Result<()> {
    let processors = shell::read(Path::new("/proc/cpuinfo"))?;
    let model = measure::field(&processors, "model name").unwrap_or("an unnamed processor");
    let version = shell::capture(Command::new(&clang.program).arg("--version"))?;
    let version = version.lines().next().unwrap_or_default();
    println!("One core of {model}, {version}.\n");
    Ok(())
}

fn work_folder() -> PathBuf {
    shell::root().join("target/bench")
}

/// An empty folder under `target/bench`, so that no run resumes from another.
fn fresh_folder(name: &str) -> Result<PathBuf> {
    let folder = work_folder().join(name);
    let failed = || format!("cannot make {} afresh", folder.display());
    if folder.exists() {
        fs::remove_dir_all(&folder).with_context(failed)?;
    }
    fs::create_dir_all(&folder).with_context(failed)?;
    Ok(folder)
}

fn fixture(name: &str) -> PathBuf {
    shell::root().join("xtask/bench").join(name)
}

fn c_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = shell::entries(folder);
    files.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    files
}
